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
}

impl Trail {
    pub(super) fn new(source: &Function, cfg: &Cfg, b: &mut FunctionBuilder) -> Self {
        let mut groups = EntitySet::new();
        groups.insert(source[source.entry].params[1]);
        for edge in cfg.order().iter().flat_map(|&block| source[block].terminator.edges()) {
            for (&param, &arg) in source[edge.target].params.iter().zip(&edge.args) {
                if groups.contains(arg) {
                    groups.insert(param);
                }
            }
        }
        let pointer = cl::StackSlotData::new(cl::StackSlotKind::ExplicitSlot, 8, 3);
        let [context, group] = [(); 2].map(|()| b.create_sized_stack_slot(pointer.clone()));
        Self { marks: Vec::new(), context, group, groups }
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
        let Some(trail) = &self.trail else { return };
        let context = self.source[self.source.entry].params[0];
        for &param in &self.source[block].params {
            let slot = match param {
                _ if param == context => trail.context,
                _ if trail.groups.contains(param) => trail.group,
                _ => continue,
            };
            let place = self.b.ins().stack_addr(cl::types::I64, slot, 0);
            self.b.ins().store(cl::MemFlagsData::trusted(), self.values[param][0], place, 0);
        }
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
