//! Gives each instruction its machine registers, and lays out the blocks with the cold ones last.

use super::frame::Frame;
use super::inst::*;
use super::listing::{Line, Listing, Reference};
use super::one_lane::narrowest;
use crate::codegen::trail::{Origin, Pointer};
use iced_x86::{IcedError, Instruction, OpCodeOperandKind, OpKind, Register};
use regalloc2::{Allocation, Block, Edit, Output, ProgPoint};

pub fn emit(function: Function, allocation: &Output, frame: &Frame) -> Result<Listing, IcedError> {
    let bodies = allocated_bodies(&function, allocation, frame);
    // A block that only jumps needs no code. One that jumps backward to another such could be an endless loop.
    let mut destinations: Vec<Block> = (0..bodies.len()).map(Block::new).collect();
    for (index, block) in function.blocks.iter().enumerate().skip(1).rev() {
        if let Exit::Jump(target, _) = block.exit
            && bodies[index].is_empty()
            && (target.index() > index
                || !bodies[target.index()].is_empty()
                || is_branching(&function, target))
        {
            destinations[index] = destinations[target.index()];
        }
    }
    let mut order: Vec<usize> =
        (0..bodies.len()).filter(|&index| destinations[index].index() == index).collect();
    order.sort_by_key(|&index| function.blocks[index].is_cold);

    let shown = [Pointer::Context, Pointer::Group].map(|pointer| frame.shown_offset(pointer).into());
    let mut listing =
        Listing::new(function.constants, frame.total_size(), function.has_debug_info.then_some(shown));
    frame.prologue(&mut listing)?;
    for (position, &index) in order.iter().enumerate() {
        let (block, next) = (&function.blocks[index], order.get(position + 1).map(|&next| Block::new(next)));
        listing.start_block(Block::new(index));
        for &line in &bodies[index] {
            listing.push(line);
        }
        let jump_to = |listing: &mut Listing, opcode, target| {
            listing.push(jump(opcode, target, block.exit_origin)?);
            if !block.is_cold {
                listing.note_hot_jump(target);
            }
            Ok(())
        };
        let last_target = match block.exit {
            Exit::Return(_) => {
                frame.epilogue(&mut listing)?;
                continue;
            }
            Exit::Jump(target, _) => destinations[target.index()],
            Exit::Branch(mut condition, targets) => {
                let [mut taken, mut other] = targets.map(|target| destinations[target.index()]);
                let is_cold = |target: Block| function.blocks[target.index()].is_cold;
                if Some(taken) == next || (Some(other) != next && is_cold(other)) {
                    (condition, taken, other) = (Conditional::of(condition).opposite, other, taken);
                }
                jump_to(&mut listing, Conditional::of(condition).jump, taken)?;
                other
            }
        };
        if Some(last_target) != next {
            jump_to(&mut listing, Opcode::Jmp_rel8_64, last_target)?;
        }
    }
    Ok(listing)
}

fn is_branching(function: &Function, block: Block) -> bool {
    !matches!(function.blocks[block.index()].exit, Exit::Jump(..))
}

fn jump(opcode: Opcode, target: Block, origin: Origin) -> Result<Line, IcedError> {
    let instruction = Instruction::with_branch(opcode, 0)?;
    Ok(Line { instruction, reference: Some(Reference::Block(target)), origin: Some(origin) })
}

/// The code of each block up to its exit, with the allocator's moves.
fn allocated_bodies(function: &Function, allocation: &Output, frame: &Frame) -> Vec<Vec<Line>> {
    let mut edits = allocation.edits.iter().peekable();
    let mut numbers = (0..).map(regalloc2::Inst::new);
    let mut bodies = Vec::new();
    for block in &function.blocks {
        let mut lines = Vec::new();
        for (inst, number) in block.body.iter().map(Some).chain([None]).zip(&mut numbers) {
            while let Some((_, Edit::Move { from, to })) =
                edits.next_if(|(at, _)| *at <= ProgPoint::before(number))
            {
                lines.push(copy(function, *from, *to, frame).into());
            }
            match inst {
                None | Some(Inst { role: Role::Entry, .. }) => {}
                Some(inst) => {
                    if inst.role == Role::Call {
                        lines.push(Instruction::with(Opcode::VEX_Vzeroupper).into());
                    }
                    lines.push(allocated(inst, allocation.inst_allocs(number), frame));
                }
            }
        }
        bodies.push(lines);
    }
    bodies
}

fn copy(function: &Function, from: Allocation, to: Allocation, frame: &Frame) -> Instruction {
    let register =
        to.as_reg().or(from.as_reg()).expect("the allocator copies between slots through a register");
    let opcode = match (register.class(), to.is_reg()) {
        (GENERAL, true) => Opcode::Mov_r64_rm64,
        (GENERAL, false) => Opcode::Mov_rm64_r64,
        (_, true) => Opcode::VEX_Vmovaps_ymm_ymmm256,
        (_, false) => Opcode::VEX_Vmovaps_ymmm256_ymm,
    };
    let mut instruction = Instruction::with(if function.has_one_lane { narrowest(opcode) } else { opcode });
    set_allocation(&mut instruction, 0, to, frame);
    set_allocation(&mut instruction, 1, from, frame);
    instruction
}

fn allocated(inst: &Inst, allocations: &[Allocation], frame: &Frame) -> Line {
    let mut instruction = Instruction::default();
    instruction.set_code(inst.opcode);
    instruction.set_has_lock_prefix(inst.role == Role::Locked);
    let mut reference = None;
    let mut rest = allocations.iter().copied();
    let mut next = || rest.next().expect("each register has an allocation");
    for ((position, &kind), &operand) in (0..).zip(inst.opcode.op_code().op_kinds()).zip(&inst.operands) {
        match operand {
            Operand::Def(_) | Operand::Use(_) | Operand::FixedDef(..) | Operand::FixedUse(..) => {
                set_allocation(&mut instruction, position, next(), frame);
            }
            Operand::Update { .. } => {
                let (_, new) = (next(), next());
                set_allocation(&mut instruction, position, new, frame);
            }
            Operand::Same => set_allocation(&mut instruction, position, allocations[0], frame),
            Operand::Memory(Address { base, index, scale, displacement }) => {
                let (base, offset) = match base {
                    Base::Register(_) => (pointer(next()), 0),
                    Base::Scratch => (Register::RSP, 0),
                    Base::Shown(shown) => (Register::RBP, frame.shown_offset(shown)),
                    Base::Constant(constant) => {
                        reference = Some(Reference::Constant(constant));
                        (Register::RIP, 0)
                    }
                };
                set_memory(&mut instruction, position, base, offset + displacement);
                if index.is_some() {
                    instruction.set_memory_index(pointer(next()));
                    instruction.set_memory_index_scale(scale.into());
                }
            }
            Operand::Immediate(value) => set_immediate(&mut instruction, position, kind, value),
            Operand::Symbol(symbol) if kind == OpCodeOperandKind::imm64 => {
                set_immediate(&mut instruction, position, kind, 0);
                reference = Some(Reference::Symbol(symbol));
            }
            Operand::Symbol(symbol) => {
                set_memory(&mut instruction, position, Register::RIP, 0);
                reference = Some(Reference::OffsetTable(symbol));
            }
        }
    }
    Line { instruction, reference, origin: Some(inst.origin) }
}

fn pointer(allocation: Allocation) -> Register {
    Register::RAX + allocation.as_reg().expect("an address is in registers").hw_enc() as u32
}

fn set_allocation(instruction: &mut Instruction, position: u32, allocation: Allocation, frame: &Frame) {
    if let Some(slot) = allocation.as_stack() {
        return set_memory(instruction, position, Register::RSP, frame.spill_offset(slot));
    }
    let number = allocation.as_reg().expect("what is in no slot is in a register").hw_enc();
    instruction.set_op_kind(position, OpKind::Register);
    instruction.set_op_register(position, Shape::of(instruction.code(), position as usize).register(number));
}

fn set_memory(instruction: &mut Instruction, position: u32, base: Register, displacement: i32) {
    instruction.set_op_kind(position, OpKind::Memory);
    instruction.set_memory_base(base);
    instruction.set_memory_displacement64(i64::from(displacement) as u64);
    // One byte asks the encoder for the shortest form that fits.
    instruction.set_memory_displ_size(u32::from(displacement != 0));
}

fn set_immediate(instruction: &mut Instruction, position: u32, kind: OpCodeOperandKind, value: i64) {
    let kind = match kind {
        OpCodeOperandKind::imm8 => OpKind::Immediate8,
        OpCodeOperandKind::imm8sex32 => OpKind::Immediate8to32,
        OpCodeOperandKind::imm8sex64 => OpKind::Immediate8to64,
        OpCodeOperandKind::imm32 => OpKind::Immediate32,
        OpCodeOperandKind::imm32sex64 => OpKind::Immediate32to64,
        OpCodeOperandKind::imm64 => OpKind::Immediate64,
        _ => unreachable!("{:?} takes no immediate here", instruction.code()),
    };
    instruction.set_op_kind(position, kind);
    instruction.set_immediate_i64(position, value);
}
