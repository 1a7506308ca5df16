//! The loop that the [common products](Operation::is_common_product) spend their time in.
//!
//! A vector holds part of a row of sums. An element's products are summed from zero along one step's K, and then
//! added to D, which starts as C.

use super::isa::{Isa, TileOps, Vectors};
use super::warp::Warp;
use super::widen::{BlockOfA, PanelOfA, PanelOfB, RowOfB};
use super::{Line, Operation, Tile, fill};

/// A format of C and D.
pub trait Totals {
    /// The operands in one tile.
    const WIDTH: usize = 2;

    /// Whether the sums are `f32`, which an instruction set may have its own loop for.
    const IS_F32: bool = false;

    /// Whether the steps may as well be one.
    const IS_ASSOCIATIVE: bool = false;

    #[inline(always)]
    fn multiply_add<V: Vectors>(vectors: V, a: V::Vector, b: V::Vector, sum: V::Vector) -> V::Vector {
        vectors.multiply_add(a, b, sum)
    }

    /// Adds two rows of sums to the lanes that hold those rows, in a tile's first operand or in its second.
    fn add(ops: impl TileOps, operand: usize, rows: [&[f32; 8]; 2], lanes: [u32; 8]) -> [u32; 8];
}

pub struct Floats;

impl Totals for Floats {
    const IS_F32: bool = true;

    #[inline(always)]
    fn add(ops: impl TileOps, odd: usize, [upper, lower]: [&[f32; 8]; 2], lanes: [u32; 8]) -> [u32; 8] {
        let sums = ops.split_rows(upper, lower)[odd];
        fill(|lane| (sums[lane] + f32::from_bits(lanes[lane])).to_bits())
    }
}

pub struct Halves;

impl Totals for Halves {
    const WIDTH: usize = 1;

    #[inline(always)]
    fn add(ops: impl TileOps, _: usize, rows: [&[f32; 8]; 2], mut lanes: [u32; 8]) -> [u32; 8] {
        let lines: &mut [Line] = lanes.as_chunks_mut().0;
        for (line, sums) in lines.iter_mut().zip(rows) {
            let totals = ops.widen_halves(*line);
            *line = ops.narrow_halves(fill(|column| sums[column % 2 * 4 + column / 2] + totals[column]));
        }
        lanes
    }
}

/// The multiplicands are pairs of `i16`, and the sums are `i32`, all in the bits of floats.
pub struct Integers<const SATURATES: bool>;

impl<const SATURATES: bool> Totals for Integers<SATURATES> {
    const IS_ASSOCIATIVE: bool = !SATURATES;

    #[inline(always)]
    fn multiply_add<V: Vectors>(vectors: V, a: V::Vector, b: V::Vector, sum: V::Vector) -> V::Vector {
        vectors.multiply_add_pairs(a, b, sum)
    }

    #[inline(always)]
    fn add(ops: impl TileOps, odd: usize, [upper, lower]: [&[f32; 8]; 2], lanes: [u32; 8]) -> [u32; 8] {
        let sums = ops.split_rows(upper, lower)[odd];
        fill(|lane| {
            let (sum, total) = (sums[lane].to_bits() as i32, lanes[lane] as i32);
            (if SATURATES { total.saturating_add(sum) } else { total.wrapping_add(sum) }) as u32
        })
    }
}

/// Adds to D after every `step` words of K. `sink` stands in for the results that nothing reads.
#[inline(always)]
pub fn product<I: Isa, T: Totals>(
    isa: I,
    op: Operation,
    warp: &Warp<'_>,
    (a, b): (PanelOfA, PanelOfB),
    step: usize,
    sink: &mut Tile,
) {
    let (ops, sink) = (isa.tiles(), &raw mut *sink);
    for pair in 0..op.columns.div_ceil(2) {
        let (column, b) = (2 * pair, b.strip(pair).as_chunks().0);
        for row in 0..op.rows {
            let slot = |column: usize, operand: usize| {
                warp.result((column * op.rows + row) * T::WIDTH + operand % T::WIDTH).unwrap_or(sink)
            };
            let (a, left) = (a.strip(row), [slot(column, 0), slot(column, 1)]);
            // Two columns of tiles at once halve the loads of A.
            if column + 1 < op.columns {
                let right = [slot(column + 1, 0), slot(column + 1, 1)];
                match I::INNER_LOOP {
                    // SAFETY: `isa` proves the features, the panels were made for these steps, and the slots are D's.
                    Some(inner_loop) if T::IS_F32 => unsafe { inner_loop(a, b, step / 8, [left, right]) },
                    _ => accumulate::<_, T, 2>(isa, ops, a, b, step / 8, [left, right]),
                }
            } else {
                accumulate::<_, T, 1>(ops, ops, a, b, step / 8, [left]);
            }
        }
    }
}

/// Adds the product of eight rows to the slots of their tiles, after every `step` blocks.
#[inline(always)]
fn accumulate<V: Vectors, T: Totals, const TILES: usize>(
    vectors: V,
    ops: impl TileOps,
    a: &[BlockOfA],
    b: &[[RowOfB; 8]],
    step: usize,
    slots: [[*mut Tile; 2]; TILES],
) {
    const MAX_WIDTH: usize = 4;
    // The sums that fit in the registers at once are this many vectors wide, and this many rows high.
    let width = 8 * TILES / V::LANES;
    let height = V::SUMS / width;
    for strip in 0..8 / height {
        let zeros = [[vectors.splat(0.0); MAX_WIDTH]; 8];
        let (mut sums, mut blocks_left) = (zeros, step);
        for (a, b) in a.iter().zip(b) {
            for (k, b) in b.iter().enumerate() {
                for (row, sums) in sums[..height].iter_mut().enumerate() {
                    let left = vectors.splat(a[strip * height + row][k]);
                    for (index, sum) in sums[..width].iter_mut().enumerate() {
                        *sum = T::multiply_add(vectors, left, vectors.load(b.as_flattened(), index), *sum);
                    }
                }
            }
            blocks_left -= 1;
            if blocks_left > 0 {
                continue;
            }
            for pair in 0..height / 2 {
                let mut rows = [[[0.0; 8]; TILES]; 2];
                for (row, sums) in rows.iter_mut().zip(&sums[2 * pair..]) {
                    for (index, &sum) in sums[..width].iter().enumerate() {
                        vectors.store(row.as_flattened_mut(), index, sum);
                    }
                }
                for (tile, slots) in slots.iter().enumerate() {
                    for (operand, slot) in slots[..T::WIDTH].iter().enumerate() {
                        // SAFETY: a tile has four pairs of rows, and nothing else refers to it.
                        let lanes = unsafe { &mut *slot.cast::<[u32; 8]>().add(strip * height / 2 + pair) };
                        *lanes = T::add(ops, operand, [&rows[0][tile], &rows[1][tile]], *lanes);
                    }
                }
            }
            (sums, blocks_left) = (zeros, step);
        }
    }
}
