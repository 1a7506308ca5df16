//! Integer arithmetic, with and without the carry flag.

use super::{Typed, fields};
use crate::ir::{Args, Binary, Builder, Condition, DotProduct, Element, Op, Type, Value};
use crate::ptx::{self, CarryOp, IntegerOp, Product};
use smallvec::smallvec;

pub fn expand(b: &Builder, op: IntegerOp, ty: ptx::Type, sources: &[Typed]) -> Value {
    let signed = ty.is_signed();
    // The low bits of a sum or a product do not depend on how its operands are extended.
    let raw = |index: usize| sources[index].value;
    let extended = |index: usize| sources[index].extended(b);
    let product = |part| match part {
        Product::Low => b.mul(raw(0), raw(1)),
        Product::High => high_product(b, ty, extended(0), extended(1)),
        Product::Wide => wide_product(b, ty, extended(0), extended(1)),
    };
    let divide = |if_signed, if_unsigned| {
        b.binary(if signed { if_signed } else { if_unsigned }, extended(0), extended(1))
    };
    let rectify = |value, relu| if relu { fields::max(b, value, 0, true) } else { value };
    match op {
        // `!y` is all the room that `y` leaves.
        IntegerOp::Add { saturate: true } if !signed => {
            b.add(fields::min(b, raw(0), b.not(raw(1)), false), raw(1))
        }
        IntegerOp::Add { saturate } => add(b, raw(0), raw(1), saturate),
        IntegerOp::Sub { saturate } => subtract(b, raw(0), raw(1), saturate),
        IntegerOp::Mul(part) => product(part),
        IntegerOp::Mad { part, saturate } => add(b, product(part), raw(2), saturate),
        IntegerOp::Mul24(part) => product24(b, part, signed, raw(0), raw(1)),
        IntegerOp::Mad24 { part, saturate } => {
            add(b, product24(b, part, signed, raw(0), raw(1)), raw(2), saturate)
        }
        IntegerOp::Sad => b.add(fields::absolute_difference(b, extended(0), extended(1), signed), raw(2)),
        IntegerOp::Div => divide(Binary::DivSigned, Binary::DivUnsigned),
        IntegerOp::Rem => divide(Binary::RemSigned, Binary::RemUnsigned),
        IntegerOp::Abs => fields::max(b, extended(0), b.neg(extended(0)), true),
        IntegerOp::Neg => b.neg(raw(0)),
        IntegerOp::Min { relu } => rectify(fields::min(b, extended(0), extended(1), signed), relu),
        IntegerOp::Max { relu } => rectify(fields::max(b, extended(0), extended(1), signed), relu),
        IntegerOp::Dp4a => dot_product(b, sources, Element::U8, 0),
        IntegerOp::Dp2a { high } => dot_product(b, sources, Element::U16, if high { 2 } else { 0 }),
    }
}

/// Gives the result and the new flag. The last source is the old flag.
pub fn with_carry(b: &Builder, op: CarryOp, ty: ptx::Type, sources: &[Value]) -> Args {
    let (x, y, carry) = (sources[0], sources[1], sources[sources.len() - 1]);
    let below = |x, y| b.compare(Condition::LtUnsigned, x, y);
    // Subtracting a mask is adding one, and a vector comparison gives a mask for free.
    let mask = |flag| b.select(flag, b.literal(b.ty(x), -1), 0);
    let add = |x, y| {
        let sum = b.add(x, y);
        let total = b.sub(sum, mask(carry));
        smallvec![total, b.or(below(sum, y), below(total, sum))]
    };
    match op {
        CarryOp::Add => add(x, y),
        CarryOp::MadLow => add(b.mul(x, y), sources[2]),
        CarryOp::MadHigh => add(high_product(b, ty, x, y), sources[2]),
        CarryOp::Sub => {
            let difference = b.sub(x, y);
            let total = b.add(difference, mask(b.not(carry)));
            smallvec![total, b.not(b.or(below(x, y), below(difference, total)))]
        }
    }
}

fn add(b: &Builder, x: Value, y: Value, saturate: bool) -> Value {
    let sum = b.add(x, y);
    if saturate { limit_overflow(b, x, sum, b.and(b.xor(sum, x), b.xor(sum, y))) } else { sum }
}

fn subtract(b: &Builder, x: Value, y: Value, saturate: bool) -> Value {
    let difference = b.sub(x, y);
    if saturate {
        limit_overflow(b, x, difference, b.and(b.xor(difference, x), b.xor(x, y)))
    } else {
        difference
    }
}

/// Where `overflow` is negative, gives the 32-bit limit on the side of `x`.
fn limit_overflow(b: &Builder, x: Value, wrapped: Value, overflow: Value) -> Value {
    b.select(b.is_negative(overflow), b.xor(b.shr_signed(x, 31), i32::MAX), wrapped)
}

fn high_product(b: &Builder, ty: ptx::Type, x: Value, y: Value) -> Value {
    match ty.bits() {
        16 => b.shr_unsigned(b.mul(x, y), 16),
        _ => b.binary(if ty.is_signed() { Binary::MulHighSigned } else { Binary::MulHighUnsigned }, x, y),
    }
}

fn wide_product(b: &Builder, ty: ptx::Type, x: Value, y: Value) -> Value {
    let [x, y] = [x, y].map(|value| b.resize(value, Type::holding(2 * ty.bits()), ty.is_signed()));
    b.mul(x, y)
}

fn product24(b: &Builder, part: Product, signed: bool, x: Value, y: Value) -> Value {
    if part == Product::High {
        // With each factor at the top of its word, bits 16 to 47 of the product are the high word.
        let op = if signed { Binary::MulHighSigned } else { Binary::MulHighUnsigned };
        b.binary(op, b.shl(x, 8), b.shl(y, 8))
    } else {
        b.mul(b.extend_low(x, 24, signed), b.extend_low(y, 24, signed))
    }
}

/// Multiplies the elements of the first source by bytes of the second, and adds them to the third.
fn dot_product(b: &Builder, sources: &[Typed], element: Element, first_byte: u8) -> Value {
    let product =
        DotProduct { element, first_byte, signed: [0, 1].map(|index| sources[index].ty.is_signed()) };
    b.add(sources[2].value, b.emit(Op::DotProduct(product), Type::B32, &[sources[0].value, sources[1].value]))
}

/// An operation on both halves of `.s16x2` or `.u16x2` operands.
pub fn on_halves(b: &Builder, op: IntegerOp, signed: bool, sources: &[Value]) -> Value {
    let packed = |op, x, y| b.emit(Op::Packed(op, Element::U16), Type::B32, &[x, y]);
    let (op, relu) = match op {
        IntegerOp::Add { saturate: false } => (Binary::Add, false),
        IntegerOp::Min { relu } => (fields::minimum(signed), relu),
        IntegerOp::Max { relu } => (fields::maximum(signed), relu),
        _ => unreachable!("PTX has no packed {op:?}"),
    };
    let result = packed(op, sources[0], sources[1]);
    if relu { packed(Binary::MaxSigned, result, b.constant(Type::B32, 0)) } else { result }
}
