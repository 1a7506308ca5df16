//! Saturating and byte-wise integer arithmetic. The packed forms are other spellings of video instructions.

use super::{compare, compute};
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::ptx::{Compute, IntegerOp, Op, Operand, Product, Type, Video, VideoForm, VideoOp};

pub const FORMS: &[Form] = &[
    form("add|sub{.sat}.u8x4|s8x4       d:b32 = a:b32, b:b32", packed),
    form("add.sat.u16x2|s16x2           d:b32 = a:b32, b:b32", packed),
    form("min|max.u8x4|s8x4             d:b32 = a:b32, b:b32", packed),
    form("min|max.relu.s8x4             d:b32 = a:b32, b:b32", packed),
    form("neg.s8x4                      d:b32 = a:b32", packed),
    form("set.CMP.s8x4                  d:b32 = a:b32, b:b32", packed),
    form("set.CMP.s16x2                 d:b32 = a:b32, b:b32", packed),
    form("set.CMP|UCMP.u8x4             d:b32 = a:b32, b:b32", packed),
    form("set.CMP|UCMP.u16x2            d:b32 = a:b32, b:b32", packed),
    form("add.sat.u32                   d = a, b", |_| {
        compute(Compute::Integer(IntegerOp::Add { saturate: true }, Type::U32))
    }),
];

/// The SIMD video instructions work on the same lanes.
fn packed(site: &mut Site) -> Checked<Op> {
    let (lanes, b) = if site.types.is_empty() { (4, [4, 5, 6, 7]) } else { (2, [2, 3, 0, 0]) };
    let a = std::array::from_fn(|lane| lane as u8 % lanes);
    let form = VideoForm::Simd { lanes, a, b, mask: (1 << lanes) - 1, accumulate: false };
    let saturate = site.has("sat");
    let video = |op| Compute::Video(Video { op, saturate, form });

    let ty = if site.has("s8x4") || site.has("s16x2") { Type::S32 } else { Type::U32 };
    let zero = Operand::literal(ty, 0);
    site.results[0].ty = ty;
    for source in &mut site.sources {
        source.ty = ty;
    }
    if site.opcode == "neg" {
        site.sources.insert(0, zero);
    }
    site.sources.push(zero);
    let op = video(match site.opcode {
        "add" => VideoOp::Add,
        "min" => VideoOp::Min,
        "max" => VideoOp::Max,
        "set" => VideoOp::Set(compare::relation(site)),
        _ => VideoOp::Sub,
    });
    if site.opcode == "set" {
        let ones = site.body.compute(op, ty, std::mem::take(&mut site.sources));
        site.sources = vec![ones, Operand::literal(ty, (1 << (32 / lanes)) - 1)];
        return compute(Compute::Integer(IntegerOp::Mul(Product::Low), ty));
    }
    if !site.has("relu") {
        return compute(op);
    }
    let unclamped = site.body.compute(op, ty, std::mem::take(&mut site.sources));
    site.sources = vec![unclamped, zero, zero];
    compute(video(VideoOp::Max))
}
