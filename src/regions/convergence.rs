//! Finds the *convergent* cuts: those that all of a block's live threads reach before any goes on, and
//! then leave in one call of the region. A value that is uniform in the block is saved once at those.

use crate::ir::*;
use crate::shapes::{Layout, Shapes};
use cranelift_entity::EntitySet;
use ptxaot_runtime::abi::CutKind;

pub struct Convergence {
    /// Whether, at each position of the layout, some threads may be on their way to other cuts.
    is_split: Vec<bool>,
    convergent: EntitySet<Value>,
}

impl Convergence {
    /// `shapes` compares the threads of a block.
    pub fn new(function: &Function, layout: &Layout, shapes: &Shapes) -> Self {
        let is_split = split_positions(function, layout, shapes);
        let mut cuts = Vec::new();
        for (position, &block) in layout.order().iter().enumerate() {
            let meets =
                function[block].body.iter().filter(|&&value| matches!(function[value].op, Op::Meet { .. }));
            cuts.extend(meets.map(|&meet| (position, meet)));
        }

        // The scheduler runs the lowest cut first, which keeps threads together only while none is held
        // up on a side path. From the first cut that can do that, only the block's own barriers gather them.
        let mut scattered_from = usize::MAX;
        let mut barriers_gather = true;
        for &(position, meet) in &cuts {
            let (kind, is_whole) = (kind_of(function, meet), is_whole_barrier(function, meet));
            let scatters = match kind {
                CutKind::Join | CutKind::ActiveMask => false,
                CutKind::Yield => true,
                _ => is_split[position] || (is_barrier(kind) && !is_whole),
            };
            if scatters {
                let outermost = layout.loops.around(layout.order()[position]).last();
                scattered_from =
                    scattered_from.min(outermost.map_or(position, |header| layout.position(header)));
                barriers_gather &= !is_barrier(kind);
            }
        }
        let mut convergent = EntitySet::new();
        for (position, meet) in cuts {
            if !is_split[position]
                && (position < scattered_from || barriers_gather && is_whole_barrier(function, meet))
            {
                convergent.insert(meet);
            }
        }
        Self { is_split, convergent }
    }

    pub fn is_convergent(&self, meet: Value) -> bool {
        self.convergent.contains(meet)
    }

    pub fn is_split(&self, position: usize) -> bool {
        self.is_split[position]
    }
}

fn split_positions(function: &Function, layout: &Layout, shapes: &Shapes) -> Vec<bool> {
    // Threads that can reach no cut have exited by the time that it matters.
    let mut reaches_cut = EntitySet::new();
    let mut stack: Vec<Block> =
        layout.order().iter().copied().filter(|&block| function.has_cut(block)).collect();
    let mut changes = vec![0i32; layout.order().len() + 1];
    while let Some(block) = stack.pop() {
        if reaches_cut.insert(block) {
            stack.extend(layout.cfg.predecessors(block));
            if let Some(start) = shapes.waits_from(block) {
                changes[start] += 1;
                changes[layout.position(block)] -= 1;
            }
        }
    }
    let running_sum = |waiting: &mut i32, change: i32| {
        *waiting += change;
        Some(*waiting > 0)
    };
    changes.into_iter().scan(0, running_sum).collect()
}

fn kind_of(function: &Function, meet: Value) -> CutKind {
    let Op::Meet { kind, .. } = function[meet].op else { unreachable!("{meet} is not a cut") };
    kind
}

fn is_barrier(kind: CutKind) -> bool {
    use CutKind::*;
    matches!(kind, BarrierSync | BarrierArrive | BarrierPopc | BarrierAnd | BarrierOr)
}

fn is_whole_barrier(function: &Function, meet: Value) -> bool {
    let (kind, args) = (kind_of(function, meet), &function[meet].args);
    is_barrier(kind)
        && kind != CutKind::BarrierArrive
        && function.is_literal(args[0])
        && function.as_constant(args[1]) == Some(0)
}
