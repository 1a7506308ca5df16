//! Converts doubles to signed 32-bit integers and back, by adding a bias.
//!
//! A math library does both to reduce an angle, and all else waits for that. Sums take less time than conversions, and
//! keep each number in its own lane.

use super::*;

/// Within 2^51 of this, a double's fraction counts in ones, and its low bits are the distance in two's complement.
const BIAS: f64 = (3u64 << 51) as f64;

/// What is done to a double before its low half is taken. The first step also turns NaN into the least integer.
const STEPS: [(Float, f64); 3] =
    [(Float::Greater, i32::MIN as f64), (Float::Lesser, i32::MAX as f64), (Float::Add, BIAS)];

/// Rounds ties to even, and saturates. NaN gives the least integer, as on a GPU.
pub fn nearest_word(b: &Builder, double: Value) -> Value {
    let biased = STEPS.into_iter().fold(double, |x, (op, operand)| with_constant(b, op, x, operand));
    b.unary(Unary::Truncate, biased)
}

/// The double that is equal to a word, if [`nearest_word`] made that.
pub(super) fn as_double(b: &Builder, word: Value) -> Option<Value> {
    let Instruction { op: Op::Unary(Unary::Truncate), args, .. } = b.instruction(word) else { return None };
    let biased = args[0];
    STEPS.into_iter().rev().try_fold(biased, |result, (step, operand)| {
        let Instruction { op: Op::Float(op, _), args, .. } = b.instruction(result) else { return None };
        (op == step && b.as_constant(args[1]) == Some(operand.to_bits())).then(|| args[0])
    })?;
    Some(with_constant(b, Float::Sub, biased, BIAS))
}

fn with_constant(b: &Builder, op: Float, x: Value, operand: f64) -> Value {
    b.float(op, Subnormals::Any, &[x, b.literal(b.ty(x), operand)])
}
