//! Carries out `.ftz`: by the CPU's mode if nothing in the region needs subnormals, else in code.

use crate::ir::*;

/// Returns whether the region must run in the flushing mode. No operation is left to flush by itself
/// otherwise, except atomic ones.
pub fn settle(function: &mut Function, has_fma: bool) -> bool {
    let cfg = Cfg::new(function);
    let ops = || function.instructions(&cfg).map(|value| function[value].op);
    if !ops().any(|op| mode(op) == Some(Subnormals::Flush)) {
        return false;
    }
    let needs_subnormals = |op: Op| match op {
        Op::Routine { .. } | Op::Atomic(Atomic::AddFloat(Subnormals::Keep), _) => true,
        Op::Float(Float::Fma, _) if !has_fma => true,
        op => mode(op) == Some(Subnormals::Keep),
    };
    let by_mode = !ops().any(needs_subnormals);

    let b = Builder::new(function);
    b.rewrite(&cfg, |value| {
        let Instruction { op, ty, args, .. } = b.instruction(value);
        // These may compile to a select, which no mode affects.
        let selects = matches!(op, Op::Float(Float::Lesser | Float::Greater, _));
        if mode(op) != Some(Subnormals::Flush) || (by_mode && !selects) {
            return b.append(value);
        }
        let flushed = |value: Value| if b.ty(value) == Type::B32 { b.flush_subnormal(value) } else { value };
        let args: Args = args.into_iter().map(flushed).collect();
        match op {
            Op::Float(op, _) if selects => b.float(op, Subnormals::Any, &args),
            Op::Float(op, _) => flushed(b.float(op, Subnormals::Keep, &args)),
            Op::FloatCompare(condition, _) => b.float_compare(condition, Subnormals::Keep, args[0], args[1]),
            _ => flushed(b.convert(Convert::FloatToFloat, Subnormals::Keep, ty, args[0])),
        }
    });
    by_mode
}

/// What the operation asks for, if subnormals can make a difference to it.
fn mode(op: Op) -> Option<Subnormals> {
    match op {
        Op::Float(Float::Neg | Float::Abs, _) => None,
        Op::Float(_, FloatMode { subnormals, .. })
        | Op::FloatCompare(_, subnormals)
        | Op::Convert(Convert::FloatToFloat, subnormals) => Some(subnormals),
        _ => None,
    }
}
