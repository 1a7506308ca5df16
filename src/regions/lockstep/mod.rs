//! Adds the cuts by which the lanes of a warp see each other's accesses in program order.
//!
//! A region runs one lane group to its end before the next starts. That differs from a GPU's converged
//! warp only where one lane writes what another reads or writes, so a cut goes between any two such
//! accesses ([`conflicts`]), unless they are proved to be apart ([`overlap`]). This is done in every space
//! before sm_70, and from then on in shared memory and for volatile accesses.
//!
//! Where the loops of a small kernel would be dense with such cuts, its regions get groups of whole warps instead, which are in step
//! by themselves.
//!
//! A proof may hold only for some shapes of block: `tile[y][x]` is each lane's own only if the block is no
//! wider than the tile. The kernel is then compiled a second time, for all other shapes.

mod conflicts;
mod formula;
mod overlap;
mod warps;

use super::{Settings, plain_cut, site_near};
use crate::ir::*;
use crate::ptx::Ordering;
use crate::shapes::{Layout, Scope, Shapes};
use conflicts::{ProgramPoint, Watch, as_access, find_cuts};
use formula::Facts;
use ptxaot_runtime::abi::{self, CutKind, WARP_SIZE};
use std::collections::BTreeSet;
use warps::Warps;

/// The widths of the warps in the blocks that programs mostly use, in order of preference.
const USUAL_WIDTHS: [u32; 4] = [32, 16, 8, 4];

/// With more instructions than this for each cut, a loop had better keep the cuts, and choose its widths.
const MAX_WORK_PER_CUT: usize = 12;
/// The most instructions of a kernel that is kept in step by whole warps, and the most masks that it may keep at once. Its
/// regions cannot fall back on fewer lanes.
const MAX_WHOLE_WARP_SIZE: usize = 1500;
const MAX_WHOLE_WARP_MASKS: usize = 12;

/// The blocks that a compilation is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blocks {
    /// Those for which the fewest cuts will do.
    Usual,
    Any,
}

pub struct Outcome {
    /// The set of [warp widths](abi::warp_width) for which the cuts are enough, or zero for any block.
    pub warp_widths: u32,
    /// Lanes that part around a cut must wait for each other afterwards.
    pub needs_joins: bool,
    /// Some regions keep their lanes in step by having a whole warp in each group.
    pub needs_whole_warps: bool,
}

pub fn keep_in_step(function: &mut Function, layout: &Layout, settings: &Settings) -> Outcome {
    let &Settings { kernel, sites, blocks, .. } = settings;
    let ops: Vec<Op> = function.instructions(&layout.cfg).map(|value| function[value].op).collect();
    let watch = Watch::new(&ops, kernel.has_lockstep_code);
    let asks_for_order = kernel.has_lockstep_code
        || ops.iter().any(|&op| match as_access(op) {
            Op::Load(access) | Op::Store(access) => access.ordering != Ordering::Weak,
            op => op == Op::Fence,
        });
    if !asks_for_order && !ops.iter().any(|&op| watch.is_signal(op)) {
        return Outcome { warp_widths: 0, needs_joins: false, needs_whole_warps: false };
    }

    let (shapes, homes) = (Shapes::new(function, layout, Scope::Block), function.homes(&layout.cfg));
    let facts = Facts { function, layout, sites, shapes, homes, uses: function.use_counts(&layout.cfg) };
    let cuts_for = |width| find_cuts(&facts, watch, Warps::new(kernel, width));
    let (cuts, warp_widths) = match kernel.required_block {
        Some(block) => (cuts_for(abi::warp_width(block)), 0),
        // The rows of a block then repeat each other's work, and one stands for all.
        None if !function.reads_rows(&layout.cfg) => (cuts_for(Some(WARP_SIZE)), 0),
        None if blocks == Blocks::Any => (cuts_for(None), 0),
        None => fewest_cuts(cuts_for),
    };

    let fills_warps = kernel
        .required_block
        .map_or(!function.reads_rows(&layout.cfg), |[row, ..]| row.is_multiple_of(WARP_SIZE));
    let needs_whole_warps =
        settings.allows_whole_warps() && fills_warps && suits_whole_warps(function, layout, &cuts);
    for &(block, index) in cuts.iter().rev() {
        let body = &function[block].body;
        let near = body.get(index).or(body.last()).map(|&value| function[value].site);
        let site = near.unwrap_or_else(|| site_near(function, layout, block));
        let cut = if needs_whole_warps {
            function.create(Op::WholeWarp, Type::VOID, &[], site)
        } else {
            plain_cut(function, CutKind::Join, site)
        };
        function[block].body.insert(index, cut);
    }
    let parts_warp = function.instructions(&layout.cfg).any(|value| may_part_warp(function, value));
    Outcome { warp_widths, needs_joins: asks_for_order || parts_warp || needs_whole_warps, needs_whole_warps }
}

/// Whether 32 lanes should cost less than the cuts, which they do if those are dense where the kernel spends its time.
fn suits_whole_warps(function: &Function, layout: &Layout, cuts: &BTreeSet<ProgramPoint>) -> bool {
    let deepest = layout.loops.deepest().max(1);
    let is_hot = |block: &Block| layout.loops.depth(*block) == deepest;
    let hot_cuts = cuts.iter().map(|(block, _)| block).filter(|block| is_hot(block)).count();
    let hot_size: usize =
        layout.order().iter().filter(|block| is_hot(block)).map(|&block| function[block].body.len()).sum();
    let in_warp = || Shapes::new(function, layout, Scope::Group { lanes: WARP_SIZE, saved: None });
    hot_size < hot_cuts * MAX_WORK_PER_CUT
        && function.instructions(&layout.cfg).count() <= MAX_WHOLE_WARP_SIZE
        && in_warp().most_waiting() <= MAX_WHOLE_WARP_MASKS
}

/// The fewest cuts that do for some usual width, and all the widths that they do for.
fn fewest_cuts(cuts_for: impl Fn(Option<u32>) -> BTreeSet<ProgramPoint>) -> (BTreeSet<ProgramPoint>, u32) {
    let for_any = cuts_for(None);
    if for_any.is_empty() {
        return (for_any, 0);
    }
    let usual = USUAL_WIDTHS.map(|width| (width, cuts_for(Some(width))));
    match usual.iter().map(|(_, cuts)| cuts).min_by_key(|cuts| cuts.len()) {
        // A second compilation must be worth its time.
        Some(fewest) if fewest.len() * 4 <= for_any.len() * 3 => {
            let served = usual.iter().filter(|(_, cuts)| cuts.is_subset(fewest));
            (fewest.clone(), served.map(|(width, _)| width).sum())
        }
        _ => (for_any, 0),
    }
}

/// Whether it is a cut that some lanes of a warp may take while others go on.
fn may_part_warp(function: &Function, value: Value) -> bool {
    use CutKind::*;
    let Op::Meet { kind, .. } = function[value].op else { return false };
    match kind {
        BarrierSync | BarrierArrive | BarrierPopc | BarrierAnd | BarrierOr | Matrix => false,
        _ => !function.names_whole_warp(value),
    }
}
