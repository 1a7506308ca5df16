//! Does away with the cuts that a warp can perform in its own vectors.
//!
//! Where one group has all the live lanes of a warp, a shuffle is a permutation and a vote is a mask. That costs a
//! tenth of a cut, but fixes the region at 32 lanes. So a cut is *dissolved* only between short stretches of code.
//!
//! It is sound if every lane that will ever reach the cut does so at once. The vectorizer runs a block for all the
//! lanes of a group that are bound for it. So it is enough that the warp left its last cut *together*, in one call
//! of the region, that no lane has gone ahead in the layout to anything that matters, and that none can be
//! waiting for this cut at another instruction.

mod operations;

use super::convergence::{split_positions, waits_for_warp};
use crate::ir::*;
use crate::shapes::{Layout, Scope, Shapes};
use cranelift_entity::{EntitySet, SecondaryMap};
use ptxaot_runtime::abi::{CutKind, WARP_SIZE};
use rustc_hash::FxHashSet;

/// The most instructions of the regions on either side of a dissolved cut. Longer ones may want fewer lanes.
const MAX_STRETCH: usize = 160;
/// No cut of a region goes once it has this many instructions, which bounds the time that it takes to compile.
const MAX_REGION: usize = 1500;

/// Each cut must end its block. Gives those that are gone, which are all among those that `may_go`.
pub fn dissolve_cuts(
    function: &mut Function,
    layout: &Layout,
    may_go: impl Fn(Value) -> bool,
) -> EntitySet<Value> {
    let is_candidate = |block| {
        cut_of(function, block).is_some_and(|cut| operations::can_expand(function, cut) && may_go(cut))
    };
    // Joins go along with other cuts, but alone they are not worth a second compilation of the kernel.
    let is_worth_it = |block| is_candidate(block) && kind_of(function, block) != Some(CutKind::Join);
    let mut dissolved = EntitySet::new();
    if !layout.order().iter().copied().any(is_worth_it) {
        return dissolved;
    }
    let partial = partial_cuts(function, layout);
    let arrives_apart = arrivals_apart(function, layout, &partial);
    let beside_long_code = cuts_beside_long_regions(function, layout);
    let mut chosen = choose(function, layout, |block| {
        is_candidate(block)
            && [&partial, &arrives_apart, &beside_long_code].iter().all(|set| !set.contains(block))
    });
    keep_a_cut_on_each_trip(function, layout, &mut chosen);

    let blocks: Vec<Block> = layout.order().iter().copied().filter(|&block| chosen.contains(block)).collect();
    if blocks.iter().copied().any(is_worth_it) {
        dissolved.extend(blocks.iter().filter_map(|&block| cut_of(function, block)));
        operations::expand(function, &layout.cfg, &blocks);
    }
    dissolved
}

fn cut_of(function: &Function, block: Block) -> Option<Value> {
    function[block].body.last().copied().filter(|&value| matches!(function[value].op, Op::Meet { .. }))
}

fn kind_of(function: &Function, block: Block) -> Option<CutKind> {
    let Op::Meet { kind, .. } = function[*function[block].body.last()?].op else { return None };
    Some(kind)
}

/// The blocks whose cuts may have only some of a warp's lanes.
fn partial_cuts(function: &Function, layout: &Layout) -> EntitySet<Block> {
    use CutKind::*;
    let shapes = Shapes::new(function, layout, Scope::Group { lanes: WARP_SIZE, saved: None });
    let matters = |block: Block| function[block].body.iter().any(|&value| !function[value].op.is_pure());
    let is_split = split_positions(layout, &shapes, matters);
    // Lanes that wait at different cuts of one family go on together, but each on its own path.
    let names_members =
        |block| cut_of(function, block).is_some_and(|cut| function.is_present(function[cut].args[0]));
    let family = |block| match kind_of(function, block)? {
        Join | Yield | Pace | ActiveMask => None,
        BarrierSync | BarrierArrive | BarrierPopc | BarrierAnd | BarrierOr => Some(BarrierSync),
        kind => names_members(block).then_some(kind),
    };
    let blocks = || layout.order().iter().copied();
    let is_split = |&block: &Block| is_split[layout.position(block)];
    let split_families: FxHashSet<CutKind> = blocks().filter(is_split).filter_map(family).collect();
    let has_partner = |block| family(block).is_some_and(|family| split_families.contains(&family));
    let mut partial = EntitySet::new();
    partial.extend(
        blocks()
            .filter(|&block| kind_of(function, block).is_some() && (is_split(&block) || has_partner(block))),
    );
    partial
}

/// The blocks that the lanes of a warp may reach in different calls.
fn arrivals_apart(function: &Function, layout: &Layout, partial: &EntitySet<Block>) -> EntitySet<Block> {
    let parts = |block: Block| partial.contains(block) || kind_of(function, block) == Some(CutKind::Yield);
    let mut apart = EntitySet::new();
    let mut sources: Vec<Block> = layout.order().iter().copied().filter(|&block| parts(block)).collect();
    while let Some(source) = sources.pop() {
        for block in function[source].terminator.successors() {
            let gathers = cut_of(function, block).is_some_and(|cut| waits_for_warp(function, cut));
            if apart.insert(block) && !gathers {
                sources.push(block);
            }
        }
    }
    apart
}

/// The blocks whose cuts start or end a region that has a loop, or much code.
fn cuts_beside_long_regions(function: &Function, layout: &Layout) -> EntitySet<Block> {
    let has_cut = |&block: &Block| cut_of(function, block).is_some();
    let is_plain_loop =
        |&block: &Block| layout.loops.is_header(block) && !layout.loop_blocks(block).iter().any(has_cut);
    let after_cuts = layout.order().iter().filter(|block| has_cut(block));
    let heads = after_cuts.map(|&block| (Some(block), function[block].terminator.edges()[0].target));
    let mut cuts = EntitySet::new();
    for (start, head) in heads.chain([(None, function.entry)]) {
        let (mut blocks, mut pending) = (FxHashSet::default(), vec![head]);
        while let Some(block) = pending.pop() {
            if blocks.insert(block) && !has_cut(&block) {
                pending.extend(function[block].terminator.successors());
            }
        }
        let size: usize = blocks.iter().map(|&block| 1 + function[block].body.len()).sum();
        if size > MAX_STRETCH || blocks.iter().any(is_plain_loop) {
            cuts.extend(blocks.into_iter().filter(has_cut).chain(start));
        }
    }
    cuts
}

/// The blocks whose cuts go. A cut that several regions reach stays, or each would get a copy of what follows.
fn choose(function: &Function, layout: &Layout, can_go: impl Fn(Block) -> bool) -> EntitySet<Block> {
    let mut chosen = EntitySet::new();
    // A region is named by the block that it starts from. This has the one that reaches the end of each block.
    let mut regions = SecondaryMap::<Block, Option<Block>>::new();
    let mut sizes = SecondaryMap::<Block, usize>::new();
    for &block in layout.order() {
        let reaching = layout.sources(block).map(|from| regions[from]);
        regions[block] = reaching.reduce(|a, b| a.filter(|_| a == b)).unwrap_or(Some(block));
        if let Some(region) = regions[block] {
            sizes[region] += function[block].body.len();
        }
        if cut_of(function, block).is_none() {
            continue;
        }
        if regions[block].is_some_and(|region| sizes[region] <= MAX_REGION) && can_go(block) {
            chosen.insert(block);
        } else {
            regions[block] = Some(block);
        }
    }
    chosen
}

/// A loop that keeps any cut must pass one on every trip. If it would not, it keeps them all.
fn keep_a_cut_on_each_trip(function: &Function, layout: &Layout, chosen: &mut EntitySet<Block>) {
    let mut is_settled = false;
    while !is_settled {
        is_settled = true;
        for header in layout.headers().rev() {
            let blocks = layout.loop_blocks(header);
            let mut kept = blocks
                .iter()
                .filter(|&&block| cut_of(function, block).is_some() && !chosen.contains(block))
                .peekable();
            let on_every_trip = |&block: &Block| {
                layout.cfg.dominates(block, layout.latch(header))
                    && layout.loops.around(block).next() == Some(header)
            };
            if kept.peek().is_some() && !kept.any(on_every_trip) {
                for &block in blocks {
                    is_settled &= !chosen.remove(block);
                }
            }
        }
    }
}
