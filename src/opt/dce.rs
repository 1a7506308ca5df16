//! Dead code elimination: removes the instructions and parameters that no effect depends on.

use crate::ir::*;
use cranelift_entity::{EntitySet, SecondaryMap};

pub fn remove_dead_code(function: &mut Function) {
    let cfg = Cfg::new(function);
    let live = live_values(function, &cfg);
    for &block in cfg.order() {
        let data = &mut function[block];
        data.body.retain(|&value| live.contains(value));
        let kept: Vec<bool> = data.params.iter().map(|&param| live.contains(param)).collect();
        if kept.contains(&false) {
            data.params.retain(|&param| live.contains(param));
            for &edge in cfg.incoming(block) {
                let mut kept = kept.iter();
                function.edge_mut(edge).args.retain(|_| kept.next() == Some(&true));
            }
        }
    }
}

fn live_values(function: &Function, cfg: &Cfg) -> EntitySet<Value> {
    let mut param_places = SecondaryMap::<Value, Option<(Block, u32)>>::new();
    let mut needed: Vec<Value> =
        function.instructions(cfg).filter(|&value| function[value].op.has_effect()).collect();
    needed.extend_from_slice(&function[function.entry].params);
    for &block in cfg.order() {
        needed.extend(function[block].terminator.operand());
        for (index, &param) in (0..).zip(&function[block].params) {
            param_places[param] = Some((block, index));
        }
    }
    let mut live = EntitySet::with_capacity(function.values.len());
    while let Some(value) = needed.pop() {
        if live.insert(value) {
            needed.extend_from_slice(&function[value].args);
            if let Some((block, index)) = param_places[value] {
                needed
                    .extend(cfg.incoming(block).iter().map(|&edge| function.edge(edge).args[index as usize]));
            }
        }
    }
    live
}
