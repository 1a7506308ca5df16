//! Cuts a kernel into regions, each of which takes a thread from one cut to the next.
//!
//! The program's own cuts are its barriers and warp operations. More are added where a thread must let
//! others run ([`polling`]) or had better ([`pacing`]), where the lanes of a warp rely on running in step
//! ([`lockstep`]), and where paths that have different cuts come together ([`joins`]). Every loop that has a cut
//! passes one on each trip, so a region's loops are the kernel's loops that have none. Some of a warp's own cuts
//! then go again ([`whole_warps`]).

mod convergence;
mod extract;
mod joins;
mod lockstep;
mod pacing;
mod polling;
mod saved;
mod slots;
mod subnormals;
mod whole_warps;

pub use lockstep::Blocks;
pub use subnormals::settle_subnormals;

use crate::ir::*;
use crate::ptx;
use crate::shapes::{Layout, Scope, Shapes};
use convergence::Convergence;
use cranelift_entity::SecondaryMap;
use ptxaot_runtime::abi::{self, CutKind, Operand, WARP_SIZE};
use rustc_hash::FxHashMap;

/// A kernel as the scheduler sees it. A region has the index of the cut that it starts at.
pub struct Regions {
    pub regions: Vec<Region>,
    pub blocks: Blocks,
    /// Whether the kernel can tell the rows of a block apart.
    pub reads_rows: bool,
    pub frame_size: u32,
    pub uniform_size: u32,
    /// The set of [warp widths](ptxaot_runtime::abi::warp_width) that they are right for, or zero for any block.
    pub warp_widths: u32,
}

pub struct Region {
    pub function: Function,
    pub kind: CutKind,
    pub site: Site,
    pub operands: Vec<Operand>,
    pub results: Vec<Operand>,
    pub successors: Vec<u32>,
    /// All the threads of one call end alike, so no arrivals need recording.
    pub is_unanimous: bool,
    /// Groups of up to this many lanes always have them all.
    pub full_lanes: u32,
    pub flushes_subnormals: bool,
    /// It is right only in groups of 32 lanes.
    pub needs_whole_warps: bool,
    /// The likely stride of what some frame slots hold, by their offsets.
    pub likely_strides: FxHashMap<i32, i64>,
}

impl Region {
    /// The instruction at which its threads waited, unless the compiler added the cut.
    pub fn own_site(&self) -> Site {
        if matches!(self.kind, CutKind::Join | CutKind::Yield | CutKind::Pace) {
            Site::default()
        } else {
            self.site
        }
    }
}

pub struct Settings<'a> {
    pub kernel: &'a ptx::Kernel,
    pub sites: &'a Sites,
    pub blocks: Blocks,
    /// A region may have 32 lanes, and permute them.
    pub has_lane_permutes: bool,
}

impl Settings<'_> {
    /// Whether a region may count on having a whole warp in each group.
    fn allows_whole_warps(&self) -> bool {
        let has_wide_rows = |block| abi::warp_width(block) == Some(WARP_SIZE);
        self.has_lane_permutes
            && self.blocks == Blocks::Usual
            && self.kernel.required_block.is_none_or(has_wide_rows)
    }
}

pub fn cut_into_regions(mut function: Function, settings: &Settings) -> Regions {
    pacing::pace_loops(&mut function);
    polling::add_yields(&mut function);
    if Cfg::new(&function).order().iter().any(|&block| function.has_cut(block)) {
        close_arms(&mut function, Arms::All);
    }
    let layout = Layout::normalize(&mut function);
    let in_step = lockstep::keep_in_step(&mut function, &layout, settings);
    let loop_joins = joins::add_joins(&mut function, &layout, in_step.needs_joins);

    let mut splits = function.split_after(|op| matches!(op, Op::Meet { .. }));
    let layout = Layout::normalize(&mut function);

    // A proof of lockstep for narrow rows would be lost to the blocks that have them.
    let allows_whole_warps = settings.allows_whole_warps() && in_step.warp_widths == 0;
    let may_go = |cut| allows_whole_warps && !loop_joins.contains(&cut);
    let dissolved = whole_warps::dissolve_cuts(&mut function, &layout, may_go);
    splits.retain(|&(meet, _)| !dissolved.contains(meet));
    let needs_wide_rows =
        (in_step.needs_whole_warps || !dissolved.is_empty()) && settings.kernel.required_block.is_none();

    let reads_rows = function.reads_rows(&layout.cfg);
    let kernel = CutKernel::new(function, layout, splits, &loop_joins);
    let saved = saved::Saved::new(&kernel);
    let mut regions: Vec<Region> =
        (0..kernel.cuts.len()).map(|index| extract::region(&kernel, &saved, index)).collect();
    if let Some([row, ..]) = settings.kernel.required_block {
        fill_groups(&kernel, &mut regions, row);
    }
    Regions {
        regions,
        blocks: settings.blocks,
        reads_rows,
        frame_size: saved.frame_size,
        uniform_size: saved.uniform_size,
        warp_widths: if needs_wide_rows { WARP_SIZE } else { in_step.warp_widths },
    }
}

/// Finds the regions that run for the whole block at once, where a group that divides a `row` lacks no lane.
fn fill_groups(kernel: &CutKernel, regions: &mut [Region], row: u32) {
    let complete = kernel.convergence.complete_cuts(&kernel.function, &kernel.layout, &kernel.in_block);
    for (region, cut) in regions.iter_mut().zip(&kernel.cuts) {
        if cut.meet.is_none_or(|meet| complete.contains(meet)) {
            region.full_lanes = 1 << row.trailing_zeros().min(WARP_SIZE.ilog2());
        }
    }
}

#[derive(Clone, Copy)]
struct Cut {
    /// The [`Op::Meet`] that ends the block before `head`. The kernel's entry has none.
    meet: Option<Value>,
    head: Block,
}

/// A kernel whose cuts are all in place, and what is known of it.
struct CutKernel {
    function: Function,
    layout: Layout,
    /// In the order that the scheduler prefers them.
    cuts: Vec<Cut>,
    /// The index of the cut that ends each block.
    ending: SecondaryMap<Block, Option<usize>>,
    in_block: Shapes,
    in_group: Shapes,
    convergence: Convergence,
}

impl CutKernel {
    /// `splits` has each cut, and the block that follows it.
    fn new(function: Function, layout: Layout, splits: Vec<(Value, Block)>, loop_joins: &[Value]) -> Self {
        let mut cuts: Vec<Cut> =
            splits.into_iter().map(|(meet, head)| Cut { meet: Some(meet), head }).collect();
        // A loop's own cut comes after the loop's other cuts, so that no thread overtakes another.
        cuts.sort_by_cached_key(|cut| match layout.loops.around(cut.head).next() {
            Some(header) if cut.meet.is_some_and(|meet| loop_joins.contains(&meet)) => {
                (layout.position(layout.latch(header)), 1)
            }
            _ => (layout.position(cut.head), 0),
        });
        cuts.insert(0, Cut { meet: None, head: function.entry });

        let mut ending = SecondaryMap::new();
        for (index, cut) in cuts.iter().enumerate() {
            for block in layout.cfg.predecessors(cut.head) {
                ending[block] = Some(index);
            }
        }
        let in_block = Shapes::new(&function, &layout, Scope::Block);
        let in_group = Shapes::new(&function, &layout, Scope::TYPICAL_GROUP);
        let convergence = Convergence::new(&function, &layout, &in_block);
        Self { function, layout, cuts, ending, in_block, in_group, convergence }
    }

    fn is_convergent(&self, index: usize) -> bool {
        self.cuts[index].meet.is_none_or(|meet| self.convergence.is_convergent(meet))
    }
}

/// A cut with no operands, in no block yet.
fn plain_cut(function: &mut Function, kind: CutKind, site: Site) -> Value {
    function.create(Op::Meet { kind, results: 0 }, Type::VOID, &[], site)
}

/// Has a loop pass a cut once in so many trips. For more than one, it is wrapped in an outer loop, which passes the cut
/// whenever the inner one has used up its trips.
fn cut_now_and_then(function: &mut Function, layout: &Layout, header: Block, cut: Value, trips: u32) {
    let (entry, back) = layout.loop_edges(header);
    if trips == 1 {
        return function[back.from].body.push(cut);
    }
    let outer = function.funnel_with_params(&[entry]);
    let budget = function.constant(Type::B32, trips.into());
    function.edge_mut(Incoming { from: outer, index: 0 }).args.push(budget);
    let mut args = function.edge(back).args.clone();

    let b = Builder::new(function);
    let (trips_left, rest) = (b.add_param(header, Type::B32), b.add_block());
    b.function_mut()[rest].body.push(cut);
    b.switch_to(rest);
    b.jump(outer, &args);
    b.switch_to(back.from);
    let trips_left = b.sub(trips_left, 1);
    args.push(trips_left);
    b.branch(b.ne(trips_left, 0), Edge { target: header, args }, rest);
}

/// The position of the first instruction at or after the start of a block.
fn site_near(function: &Function, layout: &Layout, block: Block) -> Site {
    let onward = layout.order()[layout.position(block)..].iter().flat_map(|&block| &function[block].body);
    onward.map(|&value| function[value].site).find(|site| site.index().is_some()).unwrap_or_default()
}

impl std::fmt::Display for Regions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (index, region) in self.regions.iter().enumerate() {
            write!(f, "cut {index}: {:?}\n{}", region.kind, region.function)?;
        }
        Ok(())
    }
}
