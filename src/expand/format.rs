//! The floating-point formats that are narrower than binary32. Their values are worked on as binary32.

use super::math::Math;
use super::rounding::{Direction, Nearest};
use crate::ir::{Binary, Builder, Condition, Convert, Op, Subnormals, Type, Value, low_bits};
use crate::ptx::{self, Rounding};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
    top: TopExponent,
}

/// What the codes with the greatest exponent are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TopExponent {
    /// Infinity and NaNs.
    Special,
    NumbersAndNan,
    Numbers,
}

pub const F16: Format = Format::new(5, 10, TopExponent::Special);
const BF16: Format = Format::new(8, 7, TopExponent::Special);
pub const TF32: Format = Format::new(8, 10, TopExponent::Special);
const E5M2: Format = Format::new(5, 2, TopExponent::Special);
const E4M3: Format = Format::new(4, 3, TopExponent::NumbersAndNan);
const E3M2: Format = Format::new(3, 2, TopExponent::Numbers);
const E2M3: Format = Format::new(2, 3, TopExponent::Numbers);
const E2M1: Format = Format::new(2, 1, TopExponent::Numbers);
/// `.ue5m3`, whose sign bit lies outside its byte.
const E5M3: Format = Format::new(5, 3, TopExponent::NumbersAndNan);

/// The arithmetic for decoded values of a type. `ftz` applies only to `.f32`.
pub fn math<'a, 'f>(b: &'a Builder<'f>, ty: ptx::Type, ftz: bool) -> Math<'a, 'f> {
    let subnormals = match Format::of(ty) {
        Some(format) if !format.has_full_range() => Subnormals::Any,
        _ if ftz && ty == ptx::Type::F32 => Subnormals::Flush,
        _ => Subnormals::Keep,
    };
    Math::new(b, Type::holding(ty.bits()), subnormals)
}

/// One element of a float type, as binary32 or binary64. `ftz` applies only to the narrow types.
pub fn decode(b: &Builder, ty: ptx::Type, code: Value, ftz: bool) -> Value {
    match Format::of(ty) {
        Some(format) => format.decode(b, if ftz { format.flush(b, code) } else { code }),
        None => code,
    }
}

impl Format {
    const fn new(exponent_bits: u32, fraction_bits: u32, top: TopExponent) -> Self {
        Self { exponent_bits, fraction_bits, top }
    }

    /// The format of the type's elements, if it is narrow.
    pub fn of(ty: ptx::Type) -> Option<Self> {
        match ty {
            ptx::Type::F16 | ptx::Type::F16x2 => Some(F16),
            ptx::Type::Bf16 | ptx::Type::Bf16x2 => Some(BF16),
            ptx::Type::Tf32 => Some(TF32),
            ptx::Type::E5m2x2 => Some(E5M2),
            ptx::Type::E4m3x2 => Some(E4M3),
            ptx::Type::E3m2x2 => Some(E3M2),
            ptx::Type::E2m3x2 => Some(E2M3),
            ptx::Type::E2m1x2 => Some(E2M1),
            ptx::Type::Ue5m3x2 => Some(E5M3),
            _ => None,
        }
    }

    /// Whether its exponent is that of binary32, so that its subnormals are subnormal there too.
    pub fn has_full_range(self) -> bool {
        self.exponent_bits == 8
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    pub fn one(self) -> u64 {
        u64::from(self.bias()) << self.fraction_bits
    }

    pub fn largest(self) -> f64 {
        match self.top {
            TopExponent::Special => self.below_range(1) / 2.0,
            TopExponent::NumbersAndNan => self.below_range(2),
            TopExponent::Numbers => self.below_range(1),
        }
    }

    /// The value of the code that is `steps` before the end, if the top exponent held only numbers.
    fn below_range(self, steps: u32) -> f64 {
        (2.0 - f64::from(steps) * 0.5f64.powi(self.fraction_bits as i32)) * 2f64.powi(self.bias() as i32 + 1)
    }

    fn bias(self) -> u32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    fn least_normal(self) -> f64 {
        2f64.powi(1 - self.bias() as i32)
    }

    /// The bits of binary32's fraction that this format lacks.
    fn dropped_bits(self) -> u32 {
        23 - self.fraction_bits
    }

    /// The NaN that a GPU gives, or the largest number if there is none.
    fn nan(self) -> u64 {
        self.sign_bit() - 1
    }

    pub fn flush(self, b: &Builder, code: Value) -> Value {
        let exponent = b.and(code, low_bits(self.exponent_bits) << self.fraction_bits);
        b.select(b.eq(exponent, 0), b.and(code, self.sign_bit()), code)
    }

    /// Flushes a binary32 value that is subnormal in this format once it is rounded to nearest, at full precision.
    pub fn flush_unrounded(self, b: &Builder, x: Value) -> Value {
        let math = Math::new(b, Type::B32, Subnormals::Any);
        let midpoint = self.least_normal() * (1.0 - 0.5f64.powi(self.fraction_bits as i32 + 2));
        b.select(b.compare(Condition::LtSigned, math.abs(x), midpoint), math.sign(x), x)
    }

    fn decode(self, b: &Builder, code: Value) -> Value {
        if self == F16 {
            b.convert(Convert::HalfToFloat, Subnormals::Any, Type::B32, code)
        } else {
            self.decode_by_arithmetic(b, code)
        }
    }

    /// `code` may be a vector.
    pub fn decode_by_arithmetic(self, b: &Builder, code: Value) -> Value {
        let math = Math::new(b, b.ty(code), Subnormals::Any);
        let aligned = b.shl(code, self.dropped_bits());
        if self.has_full_range() {
            return aligned;
        }
        // Setting the bits above the exponent turns its top value into that of infinity and NaN.
        let filler = 0xff & !low_bits(self.exponent_bits) as u32;
        let magnitude = if self.top != TopExponent::Special {
            let magnitude = b.and(code, self.nan());
            let rebiased = b.add(b.shl(magnitude, self.dropped_bits()), (127 - self.bias()) << 23);
            let has_nan = self.top == TopExponent::NumbersAndNan;
            if has_nan { b.select(b.ne(magnitude, self.nan()), rebiased, f64::NAN) } else { rebiased }
        } else {
            math.mul(b.or(aligned, filler << 23), 2f64.powi(127 - (filler + self.bias()) as i32))
        };
        // A subnormal was read with a leading one. Taking that away lessens only such values.
        let magnitude = math.lesser(math.mul_add(magnitude, 2.0, -self.least_normal()), magnitude);
        b.or(magnitude, math.sign(b.shl(code, 31 - self.sign_bit().ilog2())))
    }

    /// Rounds a binary32 value to this format. The bits above the code may hold anything.
    pub fn encode(self, b: &Builder, x: Value, rounding: Rounding) -> Value {
        if self == F16 && rounding == Rounding::NearestEven {
            b.convert(Convert::FloatToHalf, Subnormals::Any, Type::B32, x)
        } else if self == TF32 && rounding == Rounding::NearestAway {
            b.emit(Op::RoundToTf32, Type::B32, &[x])
        } else {
            self.encode_by_arithmetic(b, x, rounding)
        }
    }

    /// When rounding to nearest, `x` may be a vector.
    pub fn encode_by_arithmetic(self, b: &Builder, x: Value, rounding: Rounding) -> Value {
        let math = Math::new(b, b.ty(x), Subnormals::Any);
        let code = if self.has_full_range() {
            self.shorten(b, x, rounding)
        } else if rounding == Rounding::NearestEven {
            self.nearest(math, x)
        } else {
            let code = self.nearest(math, x);
            let rounded = self.decode(b, b.and(code, 2 * self.sign_bit() - 1));
            let math = math.with(Subnormals::Keep);
            let (too_high, too_low) = (math.lt(x, rounded), math.lt(rounded, x));
            Nearest { bits: code, negative: b.is_negative(x), too_high, too_low }
                .redirect(b, Direction::from(rounding))
        };
        let code = b.select(math.is_nan(x), math.literal(self.nan()), code);
        if self == TF32 { b.shl(code, self.dropped_bits()) } else { code }
    }

    /// Rounds by adding to the bits that are about to be dropped.
    fn shorten(self, b: &Builder, x: Value, rounding: Rounding) -> Value {
        let count = self.dropped_bits();
        let dropped = low_bits(count);
        let increment = match rounding {
            Rounding::NearestEven => b.add(b.and(b.shr_unsigned(x, count), 1), dropped / 2),
            Rounding::NearestAway => b.constant(Type::B32, dropped / 2 + 1),
            Rounding::Zero => b.constant(Type::B32, 0),
            Rounding::Down => b.and(b.shr_signed(x, 31), dropped),
            Rounding::Up => b.and(b.not(b.shr_signed(x, 31)), dropped),
        };
        b.shr_unsigned(b.add(x, increment), count)
    }

    /// Lets the adder round: a value that is added to a number whose last place is its own in this format
    /// leaves its significand in the low bits of the sum.
    fn nearest(self, math: Math, x: Value) -> Value {
        let b = math.b;
        let overflow = match self.top {
            TopExponent::Special => 2f64.powi(1 << (self.exponent_bits - 1)),
            TopExponent::NumbersAndNan | TopExponent::Numbers => self.below_range(1),
        };
        let magnitude = math.lesser(math.abs(x), overflow);
        let power = math.greater(b.and(magnitude, f64::INFINITY), self.least_normal());
        // The low bits of that number also carry what corrects the exponent's bias.
        let correction =
            ((128 - self.bias()) << self.fraction_bits).wrapping_neg() % (2 * self.sign_bit() as u32);
        let sum = math.add(magnitude, b.add(power, (self.dropped_bits() << 23) + correction));
        let code = b.add(sum, b.shr_unsigned(power, self.dropped_bits()));
        b.or(code, b.and(b.shr_unsigned(x, 31 - self.sign_bit().ilog2()), self.sign_bit()))
    }
}

/// The value of a `.ue8m0`, which is only an exponent. The least is subnormal, and the greatest is NaN.
pub fn decode_scale(b: &Builder, code: Value) -> Value {
    const HIGHEST_FRACTION_BIT: u32 = 1 << 22;
    let is_ordinary = b.compare(Condition::LtUnsigned, b.sub(code, 1), 0xfe);
    b.or(b.shl(code, 23), b.select(is_ordinary, b.literal(Type::B32, 0), HIGHEST_FRACTION_BIT))
}

/// Rounds a magnitude to `.ue8m0`. What is too large becomes NaN, unless it saturates.
pub fn encode_scale(b: &Builder, magnitude: Value, upward: bool, saturate: bool) -> Value {
    const LEAST: u32 = 1 << 22;
    let is_at_most = |bits: u32| b.compare(Condition::LeUnsigned, magnitude, bits);
    let carried = if upward {
        b.add(magnitude, b.select(is_at_most(LEAST), b.literal(Type::B32, 0), low_bits(23)))
    } else {
        magnitude
    };
    let greatest = if saturate { 0xfe } else { 0xff };
    let code = b.binary(Binary::MinUnsigned, b.shr_unsigned(carried, 23), greatest);
    b.select(is_at_most(f32::INFINITY.to_bits()), code, 0xff)
}
