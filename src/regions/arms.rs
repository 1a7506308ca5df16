//! Has the paths through each arm of a branch come together inside that arm.
//!
//! Compilers merge the end of an inner `if` with the end of the outer one. In the [`Layout`](crate::shapes::Layout),
//! threads that skip the inner body would then seem to be ahead throughout the outer branch's other arm, even if no
//! thread can take both. That arm's cuts would count as divergent, and so would a uniform value that the outer branch
//! chooses, such as the counter of an unrolled loop.

use crate::ir::*;
use std::collections::BTreeMap;

/// How many branches deep it looks, which bounds the time for a long chain of them.
const MAX_DEPTH: u32 = 8;

pub fn close_arms(function: &mut Function) {
    let cfg = Cfg::new(function);
    let has_cuts = cfg.order().iter().any(|&block| function.has_cut(block));
    for &block in cfg.order() {
        let forward = cfg.incoming(block).iter().filter(|edge| !cfg.dominates(block, edge.from));
        close(function, &cfg, &forward.copied().collect::<Vec<_>>(), has_cuts, MAX_DEPTH);
    }
}

/// The `edges` lead to one block.
fn close(function: &mut Function, cfg: &Cfg, edges: &[Incoming], has_cuts: bool, depth: u32) {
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
    for arm in arms.values().filter(|arm| arm.len() > 1) {
        if (has_cuts && arms.len() > 1) || settles_argument(function, arm, edges) {
            function.funnel(arm);
        }
        close(function, cfg, arm, has_cuts, depth - 1);
    }
}

/// Whether an arm's edges agree on an argument that not `all` agree on.
fn settles_argument(function: &Function, arm: &[Incoming], all: &[Incoming]) -> bool {
    let agree = |edges: &[Incoming], index: usize| {
        let arg = |edge: Incoming| function.edge(edge).args[index];
        edges.iter().all(|&edge| arg(edge) == arg(edges[0]))
    };
    (0..function.edge(arm[0]).args.len()).any(|index| agree(arm, index) && !agree(all, index))
}
