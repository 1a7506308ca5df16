//! Drops each save of a value that was restored from the very slot that it goes to.

use crate::ir::*;

pub fn drop_idle_saves(function: &mut Function) {
    for &block in Cfg::new(function).order() {
        let mut body = std::mem::take(&mut function[block].body);
        body.retain(|&value| !is_idle(function, value));
        function[block].body = body;
    }
}

/// A region stores to its frame only as it ends, so nothing can have changed the slot since the load.
fn is_idle(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::Store(slot) if slot.space == Space::Frame => {
            function[function[value].args[1]].op == Op::Load(slot)
        }
        _ => false,
    }
}
