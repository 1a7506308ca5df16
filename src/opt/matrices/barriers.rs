//! Drops a barrier that has only reads between it and the barriers on either side. It orders nothing, and keeps products
//! apart. A pipelined kernel has one where it waits for copies, which here are complete as soon as they are issued.

use super::ends_stretch;
use crate::ir::*;
use crate::shapes::{Layout, Scope, Shapes};
use cranelift_entity::EntitySet;
use ptxaot_runtime::abi::CutKind;
use rustc_hash::FxHashSet;

/// The most blocks that the barriers before one are sought in.
const MAX_SEARCHED: usize = 16;

pub fn drop_idle_barriers(function: &mut Function, cfg: &Cfg) {
    if !function.instructions(cfg).any(|value| function.is_barrier(value)) {
        return;
    }
    let Some(forks) = forks_between_barriers(function.clone()) else { return };
    for &block in cfg.order() {
        let mut index = 0;
        while let Some((&value, after)) = function[block].body[index..].split_first() {
            if matches!(function[value].op, Op::Meet { kind: CutKind::BarrierSync, .. })
                && end_of_stretch(function, after.iter()).is_some_and(|end| function.is_barrier(end))
                && follows_barrier(function, cfg, &forks, block, index)
            {
                function[block].body.remove(index);
            } else {
                index += 1;
            }
        }
    }
}

/// The blocks at whose ends threads may part, or `None` if they may also pass different barriers. It takes a copy, as a
/// layout adds blocks and parameters that would only be in the way.
fn forks_between_barriers(mut function: Function) -> Option<EntitySet<Block>> {
    let layout = Layout::normalize(&mut function);
    let shapes = Shapes::new(&function, &layout, Scope::Block);
    let mut forks = EntitySet::new();
    forks.extend(
        layout.order().iter().copied().filter(|&block| shapes.is_divergent(&function[block].terminator)),
    );
    barriers_are_in_step(&function, &layout, &shapes).then_some(forks)
}

/// Whether all live threads pass the same barriers in the same order, and each waits there for the rest.
fn barriers_are_in_step(function: &Function, layout: &Layout, shapes: &Shapes) -> bool {
    // From this position on, threads may be waiting at a later block.
    let mut split_from = usize::MAX;
    layout.order().iter().enumerate().rev().all(|(position, &block)| {
        let mut barriers = function[block].body.iter().filter(|&&value| function.is_barrier(value));
        let are_in_step =
            barriers.all(|&barrier| position < split_from && function.is_whole_barrier(barrier));
        split_from = split_from.min(shapes.waits_from(block).unwrap_or(usize::MAX));
        are_in_step
    })
}

/// The first of these instructions that ends a stretch.
fn end_of_stretch<'a>(function: &Function, values: impl Iterator<Item = &'a Value>) -> Option<Value> {
    values.copied().find(|&value| ends_stretch(function, value))
}

/// Whether the threads come to this instruction together from a barrier, and only read on the way.
fn follows_barrier(
    function: &Function,
    cfg: &Cfg,
    forks: &EntitySet<Block>,
    block: Block,
    index: usize,
) -> bool {
    let (mut pending, mut seen) = (vec![(block, index)], FxHashSet::default());
    while let Some((block, end)) = pending.pop() {
        match end_of_stretch(function, function[block].body[..end].iter().rev()) {
            Some(start) if function.is_barrier(start) => continue,
            None if block != function.entry && seen.len() < MAX_SEARCHED => {}
            _ => return false,
        }
        for from in cfg.predecessors(block).filter(|&from| seen.insert(from)) {
            // Some might turn off to write and exit.
            if forks.contains(from) {
                return false;
            }
            pending.push((from, function[from].body.len()));
        }
    }
    true
}
