//! Guesses which kind of register each value is wanted in. Our types do not say, and a wrong guess
//! costs only a move.

use crate::ir::*;
use cranelift_entity::EntitySet;
use petgraph::unionfind::UnionFind;

/// The values that floating-point arithmetic makes or uses, and those that they are copied from or to.
pub fn floats(function: &Function, cfg: &Cfg) -> EntitySet<Value> {
    let mut copies = UnionFind::<u32>::new(function.values.len());
    let mut link = |copy: Value, originals: &[Value]| {
        for original in originals.iter().filter(|&&original| !function.is_literal(original)) {
            copies.union(copy.as_u32(), original.as_u32());
        }
    };
    for edge in cfg.order().iter().flat_map(|&block| function[block].terminator.edges()) {
        for (&param, &arg) in function[edge.target].params.iter().zip(&edge.args) {
            link(param, &[arg]);
        }
    }
    let mut seeds = Vec::new();
    for value in function.instructions(cfg) {
        let Instruction { op, ty, ref args, .. } = function[value];
        match op {
            Op::Splat | Op::Extract | Op::Output(_) => link(value, &args[..1]),
            Op::Build => link(value, args),
            // Only integer scalars can be selected without a branch.
            Op::Select if ty.is_vector() => link(value, &args[1..]),
            Op::Float(..) | Op::Directed(..) | Op::Convert(Convert::FloatToFloat, _) => {
                seeds.extend(args.iter().copied().chain([value]))
            }
            Op::Convert(Convert::SignedToFloat | Convert::UnsignedToFloat | Convert::HalfToFloat, _) => {
                seeds.push(value)
            }
            Op::FloatCompare(..) | Op::Convert(..) => seeds.extend_from_slice(args),
            _ => {}
        }
    }
    let mut root = |value: Value| Value::from_u32(copies.find_mut(value.as_u32()));
    let mut float_roots = EntitySet::new();
    float_roots.extend(seeds.into_iter().map(&mut root));
    let mut floats = EntitySet::new();
    floats.extend(function.values.keys().filter(|&value| float_roots.contains(root(value))));
    floats
}

/// Matches a test of whether a value is negative. x86 blends by signs, so that value will do for a mask.
pub fn sign_tested(function: &Function, condition: Value) -> Option<Value> {
    let Instruction { op: Op::Compare(Condition::LtSigned), args, .. } = &function[condition] else {
        return None;
    };
    (function.as_constant(args[1]) == Some(0)).then_some(args[0])
}
