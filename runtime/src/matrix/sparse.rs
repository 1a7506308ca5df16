//! Products with a sparse A. Only the rows of B that the metadata selects are used, so an infinity in
//! another does no harm.

use std::ops::Range;

use super::isa::{TileOps, Vectors};
use super::sources::Sources;
use super::warp::{Spare, Warp};
use super::widen::{BlockOfA, PanelOfA, PanelOfB};
use super::{Operation, Tile, fill};

#[inline(always)]
pub fn product(
    ops: impl TileOps,
    op: Operation,
    warp: &Warp<'_>,
    sources: &Sources,
    a: PanelOfA,
    b: PanelOfB,
) {
    let spare = &mut Spare::uninit();
    let (metadata, selector) =
        (warp.read(sources.metadata, spare), warp.uniform(sources.metadata + 1) as usize);
    let indices: [[u64; 8]; 2] = fill(|row| fill(|line| indices(op, metadata, selector, row, line)));
    for column in 0..op.columns {
        for (row, indices) in indices.iter().enumerate() {
            let sums = multiply(ops, a.strip(row), b, column, 0..b.height / 2, |line, at| {
                place(op, indices, line, at)
            });
            sources.c.add(ops, op, warp, column * op.rows + row, &sums);
        }
    }
}

/// The metadata of one line of a row of tiles. It has two bits for each stored *unit*, which say where in
/// its chunk of four that belongs. A unit is 16 bits of A, or 8 where the elements are no larger.
#[inline(always)]
pub fn indices(op: Operation, metadata: &Tile, selector: usize, row: usize, line: usize) -> u64 {
    let depth = op.depth_of_a();
    let of_lane = |lane: usize| u64::from(metadata[4 * line + lane % 4]);
    (0..depth).fold(0, |indices, tile| {
        let owner = selector * depth + tile;
        if op.a.bits() >= 16 {
            indices | (((of_lane(owner) >> (16 * row)) & 0xffff) << (16 * tile))
        } else {
            indices | (of_lane(2 * owner + row) << (32 * tile))
        }
    })
}

/// The row of B that goes with a stored element of a line.
#[inline(always)]
pub fn place(op: Operation, indices: &[u64; 8], line: usize, stored: usize) -> usize {
    let (element_shift, unit_shift) = (op.a.bits().ilog2(), if op.a.bits() >= 16 { 4 } else { 3 });
    let position = stored << element_shift;
    let (unit, in_unit) = (position >> unit_shift, position % (1 << unit_shift));
    let dense_unit = unit / 2 * 4 + (indices[line] >> (2 * unit)) as usize % 4;
    ((dense_unit << unit_shift) + in_unit) >> element_shift
}

/// Sums the products of these elements of each line of A, for one column of tiles. `place` takes a line and an element, and gives its row of B.
#[inline(always)]
pub fn multiply<V: Vectors>(
    vectors: V,
    a: &[BlockOfA],
    b: PanelOfB,
    column: usize,
    elements: Range<usize>,
    place: impl Fn(usize, usize) -> usize,
) -> [[f32; 8]; 8] {
    let (b, mut rows) = (b.strip(column / 2), [[0.0; 8]; 8]);
    for index in 0..8 / V::LANES {
        let mut sums = [vectors.splat(0.0); 8];
        for stored in elements.clone() {
            for (row, sum) in sums.iter_mut().enumerate() {
                let right = vectors.load(&b[place(row, stored)][column % 2], index);
                *sum = vectors.multiply_add(vectors.splat(a[stored / 8][row][stored % 8]), right, *sum);
            }
        }
        for (row, sum) in rows.iter_mut().zip(sums) {
            vectors.store(row, index, sum);
        }
    }
    rows
}
