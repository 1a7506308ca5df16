//! Loop-invariant code motion: moves instructions out of the loops that do not change their arguments.

use super::is_speculatable;
use crate::ir::*;
use cranelift_entity::{EntitySet, SecondaryMap};

/// Hoisted out of a longer loop, values would only be spilled, and would slow the register allocator.
const MAX_LOOP_SIZE: usize = 1000;

pub fn hoist_invariants(function: &mut Function) {
    function.simplify_loops();
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    let mut homes = function.homes(&cfg);
    let mut sizes = SecondaryMap::<Block, usize>::new();
    // In these even an invariant load stays, as programs do update what they read that way.
    let mut writing = EntitySet::new();
    for &block in cfg.order() {
        let writes = function[block].body.iter().any(|&value| may_change_loads(function[value].op));
        for header in loops.around(block) {
            sizes[header] += function[block].body.len();
            writing.extend(writes.then_some(header));
        }
    }
    let hot_blocks: Vec<Block> = cfg.order().iter().copied().filter(|&block| !function[block].cold).collect();
    for block in hot_blocks {
        for value in std::mem::take(&mut function[block].body) {
            let is_invariant = |&header: &Block| {
                let is_inside = |&arg: &Value| homes[arg].is_some_and(|home| loops.contains(header, home));
                // A loop's first block runs whenever the loop does.
                let is_steady_load = header == block
                    && !writing.contains(header)
                    && matches!(function[value].op, Op::Load(access) if access.is_invariant);
                sizes[header] <= MAX_LOOP_SIZE
                    && (is_speculatable(function, value) || is_steady_load)
                    && !function[value].args.iter().any(is_inside)
            };
            let outermost = loops.around(block).take_while(is_invariant).last();
            let home = outermost.and_then(|header| cfg.dominator(header)).unwrap_or(block);
            homes[value] = Some(home);
            if home == block { function[home].body.push(value) } else { function.move_to(home, value) }
        }
    }
}

fn may_change_loads(op: Op) -> bool {
    op.has_effect() && !matches!(op, Op::Prefetch(_))
}
