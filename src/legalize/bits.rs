//! Counts and reverses bits with ordinary arithmetic.

use crate::ir::*;

/// Fields of this many bits, every other one of them set, from the lowest.
fn alternating(bits: u32) -> u64 {
    u64::MAX / ((1 << bits) + 1)
}

/// Sums neighbouring fields, which double in width until each is a byte, and then folds the bytes.
pub fn count_ones(b: &Builder, x: Value) -> Value {
    let pairs = b.sub(x, b.and(b.shr_unsigned(x, 1), alternating(1)));
    let nibbles = b.add(b.and(pairs, alternating(2)), b.and(b.shr_unsigned(pairs, 2), alternating(2)));
    let mut sum = b.and(b.add(nibbles, b.shr_unsigned(nibbles, 4)), alternating(4));
    for distance in [8, 16, 32].into_iter().filter(|&distance| distance < b.ty(x).bits()) {
        sum = b.add(sum, b.shr_unsigned(sum, distance));
    }
    b.and(sum, 0x7f)
}

pub fn trailing_zeros(b: &Builder, x: Value) -> Value {
    b.unary(Unary::CountOnes, b.and(b.not(x), b.sub(x, 1)))
}

pub fn leading_zeros(b: &Builder, x: Value) -> Value {
    if b.ty(x).bits() == 32 {
        return leading_zeros_of_word(b, x);
    }
    let [low, high] = words(b, x).map(|word| leading_zeros_of_word(b, word));
    b.unary(Unary::ZeroExtend, b.select(b.eq(high, 32), b.add(low, 32), high))
}

/// Reads the position of the highest bit from the exponent of the word as a float.
fn leading_zeros_of_word(b: &Builder, x: Value) -> Value {
    const EXPONENT_OF_TOP_BIT: u32 = 127 + 31;
    // A zero eight places below the highest bit keeps the conversion from rounding up to the next power.
    let rounds_down = b.and(x, b.not(b.shr_unsigned(x, 8)));
    let as_float = b.convert(Convert::SignedToFloat, Subnormals::Any, Type::B32, rounds_down);
    let zeros = b.sub(b.literal(b.ty(x), EXPONENT_OF_TOP_BIT), b.shr_unsigned(as_float, 23));
    // A sign makes that negative, and the exponent of zero makes it large.
    b.binary(Binary::MinSigned, b.binary(Binary::MaxSigned, zeros, 0), 32)
}

/// Reverses the bytes, then swaps the halves of each byte, of each half, and of each pair.
pub fn reverse(b: &Builder, x: Value) -> Value {
    if b.ty(x).bits() == 64 {
        let [low, high] = words(b, x).map(|word| reverse(b, word));
        return b.pack(&[high, low], 32);
    }
    let mut reversed = b.emit(Op::PermuteBytes, b.ty(x), &[x, x, b.literal(b.ty(x), 0x0123)]);
    for bits in [4, 2, 1] {
        let [low, high] =
            [reversed, b.shr_unsigned(reversed, bits)].map(|half| b.and(half, alternating(bits)));
        reversed = b.or(b.shl(low, bits), high);
    }
    reversed
}

fn words(b: &Builder, x: Value) -> [Value; 2] {
    [x, b.shr_unsigned(x, 32)].map(|word| b.unary(Unary::Truncate, word))
}
