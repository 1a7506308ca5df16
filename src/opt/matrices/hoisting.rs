//! Moves a product up to the loads of its multiplicands. Pipelined kernels put barriers and copies between them, to
//! hide a GPU's latency, and here those only keep the product from [loading its own](super::loads).

use super::loads::Tile;
use super::product::Product;
use super::{ends_stretch, source};
use crate::ir::*;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

/// The most blocks that a product is moved across.
const MAX_CROSSED: usize = 128;

pub fn hoist_products(function: &mut Function, cfg: &Cfg) {
    // Of two stretches that dominate an instruction, the one with the higher number is the nearer.
    let mut stretches: Vec<(Block, Vec<Value>)> = Vec::new();
    let mut homes = SecondaryMap::<Value, usize>::new();
    for &block in cfg.order() {
        function[block].params.iter().for_each(|&param| homes[param] = stretches.len());
        stretches.push((block, Vec::new()));
        for value in std::mem::take(&mut function[block].body) {
            if ends_stretch(function, value) {
                stretches.push((block, Vec::new()));
            }
            let current = stretches.len() - 1;
            homes[value] = match source(function, value) {
                Some((cut, _)) => homes[cut],
                None => beside_loads(function, value, &homes)
                    .filter(|&home| always_leads_to(function, stretches[home].0, block))
                    .unwrap_or(current),
            };
            if homes[value] != current {
                function[value].site = function[value].site.moved();
            }
            stretches[homes[value]].1.push(value);
        }
    }
    for (block, stretch) in stretches {
        function[block].body.extend(stretch);
    }
}

/// The first stretch that has all the operands of a product, if it loads one of them. The whole warp is there, too.
fn beside_loads(function: &Function, value: Value, homes: &SecondaryMap<Value, usize>) -> Option<usize> {
    let Product { a, b, .. } = Product::at(function, value)?;
    let home = function[value].args.iter().map(|&operand| homes[operand]).max()?;
    let mut loads = a.iter().chain(&b).filter_map(|&tile| Tile::of(function, tile));
    loads.any(|tile| homes[tile.load] == home).then_some(home)
}

/// Whether a thread in the first block reaches the second before it ends or comes back.
fn always_leads_to(function: &Function, first: Block, second: Block) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![first]);
    while let Some(block) = pending.pop() {
        if block != second && seen.insert(block) {
            let terminator = &function[block].terminator;
            if terminator.edges().is_empty()
                || terminator.successors().any(|next| next == first)
                || seen.len() > MAX_CROSSED
            {
                return false;
            }
            pending.extend(terminator.successors());
        }
    }
    true
}
