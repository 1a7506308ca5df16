//! Narrow integers inside wider ones, and the choice between signed and unsigned operations.

use crate::ir::{Args, Binary, Builder, Operand, Type, Value, low_bits};

/// Field `index` of those that are `bits` wide, counted from the lowest, and extended.
pub fn extract(b: &Builder, value: Value, index: u32, bits: u32, signed: bool) -> Value {
    if signed {
        let spare = b.ty(value).bits() - bits;
        b.shr_signed(b.shl(value, spare - index * bits), spare)
    } else {
        b.and(b.shr_unsigned(value, index * bits), low_bits(bits))
    }
}

/// Replaces one field of a 32-bit value with the low bits of `field`.
pub fn insert(b: &Builder, value: Value, index: u32, bits: u32, field: Value) -> Value {
    let mask = low_bits(bits) << (index * bits);
    b.or(b.and(value, !mask), b.and(b.shl(field, index * bits), mask))
}

/// Joins the low `bits` bits of each part, the first lowest.
pub fn pack(b: &Builder, parts: &[Value], bits: u32) -> Value {
    let ty = Type::holding(parts.len() as u32 * bits);
    (0..).zip(parts).fold(b.constant(ty, 0), |packed, (index, &part)| {
        let is_top = (index + 1) * bits == ty.bits();
        let part = if is_top { part } else { b.and(part, low_bits(bits)) };
        b.or(packed, b.shl(b.resize(part, ty, false), index * bits))
    })
}

/// The inverse of [`pack`], but for the high bits of each part.
pub fn unpack(b: &Builder, value: Value, count: u32, bits: u32) -> Args {
    (0..count)
        .map(|index| b.resize(b.shr_unsigned(value, index * bits), Type::holding(bits), false))
        .collect()
}

/// Limits a signed value to the range of a narrower integer.
pub fn saturate(b: &Builder, value: Value, bits: u32, signed: bool) -> Value {
    let highest = low_bits(bits - u32::from(signed));
    min(b, max(b, value, if signed { !highest } else { 0 }, true), highest, true)
}

pub fn min(b: &Builder, x: Value, y: impl Operand, signed: bool) -> Value {
    b.binary(if signed { Binary::MinSigned } else { Binary::MinUnsigned }, x, y)
}

pub fn max(b: &Builder, x: Value, y: impl Operand, signed: bool) -> Value {
    b.binary(if signed { Binary::MaxSigned } else { Binary::MaxUnsigned }, x, y)
}

pub fn shr(b: &Builder, x: Value, count: impl Operand, signed: bool) -> Value {
    b.binary(if signed { Binary::ShrSigned } else { Binary::ShrUnsigned }, x, count)
}

pub fn absolute_difference(b: &Builder, x: Value, y: Value, signed: bool) -> Value {
    b.sub(max(b, x, y, signed), min(b, x, y, signed))
}
