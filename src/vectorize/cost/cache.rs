//! What a group's width costs in the data cache, where a loop walks through an array.

use crate::ir::*;
use crate::shapes::{Layout, Shape, Shapes};
use crate::target::Machine;
use crate::vectorize::prefetch::LINE_BYTES;

/// What it costs a loop to start on a cache line that no prefetcher foresaw.
const NEW_LINE: f32 = 12.0;
/// Lanes that are a multiple of this many bytes apart crowd into few of a cache's sets.
const CROWDING_STRIDE: i64 = 2048;
/// More such lanes than this evict each other's lines before they come back to them.
const MAX_CROWDED_LANES: u32 = 16;
/// What that adds to an access.
const EVICTION: f32 = 3.0;

/// How much arithmetic is looked through.
const DEPTH: u32 = 8;

/// The time for one thread. `source` is the region's scalar form, and `shapes` those of a typical group.
pub fn wasted_lines(
    source: &Function,
    layout: &Layout,
    shapes: &Shapes,
    lanes: u32,
    machine: &Machine,
) -> f32 {
    // Past four registers, spills take back what longer runs of memory save.
    let lanes_in_flight = lanes.min(4 * machine.register_lanes());
    let line_cost = |value: Value| {
        source[value].op.access().filter(|access| access.space.has_host_addresses())?;
        let pointer = source[value].args[0];
        match shapes[pointer].stride() {
            // Down the columns, each trip goes somewhere new, however much the group uses there.
            Some(stride) if (1..=LINE_BYTES.into()).contains(&stride) => {
                Some(NEW_LINE / lanes_in_flight as f32)
            }
            Some(stride) if stride == 0 || stride % CROWDING_STRIDE != 0 => None,
            None if !has_row_for_each_lane(source, layout, shapes, pointer, DEPTH) => None,
            // Along the rows, each lane comes back to its line. Their length is often a power of two.
            _ => (lanes > MAX_CROWDED_LANES).then_some(EVICTION),
        }
    };
    let block_cost = |&block: &Block| match layout.loops.depth(block) {
        0 => 0.0,
        _ => {
            layout.loops.frequency(block)
                * source[block].body.iter().filter_map(|&value| line_cost(value)).sum::<f32>()
        }
    };
    layout.order().iter().map(block_cost).sum()
}

/// Whether a term of the value is the thread's index times a length that is not a constant, but probably uniform.
fn has_row_for_each_lane(
    source: &Function,
    layout: &Layout,
    shapes: &Shapes,
    value: Value,
    depth: u32,
) -> bool {
    let Instruction { op, ref args, .. } = source[value];
    let inner = |&arg: &Value| depth > 0 && has_row_for_each_lane(source, layout, shapes, arg, depth - 1);
    let is_length = |&arg: &Value| shapes[arg].stride() == Some(0) && !source.is_literal(arg);
    match op {
        _ if shapes[value] != Shape::Varying => false,
        Op::Binary(Binary::Mul) if args.iter().all(|&arg| shapes[arg].stride().is_some()) => {
            args.iter().any(is_length)
        }
        Op::Binary(Binary::Add | Binary::Mul | Binary::Shl)
        | Op::Unary(Unary::SignExtend | Unary::ZeroExtend) => args.iter().any(inner),
        Op::Parameter => layout.headers().any(|header| {
            let index = source[header].params.iter().position(|&param| param == value);
            index.is_some_and(|index| inner(&source.edge(layout.loop_edges(header).0).args[index]))
        }),
        _ => false,
    }
}
