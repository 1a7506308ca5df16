//! Logic, shifts and bit fields.

use super::compute;
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::ptx::{BitOp, BoolOp, Compute, Op, Permute, Type};

pub const FORMS: &[Form] = &[
    form("and|or|xor.pred|BITS                       d = a, b", bits),
    form("not.pred|BITS                              d = a", bits),
    form("cnot.BITS                                  d = a", bits),
    form("lop3.b32                                   d = a, b, c, #table", lop3),
    form("lop3.and|or.b32                            d|p:pred = a, b, c, #table, q:pred", lop3),
    form("shl.BITS                                   d = a, b:u32", bits),
    form("shr.BITS|INT                               d = a, b:u32", bits),
    form("shf.l|r.clamp|wrap.b32                     d = a, b, c:u32", bits),
    form("popc|clz.b32|b64                           d:u32 = a", bits),
    form("bfind{.shiftamt}.LONG                      d:u32 = a", bits),
    form("fns.b32                                    d = mask, base, offset", bits),
    form("brev.b32|b64                               d = a", bits),
    form("bfe.LONG                                   d = a, start:u32, length:u32", bits),
    form("bfi.b32|b64                                d = a, b, start:u32, length:u32", bits),
    form("szext.clamp|wrap.INT32                     d = a, b:u32", bits),
    form("bmsk.clamp|wrap.b32                        d = a, b", bits),
    form("prmt.b32{.f4e|b4e|rc8|ecl|ecr|rc16}        d = a, b, c", permute),
    form("clmad.lo|hi.u64                            d = a, b, c", |site| {
        compute(Compute::Bits(BitOp::CarrylessMad { high: site.has("hi") }, Type::U64))
    }),
];

fn bits(site: &mut Site) -> Checked<Op> {
    use BitOp::*;
    let clamp = site.has("clamp");
    let op = site.choice(&[
        ("and", And),
        ("or", Or),
        ("xor", Xor),
        ("not", Not),
        ("cnot", Cnot),
        ("shl", Shl),
        ("shr", Shr),
        ("shf", Funnel { left: site.has("l"), clamp }),
        ("popc", Popc),
        ("clz", Clz),
        ("bfind", Bfind { shift_amount: site.has("shiftamt") }),
        ("fns", Fns),
        ("brev", Brev),
        ("bfe", Bfe),
        ("bfi", Bfi),
        ("szext", Szext { clamp }),
        ("bmsk", Bmsk { clamp }),
    ]);
    compute(Compute::Bits(op, site.types[0]))
}

fn lop3(site: &mut Site) -> Checked<Op> {
    let table = site.body.immediate(&site.operands[4], u8::MAX.into())? as u8;
    let combine = site.pick(&[("and", BoolOp::And), ("or", BoolOp::Or)]);
    compute(Compute::Bits(BitOp::Lop3 { table, combine }, site.types[0]))
}

fn permute(site: &mut Site) -> Checked<Op> {
    let mode = site.pick(&[
        ("f4e", Permute::Forward4),
        ("b4e", Permute::Backward4),
        ("rc8", Permute::Replicate8),
        ("ecl", Permute::EdgeClampLeft),
        ("ecr", Permute::EdgeClampRight),
        ("rc16", Permute::Replicate16),
    ]);
    compute(Compute::Bits(BitOp::Prmt(mode.unwrap_or(Permute::Generic)), site.types[0]))
}
