//! The order in which a group of lanes visits blocks.
//!
//! Only back edges lead backward. The blocks of a loop are adjacent, and end with its one latch. The
//! blocks that a block dominates follow it, so skipping it skips every use of its values. A value
//! leaves its loop only as the argument of an edge.

use crate::ir::*;
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashSet;

pub struct Layout {
    pub cfg: Cfg,
    pub loops: Loops,
    order: Vec<Block>,
    positions: SecondaryMap<Block, usize>,
}

impl Layout {
    /// Brings the function into the form that the order needs.
    pub fn normalize(function: &mut Function) -> Self {
        for &block in Cfg::new(function).order() {
            if matches!(function[block].terminator.edges(), [yes, no] if yes.target == no.target) {
                function.split_edge(block, 0);
            }
        }
        function.simplify_loops();
        let cfg = Cfg::new(function);
        let mut layout =
            Self { loops: Loops::new(&cfg), cfg, order: Vec::new(), positions: SecondaryMap::new() };
        layout.arrange(function.entry, |_| false);
        layout.close_loops(function);
        function.verify("normalization");
        layout
    }

    /// Puts the usual arm of each branch before a rare one. Its lanes then find none waiting where the arms meet, and
    /// only the rare arm has anything to blend.
    pub fn postpone(&mut self, rare: &EntitySet<Block>) {
        let entry = std::mem::take(&mut self.order)[0];
        self.arrange(entry, |block| rare.contains(block));
    }

    pub fn order(&self) -> &[Block] {
        &self.order
    }

    pub fn position(&self, block: Block) -> usize {
        self.positions[block]
    }

    pub fn headers(&self) -> impl DoubleEndedIterator<Item = Block> {
        self.order.iter().copied().filter(|&block| self.loops.is_header(block))
    }

    /// The edge into a loop, and its back edge.
    pub fn loop_edges(&self, header: Block) -> (Incoming, Incoming) {
        let &[entry, back] = self.cfg.incoming(header) else { unreachable!("loops are simplified") };
        (entry, back)
    }

    pub fn latch(&self, header: Block) -> Block {
        self.loop_edges(header).1.from
    }

    pub fn loop_blocks(&self, header: Block) -> &[Block] {
        &self.order[self.position(header)..=self.position(self.latch(header))]
    }

    /// The edges that leave a loop.
    pub fn exits(&self, function: &Function, header: Block) -> impl Iterator<Item = (Block, Block)> {
        let end = self.position(self.latch(header));
        let edges = |&from: &Block| function[from].terminator.successors().map(move |to| (from, to));
        self.loop_blocks(header).iter().flat_map(edges).filter(move |&(_, to)| self.position(to) > end)
    }

    /// The predecessors by edges that lead forward.
    pub fn sources(&self, block: Block) -> impl Iterator<Item = Block> {
        self.cfg.predecessors(block).filter(move |&from| self.position(from) < self.position(block))
    }

    /// The nearest dominator outside every loop that the block is outside of, or the header of the
    /// outermost loop between them.
    fn parent(&self, block: Block) -> Option<Block> {
        let dominator = self.cfg.dominator(block)?;
        Some(self.loops.left(dominator, block).last().unwrap_or(dominator))
    }

    /// A dominator whose every lane comes to this block, and which has all of this block's lanes.
    pub fn fork_of(&self, function: &Function, block: Block) -> Option<Block> {
        self.fork_but_for(function, block, |_| false)
    }

    /// Like [`Layout::fork_of`], but for the lanes that go to a block which `is_excused`.
    pub fn fork_but_for(
        &self,
        function: &Function,
        block: Block,
        is_excused: impl Fn(Block) -> bool,
    ) -> Option<Block> {
        let mut fork = self.parent(block)?;
        if self.loops.is_header(fork) && !self.loops.contains(fork, block) {
            fork = self.loop_edges(fork).0.from;
        }
        let end = self.position(block);
        let stays = |&between: &Block| match &function[between].terminator {
            Terminator::Exit | Terminator::Wait(_) => false,
            terminator => terminator.successors().all(|next| self.position(next) <= end || is_excused(next)),
        };
        self.order[self.position(fork)..end].iter().all(stays).then_some(fork)
    }

    fn arrange(&mut self, entry: Block, is_rare: impl Fn(Block) -> bool) {
        let mut children = SecondaryMap::<Block, Vec<Block>>::new();
        for &block in self.cfg.order() {
            if let Some(parent) = self.parent(block) {
                children[parent].push(block);
            }
        }
        let mut stack = vec![entry];
        while let Some(block) = stack.pop() {
            self.positions[block] = self.order.len();
            self.order.push(block);
            let mut next = std::mem::take(&mut children[block]);
            let is_arm = |child: Block| self.cfg.predecessors(child).eq([block]);
            let leaves_loop = |child: Block| self.loops.left(block, child).next().is_some();
            // If the arms did not meet right here, the masks of a chain of rare exits would all wait at once.
            let arms_meet = next.iter().any(|&child| !is_arm(child) && !leaves_loop(child));
            let postpones =
                arms_meet && !is_rare(block) && next.iter().any(|&child| is_arm(child) && is_rare(child));
            // Nothing else leads to an arm, so any may go first. Unless one is postponed, a short one does, so that few
            // masks wait at a time.
            next.sort_by_key(|&child| {
                let is_preferred = if postpones { !is_rare(child) } else { children[child].is_empty() };
                (leaves_loop(child), !(is_arm(child) && is_preferred))
            });
            stack.extend(next.into_iter().rev());
        }
    }

    /// Passes each value that is used after its loop through parameters of the loop's exits.
    fn close_loops(&self, function: &mut Function) {
        let left =
            |exit: Block| self.cfg.predecessors(exit).flat_map(move |from| self.loops.left(from, exit));
        if self.headers().next().is_none() {
            return;
        }
        let mut is_exit = SecondaryMap::<Block, bool>::new();
        for &block in &self.order {
            is_exit[block] = left(block).next().is_some();
        }
        let (homes, live) = (function.homes(&self.cfg), function.live_in(&self.cfg, |block| is_exit[block]));
        let mut escapes = Vec::new();
        for (exit, live) in live.iter().filter(|(_, live)| !live.is_empty()) {
            let left: FxHashSet<Block> = left(exit).collect();
            let was_inside = |&&value: &&Value| {
                homes[value].is_some_and(|home| self.loops.around(home).any(|header| left.contains(&header)))
            };
            escapes.extend(live.iter().filter(was_inside).map(|&value| (exit, value)));
        }
        let variables = function.variables_for(escapes.iter().map(|&(_, value)| value));
        let mut assignments = Vec::new();
        for (exit, value) in escapes {
            let param = function.add_param(exit, function[value].ty);
            for &edge in self.cfg.incoming(exit) {
                function.edge_mut(edge).args.push(value);
            }
            assignments.push((exit, function.assignment(variables[&value], param)));
        }
        if !variables.is_empty() {
            function.demote(&variables);
            for (exit, assignment) in assignments {
                function[exit].body.insert(0, assignment);
            }
            function.promote_variables();
        }
    }
}
