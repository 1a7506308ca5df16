//! Keeps in memory the values that would be live across many blocks.
//!
//! In vector form each access has blocks of its own, and the register allocator takes time for each value that is live
//! across each block. Where there are that many, it would spill them anyway.

use crate::ir::*;
use cranelift_entity::SecondaryMap;

/// A use that is more blocks than this from its definition gets its value from memory.
const MAX_SPAN: usize = 64;

/// Only a function whose values span more blocks than this, all together, is changed.
const MAX_TOTAL_SPAN: usize = 100_000;

pub fn split_live_ranges(function: &mut Function) {
    if function.blocks.len() * function.values.len() <= MAX_TOTAL_SPAN {
        return;
    }
    let cfg = Cfg::new(function);
    // The place in the order of each value's block, and the distance to its furthest use.
    let mut starts = SecondaryMap::<Value, Option<usize>>::new();
    let mut spans = SecondaryMap::<Value, usize>::new();
    for (position, &block) in cfg.order().iter().enumerate() {
        for value in function.definitions(block).filter(|&value| function.is_present(value)) {
            starts[value] = Some(position);
        }
        for value in function.uses(block) {
            spans[value] = starts[value].map_or(0, |start| position - start);
        }
    }
    if spans.values().sum::<usize>() <= MAX_TOTAL_SPAN {
        return;
    }
    let mut splitter = Splitter { b: Builder::new(function), starts, spans, places: SecondaryMap::new() };
    for (position, &block) in cfg.order().iter().enumerate() {
        splitter.block(position, block);
    }
}

struct Splitter<'f> {
    b: Builder<'f>,
    starts: SecondaryMap<Value, Option<usize>>,
    spans: SecondaryMap<Value, usize>,
    /// Where each value is in the scratch space.
    places: SecondaryMap<Value, Option<Access>>,
}

impl Splitter<'_> {
    fn block(&mut self, position: usize, block: Block) {
        self.b.switch_to(block);
        let params = self.b.function()[block].params.clone();
        let body = std::mem::take(&mut self.b.function_mut()[block].body);
        for param in params {
            self.save(param);
        }
        for value in body {
            let Instruction { args, site, .. } = self.b.instruction(value);
            self.b.set_site(site.moved());
            let args = args.into_iter().map(|arg| self.near(position, arg)).collect();
            self.b.function_mut()[value].args = args;
            self.b.function_mut()[block].body.push(value);
            self.save(value);
        }
        let mut terminator = std::mem::take(&mut self.b.function_mut()[block].terminator);
        terminator.map_uses(|value| self.near(position, value));
        self.b.terminate(terminator);
    }

    fn save(&mut self, value: Value) {
        if self.spans[value] <= MAX_SPAN {
            return;
        }
        let (b, ty) = (&self.b, self.b.ty(value));
        let place = b.function_mut().keep_scratch(ty);
        let (scratch, stored) = (b.emit(Op::Scratch, Type::B64, &[]), b.storable(value));
        if ty.is_vector() {
            b.store_vector(place, scratch, stored);
        } else {
            b.store(place, scratch, stored);
        }
        self.places[value] = Some(place);
    }

    /// The value, or a copy from memory if its definition is far from this position.
    fn near(&self, position: usize, value: Value) -> Value {
        let is_far = self.starts[value].is_some_and(|start| position - start > MAX_SPAN);
        let Some(place) = self.places[value].filter(|_| is_far) else { return value };
        let (b, ty) = (&self.b, self.b.ty(value));
        let scratch = b.emit(Op::Scratch, Type::B64, &[]);
        b.restored(if ty.is_vector() { b.load_vector(place, scratch) } else { b.load(place, scratch) }, ty)
    }
}
