//! Adds cuts where paths from different cuts come together.
//!
//! Without one, each region gets its own copy of what follows. That is faster while the copies are
//! short, but it does not bring divergent threads back in step.

use super::convergence::Convergence;
use super::{plain_cut, site_near};
use crate::ir::*;
use crate::shapes::{Layout, Scope, Shapes};
use cranelift_entity::SecondaryMap;
use ptxaot_runtime::abi::CutKind;
use rustc_hash::FxHashMap;

/// The most instructions that may be copied to spare one cut.
const MAX_COPIED: usize = 200;

/// Returns the cuts that were put at the headers of loops.
pub fn add_joins(function: &mut Function, layout: &Layout, keeps_step: bool) -> Vec<Value> {
    if !layout.order().iter().any(|&block| function.has_cut(block)) {
        return Vec::new();
    }
    let shapes = Shapes::new(function, layout, Scope::Block);
    if keeps_step {
        join_divergent_paths(function, layout, &shapes);
    }
    let mut loop_joins = limit_copies(function, layout);
    // Only now are all the cuts known that a thread could skip on its way round a loop.
    let convergence = Convergence::new(function, layout, &shapes);
    for header in layout.headers().rev().filter(|header| !loop_joins.contains_key(header)).collect::<Vec<_>>()
    {
        if repeats_cut(function, layout, header) && !stays_in_order(function, layout, &convergence, header) {
            loop_joins.insert(header, join_at(function, layout, header));
        }
    }
    loop_joins.into_values().collect()
}

fn repeats_cut(function: &Function, layout: &Layout, block: Block) -> bool {
    layout.loops.is_header(block) && layout.loop_blocks(block).iter().any(|&inner| function.has_cut(inner))
}

/// Returns the cuts that were put at the headers of loops.
fn limit_copies(function: &mut Function, layout: &Layout) -> FxHashMap<Block, Value> {
    let tails = tail_sizes(function, layout);
    let mut loop_joins = FxHashMap::default();
    // The blocks whose last cuts reach the end of each block, or the entry.
    let mut owners = SecondaryMap::<Block, Vec<Block>>::new();
    for &block in layout.order() {
        let mut reaching: Vec<Block> =
            layout.sources(block).flat_map(|from| &owners[from]).copied().collect();
        reaching.sort_unstable();
        reaching.dedup();
        let repeats_cut = repeats_cut(function, layout, block);
        if repeats_cut || block == function.entry {
            reaching.push(block);
        }

        let is_new_join = layout.sources(block).all(|from| owners[from].len() < reaching.len());
        if is_new_join && (reaching.len() - 1) * tails[block] > MAX_COPIED {
            let join = join_at(function, layout, block);
            if repeats_cut {
                loop_joins.insert(block, join);
            }
        }
        owners[block] = if function.has_cut(block) { vec![block] } else { reaching };
    }
    loop_joins
}

fn join_at(function: &mut Function, layout: &Layout, block: Block) -> Value {
    let join = plain_cut(function, CutKind::Join, site_near(function, layout, block));
    function[block].body.insert(0, join);
    join
}

/// Makes lanes that skipped a cut wait for those that took it, before they touch memory again.
fn join_divergent_paths(function: &mut Function, layout: &Layout, shapes: &Shapes) {
    let mut last_cut = None;
    for (position, &block) in layout.order().iter().enumerate() {
        let first_effect =
            function[block].body.iter().map(|&value| function[value].op).find(|op| !op.is_pure());
        let needs_none = match first_effect {
            Some(op) => matches!(op, Op::Meet { .. }),
            None => function[block].terminator.edges().is_empty(),
        };
        if !needs_none && shapes.merges(layout, block) && last_cut >= shapes.waits_from(block) {
            join_at(function, layout, block);
        }
        if function.has_cut(block) {
            last_cut = Some(position);
        }
    }
}

/// Whether every trip of a loop passes a cut, and no thread can start a trip while another waits in the last.
fn stays_in_order(function: &Function, layout: &Layout, convergence: &Convergence, header: Block) -> bool {
    let mut with_cuts = layout.loop_blocks(header).iter().copied().filter(|&block| function.has_cut(block));
    let on_every_trip = |block| {
        layout.cfg.dominates(block, layout.latch(header)) && layout.loops.around(block).next() == Some(header)
    };
    let never_splits = with_cuts.clone().all(|block| !convergence.is_split(layout.position(block)));
    if never_splits { with_cuts.any(on_every_trip) } else { with_cuts.all(on_every_trip) }
}

/// Bounds the instructions from the start of each block to the next cuts.
fn tail_sizes(function: &Function, layout: &Layout) -> SecondaryMap<Block, usize> {
    let mut sizes = SecondaryMap::new();
    for &start in layout.order() {
        let (mut seen, mut next, mut size) = (vec![start], 0, 0);
        while size <= MAX_COPIED
            && let Some(&block) = seen.get(next)
        {
            let BlockData { body, terminator, .. } = &function[block];
            let cut = body.iter().position(|&value| matches!(function[value].op, Op::Meet { .. }));
            size += 1 + cut.unwrap_or(body.len());
            for successor in terminator.successors() {
                if cut.is_none() && !seen.contains(&successor) {
                    seen.push(successor);
                }
            }
            next += 1;
        }
        sizes[start] = size;
    }
    sizes
}
