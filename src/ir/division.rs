//! Division by a constant, or by one number in all lanes, as a multiplication by its reciprocal.

use super::*;

/// The divisor is neither zero nor a power of two.
pub(super) fn unsigned(b: &Builder, x: Value, divisor: u64) -> Value {
    let (width, log) = (b.ty(x).bits(), divisor.ilog2());
    let largest = b.function().possible_bits(x);
    if let Some((reciprocal, shift)) =
        (0..=log).find_map(|shift| Some((reciprocal(divisor, width + shift, largest)?, shift)))
    {
        return b.shr_unsigned(b.binary(Binary::MulHighUnsigned, x, reciprocal), shift);
    }
    // The reciprocal needs one bit more than the type holds, and that bit adds `x` to the product.
    let excess = (2u128 << log) - u128::from(divisor);
    let estimate = b.binary(Binary::MulHighUnsigned, x, ((excess << width) / u128::from(divisor) + 1) as u64);
    b.shr_unsigned(b.add(b.shr_unsigned(b.sub(x, estimate), 1), estimate), log)
}

/// The divisor is not zero.
pub(super) fn signed(b: &Builder, x: Value, divisor: i64) -> Value {
    let (ty, magnitude) = (b.ty(x), divisor.unsigned_abs());
    let (sign, log) = (b.shr_signed(x, ty.bits() - 1), magnitude.ilog2());
    let quotient = if magnitude.is_power_of_two() {
        b.shr_signed(b.add(x, b.and(sign, magnitude - 1)), log)
    } else {
        // Vectors have cheaper unsigned products than signed ones, so this divides the absolute value.
        let reciprocal =
            reciprocal(magnitude, ty.bits() + log, ty.sign_bit()).expect("a sign leaves a bit to spare");
        let with_sign = |value| b.sub(b.xor(value, sign), sign);
        with_sign(b.shr_unsigned(b.binary(Binary::MulHighUnsigned, with_sign(x), reciprocal), log))
    };
    if divisor < 0 { b.neg(quotient) } else { quotient }
}

/// Divides 32-bit lanes by a scalar, which may be any number. This is the longer method of [`unsigned`], with the
/// reciprocal computed when the code runs. `as_count` makes the operand of a shift from a scalar.
pub fn divide_by_uniform(
    b: &Builder,
    op: Binary,
    x: Value,
    divisor: Value,
    as_count: impl Fn(Value) -> Value,
) -> Value {
    let splat = |scalar| b.emit(Op::Splat, b.ty(x), &[scalar]);
    let sign_of = |value| if op.is_signed() { b.shr_signed(value, 31) } else { b.literal(b.ty(value), 0) };
    let with_sign = |value, sign| b.sub(b.xor(value, sign), sign);
    let (size, magnitude) = (with_sign(x, sign_of(x)), with_sign(divisor, sign_of(divisor)));

    // The logarithm is rounded up. For a divisor of one it is zero, and so is each shift.
    let log = b.sub(b.literal(Type::B32, 32), b.unary(Unary::LeadingZeros, b.sub(magnitude, 1)));
    let wide = b.unary(Unary::ZeroExtend, magnitude);
    let excess = b.sub(b.shl(b.literal(Type::B64, 1), log), wide);
    let reciprocal =
        b.add(b.unary(Unary::Truncate, b.binary(Binary::DivUnsigned, b.shl(excess, 32), wide)), 1);
    let first_shift = b.binary(Binary::MinUnsigned, log, 1);
    let second_shift = b.and(b.sub(log, first_shift), 31);
    let [first_shift, second_shift] = [first_shift, second_shift].map(as_count);

    let estimate = b.binary(Binary::MulHighUnsigned, size, splat(reciprocal));
    let quotient =
        b.shr_unsigned(b.add(b.shr_unsigned(b.sub(size, estimate), first_shift), estimate), second_shift);
    let quotient = with_sign(quotient, b.xor(sign_of(x), splat(sign_of(divisor))));
    let result = if op.is_remainder() { b.sub(x, b.mul(quotient, splat(divisor))) } else { quotient };
    b.or(result, splat(b.storable(b.eq(divisor, 0))))
}

/// `2^scale / divisor` rounded up, if that gives the right quotient for every dividend up to `largest`.
fn reciprocal(divisor: u64, scale: u32, largest: u64) -> Option<u64> {
    let (one, divisor) = (1u128 << scale, u128::from(divisor));
    let reciprocal = one.div_ceil(divisor);
    ((reciprocal * divisor - one) * u128::from(largest) < one).then_some(reciprocal as u64)
}
