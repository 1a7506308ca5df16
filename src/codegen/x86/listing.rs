//! A function's final instructions, and their encoding. The constants follow the code.

use super::encoding::{Encoding, LINE_BYTES};
use super::inst::{Constant, VECTOR_BYTES};
use crate::codegen::trail::{Origin, Trail};
use crate::codegen::{Code, provisional_name};
use crate::ir::Symbol;
use cranelift_codegen::binemit::Reloc;
use cranelift_module::{ModuleReloc, ModuleRelocTarget};
use gimli::write::CallFrameInstruction;
use iced_x86::{Formatter, IcedError, Instruction, IntelFormatter};
use regalloc2::Block;
use rustc_hash::{FxHashMap, FxHashSet};
use std::fmt;

/// Where constants and symbols are said to be while the code is encoded. No instruction has this address.
const FAR_AWAY: u64 = 1 << 30;
const BREAKPOINT: u8 = 0xcc;

#[derive(Clone, Copy)]
pub struct Line {
    pub instruction: Instruction,
    pub reference: Option<Reference>,
    pub origin: Option<Origin>,
}

impl From<Instruction> for Line {
    fn from(instruction: Instruction) -> Self {
        Self { instruction, reference: None, origin: None }
    }
}

/// What an operand names, whose address is not known yet.
#[derive(Clone, Copy)]
pub enum Reference {
    Block(Block),
    Constant(u32),
    Symbol(Symbol),
    OffsetTable(Symbol),
}

#[derive(Default)]
pub struct Listing {
    lines: Vec<Line>,
    /// The first line of each block.
    starts: FxHashMap<Block, usize>,
    /// The first and the last line of each hot loop.
    loops: Vec<(usize, usize)>,
    /// Each with the line from which it holds.
    call_frame: Vec<(usize, CallFrameInstruction)>,
    constants: Vec<Constant>,
    frame_size: u32,
    /// With debug information, [`Trail::pointers`].
    shown: Option<[i64; 2]>,
}

impl Listing {
    pub fn new(constants: Vec<Constant>, frame_size: u32, shown: Option<[i64; 2]>) -> Self {
        Self { constants, frame_size, shown, ..Self::default() }
    }

    pub fn push(&mut self, line: impl Into<Line>) {
        self.lines.push(line.into());
    }

    pub fn start_block(&mut self, block: Block) {
        self.starts.insert(block, self.lines.len());
    }

    /// Says that the last line is a hot jump, which ends a loop if it leads backward.
    pub fn note_hot_jump(&mut self, target: Block) {
        if let Some(&first) = self.starts.get(&target) {
            self.loops.push((first, self.lines.len() - 1));
        }
    }

    /// Says how the frame has changed by the next line.
    pub fn describe(&mut self, change: CallFrameInstruction) {
        self.call_frame.push((self.lines.len(), change));
    }

    pub fn encode(self, lanes: u32) -> Result<Code, IcedError> {
        let Encoding { mut bytes, offsets, lengths, fields } =
            Encoding::with_aligned_loops(&self.numbered(), &self.loops)?;
        let end_of = |line: usize| offsets[line] + lengths[line];
        bytes.resize(bytes.len().next_multiple_of(VECTOR_BYTES as usize), BREAKPOINT);

        let mut relocations = Vec::new();
        let mut constant_offsets = FxHashMap::default();
        for (index, (line, fields)) in self.lines.iter().zip(&fields).enumerate() {
            let displacement = offsets[index] + fields.displacement_offset() as u32;
            let write_displacement = |bytes: &mut Vec<u8>, value: u32| {
                bytes[displacement as usize..][..4].copy_from_slice(&value.to_le_bytes());
            };
            match line.reference {
                Some(Reference::Constant(constant)) => {
                    // Only those that are still used go into the code.
                    let offset = *constant_offsets.entry(constant).or_insert(bytes.len() as u32);
                    if offset as usize == bytes.len() {
                        bytes.extend(self.constants[constant as usize]);
                    }
                    write_displacement(&mut bytes, offset - end_of(index));
                }
                Some(Reference::OffsetTable(symbol)) => {
                    write_displacement(&mut bytes, 0);
                    relocations.push(relocation(displacement, Reloc::X86GOTPCRel4, symbol, -4));
                }
                Some(Reference::Symbol(symbol)) => {
                    relocations.push(relocation(
                        offsets[index] + fields.immediate_offset() as u32,
                        Reloc::Abs8,
                        symbol,
                        0,
                    ));
                }
                Some(Reference::Block(_)) | None => {}
            }
        }
        let marks =
            || self.lines.iter().zip(&offsets).filter_map(|(line, &offset)| Some((offset, line.origin?)));
        let trail = self.shown.map(|pointers| Trail { marks: marks().collect(), pointers });
        let call_frame =
            self.call_frame.into_iter().map(|(line, change)| (end_of(line - 1), change)).collect();
        Ok(Code {
            lanes,
            alignment: LINE_BYTES.into(),
            frame_size: self.frame_size,
            bytes,
            relocations,
            call_frame,
            trail,
        })
    }

    /// The encoder matches jumps with their targets by address, so each line takes its number for one.
    fn numbered(&self) -> Vec<Instruction> {
        let address = |line: usize| line as u64 + 1;
        let mut instructions = Vec::with_capacity(self.lines.len());
        for (index, &Line { mut instruction, reference, .. }) in self.lines.iter().enumerate() {
            instruction.set_ip(address(index));
            match reference {
                Some(Reference::Block(target)) => {
                    instruction.set_near_branch64(address(self.starts[&target]))
                }
                Some(Reference::Constant(_) | Reference::OffsetTable(_)) => {
                    instruction.set_memory_displacement64(FAR_AWAY)
                }
                Some(Reference::Symbol(_)) | None => {}
            }
            instructions.push(instruction);
        }
        instructions
    }
}

fn relocation(offset: u32, kind: Reloc, symbol: Symbol, addend: i64) -> ModuleReloc {
    let name = provisional_name(symbol);
    ModuleReloc { offset, kind, name: ModuleRelocTarget::user(name.namespace, name.index), addend }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels: FxHashSet<usize> = self.starts.values().copied().collect();
        let mut formatter = IntelFormatter::new();
        formatter.options_mut().set_space_after_operand_separator(true);
        formatter.options_mut().set_rip_relative_addresses(true);
        for (index, line) in self.lines.iter().enumerate() {
            if labels.contains(&index) {
                writeln!(f, "label{index}:")?;
            }
            let mut text = String::new();
            match line.reference {
                Some(Reference::Block(_)) => formatter.format_mnemonic(&line.instruction, &mut text),
                _ => formatter.format(&line.instruction, &mut text),
            }
            match line.reference {
                None => writeln!(f, "    {text}"),
                Some(Reference::Block(target)) => writeln!(f, "    {text} label{}", self.starts[&target]),
                Some(Reference::Constant(constant)) => {
                    writeln!(f, "    {text}  ; {}", words(&self.constants[constant as usize]))
                }
                Some(Reference::Symbol(symbol) | Reference::OffsetTable(symbol)) => {
                    writeln!(f, "    {text}  ; {symbol:?}")
                }
            }?;
        }
        Ok(())
    }
}

/// A constant's 32-bit words, or just one if all are equal.
fn words(constant: &Constant) -> String {
    let mut words: Vec<u32> = constant.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    if words.iter().all(|&word| word == words[0]) {
        words.truncate(1);
    }
    format!("{words:x?}")
}
