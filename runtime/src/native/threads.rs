//! Sets of a block's threads.

use std::iter;

use crate::abi::{MAX_WARPS, WARP_SIZE};

/// The mask of a full warp.
pub const ALL_LANES: u32 = u32::MAX;

/// The indexes of the bits that are set, lowest first.
#[inline]
pub fn bits(mut mask: u32) -> impl Iterator<Item = u32> {
    iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros());
        mask &= mask.wrapping_sub(1);
        bit
    })
}

/// The mask of the lowest `count` bits, where `count` is at most 32.
#[inline]
pub fn low_bits(count: u32) -> u32 {
    ((1u64 << count) - 1) as u32
}

/// A lane mask for each warp. Operations cost time only for the warps that have threads in the set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ThreadSet {
    warps: u32,
    lanes: [u32; MAX_WARPS as usize],
}

impl ThreadSet {
    /// Every thread of a block of this size.
    pub fn block(threads: u32) -> Self {
        let mut set = Self::default();
        for warp in 0..threads.div_ceil(WARP_SIZE) {
            set.insert(warp, low_bits((threads - warp * WARP_SIZE).min(WARP_SIZE)));
        }
        set
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.warps == 0
    }

    /// One bit for each warp that has a thread in the set.
    #[inline]
    pub fn warps(&self) -> u32 {
        self.warps
    }

    #[inline]
    pub fn lanes(&self, warp: u32) -> u32 {
        self.lanes[(warp % MAX_WARPS) as usize]
    }

    /// The index in the block of the lowest thread.
    pub fn first(&self) -> Option<u32> {
        bits(self.warps).next().map(|warp| warp * WARP_SIZE + self.lanes(warp).trailing_zeros())
    }

    #[inline]
    pub fn insert(&mut self, warp: u32, lanes: u32) {
        self.set(warp, self.lanes(warp) | lanes);
    }

    #[inline]
    pub fn remove(&mut self, warp: u32, lanes: u32) {
        self.set(warp, self.lanes(warp) & !lanes);
    }

    /// Moves the threads of these warps to `other`.
    #[inline]
    pub fn move_warps(&mut self, warps: u32, other: &mut Self) {
        for warp in bits(self.warps & warps) {
            let index = (warp % MAX_WARPS) as usize;
            other.lanes[index] |= std::mem::take(&mut self.lanes[index]);
        }
        other.warps |= self.warps & warps;
        self.warps &= !warps;
    }

    #[inline]
    fn set(&mut self, warp: u32, lanes: u32) {
        self.lanes[(warp % MAX_WARPS) as usize] = lanes;
        self.warps = self.warps & !(1 << warp) | u32::from(lanes != 0) << warp;
    }
}
