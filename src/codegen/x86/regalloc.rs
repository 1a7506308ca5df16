//! Describes a function and the machine's registers to `regalloc2`.

use super::inst::{self, Exit, GENERAL, Inst, Operand, Role, Shape, VECTOR, VECTOR_BYTES};
use iced_x86::Register::{self, *};
use regalloc2 as ra;
use regalloc2::{Block, InstRange, MachineEnv, PReg, PRegSet, RegClass, VReg};
use std::ops::Range;

/// The unit of spill slots.
pub const SLOT_BYTES: u32 = 8;

const CALLER_SAVED: [Register; 9] = [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11];
/// `rbp` is the frame pointer.
pub const CALLEE_SAVED: [Register; 5] = [RBX, R12, R13, R14, R15];
const VECTOR_REGISTERS: usize = 16;

/// Instructions are numbered through the blocks in order, and a block's exit counts as one.
pub fn allocate(function: &inst::Function) -> Result<ra::Output, String> {
    let machine = MachineEnv {
        preferred_regs_by_class: [general(&CALLER_SAVED), vectors(), PRegSet::empty()],
        non_preferred_regs_by_class: [general(&CALLEE_SAVED), PRegSet::empty(), PRegSet::empty()],
        scratch_by_class: [Option::None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let view = View::new(function);
    let options = ra::RegallocOptions { validate_ssa: cfg!(debug_assertions), ..Default::default() };
    let output = ra::run(&view, &machine, &options).map_err(|error| error.to_string())?;
    if cfg!(debug_assertions) {
        let mut checker = ra::checker::Checker::new(&view, &machine);
        checker.prepare(&output);
        checker.run().map_err(|errors| format!("{errors:?}"))?;
    }
    Ok(output)
}

pub fn physical(register: Register) -> PReg {
    PReg::new(register as usize - RAX as usize, GENERAL)
}

fn general(registers: &[Register]) -> PRegSet {
    registers.iter().map(|&register| physical(register)).collect()
}

fn vectors() -> PRegSet {
    (0..VECTOR_REGISTERS).map(|number| PReg::new(number, VECTOR)).collect()
}

struct View<'a> {
    function: &'a inst::Function,
    predecessors: Vec<Vec<Block>>,
    ranges: Vec<InstRange>,
    insts: Vec<Entry>,
    operands: Vec<ra::Operand>,
}

struct Entry {
    operands: Range<usize>,
    kind: Kind,
}

#[derive(PartialEq, Eq)]
enum Kind {
    Plain,
    Call,
    Branch,
    Return,
}

impl<'a> View<'a> {
    fn new(function: &'a inst::Function) -> Self {
        let predecessors = vec![Vec::new(); function.blocks.len()];
        let mut view =
            Self { function, predecessors, ranges: Vec::new(), insts: Vec::new(), operands: Vec::new() };
        for (index, block) in function.blocks.iter().enumerate() {
            let first = ra::Inst::new(view.insts.len());
            for inst in &block.body {
                view.add_operands(inst);
                view.finish_inst(if inst.role == Role::Call { Kind::Call } else { Kind::Plain });
            }
            if let Exit::Return(outcome) = block.exit {
                view.operands.push(ra::Operand::reg_fixed_use(outcome, physical(RAX)));
                view.finish_inst(Kind::Return);
            } else {
                view.finish_inst(Kind::Branch);
            }
            view.ranges.push(InstRange::new(first, ra::Inst::new(view.insts.len())));
            for successor in block.exit.successors() {
                view.predecessors[successor.index()].push(Block::new(index));
            }
        }
        view
    }

    /// Emission reads the allocations in this order.
    fn add_operands(&mut self, inst: &Inst) {
        let first = self.operands.len();
        for (position, &operand) in inst.operands.iter().enumerate() {
            match operand {
                Operand::Def(defined) => self.operands.push(ra::Operand::reg_def(defined)),
                Operand::Use(used) if Shape::of(inst.opcode, position).takes_memory => {
                    self.operands.push(ra::Operand::any_use(used));
                }
                Operand::Use(_) | Operand::Memory(_) => {
                    self.operands.extend(operand.uses().into_iter().flatten().map(ra::Operand::reg_use));
                }
                Operand::Update { old, new } => {
                    let reused = self.operands.len() - first;
                    self.operands
                        .extend([ra::Operand::reg_use(old), ra::Operand::reg_reuse_def(new, reused)]);
                }
                Operand::FixedDef(defined, register) => {
                    self.operands.push(ra::Operand::reg_fixed_def(defined, physical(register)));
                }
                Operand::FixedUse(used, register) => {
                    self.operands.push(ra::Operand::reg_fixed_use(used, physical(register)));
                }
                Operand::Same | Operand::Immediate(_) | Operand::Symbol(_) => {}
            }
        }
    }

    fn finish_inst(&mut self, kind: Kind) {
        let start = self.insts.last().map_or(0, |last| last.operands.end);
        self.insts.push(Entry { operands: start..self.operands.len(), kind });
    }
}

impl ra::Function for View<'_> {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.ranges.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        self.ranges[block.index()]
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        self.function.blocks[block.index()].exit.successors()
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.predecessors[block.index()]
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.function.blocks[block.index()].params
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.function.blocks[block.index()].is_cold
    }

    fn is_ret(&self, inst: ra::Inst) -> bool {
        self.insts[inst.index()].kind == Kind::Return
    }

    fn is_branch(&self, inst: ra::Inst) -> bool {
        self.insts[inst.index()].kind == Kind::Branch
    }

    fn branch_blockparams(&self, block: Block, _: ra::Inst, _: usize) -> &[VReg] {
        self.function.blocks[block.index()].exit.uses()
    }

    fn inst_operands(&self, inst: ra::Inst) -> &[ra::Operand] {
        &self.operands[self.insts[inst.index()].operands.clone()]
    }

    fn inst_clobbers(&self, inst: ra::Inst) -> PRegSet {
        if self.insts[inst.index()].kind != Kind::Call {
            return PRegSet::empty();
        }
        let mut clobbered = general(&CALLER_SAVED) | vectors();
        // It holds the result, which is a definition.
        clobbered.remove(physical(RAX));
        clobbered
    }

    fn num_vregs(&self) -> usize {
        self.function.register_count
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == VECTOR { (VECTOR_BYTES / SLOT_BYTES) as usize } else { 1 }
    }
}
