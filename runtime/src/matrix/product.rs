//! Dense products of everything but `f64` and single bits.
//!
//! A vector holds part of a row of sums, in the order of C's slots, so the accumulators are never shuffled.
//! An element's products are summed from zero along K, and C is added last.

use super::isa::{Isa, TileOps, Vectors};
use super::sources::Sources;
use super::warp::Warp;
use super::widen::{Room, RowOfB, RowsOfA, widen_b};
use super::{Operation, fill};

/// Takes the columns of tiles one by one.
#[inline(always)]
pub fn narrow(isa: impl Isa, op: Operation, warp: &Warp<'_>) {
    by_columns::<1>(isa.tiles(), isa.tiles(), op, warp);
}

/// Takes them in pairs, which halves the loads of A.
#[inline(always)]
pub fn wide(isa: impl Isa, op: Operation, warp: &Warp<'_>) {
    by_columns::<2>(isa, isa.tiles(), op, warp);
}

#[inline(always)]
fn by_columns<const TILES: usize>(vectors: impl Vectors, ops: impl TileOps, op: Operation, warp: &Warp<'_>) {
    let sources = Sources::new(op, warp);
    let (room_a, room_b) = (&mut Room::new(), &mut Room::new());
    let a = RowsOfA::widen(ops, warp, sources.a, op.rows, room_a);
    for group in 0..op.columns / TILES {
        let b = widen_b::<TILES>(ops, warp, sources.b, group * TILES, room_b);
        for row in 0..op.rows {
            let sums = multiply(vectors, fill(|line| a.row(8 * row + line)), b);
            for tile in 0..TILES {
                let number = (group * TILES + tile) * op.rows + row;
                sources.c.add(ops, op, warp, number, &sums, tile);
            }
        }
    }
}

#[inline(always)]
fn multiply<V: Vectors, const TILES: usize>(
    vectors: V,
    a: [&[f32]; 8],
    b: &[RowOfB<TILES>],
) -> [RowOfB<TILES>; 8] {
    const MAX_WIDTH: usize = 4;
    // The sums that fit in the registers at once.
    let width = 8 * TILES / V::LANES;
    let height = V::SUMS / width;
    let mut rows = [[[0.0; 8]; TILES]; 8];
    for strip in 0..8 / height {
        let mut sums = [[vectors.splat(0.0); MAX_WIDTH]; 8];
        // K is a multiple of four. Saying so unrolls the loop.
        for (quad, b) in b.as_chunks::<4>().0.iter().enumerate() {
            for (k, b) in b.iter().enumerate() {
                for (row, sums) in sums[..height].iter_mut().enumerate() {
                    let left = vectors.splat(a[strip * height + row].as_chunks::<4>().0[quad][k]);
                    for (index, sum) in sums[..width].iter_mut().enumerate() {
                        *sum = vectors.multiply_add(left, vectors.load(b.as_flattened(), index), *sum);
                    }
                }
            }
        }
        for (row, sums) in sums[..height].iter().enumerate() {
            for (index, &sum) in sums[..width].iter().enumerate() {
                vectors.store(rows[strip * height + row].as_flattened_mut(), index, sum);
            }
        }
    }
    rows
}
