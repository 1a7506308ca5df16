//! Conversions between types.

use super::{Alu, Format, scale_factor};
use crate::interp::lanes::{Extension, low_bits};
use crate::ptx::{Conversion, Rounding, Type};

impl Alu<'_> {
    pub(super) fn convert(&mut self, conversion: Conversion) {
        let Conversion { to, from, .. } = conversion;
        let (source, target) = (Extension::of(from), Extension::of(to));
        match (from.is_float(), to.is_float()) {
            (false, false) if conversion.saturate => self.map(|[a]| target.saturate(source.number(a)) as u64),
            (false, false) => self.map(|[a]| a),
            (false, true) => self.map(|[a]| integer_to_float(conversion, source.number(a))),
            (true, false) => self.map(|[a]| float_to_integer(conversion, a)),
            (true, true) => self.convert_floats(conversion),
        }
    }

    fn convert_floats(&mut self, conversion: Conversion) {
        let Conversion { to, from, .. } = conversion;
        let one = |bits: u64| float_to_float(conversion, bits);
        let pair = |high, low| one(high) << (to.bits() / 2) | one(low);
        let half = from.bits() / 2;
        match to {
            _ if self.sources.len() == 2 => self.map(|[a, b]| pair(a, b)),
            _ if to.is_narrow_pair() || to.unpacked().is_some() => {
                self.map(|[a]| pair(a >> half, a & low_bits(half)));
            }
            _ => self.map(|[a]| one(a) << (to.bits() - Format::of(to).bits())),
        }
    }

    pub(super) fn convert_pack(&mut self, bits: u32, signed: bool) {
        let range = Extension::new(bits, signed);
        let field = |value: u64| range.saturate((value as i32).into()) as u64 & low_bits(bits);
        self.map(|[a, b, c]| (c << bits | field(a)) << bits | field(b));
    }
}

fn rounding(conversion: Conversion) -> Rounding {
    conversion.rounding.unwrap_or(Rounding::NearestEven)
}

/// The source, rounded to a whole number if the conversion asks for that.
fn float_source(conversion: Conversion, bits: u64) -> f64 {
    if conversion.from == Type::Ue8m0x2 {
        return scale_factor(bits);
    }
    let format = Format::of(conversion.from);
    let value = format.widen(format.flush(bits, conversion.ftz && format == Format::F32));
    match rounding(conversion) {
        _ if !conversion.integral => value,
        Rounding::NearestEven => value.round_ties_even(),
        Rounding::NearestAway => value.round(),
        Rounding::Zero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    }
}

/// Applies the modifiers that limit a floating-point result.
fn limit(conversion: Conversion, format: Format, bits: u64) -> u64 {
    match (conversion.saturate, conversion.relu) {
        (true, _) => format.saturate(bits),
        (_, true) => format.relu(bits),
        _ => bits,
    }
}

fn integer_to_float(conversion: Conversion, number: i128) -> u64 {
    let format = Format::of(conversion.to);
    let rounded = format.round_exact(number < 0, number.unsigned_abs() as u64, 0, rounding(conversion));
    limit(conversion, format, rounded)
}

fn float_to_integer(conversion: Conversion, bits: u64) -> u64 {
    let Conversion { to, from, .. } = conversion;
    let value = float_source(conversion, bits);
    if value.is_nan() && (from == Type::F64 || to.bits() == 64) {
        return 1 << (to.bits() - 1);
    }
    Extension::of(to).saturate(value as i128) as u64
}

fn float_to_float(conversion: Conversion, bits: u64) -> u64 {
    let mut value = float_source(conversion, bits);
    match conversion.to {
        Type::Ue8m0x2 => return to_scale_factor(conversion, value.abs()),
        Type::Ue5m3x2 => value = value.abs(),
        _ => {}
    }
    let format = Format::of(conversion.to);
    if conversion.saturate_finite {
        let largest = format.widen(format.largest_finite());
        value = value.clamp(-largest, largest);
    }
    let ftz = conversion.ftz && format == Format::F32;
    let result = limit(conversion, format, format.round_and_flush(value, rounding(conversion), ftz));
    if conversion.positive_zero && result == format.sign() { 0 } else { result }
}

/// What is too small gets the least factor. What is too large becomes NaN, unless it saturates.
fn to_scale_factor(conversion: Conversion, magnitude: f64) -> u64 {
    const NAN: u64 = 0xff;
    if magnitude.is_nan() {
        return NAN;
    }
    let below = (libm::ilogb(magnitude).clamp(-127, 128) + 127) as u64;
    let code = below + u64::from(rounding(conversion) == Rounding::Up && scale_factor(below) < magnitude);
    code.min(NAN - u64::from(conversion.saturate_finite))
}
