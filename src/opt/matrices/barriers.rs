//! Drops a barrier that has only reads between it and the barriers on either side. It orders nothing, and keeps products
//! apart. A pipelined kernel has one where it waits for copies, which here are complete as soon as they are issued.

use super::ends_stretch;
use crate::ir::*;
use crate::shapes::{Layout, Scope, Shapes};
use ptxaot_runtime::abi::CutKind;
use rustc_hash::FxHashSet;

/// The most blocks that the barriers before one are sought in.
const MAX_SEARCHED: usize = 16;

pub fn drop_idle_barriers(function: &mut Function, cfg: &Cfg) {
    // A layout adds blocks and parameters, which would only be in the way.
    let mut normal = function.clone();
    let layout = Layout::normalize(&mut normal);
    let shapes = Shapes::new(&normal, &layout, Scope::Block);
    if !barriers_are_in_step(&normal, &layout, &shapes) {
        return;
    }
    for &block in cfg.order() {
        let mut index = 0;
        while let Some((&value, after)) = function[block].body[index..].split_first() {
            if matches!(function[value].op, Op::Meet { kind: CutKind::BarrierSync, .. })
                && meets_barrier_first(function, after.iter()) == Some(true)
                && follows_barrier(function, cfg, &shapes, block, index)
            {
                function[block].body.remove(index);
            } else {
                index += 1;
            }
        }
    }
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

/// Whether the first of these instructions that ends a stretch is a barrier, if any does.
fn meets_barrier_first<'a>(function: &Function, mut values: impl Iterator<Item = &'a Value>) -> Option<bool> {
    values.find(|&&value| ends_stretch(function, value)).map(|&value| function.is_barrier(value))
}

/// Whether the threads come to this instruction together from a barrier, and only read on the way.
fn follows_barrier(function: &Function, cfg: &Cfg, shapes: &Shapes, block: Block, index: usize) -> bool {
    let (mut pending, mut seen) = (vec![(block, index)], FxHashSet::default());
    while let Some((block, end)) = pending.pop() {
        match meets_barrier_first(function, function[block].body[..end].iter().rev()) {
            Some(true) => continue,
            None if block != function.entry && seen.len() < MAX_SEARCHED => {}
            _ => return false,
        }
        for from in cfg.predecessors(block).filter(|&from| seen.insert(from)) {
            // Some might turn off to write and exit.
            if shapes.is_divergent(&function[from].terminator) {
                return false;
            }
            pending.push((from, function[from].body.len()));
        }
    }
    true
}
