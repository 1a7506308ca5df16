//! Products of `f64` that round to nearest. Each element is a chain of fused multiply-adds that starts from C.

use std::mem::transmute;

use super::isa::{Isa, TileOps};
use super::panels::Room;
use super::sources::{Multiplicand, Sources};
use super::warp::{Warp, Warps};
use super::{Operation, fill};

/// Four elements of each of eight rows.
type TileOfA = [[f64; 4]; 8];

/// Four rows, each with its even columns and then its odd ones.
type TileOfB = [[[f64; 4]; 2]; 4];

pub fn perform(isa: impl Isa, op: Operation, warps: &Warps<'_>, room: &mut Room) {
    isa.enter(
        #[inline(always)]
        || {
            let (sources, depth, sink) = (&Sources::new(op, warps), op.depth_of_a(), &mut [0; 32]);
            room.for_each_warp(
                warps,
                sources,
                (op.rows * depth, |warp: Warp<'_>, panel: &mut [_]| copy_a(isa, warp, &sources.a, panel)),
                (op.columns * depth, |warp: Warp<'_>, panel: &mut [_]| {
                    transpose_b(isa, warp, &sources.b, panel)
                }),
                #[inline(always)]
                |warp, a, b| {
                    sources.c.start::<u64>(warp);
                    let sink = &raw mut *sink;
                    for column in 0..op.columns {
                        for row in 0..op.rows {
                            let slot =
                                |odd: usize| warp.result(2 * (column * op.rows + row) + odd).unwrap_or(sink);
                            accumulate(
                                &a[row * depth..][..depth],
                                &b[column * depth..][..depth],
                                [slot(0), slot(1)],
                            );
                        }
                    }
                },
            );
        },
    );
}

fn copy_a(isa: impl Isa, warp: Warp<'_>, a: &Multiplicand, panel: &mut [TileOfA]) {
    isa.enter(
        #[inline(always)]
        || {
            a.each_tile_of_doubles(
                isa.tiles(),
                warp,
                #[inline(always)]
                |(row, at), tile| {
                    // SAFETY: both types are plain bits.
                    panel[row * a.depth + at] = unsafe { transmute::<[u64; 32], TileOfA>(*tile) }
                },
            );
        },
    );
}

fn transpose_b(isa: impl Isa, warp: Warp<'_>, b: &Multiplicand, panel: &mut [TileOfB]) {
    isa.enter(
        #[inline(always)]
        || {
            b.each_tile_of_doubles(
                isa.tiles(),
                warp,
                #[inline(always)]
                |(column, at), tile| {
                    let (rows, columns) = (&mut panel[column * b.depth + at], tile.as_chunks().0);
                    for odd in 0..2 {
                        let halves = isa.tiles().transpose_doubles(fill(|pair| columns[2 * pair + odd]));
                        for (row, half) in rows.iter_mut().zip(halves) {
                            row[odd] = half.map(f64::from_bits);
                        }
                    }
                },
            );
        },
    );
}

/// Adds to the slots of one tile of D, whose upper or lower half fits in the registers.
#[inline(always)]
fn accumulate(a: &[TileOfA], b: &[TileOfB], slots: [*mut [u64; 32]; 2]) {
    for half in 0..2 {
        let [even, odd] = slots.map(|slot| slot.cast::<[[f64; 4]; 4]>().wrapping_add(half));
        // SAFETY: a slot has two halves, and nothing else refers to it.
        let mut sums = unsafe { [even.read(), odd.read()] };
        for (a, b) in a.iter().zip(b) {
            for (k, b) in b.iter().enumerate() {
                for row in 0..4 {
                    let left = a[4 * half + row][k];
                    for (sums, right) in sums.iter_mut().zip(b) {
                        sums[row] = fill(|lane| left.mul_add(right[lane], sums[row][lane]));
                    }
                }
            }
        }
        // SAFETY: as above.
        unsafe {
            even.write(sums[0]);
            odd.write(sums[1]);
        }
    }
}
