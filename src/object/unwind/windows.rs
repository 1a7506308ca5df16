//! The unwind tables of COFF: `.pdata` lists ranges of code, and `.xdata` has the codes that unwind each.
//!
//! Microsoft's "x64 exception handling" and "ARM64 exception handling" define them. Code that is in no
//! range is taken to have no frame.

use super::DefinedFunction;
use gimli::write::CallFrameInstruction as Cfi;
use gimli::{AArch64, Register, X86_64};
use object::write::{Object, Relocation, SymbolId};
use object::{Architecture, RelocationEncoding, RelocationFlags, RelocationKind, SectionKind};
use std::error::Error;
use std::ops::Range;

pub fn add(object: &mut Object, functions: &[DefinedFunction]) -> Result<(), Box<dyn Error>> {
    let [xdata, pdata] = [".xdata", ".pdata"]
        .map(|name| object.add_section(Vec::new(), name.into(), SectionKind::ReadOnlyData));
    let xdata_symbol = object.section_symbol(xdata);
    let is_x64 = object.architecture() == Architecture::X86_64;
    let add_address = |object: &mut Object, symbol: SymbolId, addend: u64| {
        let offset = object.append_section_data(pdata, &[0; 4], 4);
        let (kind, encoding) = (RelocationKind::ImageOffset, RelocationEncoding::Generic);
        let flags = RelocationFlags::Generic { kind, encoding, size: 32 };
        object.add_relocation(pdata, Relocation { offset, symbol, addend: addend as i64, flags })
    };
    for function in functions.iter().filter(|function| !function.frame.is_empty()) {
        let frame = Frame::read(function);
        let records = if is_x64 { vec![(0..function.size, x64(&frame)?)] } else { arm64(&frame) };
        for (code, record) in records {
            let record = object.append_section_data(xdata, &record, 4);
            add_address(object, function.symbol, code.start.into())?;
            if is_x64 {
                add_address(object, function.symbol, code.end.into())?;
            }
            add_address(object, xdata_symbol, record)?;
        }
    }
    Ok(())
}

/// What a [`CallFrame`](super::CallFrame) says. Each offset is that of the next instruction.
#[derive(Default)]
struct Frame {
    pushed_at: u32,
    pointer_set_at: u32,
    saves: Vec<Save>,
    /// The bytes below the frame pointer that hold `saves`: a multiple of 16.
    save_area: u32,
    prologue_end: u32,
    /// The rest of the code, but for the return instructions.
    body: Vec<Range<u32>>,
}

struct Save {
    at: u32,
    register: Register,
    below_frame_pointer: u32,
}

impl Frame {
    fn read(function: &DefinedFunction) -> Self {
        /// From the frame pointer up to the canonical frame address.
        const FRAME_RECORD: u32 = 16;
        let mut frame = Self::default();
        let mut body_start = None;
        for &(at, ref instruction) in function.frame {
            match *instruction {
                Cfi::CfaOffset(_) => frame.pushed_at = at,
                Cfi::CfaRegister(_) => (frame.pointer_set_at, frame.prologue_end) = (at, at),
                Cfi::Offset(register, offset) if offset.unsigned_abs() > FRAME_RECORD => {
                    let below_frame_pointer = offset.unsigned_abs() - FRAME_RECORD;
                    frame.saves.push(Save { at, register, below_frame_pointer });
                    frame.save_area = frame.save_area.max(below_frame_pointer.next_multiple_of(16));
                    frame.prologue_end = at;
                }
                Cfi::RememberState => frame.body.push(body_start.unwrap_or(frame.prologue_end)..at),
                Cfi::RestoreState => body_start = Some(at),
                _ => {}
            }
        }
        frame.body.push(body_start.unwrap_or(frame.prologue_end)..function.size);
        frame
    }
}

/// An `UNWIND_INFO`. Windows recognizes an epilogue by its instructions.
fn x64(frame: &Frame) -> Result<Vec<u8>, &'static str> {
    const VERSION: u8 = 1;
    const PUSH_NONVOL: u8 = 0;
    const ALLOC_LARGE: u8 = 1;
    const SET_FPREG: u8 = 3;
    const SAVE_NONVOL: u8 = 4;
    const SAVE_XMM128: u8 = 8;
    const RBP: u8 = 5;
    /// The encoding of each register, in DWARF's order.
    const REGISTERS: [u8; 16] = [0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15];

    let (Ok(prologue_size), Ok(save_area)) =
        (u8::try_from(frame.prologue_end), u8::try_from(frame.save_area))
    else {
        return Err("a prologue is too large for Windows's unwind tables");
    };
    let code = |at: u32, operation: u8, register: u8| [at as u8, operation | register << 4];
    let operand = |value: u32| (value as u16).to_le_bytes();

    let mut slots = Vec::new();
    for save in frame.saves.iter().rev() {
        let offset = frame.save_area - save.below_frame_pointer;
        slots.extend(match save.register.0.checked_sub(X86_64::XMM0.0) {
            Some(xmm) => [code(save.at, SAVE_XMM128, xmm as u8), operand(offset / 16)],
            None => {
                [code(save.at, SAVE_NONVOL, REGISTERS[usize::from(save.register.0)]), operand(offset / 8)]
            }
        });
    }
    // Offsets count upwards, so this describes the save area as allocated before the frame pointer is set.
    slots.push(code(frame.pointer_set_at, SET_FPREG, 0));
    if save_area > 0 {
        slots.extend([code(frame.pointer_set_at, ALLOC_LARGE, 0), operand(frame.save_area / 8)]);
    }
    slots.push(code(frame.pushed_at, PUSH_NONVOL, RBP));

    let mut record = vec![VERSION, prologue_size, slots.len() as u8, RBP | (save_area / 16) << 4];
    record.extend(slots.as_flattened());
    record.resize(record.len().next_multiple_of(4), 0);
    Ok(record)
}

/// The `.xdata` records of a function's fragments.
///
/// A prologue must have one code for each instruction, and no code stands for a stack probe or for most
/// pairs of registers. So the prologue is a fragment that restores only the frame record, which is right
/// because it changes no other register that it saves. The fragments of the body have no prologue.
fn arm64(frame: &Frame) -> Vec<(Range<u32>, Vec<u8>)> {
    const SAVE_FPLR_X_16: u8 = 0x81;
    const SAVE_REG: u16 = 0xd000;
    const SAVE_FREG: u16 = 0xdc00;
    const SET_FP: u8 = 0xe1;
    const ADD_FP: u8 = 0xe2;
    const END: u8 = 0xe4;
    const END_C: u8 = 0xe5;
    /// A record has 18 bits for the number of instructions.
    const LONGEST_FRAGMENT: u32 = ((1 << 18) - 1) * 4;

    let record = |code: Range<u32>, codes: &[u8]| {
        let words = codes.len().div_ceil(4);
        let header = (code.len() as u32 / 4) | (words as u32) << 27;
        let mut record = [&header.to_le_bytes(), codes].concat();
        record.resize(4 + 4 * words, END);
        (code, record)
    };
    let prologue_codes = [SET_FP, SAVE_FPLR_X_16, END];
    let mut body_codes = vec![END_C, ADD_FP, (frame.save_area / 8) as u8];
    for save in &frame.saves {
        let operation = match save.register.0.checked_sub(AArch64::V8.0) {
            Some(vector) => SAVE_FREG | vector << 6,
            None => SAVE_REG | (save.register.0 - AArch64::X19.0) << 6,
        };
        let offset = frame.save_area - save.below_frame_pointer;
        body_codes.extend((operation | (offset / 8) as u16).to_be_bytes());
    }
    body_codes.extend(prologue_codes);

    let mut records = vec![record(0..frame.prologue_end, &prologue_codes)];
    for part in &frame.body {
        for start in part.clone().step_by(LONGEST_FRAGMENT as usize) {
            records.push(record(start..part.end.min(start + LONGEST_FRAGMENT), &body_codes));
        }
    }
    records
}
