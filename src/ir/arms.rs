//! Has the paths through each arm of a branch come together inside that arm.
//!
//! Compilers merge the end of an inner `if` with the end of the outer one. Threads that skip the inner body then seem to be
//! ahead throughout the outer branch's other arm, even if no thread can take both. That arm's cuts would count as
//! divergent, and so would a uniform value that the outer branch chooses, such as the counter of an unrolled loop.

use super::*;
use std::collections::BTreeMap;

/// How many branches deep it looks, which bounds the time for a long chain of them.
const MAX_DEPTH: u32 = 8;

/// Which arms to close.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arms {
    All,
    /// Those whose edges agree on an argument on which the block's other edges do not. The exits of a loop are left
    /// alone, as it would carry the arguments of one more waiting block.
    Choosing,
}

pub fn close_arms(function: &mut Function, which: Arms) {
    // It is not rebuilt: a join keeps each edge's source, and the dominance among the old blocks.
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    for &block in cfg.order() {
        let forward = cfg.incoming(block).iter().filter(|edge| !cfg.dominates(block, edge.from));
        let wanted =
            forward.filter(|edge| which == Arms::All || loops.left(edge.from, block).next().is_none());
        close(function, &cfg, &wanted.copied().collect::<Vec<_>>(), which, MAX_DEPTH);
    }
}

/// The `edges` lead to one block, which may be the join of an outer arm.
fn close(function: &mut Function, cfg: &Cfg, edges: &[Incoming], which: Arms, depth: u32) {
    if edges.len() <= 2 || depth == 0 {
        return;
    }
    // Each walk up the dominators is made only for an edge that the last one's result does not cover.
    let wider = |fork, edge: &Incoming| {
        if cfg.dominates(fork, edge.from) { fork } else { cfg.common_dominator(fork, edge.from) }
    };
    let fork = edges.iter().fold(edges[0].from, wider);
    let (mut arms, mut arm) = (BTreeMap::<Block, Vec<Incoming>>::new(), None);
    for &edge in edges {
        let dominators = std::iter::successors(Some(edge.from), |&block| cfg.dominator(block));
        arm = arm.filter(|&arm| cfg.dominates(arm, edge.from));
        arm = arm.or_else(|| dominators.take_while(|&block| block != fork).last());
        if let Some(arm) = arm {
            arms.entry(arm).or_default().push(edge);
        }
    }
    let common_to_all = common_args(function, edges);
    for arm in arms.values().filter(|arm| arm.len() > 1) {
        let common = common_args(function, arm);
        if (which == Arms::All && arms.len() > 1) || common != common_to_all {
            join(function, arm, &common);
        }
        close(function, cfg, arm, which, depth - 1);
    }
}

/// Each argument, if all the edges have the same.
fn common_args(function: &Function, edges: &[Incoming]) -> Vec<Option<Value>> {
    let is_common = |index: usize, arg| edges.iter().all(|&edge| function.edge(edge).args[index] == arg);
    let first = function.edge(edges[0]).args.iter().enumerate();
    first.map(|(index, &arg)| is_common(index, arg).then_some(arg)).collect()
}

/// Makes the edges meet in a new block, which has parameters only for the arguments that are not `common`.
fn join(function: &mut Function, edges: &[Incoming], common: &[Option<Value>]) {
    let (target, meeting) = (function.edge(edges[0]).target, function.add_block());
    let params = function[target].params.clone();
    let pass = |(param, common): (Value, &Option<Value>)| {
        common.unwrap_or_else(|| function.add_param(meeting, function[param].ty))
    };
    let args = params.into_iter().zip(common).map(pass).collect();
    function[meeting].terminator = Terminator::Jump(Edge { target, args });
    for &edge in edges {
        let Edge { target, args } = function.edge_mut(edge);
        *target = meeting;
        *args = args.iter().zip(common).filter(|(_, common)| common.is_none()).map(|(&arg, _)| arg).collect();
    }
}
