//! Products with a sparse A. Only the rows of B that the metadata selects are used, so an infinity in
//! another does no harm.

use super::isa::{Isa, Vectors};
use super::sources::Sources;
use super::warp::{Spare, Warp};
use super::widen::{Room, RowOfB, RowsOfA, Strip, widen_b};
use super::{Operation, Tile, fill};

#[inline(always)]
pub fn product(isa: impl Isa, op: Operation, warp: &Warp<'_>) {
    let (ops, sources) = (isa.tiles(), Sources::new(op, warp));
    let spare = &mut Spare::uninit();
    let (metadata, selector) =
        (warp.read(sources.metadata, spare), warp.uniform(sources.metadata + 1) as usize);
    let (room_a, room_b) = (&mut Room::new(), &mut Room::new());
    let a = RowsOfA::widen(ops, warp, sources.a, op.rows, room_a);
    let indices: [[u64; 8]; 2] = fill(|row| fill(|line| indices(op, metadata, selector, row, line)));
    for column in 0..op.columns {
        let b = widen_b(ops, warp, sources.b, column, room_b);
        for (row, indices) in indices.iter().enumerate() {
            let sums = multiply(ops, op.a.bits(), a.strip(8 * row, 8), indices, b);
            sources.c.add(ops, op, warp, column * op.rows + row, &sums, 0);
        }
    }
}

/// The metadata of one line of a row of tiles. It has two bits for each stored *unit*, which say where in
/// its chunk of four that belongs. A unit is 16 bits of A, or 8 where the elements are no larger.
#[inline(always)]
fn indices(op: Operation, metadata: &Tile, selector: usize, row: usize, line: usize) -> u64 {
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

#[inline(always)]
fn multiply<V: Vectors>(
    vectors: V,
    bits: usize,
    a: Strip<'_>,
    indices: &[u64; 8],
    b: &[RowOfB<1>],
) -> [RowOfB<1>; 8] {
    let (element_shift, unit_shift) = (bits.ilog2(), if bits >= 16 { 4 } else { 3 });
    let mut rows = [[[0.0; 8]]; 8];
    for index in 0..8 / V::LANES {
        let mut sums = [vectors.splat(0.0); 8];
        for stored in 0..b.len() / 2 {
            let position = stored << element_shift;
            let (unit, in_unit) = (position >> unit_shift, position % (1 << unit_shift));
            for (row, sum) in sums.iter_mut().enumerate() {
                let dense_unit = unit / 2 * 4 + (indices[row] >> (2 * unit)) as usize % 4;
                let right =
                    vectors.load(&b[((dense_unit << unit_shift) + in_unit) >> element_shift][0], index);
                *sum = vectors.multiply_add(vectors.splat(a.row(row)[stored]), right, *sum);
            }
        }
        for (row, sum) in rows.iter_mut().zip(sums) {
            vectors.store(&mut row[0], index, sum);
        }
    }
    rows
}
