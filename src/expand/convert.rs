//! `cvt`

use super::format::{self, Format};
use super::rounding::{Direction, Rounded};
use super::{Typed, fields};
use crate::ir::{Args, Builder, Convert, Subnormals, Type, Value, low_bits, nearest_word};
use crate::ptx::{self, Conversion, Rounding};

pub fn expand(b: &Builder, conversion: Conversion, sources: &[Value]) -> Value {
    let Conversion { to, from, .. } = conversion;
    let source = Typed { value: sources[0], ty: from };
    match (from.is_float(), to.is_float()) {
        (false, false) => between_integers(b, conversion, source),
        (false, true) => from_integer(b, conversion, source),
        (true, false) => to_integer(b, conversion, source.value),
        (true, true) if is_pair(to) => {
            let element = |index| b.field(source.value, index, from.bits() / 2, false);
            let elements = if is_pair(from) { [element(0), element(1)] } else { [sources[1], sources[0]] };
            b.pack(&elements.map(|element| between_floats(b, conversion, element)), to.bits() / 2)
        }
        (true, true) => between_floats(b, conversion, source.value),
    }
}

/// `cvt.pack.sat`. A third source fills the bits that are left.
pub fn pack(b: &Builder, bits: u32, signed: bool, sources: &[Value]) -> Value {
    let parts: Args = sources[..2].iter().rev().map(|&x| fields::saturate(b, x, bits, signed)).collect();
    let packed = b.pack(&parts, bits);
    sources.get(2).map_or(packed, |&rest| b.or(packed, b.shl(rest, 2 * bits)))
}

fn is_pair(ty: ptx::Type) -> bool {
    ty.unpacked().is_some() || ty.is_narrow_pair()
}

fn magnitude_bits(integer: ptx::Type) -> u32 {
    integer.bits() - u32::from(integer.is_signed())
}

fn between_integers(b: &Builder, Conversion { to, from, saturate, .. }: Conversion, source: Typed) -> Value {
    let mut x = if saturate || to.bits() > from.bits() { source.extended(b) } else { source.value };
    if saturate {
        let highest = low_bits(magnitude_bits(to));
        let is_narrower = magnitude_bits(to) < magnitude_bits(from);
        if from.is_signed() && (is_narrower || !to.is_signed()) {
            x = fields::max(b, x, if to.is_signed() { !highest } else { 0 }, true);
        }
        if is_narrower {
            x = fields::min(b, x, highest, from.is_signed());
        }
    }
    b.resize(x, Type::holding(to.bits()), from.is_signed())
}

fn from_integer(b: &Builder, conversion: Conversion, source: Typed) -> Value {
    let Conversion { to, from, .. } = conversion;
    let math = format::math(b, to, false).loose();
    let is_exact = from.bits() < math.ty().bits();
    let direction = if is_exact { Direction::Nearest } else { first_direction(conversion) };
    // CPUs convert signed integers faster.
    let x = source.extended(b);
    let signed =
        from.is_signed() || b.function().possible_bits(x) & b.ty(x).sign_bit() == 0 || from.bits() < 32;
    let result = Rounded { math, direction }.convert_integer(x, signed);
    encode(b, conversion, if conversion.saturate { math.saturate(result) } else { result })
}

fn to_integer(b: &Builder, Conversion { to, from, rounding, ftz, .. }: Conversion, code: Value) -> Value {
    let math = format::math(b, from, ftz);
    let x = format::decode(b, from, code, false);
    if (from, to) == (ptx::Type::F64, ptx::Type::S32) {
        let rounding = rounding.unwrap_or(Rounding::Zero);
        return nearest_word(b, if rounding == Rounding::NearestEven { x } else { math.round(rounding, x) });
    }
    let whole =
        rounding.filter(|&rounding| rounding != Rounding::Zero).map_or(x, |rounding| math.round(rounding, x));
    let convert = |op| b.convert(op, Subnormals::Any, Type::holding(to.bits()), whole);
    let result = match to.bits() {
        ..32 => fields::saturate(b, convert(Convert::FloatToSigned), to.bits(), to.is_signed()),
        _ if to.is_signed() => convert(Convert::FloatToSigned),
        _ => convert(Convert::FloatToUnsigned),
    };
    if from == ptx::Type::F64 || to.bits() == 64 {
        b.select(math.is_nan(x), b.constant(b.ty(result), 1 << (to.bits() - 1)), result)
    } else {
        result
    }
}

/// Converts one element.
fn between_floats(b: &Builder, conversion: Conversion, code: Value) -> Value {
    let Conversion { to, from, ftz, .. } = conversion;
    let (source, result) = (format::math(b, from, ftz), format::math(b, to, ftz));
    let x = match from {
        ptx::Type::Ue8m0x2 => format::decode_scale(b, code),
        _ => format::decode(b, from, code, false),
    };
    let x = if matches!(to, ptx::Type::Ue8m0x2 | ptx::Type::Ue5m3x2) { source.abs(x) } else { x };
    if to == ptx::Type::Ue8m0x2 {
        return format::encode_scale(
            b,
            x,
            conversion.rounding == Some(Rounding::Up),
            conversion.saturate_finite,
        );
    }
    let mut x = match (source.ty(), result.ty(), conversion.rounding) {
        (_, _, Some(rounding)) if conversion.integral => source.round(rounding, x),
        (Type::B32, Type::B64, _) => source.resize(x, Type::B64),
        (Type::B64, Type::B32, _) => {
            Rounded { math: result, direction: first_direction(conversion) }.narrow(x)
        }
        // No .f16 value is subnormal as binary32.
        _ if from == ptx::Type::F16 => x,
        _ if ftz => source.with(Subnormals::Flush).flushed(x),
        _ => x,
    };
    if conversion.saturate {
        // Rounding up can make something of a subnormal, whatever the result's format.
        let keeps = conversion.rounding == Some(Rounding::Up) && !ftz;
        x = if keeps { result.with(Subnormals::Keep) } else { result }.saturate(x);
    }
    if conversion.relu {
        x = result.rectify(x);
    }
    let Some(format) = Format::of(to) else { return x };
    let clamped = || result.clamp(x, -format.largest(), format.largest());
    let x = match (to, conversion.rounding) {
        _ if conversion.saturate_finite => clamped(),
        // It overflows to NaN, from which rounding cannot find its way back.
        (ptx::Type::Ue5m3x2, Some(Rounding::Zero)) => b.select(result.lt(x, f64::INFINITY), clamped(), x),
        _ => x,
    };
    let mut code = encode(b, conversion, x);
    let (sign, mask) = match to {
        ptx::Type::Tf32 => (1 << 31, u64::from(u32::MAX)),
        _ => (format.sign_bit(), 2 * format.sign_bit() - 1),
    };
    if conversion.positive_zero || matches!(to, ptx::Type::E3m2x2 | ptx::Type::E2m3x2) {
        code = b.and(code, mask);
    }
    if conversion.positive_zero { b.select(b.ne(code, sign), code, 0) } else { code }
}

/// How to round to binary32 or binary64, on the way to the result's format.
fn first_direction(conversion: Conversion) -> Direction {
    match Format::of(conversion.to) {
        Some(_) => Direction::Odd,
        None => conversion.rounding.map_or(Direction::Nearest, Direction::from),
    }
}

fn encode(b: &Builder, conversion: Conversion, x: Value) -> Value {
    let rounding = conversion.rounding.filter(|_| !conversion.integral).unwrap_or(Rounding::NearestEven);
    Format::of(conversion.to).map_or(x, |format| format.encode(b, x, rounding))
}
