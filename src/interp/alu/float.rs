//! Floating-point arithmetic.
//!
//! Types narrower than `f64` are computed in `f64` and rounded once more. That is exact in every mode:
//! products fit, an inexact quotient or root never lands on a boundary of the narrow format, and sums are
//! first rounded to odd. Doubles with directed rounding go through software floating point.

use super::{Alu, Format};
use crate::ptx::{FloatModifiers, FloatOp, Precision, Rounding, Type};
use rustc_apfloat::ieee::{Double, Quad};
use rustc_apfloat::{Float, FloatConvert, Round};
use std::array;

impl Alu<'_> {
    pub(super) fn float(&mut self, op: FloatOp, ty: Type, modifiers: FloatModifiers) {
        use FloatOp::*;
        let (format, rounding, ftz) = (Format::of(ty), rounding(modifiers), modifiers.ftz);
        let (double, nearest) = (ty == Type::F64, rounding == Rounding::NearestEven);
        let approximate = modifiers.precision == Precision::Approx;
        match op {
            Abs => self.map(|[a]| format.magnitude(format.flush(a, ftz))),
            Neg => self.map(|[a]| format.flush(a, ftz) ^ format.sign()),
            CopySign => self.map(|[a, b]| a & format.sign() | format.magnitude(b)),
            Min | Max => self.min_or_max(op == Max, format, modifiers),

            _ if double && !nearest => self.map(|sources| directed_double(op, sources, rounding)),
            Rcp if double && approximate && ftz => self.map(|[a]| on_upper_word(a, f64::recip)),
            Rsqrt if double && ftz => self.map(|[a]| on_upper_word(a, |a| a.sqrt().recip())),
            Div if approximate => self.real(format, modifiers, |[a, b]| approximate_quotient(a, b)),
            Fma if double => self.real(format, modifiers, |[a, b, c]| a.mul_add(b, c)),
            Add if nearest => self.real(format, modifiers, |[a, b]| a + b),
            Sub if nearest => self.real(format, modifiers, |[a, b]| a - b),

            Add => self.real(format, modifiers, |[a, b]| sum_to_odd(a, b, rounding)),
            Sub => self.real(format, modifiers, |[a, b]| sum_to_odd(a, -b, rounding)),
            Fma => self.real(format, modifiers, |[a, b, c]| sum_to_odd(a * b, c, rounding)),
            Mul => self.real(format, modifiers, |[a, b]| a * b),
            Div => self.real(format, modifiers, |[a, b]| a / b),
            Rcp => self.real(format, modifiers, |[a]| a.recip()),
            Sqrt => self.real(format, modifiers, |[a]| a.sqrt()),
            Rsqrt => self.real(format, modifiers, |[a]| a.sqrt().recip()),
            Sin => self.real(format, modifiers, |[a]| libm::sin(a)),
            Cos => self.real(format, modifiers, |[a]| libm::cos(a)),
            Lg2 => self.real(format, modifiers, |[a]| libm::log2(a)),
            Ex2 => self.real(format, modifiers, |[a]| libm::exp2(a)),
            Tanh => self.real(format, modifiers, |[a]| libm::tanh(a)),
        }
    }

    /// Maps a function of doubles, and rounds its result to `format`.
    #[inline]
    fn real<const N: usize>(
        &mut self,
        format: Format,
        modifiers: FloatModifiers,
        f: impl Fn([f64; N]) -> f64,
    ) {
        let formats: [Format; N] = array::from_fn(|index| Format::of(self.source_type(index)));
        let FloatModifiers { ftz, saturate, relu, .. } = modifiers;
        let rounding = rounding(modifiers);
        let general = |sources: [u64; N]| {
            let sources =
                array::from_fn(|index| formats[index].widen(formats[index].flush(sources[index], ftz)));
            let result = format.round_and_flush(f(sources), rounding, ftz);
            match (saturate, relu) {
                (true, _) => format.saturate(result),
                (_, true) => format.relu(result),
                _ => result,
            }
        };
        // With a constant format, the everyday cases compile to the host's own instructions.
        let plain = rounding == Rounding::NearestEven && formats == [format; N] && !(ftz || saturate || relu);
        match format {
            Format::F32 if plain => self.map(|sources: [u64; N]| {
                Format::F32.round(f(sources.map(|bits| Format::F32.widen(bits))), Rounding::NearestEven)
            }),
            Format::F64 if plain => self.map(|sources: [u64; N]| f(sources.map(f64::from_bits)).to_bits()),
            _ => self.map(general),
        }
    }

    fn min_or_max(&mut self, max: bool, format: Format, modifiers: FloatModifiers) {
        let FloatModifiers { ftz, propagate_nan, abs, xorsign, .. } = modifiers;
        let count = self.sources.len();
        let prepare = |bits| format.flush(if abs { format.magnitude(bits) } else { bits }, ftz);
        self.map(|sources: [u64; 3]| {
            if propagate_nan && sources.iter().any(|&bits| format.is_nan(bits)) {
                return format.canonical_nan();
            }
            let [a, b, _] = sources;
            let result =
                sources[1..count].iter().fold(prepare(a), |a, &b| extreme(format, max, a, prepare(b)));
            if xorsign && !format.is_nan(result) { result | (a ^ b) & format.sign() } else { result }
        });
    }
}

fn rounding(modifiers: FloatModifiers) -> Rounding {
    match modifiers.precision {
        Precision::Rounded(rounding) => rounding,
        Precision::Unspecified | Precision::Approx | Precision::Full => Rounding::NearestEven,
    }
}

/// The sum, rounded to nearest.
pub fn add(format: Format, ftz: bool, a: u64, b: u64) -> u64 {
    let [a, b] = [a, b].map(|bits| format.widen(format.flush(bits, ftz)));
    format.round_and_flush(a + b, Rounding::NearestEven, ftz)
}

/// The greater or the lesser value. A NaN loses, and -0 is less than +0.
pub fn extreme(format: Format, max: bool, a: u64, b: u64) -> u64 {
    match (format.is_nan(a), format.is_nan(b)) {
        (true, true) if format != Format::F64 => format.canonical_nan(),
        (true, _) => b,
        (_, true) => a,
        _ if format.widen(a).total_cmp(&format.widen(b)).is_gt() == max => a,
        _ => b,
    }
}

/// The sum if it is exact, else its neighbour with an odd significand, which any later rounding to a
/// narrower format treats as it would the exact sum.
#[inline]
fn sum_to_odd(a: f64, b: f64, rounding: Rounding) -> f64 {
    let sum = if rounding == Rounding::Down { -(-a - b) } else { a + b };
    let part_of_b = sum - a;
    let error = (a - (sum - part_of_b)) + (b - part_of_b);
    match sum.to_bits() % 2 {
        0 if error > 0.0 => sum.next_up(),
        0 if error < 0.0 => sum.next_down(),
        _ => sum,
    }
}

/// `div.approx` multiplies by a reciprocal, which is zero where it would be subnormal.
fn approximate_quotient(a: f64, b: f64) -> f64 {
    if b.abs() > f64::from(f32::MIN_POSITIVE).recip() { a * 0f64.copysign(b) } else { a / b }
}

/// `rcp.approx.ftz.f64` and `rsqrt.approx.ftz.f64` see and produce only the upper word of a double.
fn on_upper_word(bits: u64, f: impl Fn(f64) -> f64) -> u64 {
    let upper = |bits: u64| Format::F64.flush(bits >> 32 << 32, true);
    let result = f(f64::from_bits(upper(bits)));
    upper(if result.is_nan() { Format::F64.canonical_nan() } else { result.to_bits() })
}

pub fn directed_double(op: FloatOp, sources: [u64; 3], rounding: Rounding) -> u64 {
    let round = match rounding {
        Rounding::NearestEven => Round::NearestTiesToEven,
        Rounding::NearestAway => Round::NearestTiesToAway,
        Rounding::Zero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
    };
    let [a, b, c] = sources.map(soft);
    let result = match op {
        FloatOp::Add => a.add_r(b, round),
        FloatOp::Sub => a.sub_r(b, round),
        FloatOp::Mul => a.mul_r(b, round),
        FloatOp::Fma => a.mul_add_r(b, c, round),
        FloatOp::Div => a.div_r(b, round),
        FloatOp::Rcp => soft(Format::F64.one()).div_r(a, round),
        FloatOp::Sqrt => return directed_root(f64::from_bits(sources[0]), rounding).to_bits(),
        _ => unreachable!("{op:?} takes no rounding modifier"),
    };
    result.value.to_bits() as u64
}

/// Corrects the nearest root by its square, which is exact in quadruple precision.
fn directed_root(a: f64, rounding: Rounding) -> f64 {
    let quad = |value: f64| -> Quad { soft(value.to_bits()).convert(&mut false).value };
    let root = a.sqrt();
    let square = (quad(root) * quad(root)).value;
    match rounding {
        Rounding::Up if square < quad(a) => root.next_up(),
        Rounding::Down | Rounding::Zero if square > quad(a) => root.next_down(),
        _ => root,
    }
}

fn soft(bits: u64) -> Double {
    Double::from_bits(bits.into())
}
