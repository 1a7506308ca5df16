//! Binary64 arithmetic that rounds in a [`direction`], which generated code cannot ask of the CPU.
//!
//! The CPU's own arithmetic never sees a subnormal here, so a region may call this in either mode.

use crate::abi::{Context, direction};

const FRACTION_BITS: i32 = 52;
/// The exponent of the last place of a subnormal.
const LEAST_EXPONENT: i32 = -1074;

pub(crate) extern "C" fn fma_directed(_: *mut Context, direction: u64, a: u64, b: u64, c: u64) -> u64 {
    fma(direction, f64::from_bits(a), f64::from_bits(b), f64::from_bits(c)).to_bits()
}

pub(crate) extern "C" fn div_directed(_: *mut Context, direction: u64, a: u64, b: u64, _: u64) -> u64 {
    div(direction, f64::from_bits(a), f64::from_bits(b)).to_bits()
}

pub(crate) extern "C" fn sqrt_directed(_: *mut Context, direction: u64, a: u64, _: u64, _: u64) -> u64 {
    sqrt(direction, f64::from_bits(a)).to_bits()
}

/// `significand * 2^exponent`, not zero. In an inexact one, the lowest bit is set and lies well below the
/// last place of the result.
#[derive(Clone, Copy)]
struct Number {
    negative: bool,
    significand: u128,
    exponent: i32,
}

impl Number {
    /// `None` for zero, infinity and NaN.
    fn new(value: f64) -> Option<Self> {
        let magnitude = value.abs().to_bits();
        let scale = (magnitude >> FRACTION_BITS).saturating_sub(1);
        (value.is_finite() && magnitude != 0).then(|| Self {
            negative: value.is_sign_negative(),
            significand: (magnitude - (scale << FRACTION_BITS)).into(),
            exponent: LEAST_EXPONENT + scale as i32,
        })
    }

    /// Moves the highest bit up to `position`.
    fn normalized(self, position: u32) -> Self {
        let shift = position - self.significand.ilog2();
        Self { significand: self.significand << shift, exponent: self.exponent - shift as i32, ..self }
    }

    /// The whole number of times that `2^exponent` goes into the magnitude, and whether something is left.
    fn in_units_of(self, exponent: i32) -> (u128, bool) {
        let shift = exponent.abs_diff(self.exponent);
        if exponent <= self.exponent {
            (self.significand << shift, false)
        } else {
            (self.significand.unbounded_shr(shift), self.significand.trailing_zeros() < shift)
        }
    }

    fn times(self, other: Self) -> Self {
        Self {
            negative: self.negative != other.negative,
            significand: self.significand * other.significand,
            exponent: self.exponent + other.exponent,
        }
    }

    /// `None` if the two cancel.
    fn plus(self, other: Self) -> Option<Self> {
        let mut terms = [self, other].map(|term| term.normalized(126));
        terms.sort_by_key(|term| (term.exponent, term.significand));
        let [small, large] = terms;
        let (units, inexact) = small.in_units_of(large.exponent);
        let units = units | u128::from(inexact);
        let significand = if small.negative == large.negative {
            large.significand + units
        } else {
            large.significand - units
        };
        (significand != 0).then_some(Self { significand, ..large })
    }

    fn round(self, direction: u64) -> f64 {
        let last_place =
            (self.exponent + self.significand.ilog2() as i32 - FRACTION_BITS).max(LEAST_EXPONENT);
        let (units, inexact) = self.in_units_of(last_place);
        // The leading one of a normal number carries into the exponent's field.
        let truncated = (((last_place - LEAST_EXPONENT) as u128) << FRACTION_BITS) + units;
        let finite = truncated.min(f64::MAX.to_bits().into());
        let away = direction == if self.negative { direction::DOWN } else { direction::UP };
        let magnitude = f64::from_bits(finite as u64 + u64::from(away && (inexact || finite != truncated)));
        if self.negative { -magnitude } else { magnitude }
    }
}

/// Beside a zero, an infinity or a NaN, only the sign of a number matters.
fn stand_in(value: f64) -> f64 {
    if Number::new(value).is_some() { 1f64.copysign(value) } else { value }
}

pub(crate) fn fma(direction: u64, a: f64, b: f64, c: f64) -> f64 {
    let downward = direction == direction::DOWN;
    let (Some(x), Some(y)) = (Number::new(a), Number::new(b)) else {
        let product = stand_in(a) * stand_in(b);
        return match Number::new(c) {
            Some(_) if product == 0.0 => c,
            // Only the sign of a zero depends on the direction.
            _ if downward => -(-product - stand_in(c)),
            _ => product + stand_in(c),
        };
    };
    match Number::new(c) {
        Some(z) => x.times(y).plus(z).map_or(if downward { -0.0 } else { 0.0 }, |sum| sum.round(direction)),
        None if c == 0.0 => x.times(y).round(direction),
        None => c,
    }
}

fn div(direction: u64, a: f64, b: f64) -> f64 {
    let (Some(x), Some(y)) = (Number::new(a), Number::new(b)) else { return stand_in(a) / stand_in(b) };
    let x = x.normalized(127);
    let inexact = !x.significand.is_multiple_of(y.significand);
    let significand = (x.significand / y.significand) | u128::from(inexact);
    Number { negative: x.negative != y.negative, significand, exponent: x.exponent - y.exponent }
        .round(direction)
}

fn sqrt(direction: u64, a: f64) -> f64 {
    let Some(x) = Number::new(a).filter(|x| !x.negative) else { return stand_in(a).sqrt() };
    let x = x.normalized(126);
    let exponent = x.exponent.div_euclid(2);
    let (square, _) = x.in_units_of(2 * exponent);
    let root = square.isqrt();
    Number { negative: false, significand: root | u128::from(root * root != square), exponent }
        .round(direction)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TINY: f64 = f64::from_bits(1);

    #[track_caller]
    fn assert_zero_down_up(operation: impl Fn(u64) -> f64, expected: [f64; 3]) {
        let results = [direction::ZERO, direction::DOWN, direction::UP].map(operation);
        assert_eq!(results.map(f64::to_bits), expected.map(f64::to_bits), "{results:?}");
    }

    #[test]
    fn a_distant_term_still_decides_the_rounding() {
        let (below, above) = (1f64.next_down(), 1f64.next_up());
        assert_zero_down_up(|direction| fma(direction, TINY, TINY, 1.0), [1.0, 1.0, above]);
        assert_zero_down_up(|direction| fma(direction, 1.0, -1.0, TINY), [-below, -1.0, -below]);
    }

    #[test]
    fn cancellation_is_exact() {
        let (x, error) = (1f64.next_up(), f64::EPSILON * f64::EPSILON);
        assert_zero_down_up(|direction| fma(direction, x, x, -(x * x)), [error; 3]);
        assert_zero_down_up(|direction| fma(direction, 2.0, 3.0, -6.0), [0.0, -0.0, 0.0]);
        assert_zero_down_up(|direction| fma(direction, 0.0, 3.0, -0.0), [0.0, -0.0, 0.0]);
    }

    #[test]
    fn only_rounding_outward_overflows() {
        assert_zero_down_up(
            |direction| fma(direction, f64::MAX, f64::MAX, 0.0),
            [f64::MAX, f64::MAX, f64::INFINITY],
        );
        assert_zero_down_up(|direction| div(direction, -TINY, f64::MAX), [-0.0, -TINY, -0.0]);
    }

    #[test]
    fn quotients_and_roots_are_bracketed() {
        let (third, root) = (1f64 / 3.0, 2f64.sqrt());
        assert_zero_down_up(|direction| div(direction, 1.0, 3.0), [third, third, third.next_up()]);
        assert_zero_down_up(|direction| sqrt(direction, 2.0), [root.next_down(), root.next_down(), root]);
        assert_zero_down_up(|direction| sqrt(direction, TINY), [TINY.sqrt(); 3]);
    }
}
