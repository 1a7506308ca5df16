//! Copies what only cold blocks need into each of them, which leaves the original dead.

use super::is_speculatable;
use crate::ir::*;
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

/// The largest expression that is copied, counted as a tree.
const MAX_COPIED: u32 = 24;

/// Value numbering would undo this, so it comes last.
pub fn sink_into_cold_blocks(function: &mut Function) {
    let cfg = Cfg::new(function);
    let (cold, hot): (Vec<Block>, Vec<Block>) = cfg.order().iter().partition(|&&block| function[block].cold);
    let mut needed = EntitySet::new();
    let mut candidates = Vec::new();
    for &block in hot.iter().rev() {
        needed.extend(function[block].terminator.uses());
        for &value in function[block].body.iter().rev() {
            if needed.contains(value) || !is_speculatable(function, value) {
                needed.extend(function[value].args.iter().copied());
            } else {
                candidates.push(value);
            }
        }
    }
    // Zero for a value that stays where it is.
    let mut sizes = SecondaryMap::<Value, u32>::new();
    for &value in candidates.iter().rev() {
        let size = 1 + function[value].args.iter().map(|&arg| sizes[arg]).sum::<u32>();
        sizes[value] = if size <= MAX_COPIED { size } else { 0 };
    }
    for block in cold {
        let mut copier = Copier { sizes: &sizes, copies: FxHashMap::default(), body: Vec::new() };
        for value in std::mem::take(&mut function[block].body) {
            function[value].args = copier.args(function, value);
            copier.body.push(value);
        }
        let mut terminator = std::mem::take(&mut function[block].terminator);
        terminator.map_uses(|value| copier.copy(function, value));
        (function[block].body, function[block].terminator) = (copier.body, terminator);
    }
}

struct Copier<'a> {
    sizes: &'a SecondaryMap<Value, u32>,
    copies: FxHashMap<Value, Value>,
    body: Vec<Value>,
}

impl Copier<'_> {
    fn args(&mut self, function: &mut Function, value: Value) -> Args {
        function[value].args.clone().into_iter().map(|arg| self.copy(function, arg)).collect()
    }

    fn copy(&mut self, function: &mut Function, value: Value) -> Value {
        if self.sizes[value] > 0 && !self.copies.contains_key(&value) {
            let args = self.args(function, value);
            let site = function[value].site.moved();
            let copy = function.values.push(Instruction { args, site, ..function[value] });
            self.body.push(copy);
            self.copies.insert(value, copy);
        }
        self.copies.get(&value).copied().unwrap_or(value)
    }
}
