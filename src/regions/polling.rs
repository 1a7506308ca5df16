//! Makes each loop that may be waiting for another thread yield.

use super::{cut_now_and_then, plain_cut, site_near};
use crate::ir::*;
use crate::ptx::Ordering;
use crate::shapes::Layout;
use cranelift_entity::SecondaryMap;
use ptxaot_runtime::abi::{CutKind, RoutineId};
use rustc_hash::FxHashSet;

/// A loop with no other cut yields once in this many trips, so that one which only retries an atomic
/// update, or reads volatile data, rarely leaves its region.
const TRIPS_PER_YIELD: u32 = 32;

/// A counted loop ends by itself and is seldom waiting, but its count may be one that nobody means to reach.
const TRIPS_PER_COUNTED_YIELD: u32 = 1024;

pub fn add_yields(function: &mut Function) {
    let layout = Layout::normalize(function);
    let (uses, homes) = (function.use_counts(&layout.cfg), function.homes(&layout.cfg));
    let has_poll = |&header: &Block| {
        let mut instructions = layout.loop_blocks(header).iter().flat_map(|&block| &function[block].body);
        instructions.any(|&value| polls(function, &uses, value))
    };
    let polling: Vec<Block> = layout.headers().filter(has_poll).collect();
    let waiting: Vec<Block> =
        polling.iter().copied().filter(|&header| !is_counted(function, &layout, &homes, header)).collect();
    for header in polling {
        let site = site_near(function, &layout, header);
        let cut = plain_cut(function, CutKind::Yield, site);
        let blocks = layout.loop_blocks(header);
        let trips = if !waiting.contains(&header) {
            TRIPS_PER_COUNTED_YIELD
        } else if blocks[1..].iter().any(|block| waiting.contains(block))
            || blocks.iter().any(|&block| function.has_cut(block) || reads_clock(function, block))
        {
            1
        } else {
            TRIPS_PER_YIELD
        };
        cut_now_and_then(function, &layout, header, cut, trips);
    }
}

/// Time passes for all threads alike, so those that wait for it should do so together, not one group after another.
fn reads_clock(function: &Function, block: Block) -> bool {
    let is_clock = |&value: &Value| matches!(function[value].op, Op::Routine { id: RoutineId::Clock, .. });
    function[block].body.iter().any(is_clock)
}

fn polls(function: &Function, uses: &SecondaryMap<Value, u32>, value: Value) -> bool {
    match function[value].op {
        Op::Load(access) => access.ordering != Ordering::Weak || access.skips_cache,
        Op::Atomic(..) => uses[value] > 0,
        Op::Routine { id, .. } => matches!(
            id,
            RoutineId::Clock | RoutineId::CompareAndSwap128 | RoutineId::Load128 | RoutineId::LoadAcquire128
        ),
        Op::Fence => true,
        _ => false,
    }
}

/// Whether the trip on which a loop ends is settled when it starts, whatever it then reads.
fn is_counted(function: &Function, layout: &Layout, homes: &Homes, header: Block) -> bool {
    let back = layout.loop_edges(header).1;
    let mut inputs = Vec::new();
    for (from, _) in layout.exits(function, header) {
        if !layout.cfg.dominates(from, back.from) {
            return false;
        }
        inputs.extend(function[from].terminator.operand());
    }
    let mut seen = FxHashSet::default();
    while let Some(value) = inputs.pop() {
        if !seen.insert(value) || homes[value].is_none_or(|home| !layout.loops.contains(header, home)) {
            continue;
        }
        match function[header].params.iter().position(|&param| param == value) {
            Some(index) => inputs.push(function.edge(back).args[index]),
            None if function[value].op.is_pure() => inputs.extend_from_slice(&function[value].args),
            None => return false,
        }
    }
    !seen.is_empty()
}
