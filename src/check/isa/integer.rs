//! Integer arithmetic, plain and with a carry.

use super::compute;
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::ptx::{CarryOp, Compute, Destination, IntegerOp, Op, Operand, Product, Type, Value};

pub const FORMS: &[Form] = &[
    form("add.INT|u16x2|s16x2               d = a, b", integer),
    form("sub.INT                           d = a, b", integer),
    form("add|sub.sat.s32                   d = a, b", integer),
    form("mul.lo|hi.INT                     d = a, b", integer),
    form("mul.wide.u16|s16|INT32            d:wide = a, b", integer),
    form("mad.lo|hi.INT                     d = a, b, c", integer),
    form("mad.wide.u16|s16|INT32            d:wide = a, b, c:wide", integer),
    form("mul24.lo|hi.INT32                 d = a, b", integer),
    form("mad24.lo|hi.INT32                 d = a, b, c", integer),
    form("mad|mad24.hi.sat.s32              d = a, b, c", integer),
    form("sad.INT                           d = a, b, c", integer),
    form("div|rem.INT                       d = a, b", integer),
    form("abs|neg.SIGNED                    d = a", integer),
    form("min|max.INT|u16x2|s16x2           d = a, b", integer),
    form("min|max.relu.s16x2|s32            d = a, b", integer),
    form("dp4a.INT32.INT32                  d = a, b:2, c", integer),
    form("dp2a.lo|hi.INT32.INT32            d = a, b:2, c", integer),
    form("add|sub.cc.LONG                   d = a, b", carry),
    form("addc|subc{.cc}.LONG               d = a, b", carry),
    form("mad.lo|hi.cc.LONG                 d = a, b, c", carry),
    form("madc.lo|hi{.cc}.LONG              d = a, b, c", carry),
];

fn integer(site: &mut Site) -> Checked<Op> {
    use IntegerOp::*;
    let (saturate, relu) = (site.has("sat"), site.has("relu"));
    let part = site.pick(&[("hi", Product::High), ("wide", Product::Wide)]).unwrap_or(Product::Low);
    let op = site.choice(&[
        ("add", Add { saturate }),
        ("sub", Sub { saturate }),
        ("mul", Mul(part)),
        ("mad", Mad { part, saturate }),
        ("mul24", Mul24(part)),
        ("mad24", Mad24 { part, saturate }),
        ("sad", Sad),
        ("div", Div),
        ("rem", Rem),
        ("abs", Abs),
        ("neg", Neg),
        ("min", Min { relu }),
        ("max", Max { relu }),
        ("dp4a", Dp4a),
        ("dp2a", Dp2a { high: part == Product::High }),
    ]);
    compute(Compute::Integer(op, site.types[0]))
}

fn carry(site: &mut Site) -> Checked<Op> {
    let op = match site.opcode {
        "add" | "addc" => CarryOp::Add,
        "sub" | "subc" => CarryOp::Sub,
        _ => site.choice(&[("lo", CarryOp::MadLow), ("hi", CarryOp::MadHigh)]),
    };
    let flag = site.body.carry_flag();
    let reads_flag = site.opcode.ends_with('c');
    let carry_in =
        if reads_flag { Value::Register(flag) } else { Value::Literal((op == CarryOp::Sub).into()) };
    site.sources.push(Operand { ty: Type::Pred, value: carry_in });
    site.results.push(Destination { ty: Type::Pred, register: site.has("cc").then_some(flag) });
    compute(Compute::Carry(op, site.types[0]))
}
