//! Where a product finds C, and how its sums become D.

use std::mem::MaybeUninit;

use super::isa::TileOps;
use super::warp::{Register, Spare, Warp};
use super::widen::widen_halves;
use super::{Format, Operation, Plane, Tile, fill, flag};

/// C, and D with it. A tile's number counts down and then across.
#[derive(Clone, Copy)]
pub struct Accumulator {
    pub first: usize,
    /// C is taken to be zero where this operand is.
    pub condition: Option<usize>,
    /// D has the slots of C.
    pub is_in_place: bool,
}

impl Accumulator {
    /// One whose C is the operands from `first` on, in slots of their own.
    #[inline(always)]
    pub fn at(first: usize) -> Self {
        Self { first, condition: None, is_in_place: false }
    }

    #[inline(always)]
    fn is_added(self, warp: &Warp<'_>) -> bool {
        self.condition.is_none_or(|index| warp.uniform(index) != 0)
    }

    /// Operand `index` of C.
    #[inline(always)]
    fn read<'a>(self, warp: &'a Warp<'_>, index: usize, spare: &'a mut Spare) -> &'a Tile {
        if self.is_added(warp) { warp.read(self.first + index, spare) } else { &[0; _] }
    }

    /// Makes D equal to C.
    #[inline(always)]
    pub fn start<R: Register>(self, warp: &Warp<'_>) {
        if !self.is_added(warp) {
            for index in 0..warp.result_count() {
                warp.write(index, [R::default(); _]);
            }
        } else if !self.is_in_place {
            for index in 0..warp.result_count() {
                warp.write::<R>(index, *warp.read(self.first + index, &mut MaybeUninit::uninit()));
            }
        }
    }

    /// Adds sums to a tile of C, and writes that of D. A row has its even columns and then its odd ones.
    #[inline(always)]
    pub fn add(self, ops: impl TileOps, op: Operation, warp: &Warp<'_>, tile: usize, rows: &[[f32; 8]; 8]) {
        let mut pairs = [[[0.0; 8]; 2]; 4];
        for (pair, [upper, lower]) in pairs.iter_mut().zip(rows.as_chunks().0) {
            *pair = ops.split_rows(upper, lower);
        }
        let sum = |odd: usize, lane: usize| pairs[lane / 8][odd][lane % 8];
        if op.d == Format::S32 {
            for odd in 0..2 {
                // SAFETY: D is `s32` only for integers of up to 8 bits, and a sum of 128 products is below 2^24.
                let sums = fill(|lane| unsafe { sum(odd, lane).to_int_unchecked() });
                self.add_integers(op, warp, 2 * tile + odd, &sums);
            }
        } else {
            let mut d = self.floats(ops, op, warp, tile);
            for (odd, d) in d.iter_mut().enumerate() {
                let mut sums: Plane = fill(|lane| sum(odd, lane));
                if op.has(flag::NEGATE) {
                    sums = fill(|lane| 0.0 - sums[lane]);
                }
                *d = fill(|lane| sums[lane] + d[lane]);
            }
            write_floats(ops, op, warp, tile, d);
        }
    }

    #[inline(always)]
    pub fn add_integers(self, op: Operation, warp: &Warp<'_>, index: usize, sums: &[i32; 32]) {
        let spare = &mut Spare::uninit();
        let c = self.read(warp, index, spare);
        if op.has(flag::SATURATE) {
            warp.write(index, fill(|lane| sums[lane].saturating_add(c[lane] as i32) as u32));
        } else {
            warp.write(index, fill(|lane| c[lane].wrapping_add_signed(sums[lane])));
        }
    }

    /// The even and the odd columns of a tile.
    #[inline(always)]
    pub fn floats(self, ops: impl TileOps, op: Operation, warp: &Warp<'_>, tile: usize) -> [Plane; 2] {
        let [spare, other_spare] = &mut [Spare::uninit(); 2];
        if op.c == Format::F16 {
            let rows = widen_halves(ops, self.read(warp, tile, spare));
            return [
                fill(|lane| rows.as_flattened()[2 * lane]),
                fill(|lane| rows.as_flattened()[2 * lane + 1]),
            ];
        }
        let [even, odd] = [self.read(warp, 2 * tile, spare), self.read(warp, 2 * tile + 1, other_spare)];
        [fill(|lane| f32::from_bits(even[lane])), fill(|lane| f32::from_bits(odd[lane]))]
    }
}

#[inline(always)]
pub fn write_floats(ops: impl TileOps, op: Operation, warp: &Warp<'_>, tile: usize, mut d: [Plane; 2]) {
    if op.has(flag::SATURATE) {
        let limit = if op.d == Format::F16 { 65504.0 } else { f32::MAX };
        for value in d.as_flattened_mut() {
            *value = if value.is_nan() { 0.0 } else { value.clamp(-limit, limit) };
        }
    }
    if op.d == Format::F16 {
        let mut halves = Tile::default();
        for (row, line) in halves.as_chunks_mut().0.iter_mut().enumerate() {
            *line = ops.narrow_halves(fill(|column| d[column % 2][4 * row + column / 2]));
        }
        warp.write(tile, halves);
    } else {
        for (index, plane) in (2 * tile..).zip(&d) {
            warp.write(index, fill(|lane| plane[lane].to_bits()));
        }
    }
}
