//! How many blocks a worker holds at once. It stands for a multiprocessor of the largest GPU.

use super::{Launch, MAX_SHARED};
use crate::abi::WARP_SIZE;

pub const MAX_RESIDENT_THREADS: u32 = 2048;
pub const MAX_RESIDENT_BLOCKS: u32 = 32;
/// One block's most, and what the system keeps for that block.
const MAX_RESIDENT_SHARED: usize = MAX_SHARED + 1024;

/// The blocks of this size that fit in a multiprocessor with `capacity` bytes of shared memory.
pub fn resident_blocks(threads: u32, shared: usize, capacity: usize) -> u32 {
    let by_threads = MAX_RESIDENT_THREADS / threads.next_multiple_of(WARP_SIZE);
    let by_shared = capacity / shared.max(1);
    MAX_RESIDENT_BLOCKS.min(by_threads).min(by_shared as u32)
}

impl Launch<'_> {
    /// The blocks, or clusters if the kernel can tell, that a program may count on each worker to hold.
    pub fn occupancy(&self) -> usize {
        let blocks = resident_blocks(self.threads(), self.shared_size, MAX_RESIDENT_SHARED);
        let together = if self.uses_clusters { self.cluster_shape().volume() as u32 } else { 1 };
        blocks.div_ceil(together) as usize
    }
}
