//! Binary floating-point formats. Every one of them widens exactly to `f64`.

use crate::interp::lanes::low_bits;
use crate::ptx::{Rounding, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
    specials: Specials,
}

/// What the greatest codes stand for, other than numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Specials {
    InfinityAndNans,
    OneNan,
    None,
}

impl Format {
    pub const F16: Self = Self::new(5, 10, Specials::InfinityAndNans);
    pub const BF16: Self = Self::new(8, 7, Specials::InfinityAndNans);
    /// Without the 13 zeros that pad it to a word.
    pub const TF32: Self = Self::new(8, 10, Specials::InfinityAndNans);
    pub const F32: Self = Self::new(8, 23, Specials::InfinityAndNans);
    pub const F64: Self = Self::new(11, 52, Specials::InfinityAndNans);
    pub const E4M3: Self = Self::new(4, 3, Specials::OneNan);
    pub const E5M2: Self = Self::new(5, 2, Specials::InfinityAndNans);
    pub const E3M2: Self = Self::new(3, 2, Specials::None);
    pub const E2M3: Self = Self::new(2, 3, Specials::None);
    pub const E2M1: Self = Self::new(2, 1, Specials::None);
    /// `.ue5m3`, with a sign that is never stored.
    pub const E5M3: Self = Self::new(5, 3, Specials::OneNan);

    const fn new(exponent_bits: u32, fraction_bits: u32, specials: Specials) -> Self {
        Self { exponent_bits, fraction_bits, specials }
    }

    /// The format of a floating-point type, or of each element of a packed one.
    pub fn of(ty: Type) -> Self {
        match ty {
            Type::F16 | Type::F16x2 => Self::F16,
            Type::Bf16 | Type::Bf16x2 => Self::BF16,
            Type::Tf32 => Self::TF32,
            Type::F32 => Self::F32,
            Type::F64 => Self::F64,
            Type::E4m3x2 => Self::E4M3,
            Type::E5m2x2 => Self::E5M2,
            Type::E3m2x2 => Self::E3M2,
            Type::E2m3x2 => Self::E2M3,
            Type::E2m1x2 => Self::E2M1,
            Type::Ue5m3x2 => Self::E5M3,
            _ => unreachable!("{ty:?} has no such format"),
        }
    }

    pub fn bits(self) -> u32 {
        1 + self.exponent_bits + self.fraction_bits
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign() - 1)
    }

    /// The NaN that a GPU's arithmetic produces. A format that has none gets its largest number.
    pub fn canonical_nan(self) -> u64 {
        self.sign() - 1
    }

    pub fn largest_finite(self) -> u64 {
        match self.specials {
            Specials::InfinityAndNans => (low_bits(self.exponent_bits) << self.fraction_bits) - 1,
            Specials::OneNan => self.sign() - 2,
            Specials::None => self.sign() - 1,
        }
    }

    pub fn is_nan(self, bits: u64) -> bool {
        self.magnitude(bits) > self.largest_finite() + u64::from(self.specials == Specials::InfinityAndNans)
    }

    pub fn is_subnormal(self, bits: u64) -> bool {
        (1..1 << self.fraction_bits).contains(&self.magnitude(bits))
    }

    /// With `ftz`, turns a subnormal into a zero of the same sign.
    #[inline]
    pub fn flush(self, bits: u64, ftz: bool) -> u64 {
        if ftz && self.is_subnormal(bits) { bits & self.sign() } else { bits }
    }

    /// The exponent of the smallest normal number.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1))
    }

    /// A finite magnitude as `significand * 2^exponent`.
    fn decompose(self, bits: u64) -> (u64, i32) {
        let binades = (self.magnitude(bits) >> self.fraction_bits).saturating_sub(1);
        let significand = self.magnitude(bits) - (binades << self.fraction_bits);
        (significand, self.least_exponent() + binades as i32 - self.fraction_bits as i32)
    }

    #[inline]
    pub fn widen(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            _ => self.widen_narrow(bits),
        }
    }

    fn widen_narrow(self, bits: u64) -> f64 {
        let magnitude = if self.is_nan(bits) {
            f64::NAN
        } else if self.magnitude(bits) > self.largest_finite() {
            f64::INFINITY
        } else {
            let (significand, exponent) = self.decompose(bits);
            libm::scalbn(significand as f64, exponent)
        };
        if bits & self.sign() != 0 { -magnitude } else { magnitude }
    }

    /// Only a double keeps the payload of a NaN.
    #[inline]
    pub fn round(self, value: f64, rounding: Rounding) -> u64 {
        match self {
            Self::F64 => value.to_bits(),
            _ if value.is_nan() => self.canonical_nan(),
            Self::F32 if rounding == Rounding::NearestEven => (value as f32).to_bits().into(),
            _ if value.is_infinite() => self.with_sign(value < 0.0, self.largest_finite() + 1),
            _ => {
                let (significand, exponent) = Self::F64.decompose(value.to_bits());
                self.round_exact(value.is_sign_negative(), significand, exponent, rounding)
            }
        }
    }

    /// With `ftz`, gives zero if the value is below the least normal number once it is rounded to full
    /// precision. Twice the value has the room for that.
    #[inline]
    pub fn round_and_flush(self, value: f64, rounding: Rounding, ftz: bool) -> u64 {
        let bits = self.round(value, rounding);
        let is_tiny = || self.magnitude(self.round(2.0 * value, rounding)) < 2 << self.fraction_bits;
        if ftz && is_tiny() { bits & self.sign() } else { bits }
    }

    /// Rounds the number of magnitude `significand * 2^exponent`.
    pub fn round_exact(self, negative: bool, significand: u64, exponent: i32, rounding: Rounding) -> u64 {
        let Some(leading_bit) = significand.checked_ilog2() else { return self.with_sign(negative, 0) };
        let binade = (exponent + leading_bit as i32).max(self.least_exponent());
        // In fixed point, where the last bit to keep is worth 2^64. A smaller number only has to be nonzero.
        let shift = exponent - (binade - self.fraction_bits as i32) + 64;
        let scaled = if shift < 0 { 1 } else { u128::from(significand) << shift };
        let (kept, dropped) = ((scaled >> 64) as u64, scaled as u64);
        const HALF: u64 = 1 << 63;
        let truncates = match rounding {
            Rounding::NearestEven | Rounding::NearestAway => false,
            Rounding::Zero => true,
            Rounding::Down => !negative,
            Rounding::Up => negative,
        };
        let increments = match rounding {
            Rounding::NearestEven => dropped > HALF || dropped == HALF && kept % 2 == 1,
            Rounding::NearestAway => dropped >= HALF,
            _ => dropped != 0 && !truncates,
        };
        let binades = (binade - self.least_exponent()) as u64;
        let magnitude = (binades << self.fraction_bits) + kept + u64::from(increments);
        self.with_sign(negative, magnitude.min(self.largest_finite() + u64::from(!truncates)))
    }

    fn with_sign(self, negative: bool, magnitude: u64) -> u64 {
        if negative { self.sign() | magnitude } else { magnitude }
    }

    /// `.sat`: clamps to [0, 1], with NaN as zero.
    pub fn saturate(self, bits: u64) -> u64 {
        if self.is_nan(bits) { 0 } else { self.relu(bits).min(self.one()) }
    }

    pub fn relu(self, bits: u64) -> u64 {
        match bits & self.sign() {
            _ if self.is_nan(bits) => self.canonical_nan(),
            0 => bits,
            _ => 0,
        }
    }

    pub fn one(self) -> u64 {
        low_bits(self.exponent_bits - 1) << self.fraction_bits
    }
}

/// The value of a `.ue8m0`, which is only an exponent.
pub fn scale_factor(code: u64) -> f64 {
    if code == 0xff { f64::NAN } else { libm::scalbn(1.0, code as i32 - 127) }
}
