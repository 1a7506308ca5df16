//! What translation leaves behind for debug information.

use super::Translator;
use crate::ir::*;
use cranelift_codegen::ir::{self as cl, InstBuilder};
use cranelift_entity::EntitySet;
use cranelift_frontend::FunctionBuilder;

pub struct Trail {
    /// What each of Cranelift's source locations stands for.
    pub marks: Vec<(Block, Site)>,
    /// Holds the address of the context, for a debugger to read.
    pub context: cl::StackSlot,
    /// Holds the address of the group that is running.
    pub group: cl::StackSlot,
    /// The block parameters that hold that address.
    groups: EntitySet<Value>,
    /// The last of those, with which each group starts, and the place that it starts from.
    start: (Value, Site),
}

impl Trail {
    pub(super) fn new(source: &Function, cfg: &Cfg, start: Site, b: &mut FunctionBuilder) -> Self {
        let mut groups = EntitySet::new();
        let mut current = source[source.entry].params[1];
        groups.insert(current);
        for edge in cfg.order().iter().flat_map(|&block| source[block].terminator.edges()) {
            for (&param, &arg) in source[edge.target].params.iter().zip(&edge.args) {
                if groups.contains(arg) {
                    groups.insert(param);
                    current = param;
                }
            }
        }
        let pointer = cl::StackSlotData::new(cl::StackSlotKind::ExplicitSlot, 8, 3);
        let [context, group] = [(); 2].map(|()| b.create_sized_stack_slot(pointer.clone()));
        Self { marks: Vec::new(), context, group, groups, start: (current, start) }
    }

    /// Gives each instruction a location of its own, so that the code's ranges show where instructions start.
    pub(super) fn refine(self, function: &mut cl::Function) -> Self {
        let layout = &function.layout;
        let instructions: Vec<_> = layout.blocks().flat_map(|block| layout.block_insts(block)).collect();
        let mut marks = Vec::new();
        for instruction in instructions {
            let mark = self.marks[function.srcloc(instruction).bits() as usize];
            function.set_srcloc(instruction, cl::SourceLoc::new(marks.len() as u32));
            marks.push(mark);
        }
        Self { marks, ..self }
    }
}

impl Translator<'_> {
    pub(super) fn show_parameters(&mut self, block: Block) {
        self.mark(block, Site::default());
        for &param in &self.source[block].params {
            let Some(trail) = &self.trail else { return };
            let (start, context, group) = (trail.start, trail.context, trail.group);
            if param == self.source[self.source.entry].params[0] {
                self.show(param, context);
            } else if trail.groups.contains(param) {
                self.show(param, group);
            }
            // A barrier has no code of its own, so this gives its line an instruction to stop at.
            if param == start.0 {
                self.mark(block, start.1);
                self.show(param, group);
                self.mark(block, Site::default());
            }
        }
    }

    fn show(&mut self, pointer: Value, slot: cl::StackSlot) {
        let place = self.b.ins().stack_addr(cl::types::I64, slot, 0);
        self.b.ins().store(cl::MemFlagsData::trusted(), self.values[pointer][0], place, 0);
    }

    /// What is emitted next comes from `site`.
    pub(super) fn mark(&mut self, block: Block, site: Site) {
        if let Some(trail) = &mut self.trail {
            self.b.set_srcloc(cl::SourceLoc::new(trail.marks.len() as u32));
            trail.marks.push((block, site));
        }
    }

    /// Cranelift may merge a comparison into its branch, which is then all that is left of an `if`.
    pub(super) fn mark_terminator(&mut self, block: Block) {
        let data = &self.source[block];
        let site = match data.terminator {
            Terminator::Branch(condition, _) if data.body.last() == Some(&condition) => {
                self.source[condition].site
            }
            _ => Site::default(),
        };
        self.mark(block, site);
    }
}
