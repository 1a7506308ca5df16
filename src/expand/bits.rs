//! Logic, shifts, counts and bit fields.

use super::{Typed, fields, lop3, permute};
use crate::ir::{Binary, Builder, Condition, Operand, Type, Unary, Value, low_bits};
use crate::ptx::{self, BitOp};

pub fn expand(b: &Builder, op: BitOp, ty: ptx::Type, sources: &[Value]) -> Value {
    let (x, signed) = (sources[0], ty.is_signed());
    let count = |index: usize, clamp: bool| if clamp { sources[index] } else { b.and(sources[index], 31) };
    // The manual takes the low byte of a field's position and length. A GPU does so only for 32 bits.
    let extent = |index: usize| match ty.bits() {
        64 => fields::min(b, sources[index], 64, false),
        _ => b.and(sources[index], 0xff),
    };
    match op {
        BitOp::And => b.and(x, sources[1]),
        BitOp::Or => b.or(x, sources[1]),
        BitOp::Xor => b.xor(x, sources[1]),
        BitOp::Not => b.not(x),
        BitOp::Cnot => b.select(b.eq(x, 0), b.literal(b.ty(x), 1), 0),
        BitOp::Lop3 { table, .. } => lop3::expand(b, table, sources),
        BitOp::Shl => shift_left(b, x, sources[1]),
        BitOp::Shr => shift_right(b, Typed { value: x, ty }.extended(b), sources[1], signed),
        BitOp::Funnel { left, clamp } => funnel(b, left, clamp, x, sources[1], sources[2]),
        BitOp::Popc => b.resize(b.unary(Unary::CountOnes, x), Type::B32, false),
        BitOp::Clz => leading_zeros(b, x),
        BitOp::Bfind { shift_amount } => find_highest(b, x, signed, shift_amount),
        BitOp::Fns => find_nth(b, x, sources[1], sources[2]),
        BitOp::Brev => b.unary(Unary::ReverseBits, x),
        BitOp::Bfe => extract(b, x, extent(1), extent(2), signed),
        BitOp::Bfi => {
            let mask = shift_left(b, low_mask(b, b.ty(x), extent(3)), extent(2));
            b.or(b.and(sources[1], b.not(mask)), b.and(b.shl(x, extent(2)), mask))
        }
        BitOp::Szext { clamp } => extract(b, x, b.constant(Type::B32, 0), count(1, clamp), signed),
        BitOp::Bmsk { clamp } => shift_left(b, low_mask(b, Type::B32, count(1, clamp)), count(0, clamp)),
        BitOp::Prmt(mode) => permute::expand(b, mode, [x, sources[1]], sources[2]),
        BitOp::CarrylessMad { high: false } => b.xor(carryless_product(b, x, sources[1]), sources[2]),
        // The product of the reversed factors is the reversed product, which has 127 bits.
        BitOp::CarrylessMad { high: true } => {
            let reverse = |x| b.unary(Unary::ReverseBits, x);
            let high = reverse(carryless_product(b, reverse(x), reverse(sources[1])));
            b.xor(b.shr_unsigned(high, 1), sources[2])
        }
    }
}

/// The low half. In a product of every fourth bit of each factor, the carries fit between the bits that count.
fn carryless_product(b: &Builder, x: Value, y: Value) -> Value {
    let comb = |value, first: usize| b.and(value, 0x1111_1111_1111_1111_u64 << (first % 4));
    let sum = |terms: [Value; 4]| terms[1..].iter().fold(terms[0], |sum, &term| b.xor(sum, term));
    let part = |first: usize| sum([0, 1, 2, 3].map(|of_x| b.mul(comb(x, of_x), comb(y, first + 4 - of_x))));
    sum([0, 1, 2, 3].map(|first| comb(part(first), first)))
}

fn is_within(b: &Builder, x: Value, count: Value) -> Value {
    b.compare(Condition::LtUnsigned, count, b.ty(x).bits())
}

/// Unlike the IR's shifts, PTX's move every bit out when the count is large.
fn shift_left(b: &Builder, x: Value, count: Value) -> Value {
    b.select(is_within(b, x, count), b.shl(x, count), 0)
}

fn shift_right(b: &Builder, x: Value, count: Value, signed: bool) -> Value {
    if signed {
        b.shr_signed(x, fields::min(b, count, b.ty(x).bits() - 1, false))
    } else {
        b.select(is_within(b, x, count), b.shr_unsigned(x, count), 0)
    }
}

fn complement(b: &Builder, total: impl Operand, count: Value) -> Value {
    b.sub(b.literal(Type::B32, total), count)
}

fn low_mask(b: &Builder, ty: Type, length: Value) -> Value {
    b.not(shift_left(b, b.literal(ty, -1), length))
}

/// The field may be empty, or reach beyond the value.
fn extract(b: &Builder, x: Value, position: Value, length: Value, signed: bool) -> Value {
    let width = b.ty(x).bits();
    if !signed {
        return b.and(shift_right(b, x, position, false), low_mask(b, b.ty(x), length));
    }
    let end = fields::min(b, b.add(position, length), width, false);
    let at_top = b.shl(x, complement(b, width, end));
    let count = complement(b, width, fields::max(b, b.sub(end, position), 1, true));
    b.select(b.ne(length, 0), b.shr_signed(at_top, count), 0)
}

fn funnel(b: &Builder, left: bool, clamp: bool, low: Value, high: Value, count: Value) -> Value {
    let count = if clamp { fields::min(b, count, 32, false) } else { b.and(count, 31) };
    let up = if left { count } else { complement(b, 32, count) };
    if low == high {
        return b.binary(Binary::RotateLeft, low, up);
    }
    let down = if left { complement(b, 32, count) } else { count };
    b.or(shift_left(b, high, up), shift_right(b, low, down, false))
}

fn leading_zeros(b: &Builder, x: Value) -> Value {
    b.resize(b.unary(Unary::LeadingZeros, x), Type::B32, false)
}

fn find_highest(b: &Builder, x: Value, signed: bool, shift_amount: bool) -> Value {
    let top = b.ty(x).bits() - 1;
    let x = if signed { b.xor(x, b.shr_signed(x, top)) } else { x };
    let zeros = leading_zeros(b, x);
    if shift_amount { b.select(b.ne(x, 0), zeros, -1) } else { complement(b, top, zeros) }
}

/// `fns`. A search downward is one upward in the reversed mask.
fn find_nth(b: &Builder, mask: Value, base: Value, offset: Value) -> Value {
    let downward = b.is_negative(offset);
    let mirror = |position| b.select(downward, complement(b, 31, position), position);
    let mask = b.select(downward, b.unary(Unary::ReverseBits, mask), mask);
    let reach = b.select(b.eq(offset, 0), b.literal(Type::B32, 1), -1);
    let mut candidates = b.and(mask, shift_left(b, reach, mirror(base)));
    let mut skip = b.sub(fields::max(b, fields::max(b, offset, b.neg(offset), true), 1, false), 1);
    let exists = b.compare(Condition::LtUnsigned, skip, b.unary(Unary::CountOnes, candidates));

    let mut position = b.constant(Type::B32, 0);
    for width in [16, 8, 4, 2, 1] {
        let in_low_half = b.unary(Unary::CountOnes, b.and(candidates, low_bits(width)));
        let is_low = b.compare(Condition::LtSigned, skip, in_low_half);
        skip = b.select(is_low, skip, b.sub(skip, in_low_half));
        candidates = b.select(is_low, candidates, b.shr_unsigned(candidates, width));
        position = b.select(is_low, position, b.add(position, width));
    }
    b.select(exists, mirror(position), -1)
}
