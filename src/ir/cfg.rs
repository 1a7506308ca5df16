//! The control-flow graph and its dominator tree.

use super::*;
use crate::ptx::Axis;
use cranelift_entity::SecondaryMap;

/// An edge, named by its source and its index among that block's edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Incoming {
    pub from: Block,
    pub index: usize,
}

#[derive(Clone, Default)]
struct Node {
    incoming: SmallVec<[Incoming; 2]>,
    dominator: Option<Block>,
    /// The place in reverse postorder.
    rank: u32,
    /// The places in [`Cfg::order`] of the blocks that this one dominates.
    dominated: std::ops::Range<u32>,
}

/// A snapshot of the reachable blocks, valid until an edge changes.
pub struct Cfg {
    order: Vec<Block>,
    nodes: SecondaryMap<Block, Node>,
}

impl Cfg {
    pub fn new(function: &Function) -> Self {
        let mut cfg = Self {
            order: reverse_postorder(function),
            nodes: SecondaryMap::with_capacity(function.blocks.len()),
        };
        for (rank, &from) in cfg.order.iter().enumerate() {
            cfg.nodes[from].rank = rank as u32;
            for (index, target) in function[from].terminator.successors().enumerate() {
                cfg.nodes[target].incoming.push(Incoming { from, index });
            }
        }
        // Back edges change no dominator, and following them in a nest of loops takes quadratic time.
        cfg.refine_dominators();
        cfg.number_by_dominance();
        if !cfg.is_reducible() {
            while cfg.refine_dominators() {}
            cfg.number_by_dominance();
        }
        cfg.order.sort_unstable_by_key(|&block| cfg.nodes[block].dominated.start);
        cfg
    }

    /// Each block is followed by those that it dominates. In a reducible graph, only back edges lead backward.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    pub fn incoming(&self, block: Block) -> &[Incoming] {
        &self.nodes[block].incoming
    }

    pub fn predecessors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> {
        self.incoming(block).iter().map(|edge| edge.from)
    }

    /// The immediate dominator.
    pub fn dominator(&self, block: Block) -> Option<Block> {
        self.nodes[block].dominator
    }

    pub fn dominates(&self, above: Block, below: Block) -> bool {
        self.nodes[above].dominated.contains(&self.nodes[below].dominated.start)
    }

    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.nodes[a].rank > self.nodes[b].rank { &mut a } else { &mut b };
            *later = self.dominator(*later).expect("the entry has the lowest rank");
        }
        a
    }

    /// The sources of the back edges that lead to `block`.
    pub fn latches(&self, block: Block) -> impl Iterator<Item = Block> {
        self.predecessors(block).filter(move |&from| self.dominates(block, from))
    }

    /// Whether every cycle has a single way in.
    pub fn is_reducible(&self) -> bool {
        self.order.iter().all(|&block| {
            let rank = self.nodes[block].rank;
            self.predecessors(block).all(|from| self.nodes[from].rank < rank || self.dominates(block, from))
        })
    }

    /// One round of Cooper, Harvey and Kennedy's iteration. The first sees only the edges that lead forward.
    /// Returns whether anything changed.
    fn refine_dominators(&mut self) -> bool {
        let mut changed = false;
        for &block in &self.order[1..] {
            let is_done = |&from: &Block| from == self.order[0] || self.dominator(from).is_some();
            // Deepest first, so that a block with many predecessors climbs the tree once.
            let done = self.predecessors(block).rev().filter(is_done);
            let dominator = done.reduce(|a, b| self.common_dominator(a, b));
            changed |= std::mem::replace(&mut self.nodes[block].dominator, dominator) != dominator;
        }
        changed
    }

    fn number_by_dominance(&mut self) {
        let mut sizes = SecondaryMap::<Block, u32>::with_default(1);
        for &block in self.order.iter().rev() {
            if let Some(dominator) = self.dominator(block) {
                sizes[dominator] += sizes[block];
            }
        }
        let mut next_child = SecondaryMap::<Block, u32>::new();
        for &block in &self.order {
            let start = self.dominator(block).map_or(0, |dominator| {
                next_child[dominator] += sizes[block];
                next_child[dominator] - sizes[block]
            });
            next_child[block] = start + 1;
            self.nodes[block].dominated = start..start + sizes[block];
        }
    }
}

fn reverse_postorder(function: &Function) -> Vec<Block> {
    let mut seen = SecondaryMap::<Block, bool>::new();
    let mut order = Vec::new();
    let mut stack = vec![(function.entry, function[function.entry].terminator.successors())];
    while let Some((block, successors)) = stack.last_mut() {
        match successors.next_back() {
            Some(next) if std::mem::replace(&mut seen[next], true) => {}
            Some(next) => stack.push((next, function[next].terminator.successors())),
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

/// The block that defines each value. Literals have none.
pub type Homes = SecondaryMap<Value, Option<Block>>;

impl Function {
    pub fn edge(&self, incoming: Incoming) -> &Edge {
        &self[incoming.from].terminator.edges()[incoming.index]
    }

    pub fn edge_mut(&mut self, incoming: Incoming) -> &mut Edge {
        &mut self[incoming.from].terminator.edges_mut()[incoming.index]
    }

    /// The instructions of every reachable block.
    pub fn instructions(&self, cfg: &Cfg) -> impl Iterator<Item = Value> {
        cfg.order().iter().flat_map(|&block| self[block].body.iter().copied())
    }

    /// Whether it can tell the rows of a block apart.
    pub fn reads_rows(&self, cfg: &Cfg) -> bool {
        self.instructions(cfg)
            .any(|value| matches!(self[value].op, Op::Input(Input::Thread(Axis::Y | Axis::Z))))
    }

    pub fn homes(&self, cfg: &Cfg) -> Homes {
        let mut homes = Homes::with_capacity(self.values.len());
        for &block in cfg.order() {
            for value in self.definitions(block) {
                homes[value] = Some(block);
            }
        }
        homes
    }

    pub fn use_counts(&self, cfg: &Cfg) -> SecondaryMap<Value, u32> {
        let mut counts = SecondaryMap::with_capacity(self.values.len());
        for value in cfg.order().iter().flat_map(|&block| self.uses(block)) {
            counts[value] += 1;
        }
        counts
    }

    /// Makes some of the edges into one block meet in a new block first.
    pub fn funnel(&mut self, edges: &[Incoming]) -> Block {
        if let [only] = *edges {
            return self.split_edge(only.from, only.index);
        }
        self.funnel_with_params(edges)
    }

    /// Like [`Function::funnel`], where the new block has the parameters of the old one.
    pub fn funnel_with_params(&mut self, edges: &[Incoming]) -> Block {
        let (target, funnel) = (self.edge(edges[0]).target, self.add_block());
        let params = self[target].params.clone();
        let args = params.into_iter().map(|param| self.add_param(funnel, self[param].ty)).collect();
        self[funnel].terminator = Terminator::Jump(Edge { target, args });
        for &edge in edges {
            self.edge_mut(edge).target = funnel;
        }
        funnel
    }
}
