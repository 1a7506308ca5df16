//! The [`CallFrame`] of code that Cranelift made.
//!
//! Cranelift's own tables leave out the returns, and are wrong while the prologue probes the stack. A
//! signal may come at either place.

use crate::codegen::CallFrame;
use cranelift_codegen::CompiledCode;
use cranelift_codegen::ir::{Function, SourceLoc};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::isa::unwind::UnwindInst;
use gimli::write::CallFrameInstruction as Cfi;
use gimli::{AArch64, Register, X86_64};
use rustc_hash::FxHashSet;
use target_lexicon::Architecture;

/// The caller's frame pointer and the return address.
const FRAME_RECORD: i32 = 16;

/// Gives each return a source location, by which its code can be found. Returns those locations.
pub fn mark_returns(function: &mut Function) -> FxHashSet<SourceLoc> {
    let layout = &function.layout;
    let terminators: Vec<_> = layout.blocks().filter_map(|block| layout.last_inst(block)).collect();
    let mut locations = FxHashSet::default();
    for terminator in terminators {
        if function.dfg.insts[terminator].opcode().is_return() {
            // With debug information, each instruction has a location of its own already.
            if function.srcloc(terminator).is_default() {
                function.set_srcloc(terminator, SourceLoc::new(0));
            }
            locations.insert(function.srcloc(terminator));
        }
    }
    locations
}

/// `returns` is what [`mark_returns`] gave.
pub fn call_frame(code: &CompiledCode, returns: &FxHashSet<SourceLoc>, isa: &dyn TargetIsa) -> CallFrame {
    let convention = if isa.triple().architecture == Architecture::X86_64 { &X86 } else { &ARM };
    let mut frame = prologue(code, convention, isa);
    if frame.is_empty() {
        return frame;
    }
    let mut saved = Vec::new();
    for (_, instruction) in &frame {
        if let Cfi::Offset(register, _) = instruction {
            saved.push(*register);
        }
    }
    for range in code.buffer.get_srclocs_sorted() {
        let bytes = &code.buffer.data()[range.start as usize..range.end as usize];
        if returns.contains(&range.loc) && bytes.ends_with(convention.return_instruction) {
            let at = range.end - convention.return_instruction.len() as u32;
            frame.push((at, Cfi::RememberState));
            frame.push((at, Cfi::Cfa(convention.stack_pointer, convention.pushed_by_call)));
            frame.extend(saved.iter().map(|&register| (at, Cfi::Restore(register))));
            frame.push((range.end, Cfi::RestoreState));
        }
    }
    frame
}

fn prologue(code: &CompiledCode, convention: &Convention, isa: &dyn TargetIsa) -> CallFrame {
    let mut frame = CallFrame::new();
    let mut save_area = 0;
    for &(at, ref step) in &code.buffer.unwind_info {
        match *step {
            UnwindInst::PushFrameRegs { .. } => {
                frame.push((at, Cfi::CfaOffset(FRAME_RECORD)));
                frame.push((at, Cfi::Offset(convention.frame_pointer, -FRAME_RECORD)));
                if let Some(link_register) = convention.link_register {
                    frame.push((at, Cfi::Offset(link_register, -FRAME_RECORD + 8)));
                }
                // The next instruction sets the frame pointer.
                frame.push((at + convention.move_size, Cfi::CfaRegister(convention.frame_pointer)));
            }
            UnwindInst::DefineNewFrame { offset_downward_to_clobbers, .. } => {
                save_area = -FRAME_RECORD - offset_downward_to_clobbers as i32;
            }
            UnwindInst::SaveReg { clobber_offset, reg } => {
                let register =
                    isa.map_regalloc_reg_to_dwarf(reg.into()).expect("DWARF numbers each register");
                frame.push((at, Cfi::Offset(Register(register), save_area + clobber_offset as i32)));
            }
            // The frame pointer makes the size of the frame irrelevant, and return addresses are not signed.
            UnwindInst::StackAlloc { .. }
            | UnwindInst::RegStackOffset { .. }
            | UnwindInst::Aarch64SetPointerAuth { .. } => {}
        }
    }
    frame
}

struct Convention {
    stack_pointer: Register,
    frame_pointer: Register,
    link_register: Option<Register>,
    pushed_by_call: i32,
    /// The size of the instruction that copies the stack pointer to the frame pointer.
    move_size: u32,
    return_instruction: &'static [u8],
}

const X86: Convention = Convention {
    stack_pointer: X86_64::RSP,
    frame_pointer: X86_64::RBP,
    link_register: None,
    pushed_by_call: 8,
    move_size: 3,
    return_instruction: &[0xc3],
};

const ARM: Convention = Convention {
    stack_pointer: AArch64::SP,
    frame_pointer: AArch64::X29,
    link_register: Some(AArch64::X30),
    pushed_by_call: 0,
    move_size: 4,
    return_instruction: &0xd65f_03c0_u32.to_le_bytes(),
};
