//! Fetches the memory of later groups ahead of time.
//!
//! Where a group's lanes touch consecutive elements, the groups after it almost always touch those that follow.
//! A CPU cannot foresee that if each group strides through a loop of its own, or has a row of a tile, or reads more
//! streams than the CPU tracks.

use super::Vectorizer;
use super::address::Address;
use crate::ir::*;

pub const LINE_BYTES: u32 = 64;

/// Far enough to hide the latency of memory in a loop, and near enough to be the same worker's.
const DISTANCE: i32 = 256;

impl Vectorizer<'_, '_> {
    /// `access` is a load or a store of the source, and `address` is its own.
    pub(super) fn prefetch(&mut self, access: Value, address: Address) {
        let (Access { space, offset, .. }, pointer) = self.access(access);
        let moves_on = self.loop_of(pointer) == self.loop_of(access);
        // As for a stencil's neighbours, or a store to what was loaded.
        let is_covered =
            self.prefetched.iter().any(|&(other, at)| other == pointer && at.abs_diff(offset) < LINE_BYTES);
        if self.machine.features.prefetch
            && !is_covered
            && matches!(space, Space::Global | Space::Texture)
            && moves_on
            && let Some(linear) = self.linear(address)
            && let Ok(stride @ 1..=LINE_BYTES) = u32::try_from(linear.address.stride)
        {
            self.prefetched.push((pointer, offset));
            for line in (0..stride * self.lanes).step_by(LINE_BYTES as usize) {
                self.b.emit(
                    Op::Prefetch(offset + DISTANCE + line as i32),
                    Type::VOID,
                    &[linear.address.base],
                );
            }
        }
    }
}
