//! Guesses which kind of register each value is wanted in. Our types do not say, and a wrong guess
//! costs only a move.

use crate::ir::*;
use cranelift_entity::EntitySet;
use petgraph::unionfind::UnionFind;

/// The values that floating-point arithmetic makes or uses, and those that they are copied from or to.
pub fn floats(function: &Function, cfg: &Cfg) -> EntitySet<Value> {
    let mut copies = UnionFind::<u32>::new(function.values.len());
    let mut link = |a: Value, b: Value| _ = !function.is_literal(b) && copies.union(a.as_u32(), b.as_u32());
    for edge in cfg.order().iter().flat_map(|&block| function[block].terminator.edges()) {
        function[edge.target].params.iter().zip(&edge.args).for_each(|(&param, &arg)| link(param, arg));
    }
    let mut seeds = Vec::new();
    for value in function.instructions(cfg) {
        let Instruction { op, ty, ref args, .. } = function[value];
        match op {
            Op::Splat | Op::Extract | Op::Output(_) => link(value, args[0]),
            // Only integer scalars can be selected without a branch.
            Op::Select if ty.is_vector() => args[1..].iter().for_each(|&arg| link(value, arg)),
            Op::Float(..) | Op::Convert(Convert::FloatToFloat, _) => {
                seeds.extend(args.iter().copied().chain([value]))
            }
            Op::Convert(Convert::SignedToFloat | Convert::UnsignedToFloat, _) => seeds.push(value),
            Op::FloatCompare(..) | Op::Convert(..) => seeds.extend_from_slice(args),
            _ => {}
        }
    }
    let mut root = |value: Value| Value::from_u32(copies.find_mut(value.as_u32()));
    let mut float_roots = EntitySet::new();
    seeds.into_iter().for_each(|seed| _ = float_roots.insert(root(seed)));
    let mut floats = EntitySet::new();
    function
        .values
        .keys()
        .filter(|&value| float_roots.contains(root(value)))
        .for_each(|value| _ = floats.insert(value));
    floats
}
