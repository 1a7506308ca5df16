//! Division by a constant, as a multiplication by its reciprocal.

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

/// `2^scale / divisor` rounded up, if that gives the right quotient for every dividend up to `largest`.
fn reciprocal(divisor: u64, scale: u32, largest: u64) -> Option<u64> {
    let (one, divisor) = (1u128 << scale, u128::from(divisor));
    let reciprocal = one.div_ceil(divisor);
    ((reciprocal * divisor - one) * u128::from(largest) < one).then_some(reciprocal as u64)
}
