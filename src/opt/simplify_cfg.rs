//! Removes blocks that only jump, and joins blocks that always follow each other.

use crate::ir::*;

/// Returns whether a branch was removed.
pub fn simplify_cfg(function: &mut Function) -> bool {
    let removed_branch = bypass_empty_blocks(function);
    join_chains(function);
    removed_branch
}

fn bypass_empty_blocks(function: &mut Function) -> bool {
    let mut removed_branch = false;
    // Later blocks first, so that one step crosses a whole chain.
    for &block in Cfg::new(function).order().iter().rev() {
        for index in 0..function[block].terminator.edges().len() {
            let edge = Incoming { from: block, index };
            let BlockData { params, body, terminator, cold } = &function[function.edge(edge).target];
            if let (true, Terminator::Jump(onward)) =
                (params.is_empty() && body.is_empty() && !cold, terminator)
            {
                *function.edge_mut(edge) = onward.clone();
            }
        }
        if let Terminator::Branch(_, [yes, no]) = &function[block].terminator
            && yes == no
        {
            function[block].terminator = Terminator::Jump(yes.clone());
            removed_branch = true;
        }
    }
    removed_branch
}

fn join_chains(function: &mut Function) {
    let cfg = Cfg::new(function);
    for &block in cfg.order() {
        while let Terminator::Jump(Edge { target, ref args }) = function[block].terminator
            && args.is_empty()
            && cfg.incoming(target).len() == 1
        {
            let next = std::mem::take(&mut function[target]);
            let data = &mut function[block];
            data.body.extend(next.body);
            data.terminator = next.terminator;
            data.cold &= next.cold;
        }
    }
}
