//! Encodes instructions, with padding that keeps each tiny loop in one cache line, or in one half of it if it fits. A CPU
//! fetches from one line in a cycle, and an older one from one half.

use iced_x86::{
    BlockEncoder, BlockEncoderOptions, ConstantOffsets, IcedError, Instruction, InstructionBlock,
};
use std::collections::BTreeMap;

/// Each function starts a line.
pub const LINE_BYTES: u32 = 64;

/// The forms of `nop` that the CPU makers recommend, by length.
const NOPS: [&[u8]; 9] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0x00],
    &[0x0f, 0x1f, 0x40, 0x00],
    &[0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
    &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
];

/// The bytes of some instructions. The other lists have an entry for each.
#[derive(Default)]
pub struct Encoding {
    pub bytes: Vec<u8>,
    pub offsets: Vec<u32>,
    pub lengths: Vec<u32>,
    pub fields: Vec<ConstantOffsets>,
}

impl Encoding {
    /// No instruction has the address 0. `loops` has the index of the first and of the last instruction of each, by their ends.
    pub fn with_aligned_loops(
        instructions: &[Instruction],
        loops: &[(usize, usize)],
    ) -> Result<Self, IcedError> {
        let plain = Self::new(instructions)?;
        // Padding may lengthen a jump over it. That is rare, and then costs only the alignment.
        let (mut padding, mut added, mut next_free) = (BTreeMap::new(), 0, 0);
        for &(first, last) in loops {
            let size = plain.offsets[last] + plain.lengths[last] - plain.offsets[first];
            let window = if size <= LINE_BYTES / 2 { LINE_BYTES / 2 } else { LINE_BYTES };
            let room = window - (plain.offsets[first] + added) % window;
            if first >= next_free && (room + 1..=window).contains(&size) {
                padding.insert(first, room as usize);
                added += room;
            }
            next_free = last + 1;
        }
        if padding.is_empty() {
            return Ok(plain);
        }
        let mut padded = Vec::new();
        for (index, &instruction) in instructions.iter().enumerate() {
            let mut left = padding.get(&index).copied().unwrap_or(0);
            while left > 0 {
                let nop = NOPS[left.min(NOPS.len()) - 1];
                padded.push(Instruction::with_declare_byte(nop)?);
                left -= nop.len();
            }
            padded.push(instruction);
        }
        Self::new(&padded)
    }

    /// Padding has no address, and gets no entry.
    fn new(instructions: &[Instruction]) -> Result<Self, IcedError> {
        let options = BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS
            | BlockEncoderOptions::RETURN_CONSTANT_OFFSETS;
        let encoded = BlockEncoder::encode(64, InstructionBlock::new(instructions, 0), options)?;
        let (mut encoding, starts) = (Self::default(), &encoded.new_instruction_offsets);
        for index in (0..instructions.len()).filter(|&index| instructions[index].ip() != 0) {
            let end = starts.get(index + 1).copied().unwrap_or(encoded.code_buffer.len() as u32);
            encoding.offsets.push(starts[index]);
            encoding.lengths.push(end - starts[index]);
            encoding.fields.push(encoded.constant_offsets[index]);
        }
        Ok(Self { bytes: encoded.code_buffer, ..encoding })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use iced_x86::Code;

    /// Where a loop of `size` bytes starts, if `before` bytes come before it.
    fn start_of_loop(before: usize, size: usize) -> u32 {
        let mut instructions = vec![Instruction::with(Code::Nopd); before + size - 2];
        instructions.push(Instruction::with_branch(Code::Jne_rel8_64, before as u64 + 1).unwrap());
        for (address, instruction) in (1..).zip(&mut instructions) {
            instruction.set_ip(address);
        }
        let encoding =
            Encoding::with_aligned_loops(&instructions, &[(before, instructions.len() - 1)]).unwrap();
        assert_eq!(encoding.bytes.last(), Some(&(size as u8).wrapping_neg()));
        encoding.offsets[before]
    }

    #[test]
    fn a_loop_moves_only_if_that_puts_it_in_one_line() {
        assert_eq!(
            [(40, 24), (40, 25), (40, 64), (40, 65)].map(|(before, size)| start_of_loop(before, size)),
            [40, 64, 64, 40]
        );
    }

    #[test]
    fn a_loop_that_fits_half_a_line_stays_in_one_half() {
        assert_eq!(
            [(8, 24), (8, 25), (8, 32), (8, 33)].map(|(before, size)| start_of_loop(before, size)),
            [8, 32, 32, 8]
        );
    }
}
