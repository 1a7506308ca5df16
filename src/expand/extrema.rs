//! Writes each [`Op::Extremum`] with [`Float::Lesser`] or [`Float::Greater`], which is one instruction.
//!
//! Those give their second operand on a tie or a NaN. To pass over a NaN takes two more instructions, and to order
//! the zeros three. Either is left out where the rest of the function shows that it cannot matter.

use super::math::Math;
use crate::ir::*;
use cranelift_entity::{EntitySet, SecondaryMap};

pub fn spell_out_extrema(function: &mut Function) {
    let cfg = Cfg::new(function);
    if !function.instructions(&cfg).any(|value| matches!(function[value].op, Op::Extremum(..))) {
        return;
    }
    let copied = copied_values(function, &cfg);
    let (nans, signed_zeros) =
        (possible_nans(function, &cfg, &copied), signed_zeros(function, &cfg, &copied));
    let mut may_be_nan = SecondaryMap::<Value, [bool; 2]>::new();
    for value in function.instructions(&cfg) {
        if let (Op::Extremum(..), &[x, y]) = (function[value].op, &function[value].args[..]) {
            may_be_nan[value] = [x, y].map(|operand| nans.contains(operand));
        }
    }
    let b = Builder::new(function);
    b.rewrite(&cfg, |value| {
        let Instruction { op: Op::Extremum(kind, mode), ty, args, .. } = b.instruction(value) else {
            return b.append(value);
        };
        let operands = [0, 1].map(|side| (args[side], may_be_nan[value][side]));
        extremum(Math::new(&b, ty, mode), kind, operands, signed_zeros.contains(value))
    });
}

/// Each operand comes with whether it may be NaN.
fn extremum(math: Math, kind: Extremum, mut operands: [(Value, bool); 2], orders_zeros: bool) -> Value {
    let (b, is_max) = (math.b, kind == Extremum::Max);
    let wins_ties = |value| {
        math.as_constant(value).is_some_and(|constant| {
            constant.abs() >= f32::MIN_POSITIVE.into()
                || (constant == 0.0 && constant.is_sign_positive() == is_max)
        })
    };
    operands.sort_by_key(|&(value, may_be_nan)| (!may_be_nan, wins_ties(value)));
    let [(x, _), (y, y_may_be_nan)] = operands;
    let number = if y_may_be_nan { b.select(math.is_nan(y), x, y) } else { y };
    let result = if is_max { math.greater(x, number) } else { math.lesser(x, number) };
    if !orders_zeros || wins_ties(y) {
        return result;
    }
    // Equal values can differ only in the sign of zero.
    if is_max {
        b.and(result, b.or(x, b.select(math.compare(FloatCondition::Ne, x, y), math.literal(-1), 0)))
    } else {
        let sign = if math.flushes() { math.sign(x) } else { x };
        b.or(result, b.select(math.compare(FloatCondition::Eq, x, y), sign, 0))
    }
}

type Copied = SecondaryMap<Value, Vec<Value>>;

/// For each parameter and each select, the values that it is one of.
fn copied_values(function: &Function, cfg: &Cfg) -> Copied {
    let mut copied = Copied::new();
    for edge in cfg.order().iter().flat_map(|&block| function[block].terminator.edges()) {
        for (&param, &arg) in function[edge.target].params.iter().zip(&edge.args) {
            copied[param].push(arg);
        }
    }
    for value in function.instructions(cfg).filter(|&value| function[value].op == Op::Select) {
        copied[value].extend(&function[value].args[1..]);
    }
    copied
}

/// The values that may be NaN. A running maximum is not among them if it starts from a number.
fn possible_nans(function: &Function, cfg: &Cfg, copied: &Copied) -> EntitySet<Value> {
    let mut nans = EntitySet::new();
    for (value, &Instruction { op, ty, .. }) in &function.values {
        let infinity = if ty.bits() == 64 { f64::INFINITY.to_bits() } else { f32::INFINITY.to_bits().into() };
        if op == Op::Undefined || matches!(op, Op::Constant(bits) if bits & !ty.sign_bit() > infinity) {
            nans.insert(value);
        }
    }
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for value in cfg.order().iter().flat_map(|&block| function.definitions(block)) {
            let Instruction { op, args, .. } = &function[value];
            let may_be_nan = match op {
                Op::Parameter | Op::Select => copied[value].iter().any(|&source| nans.contains(source)),
                Op::Extremum(..) => args.iter().all(|&arg| nans.contains(arg)),
                Op::Float(Float::Abs | Float::Neg, _) => nans.contains(args[0]),
                Op::Convert(Convert::SignedToFloat | Convert::UnsignedToFloat, _) => false,
                _ => true,
            };
            changed |= may_be_nan && nans.insert(value);
        }
    }
    nans
}

/// The values in which the sign of a zero may reach memory, a branch or any other bits.
fn signed_zeros(function: &Function, cfg: &Cfg, copied: &Copied) -> EntitySet<Value> {
    // In these, an operand's sign of zero changes at most the result's.
    let passes_on = |op| {
        matches!(op, Op::Extremum(..) | Op::Select) || matches!(op, Op::Float(op, _) if op != Float::Div)
    };
    let ignores = |op| matches!(op, Op::FloatCompare(..) | Op::Float(Float::Abs, _));

    let mut pending: Vec<Value> =
        cfg.order().iter().flat_map(|&block| function[block].terminator.operand()).collect();
    for value in function.instructions(cfg) {
        let Instruction { op, ref args, .. } = function[value];
        if !passes_on(op) && !ignores(op) {
            pending.extend(args);
        }
    }
    let mut seen = EntitySet::new();
    while let Some(value) = pending.pop() {
        if seen.insert(value) && !ignores(function[value].op) {
            pending.extend(function[value].args.iter().chain(&copied[value]));
        }
    }
    seen
}
