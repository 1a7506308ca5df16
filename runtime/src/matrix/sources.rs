//! Where a product finds its tiles, and how its sums become D.

use super::isa::TileOps;
use super::memory::{gather, line_at};
use super::warp::{Spare, Warp};
use super::widen::{RowOfB, widen_halves};
use super::{Action, Format, Line, Operation, Plane, Tile, accumulator_width, fill, flag};

/// A or B.
#[derive(Clone, Copy)]
pub struct Multiplicand {
    pub format: Format,
    /// K, in tiles.
    pub depth: usize,
    /// [`flag::B_BY_ROWS`]
    pub by_rows: bool,
    location: Location,
}

#[derive(Clone, Copy)]
enum Location {
    /// The index of the first operand, and the steps to the next lines and along K.
    Operands {
        first: usize,
        line_step: usize,
        depth_step: usize,
    },
    Shared {
        descriptor: u64,
        first_line: usize,
        transposed: bool,
    },
}

impl Multiplicand {
    /// The tile at these coordinates, which count tiles.
    #[inline(always)]
    pub fn tile<'a>(
        self,
        ops: impl TileOps,
        warp: &'a Warp<'_>,
        line: usize,
        depth: usize,
        spare: &'a mut Spare,
    ) -> &'a Tile {
        match self.location {
            Location::Operands { first, line_step, depth_step } => {
                warp.read(first + line * line_step + depth * depth_step, spare)
            }
            Location::Shared { descriptor, first_line, transposed } => {
                let lines = described_lines(warp, descriptor, first_line + line, depth, transposed);
                spare.write(gather(ops, lines, transposed))
            }
        }
    }
}

/// Reads one tile of the matrix that a `wgmma` descriptor describes, as it lies in memory.
#[inline(always)]
fn described_lines(
    warp: &Warp<'_>,
    descriptor: u64,
    line: usize,
    depth: usize,
    transposed: bool,
) -> [Line; 8] {
    // Addresses are in the descriptor's own units, of one line.
    let [start, leading, stride] = [0, 16, 32].map(|shift| (descriptor >> shift) as usize & 0x3fff);
    let phase = (descriptor >> 49) as usize & 7;
    // The swizzle permutes each row of `1 << width` lines.
    let width = [0, 3, 2, 1][(descriptor >> 62) as usize];
    let in_row = (1 << width) - 1;
    let corner = match (transposed, width) {
        (true, 1..) => (line & in_row) + (line >> width) * leading + depth * stride,
        _ => (depth & in_row) + (depth >> width) * leading + line * stride,
    };
    let mut lines = [Line::default(); 8];
    for (row, line) in lines.iter_mut().enumerate() {
        let plain = (start + corner + (row << width)) & 0x3fff;
        let swizzled = plain ^ ((plain >> 3).wrapping_sub(phase) & in_row);
        // SAFETY: the kernel's accesses are valid.
        *line =
            unsafe { line_at(warp.shared.wrapping_add(warp.shared_start + swizzled * size_of::<Line>())) };
    }
    lines
}

/// The parts of a product's list of operands.
#[derive(Clone, Copy)]
pub struct Sources {
    pub a: Multiplicand,
    pub b: Multiplicand,
    pub c: Accumulator,
    /// The index of the metadata, which the selector follows.
    pub metadata: usize,
}

impl Sources {
    #[inline(always)]
    pub fn new(op: Operation, warp: &Warp<'_>) -> Self {
        let mut a = Location::Operands { first: 0, line_step: 1, depth_step: op.rows };
        let mut first_b = op.rows * op.depth_of_a();
        let (b, first_c, added);
        if op.action == Action::WarpgroupProduct {
            let last = warp.operand_count() - 1;
            if op.has(flag::SHARED) {
                let first_line = warp.uniform(last) as usize % 4 * op.rows;
                let transposed = op.has(flag::TRANSPOSED_A);
                a = Location::Shared { descriptor: warp.uniform(0), first_line, transposed };
                first_b = 1;
            }
            let transposed = op.has(flag::TRANSPOSED_B);
            b = Location::Shared { descriptor: warp.uniform(first_b), first_line: 0, transposed };
            (first_c, added) = (first_b + 1, warp.uniform(last - 1) != 0);
        } else {
            b = Location::Operands { first: first_b, line_step: op.depth, depth_step: 1 };
            (first_c, added) = (first_b + op.columns * op.depth, true);
        }
        let metadata = first_c + op.rows * op.columns * accumulator_width(op.c);
        let a = Multiplicand { format: op.a, depth: op.depth_of_a(), by_rows: false, location: a };
        let b = Multiplicand { format: op.b, depth: op.depth, by_rows: op.has(flag::B_BY_ROWS), location: b };
        Self { a, b, c: Accumulator { first: first_c, added }, metadata }
    }
}

/// C, and D with it. A tile's number counts down and then across.
#[derive(Clone, Copy)]
pub struct Accumulator {
    pub first: usize,
    /// Otherwise C is taken to be zero.
    pub added: bool,
}

impl Accumulator {
    /// Operand `index` of C.
    #[inline(always)]
    fn read<'a>(self, warp: &'a Warp<'_>, index: usize, spare: &'a mut Spare) -> &'a Tile {
        if self.added { warp.read(self.first + index, spare) } else { &[0; _] }
    }

    /// Finds the slots of a tile of `f32`. `spares` stand in for constants and for results that nothing reads.
    #[inline(always)]
    pub fn plain<'a>(self, warp: &'a Warp<'_>, tile: usize, spares: &'a mut [Spare; 3]) -> PlainTile<'a> {
        let [even, odd, sink] = spares;
        let sink = sink.as_mut_ptr();
        PlainTile {
            c: [self.read(warp, 2 * tile, even), self.read(warp, 2 * tile + 1, odd)],
            d: [warp.result(2 * tile).unwrap_or(sink), warp.result(2 * tile + 1).unwrap_or(sink)],
        }
    }

    /// Adds sums to a tile of C, and writes that of D. A row has its even columns and then its odd ones.
    #[inline(always)]
    pub fn add<const TILES: usize>(
        self,
        ops: impl TileOps,
        op: Operation,
        warp: &Warp<'_>,
        tile: usize,
        rows: &[RowOfB<TILES>; 8],
        part: usize,
    ) {
        let mut pairs = [[[0.0; 8]; 2]; 4];
        for (pair, [upper, lower]) in pairs.iter_mut().zip(rows.as_chunks().0) {
            *pair = ops.split_rows(&upper[part], &lower[part]);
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

/// The even and the odd columns of a tile of C and of D, where sums need no conversion.
#[derive(Clone, Copy)]
pub struct PlainTile<'a> {
    c: [&'a Tile; 2],
    d: [*mut Tile; 2],
}

impl PlainTile<'_> {
    /// Adds sums to rows `2 * pair` and `2 * pair + 1`. It has no branch, which would make the compiler move
    /// the products behind it and spill their factors.
    #[inline(always)]
    pub fn add(self, ops: impl TileOps, pair: usize, upper: &[f32; 8], lower: &[f32; 8]) {
        for (odd, sums) in ops.split_rows(upper, lower).iter().enumerate() {
            let c = &self.c[odd].as_chunks::<8>().0[pair % 4];
            let totals = fill(|lane| sums[lane] + f32::from_bits(c[lane]));
            // SAFETY: the tile has four pairs of rows, and nothing else refers to it.
            unsafe { self.d[odd].cast::<[f32; 8]>().add(pair % 4).write(totals) };
        }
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
