//! Which element of a matrix each lane holds, by the manual's formulas.

use crate::interp::lanes::{Row, WARP_SIZE, low_bits};
use crate::ptx::matrix::{Fragment, MatrixType, Role};
use std::ops::{Index, IndexMut};

/// The bits of a matrix's elements, indexed by line and place. B's lines are its columns.
pub struct Elements {
    bits: Vec<u64>,
    pub lines: usize,
    pub length: usize,
}

impl Elements {
    pub fn new(lines: usize, length: usize) -> Self {
        Self { bits: vec![0; lines * length], lines, length }
    }

    pub fn from_fn(lines: usize, length: usize, element: impl Fn(usize, usize) -> u64) -> Self {
        let mut matrix = Self::new(lines, length);
        for (line, elements) in matrix.lines_mut().enumerate() {
            for (place, bits) in elements.iter_mut().enumerate() {
                *bits = element(line, place);
            }
        }
        matrix
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn(self.length, self.lines, |line, place| self[(place, line)])
    }

    pub fn lines_mut(&mut self) -> impl Iterator<Item = &mut [u64]> {
        self.bits.chunks_mut(self.length)
    }

    /// Line after line.
    pub fn all(&self) -> &[u64] {
        &self.bits
    }
}

impl Index<(usize, usize)> for Elements {
    type Output = u64;

    fn index(&self, (line, place): (usize, usize)) -> &u64 {
        &self.bits[line * self.length + place]
    }
}

impl IndexMut<(usize, usize)> for Elements {
    fn index_mut(&mut self, (line, place): (usize, usize)) -> &mut u64 {
        &mut self.bits[line * self.length + place]
    }
}

#[derive(Clone, Copy)]
pub struct Layout {
    fragment: Fragment,
    quad_pair: Option<QuadPair>,
}

/// One of the four products of an `mma.m8n8k4` of `f16`.
#[derive(Clone, Copy)]
pub struct QuadPair {
    pub number: usize,
    pub transposed: bool,
}

impl Layout {
    pub fn of(fragment: Fragment) -> Self {
        Self { fragment, quad_pair: None }
    }

    pub fn new(fragment: Fragment, quad_pair: Option<QuadPair>) -> Self {
        Self { fragment, quad_pair }
    }

    /// The line and place of element `i` of a lane, counted through all its registers.
    pub fn position(self, lane: usize, i: usize) -> (usize, usize) {
        let Fragment { role, ty, .. } = self.fragment;
        let (group, in_group) = (lane / 4, lane % 4);
        if let Some(QuadPair { transposed, .. }) = self.quad_pair {
            let upper = if lane < 16 { 0 } else { 4 };
            return match role {
                Role::Accumulator if ty == MatrixType::F32 => {
                    ((lane & 1) + (i & 2) + upper, (i & 4) + (lane & 2) + (i & 1))
                }
                _ if transposed => (i + upper, in_group),
                _ => (in_group + upper, i),
            };
        }
        // A lane has runs of adjacent elements, and four runs make a line of a tile.
        let run = if role == Role::Accumulator { 2 } else { (32 / ty.bits()).max(1) };
        let (lines, length) = self.fragment.size();
        let (tile, down, along) = (i / run, lines / 8, length / (4 * run));
        let (down, along) =
            if role == Role::B { (tile / along, tile % along) } else { (tile % down, tile / down) };
        (8 * down + group, (4 * along + in_group) * run + i % run)
    }

    /// Visits the register, lane, shift and position of every element.
    fn each(self, registers: usize, mut visit: impl FnMut(usize, usize, usize, (usize, usize))) {
        let bits = self.fragment.ty.bits();
        let per_register = (32 / bits).max(1);
        for lane in 0..WARP_SIZE {
            if self.quad_pair.is_none_or(|pair| lane / 4 % 4 == pair.number) {
                for i in 0..registers * per_register {
                    visit(i / per_register, lane, i % per_register * bits, self.position(lane, i));
                }
            }
        }
    }

    pub fn gather(self, registers: &[Row]) -> Elements {
        let (lines, length) = self.fragment.size();
        let (mut matrix, mask) = (Elements::new(lines, length), low_bits(self.fragment.ty.bits() as u32));
        self.each(registers.len(), |register, lane, shift, position| {
            matrix[position] = registers[register][lane] >> shift & mask;
        });
        matrix
    }

    pub fn scatter(self, matrix: &Elements, registers: &mut [Row]) {
        self.each(registers.len(), |register, lane, shift, position| {
            let bits = &mut registers[register][lane];
            *bits = *bits & low_bits(shift as u32) | matrix[position] << shift;
        });
    }
}
