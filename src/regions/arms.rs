//! Has the paths through each arm of a branch come together inside that arm.
//!
//! Compilers merge the end of an inner `if` with the end of the outer one. In the [`Layout`](crate::shapes::Layout),
//! threads that skip the inner body would then seem to be ahead throughout the outer branch's other arm, even if no
//! thread can take both. That arm's cuts would count as divergent.

use crate::ir::*;
use std::collections::BTreeMap;

/// How many branches deep it looks, which bounds the time for a long chain of them.
const MAX_DEPTH: u32 = 8;

pub fn close_arms(function: &mut Function) {
    let cfg = Cfg::new(function);
    if !cfg.order().iter().any(|&block| function.has_cut(block)) {
        return;
    }
    for &block in cfg.order() {
        let forward = cfg.incoming(block).iter().filter(|edge| !cfg.dominates(block, edge.from));
        close(function, &cfg, &forward.copied().collect::<Vec<_>>(), MAX_DEPTH);
    }
}

/// The `edges` lead to one block.
fn close(function: &mut Function, cfg: &Cfg, edges: &[Incoming], depth: u32) {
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
    for edges in arms.values().filter(|edges| edges.len() > 1) {
        if arms.len() > 1 {
            function.funnel(edges);
        }
        close(function, cfg, edges, depth - 1);
    }
}
