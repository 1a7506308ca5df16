//! Products with a sparse A. Only the rows of B that the metadata selects are used, so an infinity in
//! another does no harm.

use super::isa::TileOps;
use super::sources::Sources;
use super::warp::{Spare, Warp};
use super::widen::{PanelOfA, PanelOfB};
use super::{Operation, Tile, fill, picked};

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
    for row in 0..op.rows {
        let places = Places::new(op, metadata, selector, row);
        for column in 0..op.columns {
            let sums =
                picked::multiply(ops, a.strip(row), b, column, 0..b.height / 2, |stored| places.of(stored));
            sources.c.add(ops, op, warp, column * op.rows + row, &sums);
        }
    }
}

/// Where the stored elements of a row of tiles belong.
pub struct Places {
    /// The metadata of each line, in two words. It has two bits for each stored *unit*, which say where in its chunk of
    /// four that belongs. A unit is 16 bits of A, or 8 where the elements are no larger.
    indices: [[u32; 8]; 2],
    /// The logarithms of the bits in an element, and in a unit.
    element_shift: u32,
    unit_shift: u32,
}

impl Places {
    #[inline(always)]
    pub fn new(op: Operation, metadata: &Tile, selector: usize, row: usize) -> Self {
        let (depth, bits, mut indices) = (op.depth_of_a(), op.a.bits(), [[0; 8]; 2]);
        for tile in 0..depth {
            let owner = selector * depth + tile;
            let of_lane = |lane: usize| -> [u32; 8] { fill(|line| metadata[4 * line + lane % 4]) };
            if bits >= 16 {
                let words = of_lane(owner);
                indices[0] =
                    fill(|line| indices[0][line] | (words[line] >> (16 * row) & 0xffff) << (16 * tile));
            } else {
                indices[tile] = of_lane(2 * owner + row);
            }
        }
        Self { indices, element_shift: bits.ilog2(), unit_shift: if bits >= 16 { 4 } else { 3 } }
    }

    /// For each line, the row of B that goes with a stored element.
    #[inline(always)]
    pub fn of(&self, stored: usize) -> [u32; 8] {
        let position = (stored as u32) << self.element_shift;
        let (unit, in_unit) = (position >> self.unit_shift, position % (1 << self.unit_shift));
        let indices = &self.indices[unit as usize / 16 % 2];
        fill(|line| {
            let dense_unit = unit / 2 * 4 + (indices[line] >> (unit % 16 * 2)) % 4;
            ((dense_unit << self.unit_shift) + in_unit) >> self.element_shift
        })
    }
}
