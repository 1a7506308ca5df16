//! Cuts a result into one area for each task.

use crate::matrix::Area;

/// Sides are multiples of this, which fills the kernels' registers, and gives each tile whole bytes of a bit mask.
const GRAIN: usize = 16;
/// The multiply-adds that are worth waking a worker for.
const LEAST_WORK: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Tiling {
    size: [usize; 2],
    /// How many parts each side is cut into.
    parts: [usize; 2],
}

impl Tiling {
    /// With tiles of about equal size, and at most about `largest`.
    pub fn new(size: [usize; 2], largest: [usize; 2]) -> Self {
        Self { size, parts: [0, 1].map(|axis| size[axis].div_ceil(largest[axis])) }
    }

    /// Cuts the longer side until there are `wanted` tiles, each of whose elements costs `depth`.
    pub fn spread(mut self, wanted: usize, depth: usize) -> Self {
        while (1..wanted).contains(&self.count())
            && let tile = self.tile()
            && tile[0].saturating_mul(tile[1]).saturating_mul(depth) >= 2 * LEAST_WORK
            && let axis = usize::from(tile[1] > tile[0])
            && tile[axis] > GRAIN
        {
            self.parts[axis] *= 2;
        }
        self
    }

    pub fn count(&self) -> usize {
        let [down, across] = self.grid();
        down.saturating_mul(across)
    }

    pub fn area(&self, task: usize) -> Area {
        let (tile, [down, _]) = (self.tile(), self.grid());
        let position = [task % down, task / down];
        [0, 1].map(|axis| position[axis] * tile[axis]..self.size[axis].min((position[axis] + 1) * tile[axis]))
    }

    fn tile(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.size[axis].div_ceil(self.parts[axis].max(1)).max(1).next_multiple_of(GRAIN))
    }

    fn grid(&self) -> [usize; 2] {
        let tile = self.tile();
        [0, 1].map(|axis| self.size[axis].div_ceil(tile[axis]))
    }
}
