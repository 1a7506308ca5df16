//! Dense products of everything but `f64` and single bits.
//!
//! A vector holds part of a row of sums, in the order of C's slots, so the accumulators are never shuffled.
//! An element's products are summed from zero along K, and C is added last.

use super::Operation;
use super::isa::{Isa, TileOps, Vectors};
use super::sources::Sources;
use super::warp::{Spare, Warp};
use super::widen::{Room, RowOfB, RowsOfA, Strip, widen_b};

/// Takes the columns of tiles one by one.
#[inline(always)]
pub fn narrow(isa: impl Isa, op: Operation, warp: &Warp<'_>) {
    by_columns::<_, 1>(isa.tiles(), isa.tiles(), op, warp);
}

/// Takes them in pairs, which halves the loads of A.
#[inline(always)]
pub fn wide(isa: impl Isa, op: Operation, warp: &Warp<'_>) {
    by_columns::<_, 2>(isa, isa.tiles(), op, warp);
}

#[inline(always)]
fn by_columns<V: Vectors, const TILES: usize>(vectors: V, ops: impl TileOps, op: Operation, warp: &Warp<'_>) {
    let sources = Sources::new(op, warp);
    let (room_a, room_b) = (&mut Room::new(), &mut Room::new());
    let a = RowsOfA::widen(ops, warp, sources.a, op.rows, room_a);
    // The rows of sums that fit in the registers at once.
    let height = V::SUMS * V::LANES / (8 * TILES);
    for group in 0..op.columns / TILES {
        let b = widen_b::<TILES>(ops, warp, sources.b, group * TILES, room_b);
        for row in 0..op.rows {
            let number = |tile: usize| (group * TILES + tile) * op.rows + row;
            let strip = |number: usize| a.strip(8 * row + number * height, height);
            if op.accumulates_plainly() {
                // These sums go from registers straight to their slots.
                let [first, last] = &mut [[Spare::uninit(); 3]; 2];
                let first = sources.c.plain(warp, number(0), first);
                let tiles = [first, if TILES > 1 { sources.c.plain(warp, number(1), last) } else { first }];
                for index in 0..8 / height {
                    let sums = &mut [[[0.0; 8]; TILES]; 8][..height];
                    multiply(vectors, strip(index), b, sums);
                    for (pair, [upper, lower]) in (index * height / 2..).zip(sums.as_chunks().0) {
                        for tile in 0..TILES {
                            tiles[tile].add(ops, pair, &upper[tile], &lower[tile]);
                        }
                    }
                }
            } else {
                let mut sums = [[[0.0; 8]; TILES]; 8];
                for (index, sums) in sums.chunks_exact_mut(height).enumerate() {
                    multiply(vectors, strip(index), b, sums);
                }
                for tile in 0..TILES {
                    sources.c.add(ops, op, warp, number(tile), &sums, tile);
                }
            }
        }
    }
}

#[inline(always)]
fn multiply<V: Vectors, const TILES: usize>(
    vectors: V,
    a: Strip<'_>,
    b: &[RowOfB<TILES>],
    rows: &mut [RowOfB<TILES>],
) {
    const MAX_WIDTH: usize = 4;
    let width = 8 * TILES / V::LANES;
    let sums = &mut [[vectors.splat(0.0); MAX_WIDTH]; 8][..rows.len()];
    // K is a multiple of four. Saying so unrolls the loop.
    for (quad, b) in b.as_chunks::<4>().0.iter().enumerate() {
        for (k, b) in b.iter().enumerate() {
            for (row, sums) in sums.iter_mut().enumerate() {
                let left = vectors.splat(a.row(row).as_chunks::<4>().0[quad][k]);
                for (index, sum) in sums[..width].iter_mut().enumerate() {
                    *sum = vectors.multiply_add(left, vectors.load(b.as_flattened(), index), *sum);
                }
            }
        }
    }
    for (row, sums) in rows.iter_mut().zip(sums) {
        for (index, &sum) in sums[..width].iter().enumerate() {
            vectors.store(row.as_flattened_mut(), index, sum);
        }
    }
}
