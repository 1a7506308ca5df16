//! Products in which each block of a row of A, and of a column of B, has a factor.
//!
//! The factors are applied in `f64`, where neither their product nor a scaled sum overflows or rounds.

use super::isa::TileOps;
use super::memory::evens_first;
use super::sources::Sources;
use super::warp::{Spare, Warp};
use super::widen::{PanelOfA, PanelOfB};
use super::{Operation, Tile, fill, flag, picked, sparse};

#[inline(always)]
pub fn product(
    ops: impl TileOps,
    op: Operation,
    warp: &Warp<'_>,
    sources: &Sources,
    a: PanelOfA,
    b: PanelOfB,
) {
    let is_sparse = op.has(flag::SPARSE);
    let first = sources.metadata + if is_sparse { 2 } else { 0 };
    let [of_a, of_b, metadata] = &mut [Spare::uninit(); 3];
    let (of_a, of_b): (&Tile, &Tile) = (warp.read(first, of_a), warp.read(first + 1, of_b));
    let [byte_a, lanes_a, byte_b, lane_b] = fill(|index| warp.uniform(first + 2 + index) as usize);
    let factor = |word: u32, byte: usize| factor(op, word.to_le_bytes()[byte % 4]);

    let blocks = if op.has(flag::FOUR_BLOCKS) { 4 } else { 1 + usize::from(op.has(flag::TWO_BLOCKS)) };
    let length = (b.height / blocks) >> usize::from(is_sparse);
    for row in 0..op.rows {
        let (strip, mut totals) = (a.strip(row), [[0.0; 8]; 8]);
        for block in 0..blocks {
            let stored = block * length..(block + 1) * length;
            let sums = if is_sparse {
                let places = sparse::Places::new(op, warp.read(sources.metadata, metadata), 0, row);
                picked::multiply(ops, strip, b, 0, stored, |at| places.of(at))
            } else {
                picked::multiply(ops, strip, b, 0, stored, picked::dense_places)
            };
            // A row of sums has its even columns first.
            let columns: [f64; 8] =
                fill(|place| factor(of_b[evens_first(place) * 4 + lane_b % 4], byte_b + block));
            for (line, (totals, sums)) in totals.iter_mut().zip(sums).enumerate() {
                let of_line = factor(of_a[4 * line + lanes_a % 2 * 2 + row], byte_a + block);
                *totals = fill(|place| totals[place] + f64::from(sums[place]) * of_line * columns[place]);
            }
        }
        let sums = fill(|line| fill(|place| totals[line][place] as f32));
        sources.c.add(ops, op, warp, row, &sums);
    }
}

#[inline(always)]
fn factor(op: Operation, code: u8) -> f64 {
    let power_of_two = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
    if !op.has(flag::FRACTIONAL_SCALES) {
        return if code == 0xff { f64::NAN } else { power_of_two(i32::from(code) - 127) };
    }
    match (code >> 3 & 0xf, code & 7) {
        (0xf, 7) => f64::NAN,
        (0, fraction) => f64::from(fraction) * power_of_two(-9),
        (exponent, fraction) => f64::from(8 + fraction) * power_of_two(i32::from(exponent) - 10),
    }
}
