//! Logic, shifts and bit fields.

use super::Alu;
use super::compare::combine;
use crate::interp::lanes::{Extension, low_bits};
use crate::ptx::{BitOp, Permute, Type};

/// What `bfind` and `fns` give where there is no such bit.
const NOT_FOUND: u64 = u64::MAX;

impl Alu<'_> {
    pub(super) fn bits(&mut self, op: BitOp, ty: Type) {
        use BitOp::*;
        let (width, signed) = (ty.bits(), ty.is_signed());
        let count = |value: u64, clamp: bool| (if clamp { value.min(32) } else { value & 31 }) as u32;
        // The manual takes the low byte of a field's position and length. A GPU does so only for 32 bits.
        let extent = |value: u64| value as u32 & if width == 64 { u32::MAX } else { 0xff };
        match op {
            And => self.map(|[a, b]| a & b),
            Or => self.map(|[a, b]| a | b),
            Xor => self.map(|[a, b]| a ^ b),
            Not => self.map(|[a]| !a),
            Cnot => self.map(|[a]| (a == 0).into()),
            Lop3 { table, combine: None } => self.map(|[a, b, c]| look_up(table, a, b, c)),
            Lop3 { table, combine: op } => self.map_many(|[a, b, c, q]| {
                let d = look_up(table, a, b, c);
                [d, combine(op, d as u32 != 0, q).into()]
            }),
            Shl => self.map(|[a, b]| a.unbounded_shl(b as u32)),
            Shr if signed => self.map(|[a, b]| (a as i64).unbounded_shr(b as u32) as u64),
            Shr => self.map(|[a, b]| a.unbounded_shr(b as u32)),
            Funnel { left: true, clamp } => self.map(|[a, b, c]| (b << 32 | a) << count(c, clamp) >> 32),
            Funnel { left: false, clamp } => self.map(|[a, b, c]| (b << 32 | a) >> count(c, clamp)),
            Popc => self.map(|[a]| a.count_ones().into()),
            Clz => self.map(|[a]| (a.leading_zeros() - (64 - width)).into()),
            Bfind { shift_amount } => self.map(|[a]| {
                let magnitude = if signed && (a as i64) < 0 { !a } else { a };
                let found = magnitude.checked_ilog2();
                found.map_or(NOT_FOUND, |bit| if shift_amount { width - 1 - bit } else { bit }.into())
            }),
            Fns => self.map(|[mask, base, offset]| nth_set_bit(mask, base as u32, offset as i32)),
            Brev => self.map(|[a]| a.reverse_bits() >> (64 - width)),
            Bfe => self.map(|[a, position, length]| {
                let shifted = Extension::of(ty).number(a) >> extent(position).min(64);
                Extension::new(extent(length), signed).apply(shifted as u64)
            }),
            Bfi => self.map(|[a, b, position, length]| {
                let position = extent(position);
                let field = low_bits(extent(length)).unbounded_shl(position);
                b & !field | a.unbounded_shl(position) & field
            }),
            Szext { clamp } => self.map(|[a, b]| Extension::new(count(b, clamp), signed).apply(a)),
            Bmsk { clamp } => self.map(|[a, b]| low_bits(count(b, clamp)) << count(a, clamp)),
            Prmt(mode) => self.map(|[a, b, c]| permute(mode, (b << 32 | a).to_le_bytes(), c as usize)),
            CarrylessMad { high } => self.map(|[a, b, c]| {
                let terms = (0..64).filter(|bit| a >> bit & 1 != 0).map(|bit| u128::from(b) << bit);
                (terms.fold(0, |sum, term| sum ^ term) >> if high { 64 } else { 0 }) as u64 ^ c
            }),
        }
    }
}

fn look_up(table: u8, a: u64, b: u64, c: u64) -> u64 {
    let literal = |value: u64, set: u8| if set != 0 { value } else { !value };
    let rows = (0..8).filter(|row| table >> row & 1 != 0);
    rows.fold(0, |sum, row| sum | literal(a, row & 4) & literal(b, row & 2) & literal(c, row & 1))
}

fn nth_set_bit(mask: u64, base: u32, offset: i32) -> u64 {
    let mut set = (0..32).filter(|bit| mask >> bit & 1 != 0);
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset {
        0 => set.find(|&bit| bit == base),
        1.. => set.filter(|&bit| bit >= base).nth(skipped),
        _ => set.rev().filter(|&bit| bit <= base).nth(skipped),
    };
    found.map_or(NOT_FOUND, u64::from)
}

fn permute(mode: Permute, bytes: [u8; 8], control: usize) -> u64 {
    let selector = control & 3;
    let byte = |index: usize| match mode {
        Permute::Generic => {
            let nibble = control >> (4 * index);
            let byte = bytes[nibble & 7];
            if nibble & 8 != 0 { (byte as i8 >> 7) as u8 } else { byte }
        }
        Permute::Forward4 => bytes[selector + index],
        Permute::Backward4 => bytes[(8 + selector - index) % 8],
        Permute::Replicate8 => bytes[selector],
        Permute::EdgeClampLeft => bytes[selector.max(index)],
        Permute::EdgeClampRight => bytes[selector.min(index)],
        Permute::Replicate16 => bytes[selector % 2 * 2 + index % 2],
    };
    u32::from_le_bytes(std::array::from_fn(byte)).into()
}
