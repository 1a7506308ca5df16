//! Moves each load that is only copied to another space down to its store.
//!
//! Compilers for GPUs put all the loads of a tile before its stores, to hide their latency. A CPU hides it anyway, and
//! has too few registers for that.

use crate::ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub fn pair_copies(function: &mut Function) {
    let cfg = Cfg::new(function);
    let uses = function.use_counts(&cfg);
    for &block in cfg.order() {
        // The load that goes before each store, and the loads that nothing has held back so far.
        let (mut pairs, mut free) = (FxHashMap::default(), FxHashMap::<Value, Access>::default());
        for &value in &function[block].body {
            match function[value].op {
                Op::Load(load) if uses[value] == 1 && !Op::Load(load).has_effect() => {
                    _ = free.insert(value, load)
                }
                Op::Store(store) if store.space != Space::Frame => {
                    free.retain(|_, load| load.commutes_with(store));
                    pairs.extend(free.remove_entry(&function[value].args[1]).map(|(load, _)| (value, load)));
                }
                op if op.has_effect() => free.clear(),
                _ => {}
            }
        }
        let moved: FxHashSet<Value> = pairs.values().copied().collect();
        for value in
            std::mem::take(&mut function[block].body).into_iter().filter(|value| !moved.contains(value))
        {
            if let Some(&load) = pairs.get(&value) {
                function.move_to(block, load);
            }
            function[block].body.push(value);
        }
    }
}
