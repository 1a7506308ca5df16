//! Writes each [`Op::RoundToTf32`] with integer arithmetic.

use super::format::TF32;
use crate::ir::*;
use crate::ptx::Rounding;

pub fn spell_out_tf32(function: &mut Function) {
    let cfg = Cfg::new(function);
    if !function.instructions(&cfg).any(|value| function[value].op == Op::RoundToTf32) {
        return;
    }
    let b = Builder::new(function);
    b.rewrite(&cfg, |value| match b.instruction(value) {
        Instruction { op: Op::RoundToTf32, args, .. } => {
            TF32.encode_by_arithmetic(&b, args[0], Rounding::NearestAway)
        }
        _ => b.append(value),
    });
}
