//! Integer division by a variable. The IR's never traps, and no vector unit has one.

use super::{float, truncate};
use crate::ir::*;

/// Replaces the divisors on which a CPU may trap with one, and corrects the result for them.
pub fn guarded(b: &Builder, op: Binary, dividend: Value, divisor: Value) -> Value {
    let ty = b.ty(dividend);
    let divide = |by| b.emit(Op::GuardedDivision(op), ty, &[dividend, by]);
    let result = if op.is_signed() {
        let is_safe = b.compare(Condition::LtUnsigned, b.literal(ty, 1), b.add(divisor, 1));
        let result = divide(b.select(is_safe, divisor, 1));
        // The remainder by one is also that by minus one.
        if op.is_remainder() { result } else { b.select(is_safe, result, b.neg(dividend)) }
    } else {
        divide(b.binary(Binary::MaxUnsigned, divisor, 1))
    };
    b.select(b.ne(divisor, 0), result, -1)
}

/// Binary64 holds any quotient of 32-bit integers closely enough to truncate it.
pub fn in_binary64(b: &Builder, op: Binary, dividend: Value, divisor: Value) -> Value {
    /// A whole number that is added to this lands, in two's complement, in the low bits of the sum.
    const INTEGER_CARRIER: f64 = (3u64 << 51) as f64;
    let to_float = if op.is_signed() { Convert::SignedToFloat } else { Convert::UnsignedToFloat };
    let [x, y] = [dividend, divisor].map(|word| b.convert(to_float, Subnormals::Any, Type::B64, word));
    let whole = truncate(b, float(b, Float::Div, x, &[y]));
    let quotient = b.unary(Unary::Truncate, float(b, Float::Add, whole, &[INTEGER_CARRIER]));
    let result = if op.is_remainder() { b.sub(dividend, b.mul(quotient, divisor)) } else { quotient };
    b.or(result, b.storable(b.eq(divisor, 0)))
}
