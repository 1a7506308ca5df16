//! Floating-point arithmetic in every format.

use super::format::{self, Format};
use super::math::Math;
use super::rounding::{Direction, Rounded};
use super::{Typed, approx};
use crate::ir::{Args, Builder, Extremum, Float, FloatCondition, Op, Type, Value};
use crate::ptx::{self, FloatModifiers, FloatOp, Precision, Rounding};

/// `ty` is not a packed type.
pub fn expand(
    b: &Builder,
    op: FloatOp,
    ty: ptx::Type,
    modifiers: FloatModifiers,
    sources: &[Typed],
) -> Value {
    let narrow = Format::of(ty);
    let flush = |code| narrow.filter(|_| modifiers.ftz).map_or(code, |format| format.flush(b, code));
    match (op, narrow) {
        (FloatOp::Abs, Some(format)) => return b.and(flush(sources[0].value), !format.sign_bit()),
        (FloatOp::Neg, Some(format)) => return b.xor(flush(sources[0].value), format.sign_bit()),
        _ => {}
    }

    let math = format::math(b, ty, modifiers.ftz);
    let values: Args =
        sources.iter().map(|source| format::decode(b, source.ty, source.value, modifiers.ftz)).collect();
    let mut result = match narrow {
        Some(format) => narrow_operation(math, op, format, modifiers, &values),
        None => operation(math, op, modifiers, &values),
    };
    if modifiers.saturate {
        result = math.saturate(result);
    }
    if modifiers.relu {
        result = math.rectify(result);
    }
    let Some(format) = narrow else { return result };
    if modifiers.ftz {
        result = format.flush_unrounded(b, result);
    }
    format.encode(b, result, rounding(modifiers))
}

fn rounding(modifiers: FloatModifiers) -> Rounding {
    match modifiers.precision {
        Precision::Rounded(rounding) => rounding,
        _ => Rounding::NearestEven,
    }
}

/// Gives a binary32 value that rounds to the right narrow one. A plain sum or product does: binary32 has
/// more than twice the precision.
fn narrow_operation(
    math: Math,
    op: FloatOp,
    format: Format,
    modifiers: FloatModifiers,
    values: &[Value],
) -> Value {
    let to_odd = Rounded { math, direction: Direction::Odd };
    match (op, values) {
        // Rounding twice in one direction is the same as rounding once.
        _ if rounding(modifiers) != Rounding::NearestEven => operation(math, op, modifiers, values),
        (FloatOp::Fma, &[x, y, z]) if format.has_full_range() => to_odd.fma(x, y, z),
        (FloatOp::Fma, &[x, y, z]) => to_odd.add(math.mul(x, y), z),
        // No subnormal binary32 result survives: .f16 is too narrow, and .bf16 always has .ftz.
        (FloatOp::Ex2, &[x]) => approx::exp2_flushed(math, x),
        _ => operation(
            math,
            op,
            FloatModifiers { precision: Precision::Rounded(Rounding::NearestEven), ..modifiers },
            values,
        ),
    }
}

fn operation(math: Math, op: FloatOp, modifiers: FloatModifiers, values: &[Value]) -> Value {
    let (b, x) = (math.b, values[0]);
    if math.ty() == Type::B64 && rounding(modifiers) != Rounding::NearestEven {
        return directed(math, op, rounding(modifiers), values);
    }
    let (direction, fusible) = match modifiers.precision {
        Precision::Rounded(rounding) => (rounding.into(), false),
        Precision::Unspecified => {
            (Direction::Nearest, matches!(op, FloatOp::Add | FloatOp::Sub | FloatOp::Mul))
        }
        Precision::Approx | Precision::Full => (Direction::Nearest, false),
    };
    let rounded = Rounded { math: math.fusible(fusible), direction };
    let is_gross = math.ty() == Type::B64 && modifiers.precision == Precision::Approx && modifiers.ftz;
    match op {
        FloatOp::Add => rounded.add(x, values[1]),
        FloatOp::Sub => rounded.sub(x, values[1]),
        FloatOp::Mul => rounded.mul(x, values[1]),
        FloatOp::Fma => rounded.fma(x, values[1], values[2]),
        FloatOp::Div => divide(rounded, modifiers.precision, x, values[1]),
        FloatOp::Abs => math.abs(math.flushed(x)),
        FloatOp::Neg => math.neg(math.flushed(x)),
        FloatOp::CopySign => b.or(math.sign(x), math.abs(values[1])),
        FloatOp::Min | FloatOp::Max => extremum(math, op == FloatOp::Max, modifiers, values),
        FloatOp::Rcp if is_gross => approx::on_high_word(math, x, |math, x| math.div(1.0, x)),
        FloatOp::Rcp => rounded.div(math.literal(1.0), x),
        FloatOp::Sqrt => rounded.sqrt(x),
        FloatOp::Rsqrt if is_gross => approx::on_high_word(math, x, approx::reciprocal_root),
        FloatOp::Rsqrt => approx::reciprocal_root(math, x),
        FloatOp::Sin => approx::sin(math, x),
        FloatOp::Cos => approx::cos(math, x),
        FloatOp::Lg2 => approx::log2(math, x),
        FloatOp::Ex2 if math.flushes() => approx::exp2_flushed(math, x),
        FloatOp::Ex2 => approx::exp2(math, x),
        FloatOp::Tanh => approx::tanh(math, x),
    }
}

/// Binary64 arithmetic stays whole, for a machine that can switch its rounding mode.
fn directed(math: Math, op: FloatOp, rounding: Rounding, values: &[Value]) -> Value {
    let (op, args) = match op {
        FloatOp::Add => (Float::Add, values),
        FloatOp::Sub => (Float::Sub, values),
        FloatOp::Mul => (Float::Mul, values),
        FloatOp::Fma => (Float::Fma, values),
        FloatOp::Div => (Float::Div, values),
        FloatOp::Rcp => (Float::Div, &[math.literal(1.0), values[0]][..]),
        FloatOp::Sqrt => (Float::Sqrt, values),
        _ => unreachable!("{op:?} takes no rounding modifier"),
    };
    math.b.emit(Op::Directed(op, rounding), Type::B64, args)
}

fn divide(rounded: Rounded, precision: Precision, x: Value, y: Value) -> Value {
    let math = rounded.math;
    let is_approximate = matches!(precision, Precision::Approx | Precision::Full);
    if let Some(divisor) = math.as_constant(y)
        && (1e-30..1e30).contains(&divisor.abs())
        && (is_approximate || is_power_of_two(divisor))
    {
        return rounded.mul(x, math.div(1.0, y));
    }
    match precision {
        // A GPU multiplies by a reciprocal that is flushed, so a divisor above 2^126 acts as infinity.
        Precision::Approx if math.flushes() => math.mul(x, math.div(1.0, y)),
        Precision::Approx => {
            let is_huge = math.lt(2f64.powi(126), math.abs(y));
            math.div(x, math.b.select(is_huge, math.loose().mul(y, 4.0), y))
        }
        _ => rounded.div(x, y),
    }
}

fn is_power_of_two(normal: f64) -> bool {
    normal.to_bits() << 12 == 0
}

fn extremum(math: Math, is_max: bool, modifiers: FloatModifiers, values: &[Value]) -> Value {
    let b = math.b;
    let operands = values.iter().map(|&x| if modifiers.abs { math.abs(x) } else { x });
    let result = operands.reduce(|x, y| {
        let number = math.extremum(if is_max { Extremum::Max } else { Extremum::Min }, x, y);
        let has_nan = || math.compare(FloatCondition::Unordered, x, y);
        if modifiers.propagate_nan {
            b.select(has_nan(), math.literal(CANONICAL_NAN), number)
        } else {
            number
        }
    });
    let result = result.expect("there are two or three sources");
    if !modifiers.xorsign {
        return result;
    }
    b.select(math.is_nan(result), result, b.or(result, math.sign(b.xor(values[0], values[1]))))
}

const CANONICAL_NAN: u32 = 0x7fff_ffff;
