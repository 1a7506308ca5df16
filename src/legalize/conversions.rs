//! Conversions between integers and floats, in terms of those of signed 32-bit integers.

use super::{float, truncate};
use crate::ir::*;

/// In a binary64 number from this up to twice this, the fraction counts in ones.
const ONES: f64 = (1u64 << 52) as f64;
const WORD: f64 = (1u64 << 32) as f64;

/// Whether every machine has the conversion.
pub fn is_basic(op: Convert, from: Type, to: Type) -> bool {
    match op {
        Convert::FloatToFloat | Convert::HalfToFloat | Convert::FloatToHalf => true,
        Convert::SignedToFloat => from.bits() == 32,
        Convert::FloatToSigned => to.bits() == 32,
        Convert::UnsignedToFloat | Convert::FloatToUnsigned => false,
    }
}

/// Whether even a machine that has any conversion has this one only for scalars.
pub fn is_scalar_only(op: Convert, from: Type, to: Type) -> bool {
    from.bits() == 64 || (to.bits() == 64 && op != Convert::UnsignedToFloat)
}

/// The conversion is not [basic](is_basic).
pub fn expand(b: &Builder, op: Convert, to: Type, x: Value) -> Value {
    let signed = matches!(op, Convert::SignedToFloat | Convert::FloatToSigned);
    match (op, b.ty(x).bits(), to.bits()) {
        (Convert::UnsignedToFloat, 32, 32) => word_to_single(b, x),
        (Convert::UnsignedToFloat, 32, _) => {
            float(b, Float::Sub, b.or(b.unary(Unary::ZeroExtend, x), ONES), &[ONES])
        }
        (Convert::SignedToFloat | Convert::UnsignedToFloat, _, 64) => long_to_double(b, x, signed),
        (Convert::SignedToFloat | Convert::UnsignedToFloat, ..) => long_to_single(b, x, signed),
        (Convert::FloatToUnsigned, 32, 32) => single_to_word(b, x),
        (Convert::FloatToUnsigned, _, 32) => double_to_word(b, x),
        (_, 32, _) => {
            double_to_long(b, b.convert(Convert::FloatToFloat, Subnormals::Any, Type::B64, x), signed)
        }
        _ => double_to_long(b, x, signed),
    }
}

/// Each half converts exactly and so does the product, which leaves one rounding, of the sum.
fn word_to_single(b: &Builder, x: Value) -> Value {
    let half =
        |index| b.convert(Convert::SignedToFloat, Subnormals::Any, Type::B32, b.field(x, index, 16, false));
    float(b, Float::MulAdd, half(1), &[b.literal(b.ty(x), 65536.0), half(0)])
}

/// Puts each word in the fraction of a number whose last place has the word's weight. Taking both of those
/// numbers from the upper one is exact, which leaves one rounding, of the sum.
fn long_to_double(b: &Builder, x: Value, signed: bool) -> Value {
    let (unsigned, bias) = if signed { (b.xor(x, i64::MIN), -(i64::MIN as f64)) } else { (x, 0.0) };
    let high = b.or(b.shr_unsigned(unsigned, 32), ONES * WORD);
    let low = b.or(b.and(x, u32::MAX), ONES);
    float(b, Float::Add, float(b, Float::Sub, high, &[ONES * WORD + bias + ONES]), &[low])
}

/// Rounding twice could go wrong, so a number that binary64 cannot hold is first rounded to odd.
fn long_to_single(b: &Builder, x: Value, signed: bool) -> Value {
    const EXCESS: u64 = (1 << 11) - 1;
    let odd = b.and(b.or(x, b.add(b.and(x, EXCESS), EXCESS)), !EXCESS);
    let from_lowest = if signed { b.add(x, 1u64 << 52) } else { x };
    let fits = b.eq(b.shr_unsigned(from_lowest, 53), 0);
    b.convert(
        Convert::FloatToFloat,
        Subnormals::Any,
        Type::B32,
        long_to_double(b, b.select(fits, x, odd), signed),
    )
}

/// Takes 2^31 from a number that large, and puts it back as the top bit. Taking the greater turns NaN into zero.
fn single_to_word(b: &Builder, x: Value) -> Value {
    let to_signed = |x| b.convert(Convert::FloatToSigned, Subnormals::Any, Type::B32, x);
    let positive = float(b, Float::Greater, x, &[0.0]);
    let is_small = b.float_compare(FloatCondition::Lt, Subnormals::Any, positive, WORD / 2.0);
    let reduced = b.select(is_small, positive, float(b, Float::Sub, positive, &[WORD / 2.0]));
    b.or(to_signed(reduced), b.select(is_small, b.literal(b.ty(x), 0), i32::MIN))
}

fn double_to_word(b: &Builder, x: Value) -> Value {
    let clamped = float(b, Float::Lesser, float(b, Float::Greater, x, &[0.0]), &[WORD - 1.0]);
    b.unary(Unary::Truncate, float(b, Float::Add, truncate(b, clamped), &[ONES]))
}

/// Shifts the significand down from the top of the word, by as much as the exponent falls short of 63.
fn double_to_long(b: &Builder, x: Value, signed: bool) -> Value {
    const EXPONENT_OF_TOP_BIT: u32 = 1023 + 63;
    let at_least =
        |x, bound: f64| b.float_compare(FloatCondition::Le, Subnormals::Any, b.literal(b.ty(x), bound), x);
    let size = if signed { b.float(Float::Abs, Subnormals::Any, &[x]) } else { x };
    let exponent = b.unary(Unary::Truncate, b.shr_unsigned(size, 52));
    let shift = b.sub(b.literal(b.ty(exponent), EXPONENT_OF_TOP_BIT), exponent);
    // The comparison is false for NaN too.
    let magnitude = b.select(at_least(size, 1.0), b.shr_unsigned(b.or(b.shl(x, 11), i64::MIN), shift), 0);
    if !signed {
        return b.select(at_least(size, WORD * WORD), b.literal(b.ty(x), -1), magnitude);
    }
    let sign = b.shr_signed(x, 63);
    b.select(at_least(size, WORD * WORD / 2.0), b.xor(sign, i64::MAX), b.sub(b.xor(magnitude, sign), sign))
}
