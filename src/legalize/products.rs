//! The high half of a product of 64-bit lanes, from four products of their words.

use crate::ir::*;

pub fn high_half(b: &Builder, signed: bool, x: Value, y: Value) -> Value {
    let (low, high) = (|long| b.and(long, low_bits(32)), |long| b.shr_unsigned(long, 32));
    // None of the sums can overflow.
    let first = b.add(b.mul(high(x), low(y)), high(b.mul(low(x), low(y))));
    let second = b.add(b.mul(low(x), high(y)), low(first));
    let unsigned = b.add(b.mul(high(x), high(y)), b.add(high(first), high(second)));
    // Taken as unsigned, a negative factor is 2^64 too large.
    let excess = |factor, other| b.select(b.is_negative(factor), other, 0);
    if signed { b.sub(unsigned, b.add(excess(x, y), excess(y, x))) } else { unsigned }
}
