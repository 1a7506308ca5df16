//! Carries out `.ftz`: by the CPU's mode, or else in code.
//!
//! The mode serves a region in which nothing needs subnormals. If the code generator can leave that mode for a while, it
//! also serves one in which little does.
//!
//! A GPU rounds a result to full precision, and flushes it if it is then below the least normal number. So does
//! x86's mode. IEEE arithmetic rounds such a result more coarsely, which may lift it to the least normal
//! number, and AArch64's mode flushes it before any rounding could. Twice the result is rounded to full precision
//! on any CPU, so that decides.

use crate::ir::*;
use crate::target::{Machine, Target};

const LEAST_NORMAL: f64 = f32::MIN_POSITIVE as f64;

/// Leaving the mode and coming back takes as long as this many operations take to flush in code.
const FLUSHES_PER_SWITCH: f32 = 3.0;

/// Returns whether the region must run in the flushing mode. No operation is left to flush by itself
/// otherwise, except atomic ones.
pub fn settle_subnormals(function: &mut Function, target: &Target, machine: &Machine) -> bool {
    let cfg = Cfg::new(function);
    let ops = || function.instructions(&cfg).map(|value| function[value].op);
    if !ops().any(|op| op.subnormals() == Subnormals::Flush) {
        return false;
    }
    let needs_subnormals = |op: Op| {
        op.subnormals() == Subnormals::Keep || (matches!(op, Op::Float(Float::Fma, _)) && !target.has_fma())
    };
    let by_mode =
        !ops().any(needs_subnormals) || (machine.features.float_modes && switching_pays(function, &cfg));

    let b = Builder::new(function);
    b.rewrite(&cfg, |value| {
        let Instruction { op, ty, args, .. } = b.instruction(value);
        if op.subnormals() != Subnormals::Flush {
            return b.append(value);
        }
        match op {
            _ if by_mode && machine.features.float_modes => b.append(value),
            // Cranelift may compile these to a select, which no mode affects.
            Op::Float(op @ (Float::Lesser | Float::Greater), _) => {
                b.float(op, Subnormals::Any, &flushed(&b, &args))
            }
            _ if by_mode && target.flushes_before_rounding() => flush_by_early_mode(&b, op, ty, &args),
            _ if by_mode => b.append(value),
            Op::Float(Float::MulAdd, _) if !target.has_fma() => {
                let [mul, add] = [Float::Mul, Float::Add].map(|op| Op::Float(op, Subnormals::Flush.into()));
                flush_in_code(&b, add, ty, &[flush_in_code(&b, mul, ty, &args[..2]), args[2]])
            }
            _ => flush_in_code(&b, op, ty, &args),
        }
    });
    by_mode
}

fn switching_pays(function: &Function, cfg: &Cfg) -> bool {
    let (loops, mut gain) = (Loops::new(cfg), 0.0);
    for &block in cfg.order() {
        let (weight, mut is_switched) = (loops.frequency(block), false);
        for op in function[block].body.iter().map(|&value| function[value].op) {
            match op.subnormals() {
                Subnormals::Keep if !is_switched => {
                    (gain, is_switched) = (gain - weight * FLUSHES_PER_SWITCH, true)
                }
                Subnormals::Flush => (gain, is_switched) = (gain + weight, false),
                // In vector form an access ends its block, and with that the switch.
                _ => is_switched &= op.access().is_none(),
            }
        }
    }
    gain > 0.0
}

fn flush_in_code(b: &Builder, op: Op, ty: Type, args: &[Value]) -> Value {
    let op = match op {
        Op::Float(op, _) => Op::Float(op, Subnormals::Keep.into()),
        Op::FloatCompare(condition, _) => Op::FloatCompare(condition, Subnormals::Keep),
        _ => Op::Convert(Convert::FloatToFloat, Subnormals::Keep),
    };
    let args = flushed(b, args);
    let result = b.emit(op, ty, &args);
    if !may_round_near_zero(b, op, ty, &args) {
        return flushed(b, &[result])[0];
    }
    let twice = doubled_magnitude(b, op, &args, Subnormals::Keep);
    let is_tiny = b.float_compare(FloatCondition::Lt, Subnormals::Any, twice, 2.0 * LEAST_NORMAL);
    b.and(result, b.select(is_tiny, b.literal(ty, ty.sign_bit()), -1))
}

/// Gives back the least normal number where the mode has flushed a result that rounds to it.
fn flush_by_early_mode(b: &Builder, op: Op, ty: Type, args: &[Value]) -> Value {
    let result = b.emit(op, ty, args);
    // No quotient comes so near to a power of two from below.
    if matches!(op, Op::Float(Float::Div, _)) || !may_round_near_zero(b, op, ty, args) {
        return result;
    }
    let twice = doubled_magnitude(b, op, args, Subnormals::Flush);
    b.or(result, b.select(b.eq(twice, 2.0 * LEAST_NORMAL), b.literal(ty, LEAST_NORMAL), 0))
}

/// Whether a result below the least normal number may be inexact. That of a sum never is.
fn may_round_near_zero(b: &Builder, op: Op, ty: Type, args: &[Value]) -> bool {
    let is_at_least = |value, limit: f32| {
        b.as_constant(value).is_some_and(|bits| f32::from_bits(bits as u32).abs() >= limit)
    };
    match op {
        _ if ty != Type::B32 => false,
        Op::Float(Float::Mul, _) => !is_at_least(args[0], 1.0) && !is_at_least(args[1], 1.0),
        // A product that cancels the addend leaves a multiple of 2^-48 times its size.
        Op::Float(Float::Fma | Float::MulAdd, _) => !is_at_least(args[2], 2f32.powi(-64)),
        Op::Float(Float::Div, _) | Op::Convert(..) => true,
        _ => false,
    }
}

/// Twice the magnitude of the result, or else infinity or NaN, if the operands are too large for that to matter.
fn doubled_magnitude(b: &Builder, op: Op, args: &[Value], subnormals: Subnormals) -> Value {
    let mut args = Args::from(args);
    // The first operand, and any addend.
    for arg in args.iter_mut().step_by(2) {
        *arg = b.float(Float::Add, subnormals, &[*arg, *arg]);
    }
    b.float(Float::Abs, Subnormals::Any, &[b.emit(op, Type::B32, &args)])
}

fn flushed(b: &Builder, values: &[Value]) -> Args {
    values
        .iter()
        .map(|&value| if b.ty(value) == Type::B32 { b.flush_subnormal(value) } else { value })
        .collect()
}
