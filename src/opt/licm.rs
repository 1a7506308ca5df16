//! Loop-invariant code motion: moves instructions out of the loops that do not change their arguments.

use super::is_speculatable;
use crate::ir::*;
use cranelift_entity::SecondaryMap;

/// Hoisted out of a longer loop, values would only be spilled, and would slow the register allocator.
const MAX_LOOP_SIZE: usize = 1000;

pub fn hoist_invariants(function: &mut Function) {
    function.simplify_loops();
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    let mut homes = function.homes(&cfg);
    let mut sizes = SecondaryMap::<Block, usize>::new();
    for &block in cfg.order() {
        for header in loops.around(block) {
            sizes[header] += function[block].body.len();
        }
    }
    let hot_blocks: Vec<Block> = cfg.order().iter().copied().filter(|&block| !function[block].cold).collect();
    for block in hot_blocks {
        for value in std::mem::take(&mut function[block].body) {
            let is_invariant = |&header: &Block| {
                let is_inside = |&arg: &Value| homes[arg].is_some_and(|home| loops.contains(header, home));
                // A loop's first block runs whenever the loop does.
                let is_sure_load =
                    header == block && matches!(function[value].op, Op::Load(it) if it.is_invariant);
                sizes[header] <= MAX_LOOP_SIZE
                    && (is_speculatable(function, value) || is_sure_load)
                    && !function[value].args.iter().any(is_inside)
            };
            let outermost = loops.around(block).take_while(is_invariant).last();
            let home = outermost.and_then(|header| cfg.dominator(header)).unwrap_or(block);
            homes[value] = Some(home);
            if home == block { function[home].body.push(value) } else { function.move_to(home, value) }
        }
    }
}
