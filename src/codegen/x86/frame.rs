//! The stack frame, and the code that builds it and takes it down.
//!
//! ```text
//!        return address
//! rbp -> caller's rbp
//!        saved registers
//!        the pointers that a debugger reads
//!        padding, to align what follows for vectors
//!        spill slots
//! rsp -> scratch space
//! ```

use super::inst::{Function, Opcode, VECTOR_BYTES};
use super::listing::Listing;
use super::regalloc::{CALLEE_SAVED, SLOT_BYTES, physical};
use crate::codegen::trail::Pointer;
use gimli::X86_64;
use gimli::write::CallFrameInstruction as Cfi;
use iced_x86::Register::{self, RBP, RSP};
use iced_x86::{IcedError, Instruction, MemoryOperand};
use regalloc2::{Edit, Output, SpillSlot};

const WORD: i32 = 8;
/// The caller's frame pointer and the return address.
const FRAME_RECORD: i32 = 2 * WORD;
const SHOWN_BYTES: i32 = 2 * WORD;
/// A stack's guard has at least this size, so no step of the stack pointer may be larger.
const GUARD_BYTES: i32 = 4096;

pub struct Frame {
    saved: Vec<Register>,
    spills_start: i32,
    /// From the saved registers down, but for the padding.
    size: i32,
}

impl Frame {
    pub fn new(function: &Function, allocation: &Output) -> Self {
        let moved_to = allocation.edits.iter().map(|(_, Edit::Move { to, .. })| to);
        let used: regalloc2::PRegSet =
            allocation.allocs.iter().chain(moved_to).filter_map(|at| at.as_reg()).collect();
        let spills_start = function.scratch_size.next_multiple_of(VECTOR_BYTES) as i32;
        Self {
            saved: CALLEE_SAVED.into_iter().filter(|&register| used.contains(physical(register))).collect(),
            spills_start,
            size: spills_start + allocation.num_spillslots as i32 * SLOT_BYTES as i32 + SHOWN_BYTES,
        }
    }

    /// The most that it takes of the stack.
    pub fn total_size(&self) -> u32 {
        (self.saved_bytes() + self.size) as u32 + VECTOR_BYTES
    }

    /// From `rsp`.
    pub fn spill_offset(&self, slot: SpillSlot) -> i32 {
        self.spills_start + slot.index() as i32 * SLOT_BYTES as i32
    }

    /// From `rbp`.
    pub fn shown_offset(&self, pointer: Pointer) -> i32 {
        -self.saved_bytes() - SHOWN_BYTES + WORD * pointer as i32
    }

    pub fn prologue(&self, listing: &mut Listing) -> Result<(), IcedError> {
        listing.push(Instruction::with(Opcode::Endbr64));
        listing.push(Instruction::with1(Opcode::Push_r64, RBP)?);
        listing.describe(Cfi::CfaOffset(FRAME_RECORD));
        listing.describe(Cfi::Offset(X86_64::RBP, -FRAME_RECORD));
        listing.push(Instruction::with2(Opcode::Mov_r64_rm64, RBP, RSP)?);
        listing.describe(Cfi::CfaRegister(X86_64::RBP));
        for (count, &register) in (1..).zip(&self.saved) {
            listing.push(Instruction::with1(Opcode::Push_r64, register)?);
            listing.describe(Cfi::Offset(dwarf(register), -FRAME_RECORD - count * WORD));
        }
        // The alignment below may add to the last step.
        let longest_step = GUARD_BYTES - 2 * VECTOR_BYTES as i32;
        for _ in 0..self.size / longest_step {
            listing.push(Instruction::with2(Opcode::Sub_rm64_imm32, RSP, longest_step)?);
            listing.push(Instruction::with2(Opcode::Mov_rm32_imm32, MemoryOperand::with_base(RSP), 0)?);
        }
        listing.push(Instruction::with2(Opcode::Sub_rm64_imm32, RSP, self.size % longest_step)?);
        listing.push(Instruction::with2(Opcode::And_rm64_imm8, RSP, -(VECTOR_BYTES as i32))?);
        Ok(())
    }

    pub fn epilogue(&self, listing: &mut Listing) -> Result<(), IcedError> {
        // Dirty upper halves slow down the legacy SSE of any other code.
        listing.push(Instruction::with(Opcode::VEX_Vzeroupper));
        for (count, &register) in (1..).zip(&self.saved) {
            let slot = MemoryOperand::with_base_displ(RBP, (-count * WORD).into());
            listing.push(Instruction::with2(Opcode::Mov_r64_rm64, register, slot)?);
        }
        listing.push(Instruction::with(Opcode::Leaveq));
        listing.describe(Cfi::RememberState);
        listing.describe(Cfi::Cfa(X86_64::RSP, WORD));
        for &register in self.saved.iter().chain(&[RBP]) {
            listing.describe(Cfi::Restore(dwarf(register)));
        }
        listing.push(Instruction::with(Opcode::Retnq));
        listing.describe(Cfi::RestoreState);
        Ok(())
    }

    fn saved_bytes(&self) -> i32 {
        self.saved.len() as i32 * WORD
    }
}

fn dwarf(register: Register) -> gimli::Register {
    match register {
        Register::RBX => X86_64::RBX,
        Register::RBP => X86_64::RBP,
        // From `r8` on, DWARF numbers them as the encoding does.
        _ => gimli::Register(physical(register).hw_enc() as u16),
    }
}
