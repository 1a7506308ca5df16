//! Makes the threads of a grid-stride loop keep pace with each other.
//!
//! On each trip such a loop moves on by the size of the grid. If a group made all its trips before the next began, it
//! would touch a line or two of each page, which no cache or prefetcher follows. With a cut every few trips, groups and
//! neighbouring blocks take turns, and between them they walk a few long runs of memory.

use super::{cut_now_and_then, plain_cut, site_near};
use crate::ir::*;
use crate::ptx::Ordering;
use crate::shapes::{Layout, Scope, Shapes};
use cranelift_entity::EntitySet;
use ptxaot_runtime::abi::CutKind;
use rustc_hash::FxHashSet;

/// Neighbouring threads that are further apart share no line.
const MAX_STRIDE: i64 = 64;

/// A loop with more instructions than this for each run hides the time that memory takes.
const MAX_WORK_PER_RUN: usize = 32;

pub fn pace_loops(function: &mut Function) {
    let cfg = Cfg::new(function);
    if !function.instructions(&cfg).any(|value| is_grid_size(function, value)) {
        return;
    }
    let layout = Layout::normalize(function);
    let follows_grid = derived(function, layout.order(), |value| is_grid_size(function, value));
    let shapes = Shapes::new(function, &layout, Scope::TYPICAL_GROUP);
    let plain: Vec<Block> = layout.headers().filter(|&header| is_plain(function, &layout, header)).collect();
    for header in plain {
        let runs = runs_per_trip(function, &layout, &shapes, &follows_grid, header);
        let work: usize = layout.loop_blocks(header).iter().map(|&block| function[block].body.len()).sum();
        if work < runs * MAX_WORK_PER_RUN {
            let cut = plain_cut(function, CutKind::Pace, site_near(function, &layout, header));
            cut_now_and_then(function, &layout, header, cut, trips_per_turn(runs));
        }
    }
}

/// The runs of a turn often fall in one set of the cache, as do those that are fetched ahead. These counts were measured.
fn trips_per_turn(runs: usize) -> u32 {
    match runs {
        1 => 4,
        2..=4 => 2,
        _ => 1,
    }
}

fn is_grid_size(function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::Input(Input::GridSize(_)))
}

/// The values of these blocks that are sources, or that arithmetic makes of one.
fn derived(function: &Function, blocks: &[Block], is_source: impl Fn(Value) -> bool) -> EntitySet<Value> {
    let mut found = EntitySet::new();
    for value in blocks.iter().flat_map(|&block| function.definitions(block)) {
        let Instruction { op, args, .. } = &function[value];
        if is_source(value) || (op.is_pure() && args.iter().any(|&arg| found.contains(arg))) {
            found.insert(value);
        }
    }
    found
}

/// Whether a loop has no other inside it, and only computes, loads and stores.
fn is_plain(function: &Function, layout: &Layout, header: Block) -> bool {
    let is_plain = |&value: &Value| match function[value].op {
        Op::Load(access) | Op::Store(access) => access.ordering == Ordering::Weak && !access.skips_cache,
        op => op.is_pure(),
    };
    let blocks = layout.loop_blocks(header);
    !blocks[1..].iter().any(|&block| layout.loops.is_header(block))
        && blocks.iter().flat_map(|&block| &function[block].body).all(is_plain)
}

/// How many of a loop's addresses are consecutive from thread to thread, and move on with the size of the grid.
fn runs_per_trip(
    function: &Function,
    layout: &Layout,
    shapes: &Shapes,
    follows_grid: &EntitySet<Value>,
    header: Block,
) -> usize {
    let (blocks, back) = (layout.loop_blocks(header), function.edge(layout.loop_edges(header).1));
    let params = function[header].params.iter().zip(&back.args);
    let counters: Vec<Value> =
        params.filter(|&(_, &next)| follows_grid.contains(next)).map(|(&param, _)| param).collect();
    let moving = derived(function, blocks, |value| counters.contains(&value));
    let run = |&value: &Value| {
        function[value].op.access().filter(|access| access.space.has_host_addresses())?;
        let address = function[value].args[0];
        let is_consecutive =
            shapes[address].stride().is_some_and(|stride| (1..=MAX_STRIDE).contains(&stride));
        (is_consecutive && moving.contains(address)).then_some(address)
    };
    blocks.iter().flat_map(|&block| &function[block].body).filter_map(run).collect::<FxHashSet<_>>().len()
}
