//! Narrow integers inside wider ones, and the choice between signed and unsigned operations.

use crate::ir::{Args, Binary, Builder, Operand, Type, Value, low_bits};

/// Replaces one field of a 32-bit value with the low bits of `field`.
pub fn insert(b: &Builder, value: Value, index: u32, bits: u32, field: Value) -> Value {
    let mask = low_bits(bits) << (index * bits);
    b.or(b.and(value, !mask), b.and(b.shl(field, index * bits), mask))
}

/// The inverse of [`Builder::pack`], but for the high bits of each part.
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

pub fn minimum(signed: bool) -> Binary {
    if signed { Binary::MinSigned } else { Binary::MinUnsigned }
}

pub fn maximum(signed: bool) -> Binary {
    if signed { Binary::MaxSigned } else { Binary::MaxUnsigned }
}

pub fn min(b: &Builder, x: Value, y: impl Operand, signed: bool) -> Value {
    b.binary(minimum(signed), x, y)
}

pub fn max(b: &Builder, x: Value, y: impl Operand, signed: bool) -> Value {
    b.binary(maximum(signed), x, y)
}

pub fn shr(b: &Builder, x: Value, count: impl Operand, signed: bool) -> Value {
    b.binary(if signed { Binary::ShrSigned } else { Binary::ShrUnsigned }, x, count)
}

pub fn absolute_difference(b: &Builder, x: Value, y: Value, signed: bool) -> Value {
    b.sub(max(b, x, y, signed), min(b, x, y, signed))
}
