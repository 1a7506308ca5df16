//! Saturating and byte-wise integer arithmetic, in terms of older instructions that compute the same.

use super::compute;
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::ptx::{BitOp, Compute, IntegerOp, Op, Operand, Type, Video, VideoForm, VideoOp};

pub const FORMS: &[Form] = &[
    form("add|sub{.sat}.u8x4|s8x4       d:b32 = a:b32, b:b32", packed),
    form("add.sat.u16x2|s16x2           d:b32 = a:b32, b:b32", packed),
    form("min|max.u8x4|s8x4             d:b32 = a:b32, b:b32", packed),
    form("min|max.relu.s8x4             d:b32 = a:b32, b:b32", packed),
    form("neg.s8x4                      d:b32 = a:b32", packed),
    form("add.sat.u32                   d = a, b", add_saturating),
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
    site.sources.iter_mut().for_each(|source| source.ty = ty);
    if site.opcode == "neg" {
        site.sources.insert(0, zero);
    }
    site.sources.push(zero);
    let op = video(match site.opcode {
        "add" => VideoOp::Add,
        "min" => VideoOp::Min,
        "max" => VideoOp::Max,
        _ => VideoOp::Sub,
    });
    if !site.has("relu") {
        return compute(op);
    }
    let unclamped = site.body.compute(op, ty, std::mem::take(&mut site.sources));
    site.sources = vec![unclamped, zero, zero];
    compute(video(VideoOp::Max))
}

/// `min(a, !b) + b`, since `!b` is all the room that `b` leaves.
fn add_saturating(site: &mut Site) -> Checked<Op> {
    let (a, b) = (site.sources[0], site.sources[1]);
    let room = site.body.compute(Compute::Bits(BitOp::Not, Type::B32), Type::B32, vec![b]);
    let min = Compute::Integer(IntegerOp::Min { relu: false }, Type::U32);
    site.sources[0] = site.body.compute(min, Type::U32, vec![a, Operand { ty: Type::U32, ..room }]);
    compute(Compute::Integer(IntegerOp::Add { saturate: false }, Type::U32))
}
