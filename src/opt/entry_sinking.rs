//! Delays the instructions that restore a region's values until they are needed.

use crate::ir::*;
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// Moves each instruction of the entry block to just before its first use, but into no loop.
pub fn sink_entry(function: &mut Function) {
    function.simplify_loops();
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    let entry = function.entry;
    let restored = std::mem::take(&mut function[entry].body);

    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    let note_use = |homes: &mut Homes, value: Value, user: Block| {
        homes[value] = Some(homes[value].map_or(user, |home| cfg.common_dominator(home, user)));
    };
    for &block in cfg.order() {
        for value in function.uses(block) {
            note_use(&mut homes, value, block);
        }
    }
    let mut waiting = FxHashMap::<Block, Vec<Value>>::default();
    for &value in restored.iter().rev() {
        let Some(mut home) = homes[value] else { continue };
        while let Some(header) = loops.around(home).last() {
            home = cfg.dominator(header).expect("the entry is in no loop");
        }
        for &arg in &function[value].args {
            note_use(&mut homes, arg, home);
        }
        waiting.entry(home).or_default().push(value);
    }
    for (block, mut values) in waiting {
        values.reverse();
        function[block].body = interleave(function, &function[block].body, &values);
    }
}

fn interleave(function: &Function, body: &[Value], sunk: &[Value]) -> Vec<Value> {
    let mut unplaced: FxHashSet<Value> = sunk.iter().copied().collect();
    let mut merged = Vec::with_capacity(body.len() + sunk.len());
    // A slot must be read before the next cut's values overwrite it.
    let saves = |&value: &Value| matches!(function[value].op, Op::Store(Access { space: Space::Frame, .. }));
    let (before, after) = body.split_at(body.iter().position(saves).unwrap_or(body.len()));
    for &value in before {
        for &arg in &function[value].args {
            place(function, arg, &mut unplaced, &mut merged);
        }
        merged.push(value);
    }
    merged.extend(sunk.iter().filter(|value| unplaced.contains(value)));
    merged.extend(after);
    merged
}

fn place(function: &Function, value: Value, unplaced: &mut FxHashSet<Value>, body: &mut Vec<Value>) {
    if unplaced.remove(&value) {
        for &arg in &function[value].args {
            place(function, arg, unplaced, body);
        }
        body.push(value);
    }
}
