//! Follows each instruction's origin through Cranelift, as its source location.

use super::Translator;
use crate::codegen::trail::{Origin, Shown, Trail};
use crate::ir::*;
use cranelift_codegen::CompiledCode;
use cranelift_codegen::ir::{self as cl, InstBuilder};
use cranelift_frontend::FunctionBuilder;

pub struct Marks {
    /// What each of Cranelift's source locations stands for.
    origins: Vec<Origin>,
    shown: Shown,
    /// For each kind of pointer that is shown.
    slots: [cl::StackSlot; 2],
}

impl Marks {
    pub(super) fn new(shown: Shown, b: &mut FunctionBuilder) -> Self {
        let pointer = cl::StackSlotData::new(cl::StackSlotKind::ExplicitSlot, 8, 3);
        Self {
            origins: Vec::new(),
            shown,
            slots: [(); 2].map(|()| b.create_sized_stack_slot(pointer.clone())),
        }
    }

    /// Gives each instruction a location of its own, so that the code's ranges show where instructions start.
    pub(super) fn refine(self, function: &mut cl::Function) -> Self {
        let layout = &function.layout;
        let instructions: Vec<_> = layout.blocks().flat_map(|block| layout.block_insts(block)).collect();
        let mut origins = Vec::new();
        for instruction in instructions {
            let origin = self.origins[function.srcloc(instruction).bits() as usize];
            function.set_srcloc(instruction, cl::SourceLoc::new(origins.len() as u32));
            origins.push(origin);
        }
        Self { origins, ..self }
    }

    pub fn trail(&self, code: &CompiledCode) -> Trail {
        let frame = code.buffer.frame_layout().expect("Cranelift lays out every frame");
        let offset = |slot| i64::from(frame.stackslots[slot].offset) - i64::from(frame.frame_to_fp_offset);
        let marks = (code.buffer.get_srclocs_sorted().iter())
            .filter(|range| range.start < range.end && !range.loc.is_default())
            .map(|range| (range.start, self.origins[range.loc.bits() as usize]));
        Trail { marks: marks.collect(), pointers: self.slots.map(offset) }
    }
}

impl Translator<'_> {
    pub(super) fn show_parameters(&mut self, block: Block) {
        let Some(Marks { shown, slots, .. }) = &self.marks else { return };
        let slots = *slots;
        for (param, pointer, site) in shown.stores(self.source, block) {
            self.mark(block, site);
            let place = self.b.ins().stack_addr(cl::types::I64, slots[pointer as usize], 0);
            self.b.ins().store(cl::MemFlagsData::trusted(), self.values[param][0], place, 0);
        }
    }

    /// What is emitted next comes from `site`.
    pub(super) fn mark(&mut self, block: Block, site: Site) {
        if let Some(marks) = &mut self.marks {
            self.b.set_srcloc(cl::SourceLoc::new(marks.origins.len() as u32));
            marks.origins.push((block, site));
        }
    }
}
