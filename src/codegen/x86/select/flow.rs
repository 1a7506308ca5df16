//! Blocks, their parameters and their exits.

use super::*;
use crate::codegen::trail::terminator_site;
use iced_x86::Register;

/// Where the System V convention passes integers.
pub(super) const ARGUMENT_REGISTERS: [Register; 5] =
    [Register::RDI, Register::RSI, Register::RDX, Register::RCX, Register::R8];

/// The allocator needs a block on each edge of a branch where it may have to put moves.
pub(super) fn with_split_edges(source: &ir::Function) -> ir::Function {
    let (mut function, cfg) = (source.clone(), Cfg::new(source));
    for &block in cfg.order() {
        let Terminator::Branch(_, edges) = &source[block].terminator else { continue };
        for (index, edge) in edges.iter().enumerate() {
            if !edge.args.is_empty() || cfg.incoming(edge.target).len() > 1 {
                let middle = function.split_edge(block, index);
                function[middle].cold = source[edge.target].cold;
            }
        }
    }
    function
}

impl Selector<'_> {
    pub(super) fn blocks(&mut self, cfg: &Cfg, order: &[Block]) {
        for (position, &block) in order.iter().enumerate() {
            self.positions[block] = position;
            for &param in &self.source[block].params {
                let ty = self.ty(param);
                let class = if ty.is_vector() || self.in_vectors.contains(param) { VECTOR } else { GENERAL };
                self.values[param] =
                    (0..self.part_count(ty)).map(|_| Operand::Use(self.fresh(class))).collect();
            }
        }
        for &block in order {
            let is_cold = self.is_cold(cfg, block);
            self.block(block, is_cold);
        }
    }

    /// A block that only cold ones lead to is cold too, unless it is where their loop ends.
    fn is_cold(&self, cfg: &Cfg, block: Block) -> bool {
        let cools = |from: Block| {
            let is_latch = cfg.dominates(block, from);
            is_latch
                || (self.output.blocks[self.positions[from]].is_cold
                    && self.loops.left(from, block).next().is_none())
        };
        block != self.source.entry && (self.source[block].cold || cfg.predecessors(block).all(cools))
    }

    fn block(&mut self, block: Block, is_cold: bool) {
        let source = self.source;
        self.origin = (block, Site::default());
        self.widened_in_block.clear();
        let mut params = Vec::new();
        for &param in &source[block].params {
            params.extend(self.values[param].iter().filter_map(|part| part.uses()[0]));
        }
        if block == source.entry {
            let arguments = params.drain(..).zip(ARGUMENT_REGISTERS);
            self.emit(
                Role::Entry,
                Nopd,
                arguments.map(|(param, register)| Operand::FixedDef(param, register)),
            );
        }
        for (param, pointer, site) in
            self.shown.as_ref().map_or(Vec::new(), |shown| shown.stores(source, block))
        {
            self.origin.1 = site;
            self.emit(
                Role::Effect,
                Mov_rm64_r64,
                [Operand::Memory(Base::Shown(pointer).into()), self.values[param][0]],
            );
        }
        for &value in &source[block].body {
            self.origin.1 = source[value].site;
            self.values[value] = self.instruction(value);
        }
        self.origin.1 = terminator_site(source, block);
        self.set_mode(self.region_mode);
        let exit = self.exit(&source[block].terminator);
        let body = std::mem::take(&mut self.body);
        self.output.blocks.push(inst::BlockData { params, body, exit, exit_origin: self.origin, is_cold });
    }

    fn exit(&mut self, terminator: &Terminator) -> Exit {
        match terminator {
            Terminator::Jump(Edge { target, args }) => {
                let mut registers = Vec::new();
                for (&param, &arg) in self.source[*target].params.iter().zip(args) {
                    let is_vector = self.ty(param).is_vector() || self.is_in_vector(param);
                    let parts = if is_vector { self.parts(arg) } else { smallvec![self.general(arg)] };
                    for part in parts {
                        registers.push(self.register(part));
                    }
                }
                Exit::Jump(self.label(*target), registers)
            }
            Terminator::Branch(condition, edges) => {
                Exit::Branch(self.flags(*condition), edges.each_ref().map(|edge| self.label(edge.target)))
            }
            Terminator::Return(outcome) => {
                let outcome = self.general(*outcome);
                Exit::Return(self.register(outcome))
            }
            other => unreachable!("{other:?} is not in legal form"),
        }
    }

    fn label(&self, block: Block) -> regalloc2::Block {
        regalloc2::Block::new(self.positions[block])
    }
}
