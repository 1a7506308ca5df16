//! Lets a product load its own multiplicands. They then need no slots, and warps that read the same ones share them.

use super::product::Product;
use super::source;
use crate::ir::*;
use cranelift_entity::EntitySet;
use ptxaot_runtime::abi::matrix::{Action, Format, Operation, TileAddress, flag};
use rustc_hash::FxHashSet;

/// Whether this is a matrix operation that only reads memory.
pub fn is_load(function: &Function, value: Value) -> bool {
    use Action::*;
    function
        .matrix_operation(value)
        .is_some_and(|op| matches!(op.action, LoadA | LoadB | LoadC | LoadLines | LoadBytes))
}

/// A tile that a product could load.
pub struct Tile {
    pub load: Value,
    /// Which of its results.
    index: usize,
    is_rounded: bool,
}

impl Tile {
    pub fn of(function: &Function, tile: Value) -> Option<Self> {
        // CUDA asks for this between a load and a product.
        let is_rounded = function[tile].op == Op::RoundToTf32;
        let (load, index) = source(function, if is_rounded { function[tile].args[0] } else { tile })?;
        let op = function.matrix_operation(load)?;
        let suits = matches!(op.action, Action::LoadA | Action::LoadB)
            || op.action == Action::LoadLines && op.has(flag::SHARED);
        suits.then_some(Self { load, index, is_rounded })
    }
}

/// The loads of a stretch so far. A product may repeat them.
#[derive(Default)]
pub struct Loads(FxHashSet<Value>);

impl Loads {
    pub fn note(&mut self, function: &Function, value: Value) {
        if is_load(function, value) {
            self.0.insert(value);
        }
    }

    fn tile(&self, function: &Function, tile: Value) -> Option<Tile> {
        Tile::of(function, tile).filter(|tile| self.0.contains(&tile.load))
    }

    pub fn gave(&self, function: &Function, tile: Value) -> bool {
        self.tile(function, tile).is_some()
    }

    /// Makes the product load A, B, or both.
    pub fn hand_to(&self, function: &mut Function, product: &mut Product) {
        let format = product.op.a;
        for (tiles, flag) in [(&mut product.a, flag::LOADS_A), (&mut product.b, flag::LOADS_B)] {
            if let Some(Plan { op, stride, addresses, tiles: places }) = self.plan(function, tiles, format) {
                let mut constant = |bits: u64| function.constant(Type::B64, bits);
                *tiles = places.into_iter().map(|place| constant(place.encode())).collect();
                let stride = stride.unwrap_or_else(|| constant(0));
                product.loads.extend([constant(op.encode()), stride, constant(addresses.len() as u64)]);
                product.loads.extend(addresses);
                product.op.flags |= flag;
            }
        }
    }

    /// There is one if all the tiles come from loads that differ only in their addresses, and that suit the format.
    fn plan(&self, function: &Function, tiles: &[Value], format: Format) -> Option<Plan> {
        let mut plan = None;
        for &tile in tiles {
            let Tile { load, index, is_rounded } = self.tile(function, tile)?;
            let (mut op, args) = (function.matrix_operation(load)?, &function[load].args);
            let (has_lines, stride) = (op.action == Action::LoadLines, args.get(3).copied());
            if is_rounded {
                op.flags |= flag::ROUNDS;
            }
            let plan = plan.get_or_insert(Plan { op, stride, addresses: Vec::new(), tiles: Vec::new() });
            let suits =
                (has_lines || op.a.bits() == format.bits()) && (!is_rounded || format == Format::Tf32);
            if !suits || (op, stride) != (plan.op, plan.stride) {
                return None;
            }
            let (first_run, in_run) = if has_lines { (8 * index, 0) } else { op.corner(index) };
            let (base, offset) =
                (args[1], (function.as_constant(args[2])? as i64).checked_add(in_run as i64)?);
            let address = plan.addresses.iter().position(|&known| known == base).unwrap_or_else(|| {
                plan.addresses.push(base);
                plan.addresses.len() - 1
            });
            plan.tiles.push(TileAddress {
                address: address as u16,
                first_run: first_run as u16,
                offset: offset.try_into().ok()?,
            });
        }
        plan
    }
}

/// How to load a multiplicand.
struct Plan {
    op: Operation,
    stride: Option<Value>,
    addresses: Vec<Value>,
    tiles: Vec<TileAddress>,
}

pub fn remove_unread_loads(function: &mut Function, cfg: &Cfg) {
    let uses = function.use_counts(cfg);
    let mut read = EntitySet::new();
    let outputs = function.instructions(cfg).filter(|&value| uses[value] > 0);
    read.extend(outputs.filter_map(|value| Some(source(function, value)?.0)));
    for &block in cfg.order() {
        let mut body = std::mem::take(&mut function[block].body);
        body.retain(|&value| {
            let cut = source(function, value).map_or(value, |(cut, _)| cut);
            read.contains(cut) || !is_load(function, cut)
        });
        function[block].body = body;
    }
}
