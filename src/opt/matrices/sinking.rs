//! Moves a load into the trip of a loop that uses it. Pipelined kernels load each trip's first multiplicands at the end
//! of the trip before, and the first trip's before the loop. That keeps a product from [loading its own](super::loads).
//!
//! The loop then passes on addresses in place of tiles. One lane's address serves other lanes, so the whole warp must
//! come from one load. It does: a lane that turned off after a load could reach the header's product only through
//! another load, which cannot run without the rest of the warp.

use super::loads::is_load;
use super::product::Product;
use super::{ends_stretch, source};
use crate::ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

pub fn sink_loads(function: &mut Function, cfg: &Cfg) {
    for &block in cfg.order() {
        if let Ok(edges) = <[Incoming; 2]>::try_from(cfg.incoming(block))
            && cfg.latches(block).count() == 1
            && function[block].body.iter().any(|&value| Product::operation(function, value).is_some())
        {
            sink_into(function, cfg, block, edges);
        }
    }
}

/// For each pair of loads, one on each edge, the parameters that their results are passed to, by the results' numbers.
type Pairs = BTreeMap<[Value; 2], BTreeMap<usize, Value>>;

fn pairs_of_loads(function: &Function, cfg: &Cfg, header: Block, edges: [Incoming; 2]) -> Pairs {
    let latest = edges.map(|edge| latest_loads(function, cfg, edge.from));
    let mut pairs = Pairs::new();
    for (position, &param) in function[header].params.iter().enumerate() {
        let [Some((one, index)), Some((other, other_index))] =
            edges.map(|edge| source(function, function.edge(edge).args[position]))
        else {
            continue;
        };
        let are_latest = latest[0].contains(&one) && latest[1].contains(&other);
        if are_latest && index == other_index && are_alike(function, one, other) {
            pairs.entry([one, other]).or_default().insert(index, param);
        }
    }
    pairs
}

fn sink_into(function: &mut Function, cfg: &Cfg, header: Block, edges: [Incoming; 2]) {
    let pairs = pairs_of_loads(function, cfg, header, edges);
    let sunk: FxHashSet<Value> = pairs.values().flat_map(BTreeMap::values).copied().collect();
    for position in (0..function[header].params.len()).rev() {
        if sunk.contains(&function[header].params[position]) {
            function[header].params.remove(position);
            for edge in edges {
                function.edge_mut(edge).args.remove(position);
            }
        }
    }

    let mut merged = FxHashMap::default();
    for (loads, results) in pairs {
        let Instruction { op, ty, site, .. } = function[loads[1]];
        let operands = (0..function[loads[1]].args.len()).map(|index| {
            let passed = loads.map(|load| function[load].args[index]);
            *merged.entry(passed).or_insert_with(|| merge(function, header, edges, passed))
        });
        let operands = Args::from_iter(operands);
        let load = function.create(op, ty, &operands, site.moved());
        for (&index, &result) in &results {
            function[result].op = Op::Output(index as u16);
            function[result].args.push(load);
        }
        function[header].body.splice(..0, std::iter::once(load).chain(results.into_values()));
    }
}

/// The loads from which a thread comes to the end of this block with no effect on the way, and by one path.
fn latest_loads(function: &Function, cfg: &Cfg, last: Block) -> FxHashSet<Value> {
    let path = std::iter::successors(Some(last), |&block| match cfg.incoming(block) {
        [only] => Some(only.from),
        _ => None,
    });
    path.flat_map(|block| function[block].body.iter().rev().copied())
        .take_while(|&value| !ends_stretch(function, value))
        .filter(|&value| is_load(function, value))
        .collect()
}

/// Whether two loads differ only in the values of their addresses and strides.
fn are_alike(function: &Function, one: Value, other: Value) -> bool {
    let form = |load: Value| {
        let Instruction { op, args, .. } = &function[load];
        (*op, args[0], function[args[1]].ty, args[2])
    };
    form(one) == form(other)
}

/// The value in the header that is the first of these on the first edge, and the second on the other.
fn merge(function: &mut Function, header: Block, edges: [Incoming; 2], passed: [Value; 2]) -> Value {
    if passed[0] == passed[1] {
        return passed[0];
    }
    for (edge, value) in edges.into_iter().zip(passed) {
        function.edge_mut(edge).args.push(value);
    }
    function.add_param(header, function[passed[0]].ty)
}
