//! Finds the *convergent* cuts: those that all of a block's live threads reach before any goes on, and
//! then leave in one call of the region. A value that is uniform in the block is saved once at those.
//!
//! Two things make a cut convergent.
//!
//! 1. **No thread goes round it.** The shapes of the block say where a divergent branch may have sent threads ahead
//!    in the layout. A position is *split* if some of those can still reach a cut. At any other position, every
//!    thread that will ever wait again is on this very path.
//! 2. **No thread is late.** Cuts are numbered in layout order, and the scheduler runs the lowest whose threads can
//!    go on. So stragglers catch up before a later cut is performed, unless they are held up at a cut of their own
//!    while the others may go on. Such a cut *scatters* the block. Before the first one, all threads are on time.
//!    After it, only a barrier of the whole block makes up for that, by waiting for them all.
//!
//! A [pace](super::pacing) is *punctual* if it lacks only the first. The threads that are at it then hold the same uniform
//! values, but those that have gone round it may have saved theirs for a later cut.
//!
//! Calling a cut divergent is always safe: each thread then saves its own values.

use crate::ir::*;
use crate::shapes::{Layout, Shapes};
use cranelift_entity::EntitySet;
use ptxaot_runtime::abi::CutKind;

pub struct Convergence {
    /// Whether, at each position of the layout, some threads may be on their way to other cuts.
    is_split: Vec<bool>,
    convergent: EntitySet<Value>,
    punctual: EntitySet<Value>,
}

impl Convergence {
    /// `shapes` compares the threads of a block.
    pub fn new(function: &Function, layout: &Layout, shapes: &Shapes) -> Self {
        let is_split = split_positions(layout, shapes, |block| function.has_cut(block));
        let mut cuts = Vec::new();
        for (position, &block) in layout.order().iter().enumerate() {
            for &value in &function[block].body {
                if matches!(function[value].op, Op::Meet { .. }) {
                    cuts.push((position, value));
                }
            }
        }

        let mut scattered_from = usize::MAX;
        let mut barriers_gather = true;
        for &(position, meet) in &cuts {
            if !scatters(function, meet, is_split[position]) {
                continue;
            }
            // Back edges carry the disorder to the start of every loop around the cut.
            let outermost = layout.loops.around(layout.order()[position]).last();
            scattered_from = scattered_from.min(outermost.map_or(position, |header| layout.position(header)));
            // Arrivals here may count for a barrier that other threads wait for at another instruction, and release
            // them from there without these.
            if function.is_barrier(meet) {
                barriers_gather = false;
            }
        }

        let (mut convergent, mut punctual) = (EntitySet::new(), EntitySet::new());
        for (position, meet) in cuts {
            let is_on_time =
                position < scattered_from || (barriers_gather && function.is_whole_barrier(meet));
            if !is_split[position] && is_on_time {
                convergent.insert(meet);
            } else if is_on_time && kind_of(function, meet) == CutKind::Pace {
                punctual.insert(meet);
            }
        }
        Self { is_split, convergent, punctual }
    }

    pub fn is_convergent(&self, meet: Value) -> bool {
        self.convergent.contains(meet)
    }

    /// The cuts that every thread of the block leaves at once. They are convergent and wait for whole warps, and no
    /// thread can have exited by then, or be on its way out.
    pub fn complete_cuts(&self, function: &Function, layout: &Layout, shapes: &Shapes) -> EntitySet<Value> {
        let exits = |block: Block| function[block].terminator == Terminator::Exit;
        let is_split = split_positions(layout, shapes, |block| exits(block) || function.has_cut(block));
        let blocks = layout.order().iter().zip(is_split);
        let before_any_exit = blocks.take_while(|&(&block, is_split)| !(is_split && exits(block)));
        let unsplit = before_any_exit.filter(|&(_, is_split)| !is_split);
        let values = unsplit.flat_map(|(&block, _)| function[block].body.iter().copied());
        let mut complete = EntitySet::new();
        complete.extend(values.filter(|&value| self.is_convergent(value) && waits_for_warp(function, value)));
        complete
    }

    pub fn is_punctual(&self, meet: Value) -> bool {
        self.punctual.contains(meet)
    }

    pub fn is_split(&self, position: usize) -> bool {
        self.is_split[position]
    }
}

/// Whether a cut may hold some threads up while others go past later cuts.
fn scatters(function: &Function, meet: Value, is_split: bool) -> bool {
    match kind_of(function, meet) {
        // These wait for nobody.
        CutKind::Join | CutKind::Pace | CutKind::ActiveMask => false,
        // Its purpose is to let the others go first.
        CutKind::Yield => true,
        // A barrier for part of the block releases its warps apart from the rest.
        _ if function.is_barrier(meet) && !function.is_whole_barrier(meet) => true,
        // The threads that it waits for may have taken the other path.
        _ => is_split,
    }
}

/// For each position of the layout, whether threads may have gone ahead that can still reach a block that `matters`.
/// Any others may as well have exited.
pub fn split_positions(layout: &Layout, shapes: &Shapes, matters: impl Fn(Block) -> bool) -> Vec<bool> {
    let mut counted = EntitySet::new();
    let mut stack: Vec<Block> = layout.order().iter().copied().filter(|&block| matters(block)).collect();
    // Threads are ahead at a block throughout a range of positions. This counts ranges that begin, less those that end.
    let mut changes = vec![0i32; layout.order().len() + 1];
    while let Some(block) = stack.pop() {
        if counted.insert(block) {
            stack.extend(layout.cfg.predecessors(block));
            if let Some(start) = shapes.waits_from(block) {
                changes[start] += 1;
                changes[layout.position(block)] -= 1;
            }
        }
    }
    let mut is_split = Vec::new();
    let mut open_ranges = 0;
    for change in changes {
        open_ranges += change;
        is_split.push(open_ranges > 0);
    }
    is_split
}

fn kind_of(function: &Function, meet: Value) -> CutKind {
    let Op::Meet { kind, .. } = function[meet].op else { unreachable!("{meet} is not a cut") };
    kind
}

/// Whether no lane leaves this cut until all the live lanes of its warp can.
pub fn waits_for_warp(function: &Function, cut: Value) -> bool {
    use CutKind::*;
    let Op::Meet { kind, .. } = function[cut].op else { return false };
    match kind {
        Join | Yield | Pace | BarrierArrive | ActiveMask => false,
        BarrierSync | BarrierPopc | BarrierAnd | BarrierOr | Matrix => true,
        _ => function.names_whole_warp(cut),
    }
}
