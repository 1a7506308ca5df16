//! Sets [`flag::B_BY_ROWS`] in loads and products, where nothing else sees the fragments between them. A B that is
//! stored by rows is then not transposed twice.

use super::product::Product;
use super::source;
use crate::ir::*;
use cranelift_entity::SecondaryMap;
use petgraph::unionfind::UnionFind;
use ptxaot_runtime::abi::matrix::{Action, Operation, flag};
use rustc_hash::FxHashSet;

pub fn turn_b_when_loaded(function: &mut Function, cfg: &Cfg) {
    let is_load = |value| {
        function
            .matrix_operation(value)
            .is_some_and(|op| op.b.bits() == 16 && matches!(op.action, Action::LoadB | Action::LoadLines))
    };
    let product =
        |value| Product::at(function, value).filter(|it| it.op.b.bits() == 16 && !it.op.has(flag::LOADS_B));

    // Whatever passes a tile on must agree with what takes it. A load passes its tiles to its outputs.
    let mut classes = UnionFind::new(function.values.len());
    let mut passes = SecondaryMap::<Value, u32>::new();
    let mut spoilers = function[function.entry].params.clone();
    let mut pass = |tile: Value, taker: Value| {
        if !function.is_literal(tile) {
            classes.union(tile.as_u32(), taker.as_u32());
            passes[tile] += 1;
        } else if function.as_constant(tile).is_some_and(|bits| bits != 0) {
            spoilers.push(taker);
        }
    };
    let mut cuts = Vec::new();
    for value in function.instructions(cfg) {
        if let Some(product) = product(value) {
            product.b.iter().for_each(|&tile| pass(tile, value));
            cuts.push(value);
        } else if is_load(value) {
            cuts.push(value);
        } else if let Some((load, _)) = source(function, value).filter(|&(cut, _)| is_load(cut)) {
            pass(load, value);
        }
    }
    for edge in cfg.order().iter().flat_map(|&block| function[block].terminator.edges()) {
        edge.args.iter().zip(&function[edge.target].params).for_each(|(&arg, &param)| pass(arg, param));
    }

    let uses = function.use_counts(cfg);
    spoilers.extend(cfg.order().iter().flat_map(|&block| function.definitions(block)).filter(|&value| {
        let is_tile = function[value].op == Op::Parameter
            || source(function, value).is_some_and(|(cut, _)| is_load(cut));
        if is_tile { passes[value] != uses[value] } else { !matches!(function[value].op, Op::Meet { .. }) }
    }));
    let spoiled: FxHashSet<u32> = spoilers.iter().map(|value| classes.find_mut(value.as_u32())).collect();
    for cut in cuts.into_iter().filter(|cut| !spoiled.contains(&classes.find(cut.as_u32()))) {
        let op = function.matrix_operation(cut).expect("it is a matrix operation");
        let code = Operation { flags: op.flags | flag::B_BY_ROWS, ..op }.encode();
        function[cut].args[0] = function.constant(Type::B64, code);
    }
}
