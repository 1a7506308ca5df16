//! Shifts and rotations of vectors by counts that are not constant.

use crate::ir::*;

/// Counts are taken modulo the width, so this is right for a count of zero too.
pub fn rotate_left(b: &Builder, x: Value, count: Value) -> Value {
    b.or(b.shl(x, count), b.shr_unsigned(x, b.neg(count)))
}

/// A barrel shifter for 32-bit lanes, with one stage for each bit that the counts may have.
pub fn in_stages(b: &Builder, op: Binary, mut x: Value, counts: Value) -> Value {
    let count_bits = b.function().possible_bits(counts);
    for bit in (0..5).filter(|bit| count_bits >> bit & 1 == 1) {
        let is_set = b.is_negative(b.shl(counts, 31 - bit));
        x = b.select(is_set, b.binary(op, x, 1 << bit), x);
    }
    x
}
