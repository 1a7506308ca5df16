//! The video instructions. Operands are extended to a signed type in which nothing overflows.

use super::{Typed, compare, fields};
use crate::ir::{Binary, Builder, DotProduct, Element, Op, Type, Value};
use crate::ptx::{Field, Secondary, Video, VideoForm, VideoOp};

/// `signed` is the signedness of the destination.
pub fn expand(b: &Builder, video: Video, sources: &[Typed], signed: bool) -> Value {
    let saturate = |x, bits| if video.saturate { fields::saturate(b, x, bits, signed) } else { x };
    match video.form {
        VideoForm::Scalar { a: x, b: y, d: target, secondary } => {
            let (x, y) = (operand(b, sources[0], x), operand(b, sources[1], y));
            if let VideoOp::Mad { .. } = video.op {
                return multiply_add(b, video, sources, x, y);
            }
            let (index, bits) = extent(target);
            let result = saturate(operate(b, video.op, x, y), bits);
            let other = || b.resize(sources[2].value, Type::B64, signed);
            let result = match secondary {
                Some(Secondary::Add) => b.add(result, other()),
                Some(Secondary::Min) => fields::min(b, result, other(), true),
                Some(Secondary::Max) => fields::max(b, result, other(), true),
                None => result,
            };
            let result = b.resize(result, Type::B32, false);
            if target == Field::Word {
                result
            } else {
                fields::insert(b, sources[2].value, index, bits, result)
            }
        }
        VideoForm::Simd { .. } if let Some(result) = in_place(b, video, sources) => result,
        VideoForm::Simd { lanes, a: x, b: y, mask, accumulate } => {
            let bits = 32 / u32::from(lanes);
            let element = |selector: u8, like: Typed| {
                let word = sources[usize::from(selector / lanes)].value;
                b.field(word, (selector % lanes).into(), bits, like.ty.is_signed())
            };
            (0..lanes).filter(|lane| mask >> lane & 1 == 1).fold(sources[2].value, |total, lane| {
                let (x, y) =
                    (element(x[usize::from(lane)], sources[0]), element(y[usize::from(lane)], sources[1]));
                let result = saturate(operate(b, video.op, x, y), bits);
                if accumulate {
                    b.add(total, result)
                } else {
                    fields::insert(b, total, lane.into(), bits, result)
                }
            })
        }
    }
}

/// The usual SIMD forms, which pair every field with the same one of the other word, as [`Op::Packed`] does.
fn in_place(b: &Builder, video: Video, sources: &[Typed]) -> Option<Value> {
    let VideoForm::Simd { lanes, a: x, b: y, mask, accumulate } = video.form else { return None };
    let is_paired = |lane: u8| {
        x[usize::from(lane)] == lane && y[usize::from(lane)] == lanes + lane && mask >> lane & 1 == 1
    };
    let signed = sources[0].ty.is_signed();
    if video.saturate || signed != sources[1].ty.is_signed() || !(0..lanes).all(is_paired) {
        return None;
    }
    let element = if lanes == 4 { Element::U8 } else { Element::U16 };
    let packed = |op, x, y| b.emit(Op::Packed(op, element), Type::B32, &[x, y]);
    let of_sources = |op| packed(op, sources[0].value, sources[1].value);
    let distances =
        || packed(Binary::Sub, of_sources(fields::maximum(signed)), of_sources(fields::minimum(signed)));
    Some(match (video.op, accumulate) {
        (VideoOp::Add, false) => of_sources(Binary::Add),
        (VideoOp::Sub, false) => of_sources(Binary::Sub),
        (VideoOp::Min, false) => of_sources(fields::minimum(signed)),
        (VideoOp::Max, false) => of_sources(fields::maximum(signed)),
        (VideoOp::AbsDiff, false) => distances(),
        (VideoOp::AbsDiff, true) => {
            let sum = Op::DotProduct(DotProduct { element, first_byte: 0, signed: [false; 2] });
            b.add(
                sources[2].value,
                b.emit(sum, Type::B32, &[distances(), b.constant(Type::B32, 0x0101_0101)]),
            )
        }
        _ => return None,
    })
}

/// A field's index and width.
fn extent(field: Field) -> (u32, u32) {
    match field {
        Field::Byte(index) => (index.into(), 8),
        Field::Half(index) => (index.into(), 16),
        Field::Word => (0, 32),
    }
}

fn operand(b: &Builder, source: Typed, field: Field) -> Value {
    let ((index, bits), signed) = (extent(field), source.ty.is_signed());
    b.resize(b.field(source.value, index, bits, signed), Type::B64, signed)
}

fn operate(b: &Builder, op: VideoOp, x: Value, y: Value) -> Value {
    let count = |clamp| {
        let count = b.resize(y, Type::B32, false);
        if clamp { fields::min(b, count, 32, false) } else { b.and(count, 31) }
    };
    match op {
        VideoOp::Add => b.add(x, y),
        VideoOp::Sub => b.sub(x, y),
        VideoOp::AbsDiff => fields::absolute_difference(b, x, y, true),
        VideoOp::Min => fields::min(b, x, y, true),
        VideoOp::Max => fields::max(b, x, y, true),
        VideoOp::Average => {
            // Halves round away from zero.
            let sum = b.add(x, y);
            b.shr_signed(b.select(b.is_negative(sum), sum, b.add(sum, 1)), 1)
        }
        VideoOp::Shl { clamp } => b.extend_low(b.shl(x, count(clamp)), 34, true),
        VideoOp::Shr { clamp } => b.shr_signed(x, count(clamp)),
        VideoOp::Set(relation) => {
            b.select(compare::integers(b, relation, true, x, y), b.literal(b.ty(x), 1), 0)
        }
        VideoOp::Mad { .. } => b.mul(x, y),
    }
}

fn multiply_add(b: &Builder, video: Video, sources: &[Typed], x: Value, y: Value) -> Value {
    let VideoOp::Mad { negate_a, negate_b, negate_c, plus_one, shift } = video.op else {
        unreachable!("only vmad multiplies")
    };
    let negate_product = negate_a != negate_b;
    let signed_product = sources[0].ty.is_signed() || sources[1].ty.is_signed();
    let signed = signed_product || negate_product || negate_c;

    let mut product = operate(b, video.op, x, y);
    if video.saturate && signed && !signed_product {
        // This makes room for a sign, and is still far beyond where the result saturates.
        product = fields::min(b, product, 1u64 << 62, false);
    }
    let addend = b.resize(sources[2].value, Type::B64, signed);
    let negated = |value, negate| if negate { b.neg(value) } else { value };
    let sum = b.add(b.add(negated(product, negate_product), negated(addend, negate_c)), plus_one);
    let scaled = fields::shr(b, sum, u32::from(shift), signed);
    let result = match (video.saturate, signed) {
        (false, _) => scaled,
        (true, true) => fields::saturate(b, scaled, 32, true),
        (true, false) => fields::min(b, scaled, u32::MAX, false),
    };
    b.resize(result, Type::B32, false)
}
