//! The `.approx` functions, each as cheap as the manual's bound on its error allows.
//!
//! The polynomials are minimax fits with binary32 coefficients. They hold their bounds whether or not
//! the target fuses [`Math::mul_add`]. Few steps ask for a treatment of subnormals, because kernels mix
//! these instructions freely with and without `.ftz`.

use super::math::Math;
use crate::ir::{Convert, Subnormals, Type, Value};
use crate::ptx::Rounding;
use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2};

/// `2^x` on [0, 1], and exact at both ends. It is better than `ex2` needs, because libdevice's bounds rest on what
/// a GPU really gives.
const EXP2: [f64; 7] =
    [1.0, 0.693_146_99, 0.240_229_9, 0.055_482_45, 0.009_681_25, 0.001_241_413, 0.000_217_975_06];
/// `log2(1 + x) / x` where `1 + x` is within a factor of √2 of one.
const LOG2: [f64; 8] = [
    1.442_694_78,
    -0.721_357_1,
    0.480_938_9,
    -0.360_088_2,
    0.286_716_25,
    -0.250_067_32,
    0.236_842_19,
    -0.145_698_3,
];
/// `sin(πx) / x` and `cos(πx)` on [-½, ½], in powers of `x²`.
const SIN: [f64; 5] = [3.141_592_503, -5.167_702, 2.549_957_8, -0.597_625_26, 0.076_429_166];
const COS: [f64; 5] = [1.0, -4.934_795_4, 4.058_447_4, -1.332_062_1, 0.220_005_68];
/// `tanh(x) / x` as a ratio, in powers of `x²`. It takes `tanh` past one before [`TANH_LIMIT`].
const TANH: [[f64; 3]; 2] = [[1.0, 0.101_235_785, 0.000_631_818_84], [1.0, 0.434_223_98, 0.012_442_982]];
const TANH_LIMIT: f64 = 6.0;

/// A small whole number that is added to this lands, in two's complement, in the low bits of the sum.
const INTEGER_CARRIER: f64 = (3 << 22) as f64;

/// Gives the floor of `x` plus `bias` in the low bits of one value, and two to the power of the rest.
fn split_power(math: Math, x: Value, lowest: f64, bias: f64) -> (Value, Value) {
    let x = math.clamp(x, lowest, 128.0);
    let whole = math.round(Rounding::Down, x);
    (math.add(whole, INTEGER_CARRIER + bias), math.polynomial(math.sub(x, whole), &EXP2))
}

pub fn exp2_flushed(math: Math, x: Value) -> Value {
    let math = math.loose();
    // The exponents at either end are those of zero and infinity.
    let (exponent, significand) = split_power(math, x, -127.0, 127.0);
    math.mul(significand, math.b.shl(exponent, 23))
}

/// Scales in two steps, to reach the subnormals.
pub fn exp2(math: Math, x: Value) -> Value {
    let b = math.b;
    let (exponents, significand) = split_power(math.loose(), x, -254.0, 254.0);
    let first = b.and(b.shl(exponents, 22), f64::INFINITY);
    math.mul(math.mul(significand, first), b.sub(b.shl(exponents, 23), first))
}

pub fn log2(math: Math, x: Value) -> Value {
    let (b, loose) = (math.b, math.loose());
    let to_float = |x| b.convert(Convert::SignedToFloat, Subnormals::Any, Type::B32, x);
    let is_tiny = b.eq(b.and(x, f64::INFINITY), 0);
    // A subnormal is its bits, as an integer, times 2^-149.
    let (normal, scale, is_zero) = match math.flushes() {
        true => (x, math.literal(0), is_tiny),
        false => (
            b.select(is_tiny, to_float(x), x),
            b.select(is_tiny, math.literal(-149), 0),
            b.eq(math.abs(x), 0),
        ),
    };
    let exponent = b.shr_signed(b.sub(normal, math.literal(FRAC_1_SQRT_2)), 23);
    let excess = loose.sub(b.sub(normal, b.shl(exponent, 23)), 1.0);
    let result = loose.mul_add(loose.polynomial(excess, &LOG2), excess, to_float(b.add(exponent, scale)));
    let result = b.select(loose.lt(x, f64::INFINITY), result, x);
    // All ones is a NaN.
    b.select(is_zero, math.literal(f64::NEG_INFINITY), b.or(result, b.shr_signed(x, 31)))
}

/// Gives the angle in half turns, the whole number nearest to that, and a sign bit that is set if it is odd.
fn half_turns(math: Math, x: Value) -> (Value, Value, Value) {
    let turns = math.mul(x, FRAC_1_PI);
    let whole = math.round(Rounding::NearestEven, turns);
    (turns, whole, math.b.shl(math.loose().add(whole, INTEGER_CARRIER), 31))
}

pub fn sin(math: Math, x: Value) -> Value {
    let loose = math.loose();
    let (turns, whole, sign) = half_turns(math, x);
    // Adding zero clears the sign of a zero, so that the difference keeps that of `x`.
    let rest = loose.sub(turns, loose.add(whole, 0.0));
    math.mul(loose.polynomial(loose.mul(rest, rest), &SIN), math.b.xor(rest, sign))
}

pub fn cos(math: Math, x: Value) -> Value {
    let math = math.loose();
    let (turns, whole, sign) = half_turns(math, x);
    let rest = math.sub(turns, whole);
    math.b.xor(math.polynomial(math.mul(rest, rest), &COS), sign)
}

pub fn tanh(math: Math, x: Value) -> Value {
    let (b, math) = (math.b, math.loose());
    let limited = math.clamp(x, -TANH_LIMIT, TANH_LIMIT);
    let square = math.mul(limited, limited);
    let [above, below] = TANH.map(|coefficients| math.polynomial(square, &coefficients));
    let result = math.clamp(math.div(math.mul(above, limited), below), -1.0, 1.0);
    // A selection passes a subnormal through in any mode.
    b.select(math.lt(square, 1e-8), x, result)
}

pub fn reciprocal_root(math: Math, x: Value) -> Value {
    math.loose().div(1.0, math.sqrt(x))
}

/// The binary64 approximations with `.ftz` see only the high word of their operand, and give only that.
pub fn on_high_word(math: Math, x: Value, function: impl Fn(Math, Value) -> Value) -> Value {
    const HIGH_WORD: u64 = u64::MAX << 32;
    let (b, math) = (math.b, math.loose());
    let shorten = |x| b.and(x, b.select(b.eq(b.and(x, f64::INFINITY), 0), math.literal(-0.0), HIGH_WORD));
    let result = function(math, shorten(x));
    b.select(math.is_nan(result), math.literal(HIGH_WORD & (u64::MAX >> 1)), shorten(result))
}
