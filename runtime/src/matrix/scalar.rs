//! The products that do not fit [`product`](super::product), written lane by lane.

use std::mem::MaybeUninit;

use super::accumulator::{Accumulator, write_floats};
use super::isa::Isa;
use super::panels::Room;
use super::sources::{Multiplicand, Sources};
use super::warp::{Spare, Warp, Warps};
use super::widen::widen_halves;
use super::{Format, Operation, Plane, Tile, fill, flag};
use crate::abi::direction;
use crate::softfloat;

/// A chain of fused multiply-adds that starts from C, where they do not round to nearest.
#[inline(always)]
pub fn directed_doubles(_: impl Isa, op: Operation, warp: &Warp<'_>) {
    let direction = match op.flags & (flag::ROUND_DOWN | flag::ROUND_UP) {
        flag::ROUND_DOWN => direction::DOWN,
        flag::ROUND_UP => direction::UP,
        _ => direction::ZERO,
    };
    let (first_b, first_c) = (op.first_b(), op.first_c());
    let [spare_a, spare_b] = &mut [MaybeUninit::<[u64; 32]>::uninit(); 2];
    for index in 0..2 * op.rows {
        let mut sums = *warp.read(first_c + index, spare_a);
        for depth in 0..op.depth {
            let (a, b) =
                (warp.read(depth * op.rows + index / 2, spare_a), warp.read(first_b + depth, spare_b));
            for k in 0..4 {
                let right: [f64; 4] = fill(|pair| f64::from_bits(b[(2 * pair + index % 2) * 4 + k]));
                for (sums, left) in sums.as_chunks_mut::<4>().0.iter_mut().zip(a.as_chunks::<4>().0) {
                    for (sum, &right) in sums.iter_mut().zip(&right) {
                        *sum =
                            softfloat::fma(direction, f64::from_bits(left[k]), right, f64::from_bits(*sum))
                                .to_bits();
                    }
                }
            }
        }
        warp.write(index, sums);
    }
}

pub fn bits(isa: impl Isa, op: Operation, warps: &Warps<'_>, room: &mut Room) {
    let sources = &Sources::new(op, warps);
    let copy = |matrix: &Multiplicand, warp: Warp<'_>, tiles: &mut [Tile]| {
        matrix
            .each_tile(isa.tiles(), warp, (1, false), |(line, at), tile| tiles[line * op.depth + at] = *tile);
    };
    room.for_each_warp(
        warps,
        sources,
        (op.rows * op.depth, |warp: Warp<'_>, tiles: &mut [_]| copy(&sources.a, warp, tiles)),
        (op.columns * op.depth, |warp: Warp<'_>, tiles: &mut [_]| copy(&sources.b, warp, tiles)),
        |warp, a, b| {
            isa.enter(
                #[inline(always)]
                || count_bits(op, warp, sources.c, a, b),
            );
        },
    );
}

#[inline(always)]
fn count_bits(op: Operation, warp: &Warp<'_>, c: Accumulator, a: &[Tile], b: &[Tile]) {
    for tile in 0..op.rows * op.columns {
        let mut sums = [[0; 32]; 2];
        for depth in 0..op.depth {
            let (a, b) = (&a[tile % op.rows * op.depth + depth], &b[tile / op.rows * op.depth + depth]);
            let (rows, columns) = (bit_lines(a), bit_lines(b));
            for (row, a) in rows.into_iter().enumerate() {
                for (column, b) in columns.into_iter().enumerate() {
                    let products = if op.has(flag::XOR) { a ^ b } else { a & b };
                    sums[column % 2][4 * row + column / 2] += products.count_ones() as i32;
                }
            }
        }
        for (index, sums) in (2 * tile..).zip(&sums) {
            c.add_integers(op, warp, index, sums);
        }
    }
}

#[inline(always)]
fn bit_lines(tile: &Tile) -> [u128; 8] {
    // SAFETY: both types are plain bits.
    unsafe { std::mem::transmute::<Tile, [u128; 8]>(*tile) }
}

/// Lanes `4 * i..4 * i + 4`, with the four that are 16 higher, are the eight *members* that compute product `i`.
#[inline(always)]
pub fn quad_pairs(isa: impl Isa, op: Operation, warp: &Warp<'_>) {
    let ops = isa.tiles();
    let (mut registers, mut c) = ([[[0.0; 8]; 8]; 4], [[Plane::default(); 2]; 4]);
    for index in 0..4 {
        registers[index] = widen_halves(ops, warp.read(index, &mut Spare::uninit()));
        c[index] = Accumulator::at(4).floats(ops, op, warp, index);
    }
    let mut d = [[Plane::default(); 2]; 4];
    for product in 0..4 {
        let lane = |member: usize| 4 * product + (member & 3) + 4 * (member & 4);
        let factor = |first: usize, transposed: u32, line: usize, k: usize| {
            let (element, member) = if op.has(transposed) { (line & 3, (line & 4) | k) } else { (k, line) };
            registers[first + element / 2].as_flattened()[2 * lane(member) + element % 2]
        };
        let b: [[f32; 8]; 4] = fill(|k| fill(|column| factor(2, flag::TRANSPOSED_B, column, k)));
        for row in 0..8 {
            let a: [f32; 4] = fill(|k| factor(0, flag::TRANSPOSED_A, row, k));
            let sums: [f32; 8] = fill(|column| (0..4).fold(0.0, |sum, k| sum + a[k] * b[k][column]));
            for (column, sum) in sums.into_iter().enumerate() {
                let (member, element) = exchange(op.c, row, column);
                let total = sum + c.as_flattened()[element][lane(member)];
                let (member, element) = exchange(op.d, row, column);
                d.as_flattened_mut()[element][lane(member)] = total;
            }
        }
    }
    for (index, d) in d.into_iter().enumerate() {
        write_floats(ops, op, warp, index, d);
    }
}

/// Maps a member of a quad pair and its element of an accumulator to their row and column, and back.
#[inline(always)]
fn exchange(format: Format, member: usize, element: usize) -> (usize, usize) {
    let swapped = if format == Format::F32 { (member ^ element) & 2 } else { 0 };
    (member ^ swapped, element ^ swapped)
}
