//! Comparison and selection.

use super::{compute, float};
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::ptx::{BoolOp, Comparison, Compute, Op, Relation, Type};

pub const FORMS: &[Form] = &[
    form("setp.eq|ne{.BOOL}.BITS                                      p:pred|q:pred = a, b, c:pred?", setp),
    form("setp.CMP{.BOOL}.SIGNED                                      p:pred|q:pred = a, b, c:pred?", setp),
    form("setp.CMP|UCMP{.BOOL}.UNSIGNED                               p:pred|q:pred = a, b, c:pred?", setp),
    form("setp.CMP|FCMP{.BOOL}{.ftz}.f32|HALF                         p:pred|q:pred = a, b, c:pred?", setp),
    form("setp.CMP|FCMP{.BOOL}.f64|BHALF                              p:pred|q:pred = a, b, c:pred?", setp),
    form("set.eq|ne{.BOOL}.INT32|f32|f16|bf16.BITS                    d = a:2, b:2, c:pred?", set),
    form("set.CMP{.BOOL}.INT32|f32|f16|bf16.SIGNED                    d = a:2, b:2, c:pred?", set),
    form("set.CMP|UCMP{.BOOL}.INT32|f32|f16|bf16.UNSIGNED             d = a:2, b:2, c:pred?", set),
    form("set.CMP|FCMP{.BOOL}{.ftz}.INT32|f32|f16.f32                 d = a:2, b:2, c:pred?", set),
    form("set.CMP|FCMP{.BOOL}.INT32|f32|f16.f64                       d = a:2, b:2, c:pred?", set),
    form("set.CMP|FCMP{.BOOL}.bf16.f16|FLOAT                          d = a:2, b:2, c:pred?", set),
    form("set.CMP|FCMP{.BOOL}{.ftz}.u16|s16|INT32|f16.f16             d = a:2, b:2, c:pred?", set),
    form("set.CMP|FCMP{.BOOL}.u16|s16|INT32|bf16.bf16                 d = a:2, b:2, c:pred?", set),
    form("set.CMP|FCMP{.BOOL}{.ftz}.INT32|f16x2.f16x2                 d = a:2, b:2, c:pred?", set),
    form("set.CMP|FCMP{.BOOL}.INT32|bf16x2.bf16x2                     d = a:2, b:2, c:pred?", set),
    form("selp.BITS|INT|FLOAT                                         d = a, b, c:pred", |_| {
        compute(Compute::Select)
    }),
    form("slct.BITS|INT|FLOAT.s32                                     d = a, b, c:2", slct),
    form("slct{.ftz}.BITS|INT|FLOAT.f32                               d = a, b, c:2", slct),
];

/// Each comparison's relation, and whether it holds where an operand is NaN.
const RELATIONS: &[(&str, (Relation, bool))] = &[
    ("eq", (Relation::Eq, false)),
    ("ne", (Relation::Ne, false)),
    ("lt", (Relation::Lt, false)),
    ("le", (Relation::Le, false)),
    ("gt", (Relation::Gt, false)),
    ("ge", (Relation::Ge, false)),
    ("lo", (Relation::Lt, false)),
    ("ls", (Relation::Le, false)),
    ("hi", (Relation::Gt, false)),
    ("hs", (Relation::Ge, false)),
    ("equ", (Relation::Eq, true)),
    ("neu", (Relation::Ne, true)),
    ("ltu", (Relation::Lt, true)),
    ("leu", (Relation::Le, true)),
    ("gtu", (Relation::Gt, true)),
    ("geu", (Relation::Ge, true)),
    ("num", (Relation::Always, false)),
    ("nan", (Relation::Never, true)),
];

pub fn relation(site: &Site) -> Relation {
    site.choice(RELATIONS).0
}

fn comparison(site: &Site) -> Checked<Comparison> {
    let (relation, unordered) = site.choice(RELATIONS);
    let combine = site.pick(&[("and", BoolOp::And), ("or", BoolOp::Or), ("xor", BoolOp::Xor)]);
    let expected = if combine.is_some() { 4 } else { 3 };
    site.expect_operands(expected)?;
    let ftz = site.sources[0].ty.is_float() && float::flushes(site);
    Ok(Comparison { relation, unordered, combine, ftz })
}

fn setp(site: &mut Site) -> Checked<Op> {
    compute(Compute::SetPredicate(comparison(site)?))
}

fn set(site: &mut Site) -> Checked<Op> {
    compute(Compute::Set(comparison(site)?))
}

fn slct(site: &mut Site) -> Checked<Op> {
    compute(Compute::SelectBySign { ftz: site.types[1] == Type::F32 && float::flushes(site) })
}
