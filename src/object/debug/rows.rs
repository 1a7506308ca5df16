//! The line table of one region, and where in it each line *begins*: where its breakpoints go.
//!
//! A line's code is scattered over the arms of masked accesses and among that of other lines. It begins
//! wherever no earlier part of it must have run, so that a breakpoint stops once for each group that
//! reaches the line, on whichever path.

use super::positions::{Position, Positions};
use crate::ir::{Block, Cfg, Function, Loops, Site};
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

/// How many of a line's beginnings are searched for one that covers a block, which keeps this linear.
const BEGINNINGS_SEARCHED: usize = 32;

/// The code from `offset` to the next row.
pub struct Row {
    pub offset: u32,
    pub position: Position,
    /// The lines that begin here, outermost first. If there are any, the last is `position`.
    pub begins: Vec<Position>,
}

/// `marks` has the origin of the code from each offset on, in order.
pub fn rows(
    function: &Function,
    positions: &Positions,
    marks: impl Iterator<Item = (u32, (Block, Site))>,
) -> Vec<Row> {
    let mut rows = vec![Row { offset: 0, position: positions.start().clone(), begins: Vec::new() }];
    let mut unmoved = SecondaryMap::<Block, Vec<usize>>::new();
    for (offset, (block, site)) in marks {
        let Some(position) = positions.of(site) else { continue };
        if !site.is_moved() {
            unmoved[block].push(rows.len());
        }
        rows.push(Row { offset, position: position.clone(), begins: Vec::new() });
    }

    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    let program_loops = program_loops(function, &cfg, &loops);
    let mut beginnings = FxHashMap::<Position, Vec<Block>>::default();
    for &block in cfg.order() {
        let in_loop = loops.around(block).find(|&header| program_loops.contains(header));
        let covers = |&earlier: &Block| {
            cfg.dominates(earlier, block) && in_loop.is_none_or(|header| loops.contains(header, earlier))
        };
        let last_rows: FxHashMap<Position, usize> =
            unmoved[block].iter().map(|&index| (rows[index].position.clone(), index)).collect();
        for &index in &unmoved[block] {
            let Row { position, begins, .. } = &mut rows[index];
            let is_last_chance = last_rows[position] == index;
            for frame in positions.frames(position).collect::<Vec<_>>().into_iter().rev() {
                let earlier = beginnings.entry(frame.clone()).or_default();
                if frame.line == 0 || earlier.iter().rev().take(BEGINNINGS_SEARCHED).any(covers) {
                    continue;
                }
                // A debugger shows one line for an address, so a call takes the first instruction of its callee.
                // Two lines share one only if they must, and gdb keeps both only if they are in one file.
                if begins.first().is_some_and(|call: &Position| !is_last_chance || call.file != frame.file) {
                    break;
                }
                earlier.push(block);
                begins.push(frame.clone());
            }
            if let Some(innermost) = begins.last() {
                position.clone_from(innermost);
            }
        }
    }
    rows.dedup_by(|next, row| next.begins.is_empty() && next.position == row.position);
    rows
}

/// The headers of the loops that hold more than one site. Any other is how a single instruction is done, by lanes or
/// by compare-and-swap, and its trips are not the line's.
fn program_loops(function: &Function, cfg: &Cfg, loops: &Loops) -> EntitySet<Block> {
    let mut first_sites = SecondaryMap::<Block, Option<Site>>::new();
    let mut headers = EntitySet::new();
    for &block in cfg.order() {
        for &value in &function[block].body {
            let site = function[value].site;
            for header in loops.around(block) {
                if *first_sites[header].get_or_insert(site) != site {
                    headers.insert(header);
                }
            }
        }
    }
    headers
}
