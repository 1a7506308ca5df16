//! Products in which each element of A picks its row of B. They serve a sparse A, and the dense forms that are rare.

use std::ops::Range;

use super::isa::Vectors;
use super::widen::{BlockOfA, PanelOfB};

/// The rows of B that go with an element of each line of a dense A.
#[inline(always)]
pub fn dense_places(stored: usize) -> [u32; 8] {
    [stored as u32; _]
}

/// Sums the products of these elements of each line of A, for one column of tiles. `places` gives their rows of B.
#[inline(always)]
pub fn multiply<V: Vectors>(
    vectors: V,
    a: &[BlockOfA],
    b: PanelOfB,
    column: usize,
    elements: Range<usize>,
    places: impl Fn(usize) -> [u32; 8],
) -> [[f32; 8]; 8] {
    let (b, mut rows) = (b.strip(column / 2), [[0.0; 8]; 8]);
    for index in 0..8 / V::LANES {
        let mut sums = [vectors.splat(0.0); 8];
        for stored in elements.clone() {
            let (block, places) = (&a[stored / 8], places(stored));
            for (row, sum) in sums.iter_mut().enumerate() {
                let right = vectors.load(&b[places[row] as usize][column % 2], index);
                *sum = vectors.multiply_add(vectors.splat(block[row][stored % 8]), right, *sum);
            }
        }
        for (row, sum) in rows.iter_mut().zip(sums) {
            vectors.store(row, index, sum);
        }
    }
    rows
}
