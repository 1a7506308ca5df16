//! Copies and fills of boxes of bytes, checked against the table of allocations.

use crate::error::{Result, invalid, require};
use crate::memory::{Allocation, Memory};
use std::sync::Arc;
use std::{ptr, slice};

/// The size of a box: bytes in a row, rows in a layer, and layers.
#[derive(Clone, Copy)]
pub struct Extent {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

impl Extent {
    pub fn linear(width: usize) -> Self {
        Self { width, height: 1, depth: 1 }
    }

    fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0 || self.depth == 0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    /// Memory that the driver knows.
    Device,
    /// That, or any other of the program's.
    Any,
}

/// Where a box lies.
#[derive(Clone, Copy)]
pub struct Place {
    pub space: Space,
    pub address: usize,
    /// From one row to the next.
    pub pitch: usize,
    /// From one layer to the next.
    pub layer: usize,
}

impl Place {
    pub fn linear(space: Space, address: usize) -> Self {
        Self { space, address, pitch: 0, layer: 0 }
    }

    /// Checks a box that is not empty, and returns its allocation if it is in one.
    fn check(self, memory: &Memory, extent: Extent) -> Result<Option<Arc<Allocation>>> {
        let Extent { width, height, depth } = extent;
        require(self.address != 0, "the pointer is null")?;
        let span = || {
            let last_row =
                self.layer.checked_mul(depth - 1)?.checked_add(self.pitch.checked_mul(height - 1)?)?;
            last_row.checked_add(width).filter(|&span| self.address.checked_add(span).is_some())
        };
        let span = span().ok_or_else(|| invalid("the size is past the end of memory"))?;
        if self.space == Space::Any && memory.find(self.address).is_none() {
            return Ok(None);
        }
        memory.holding(self.address, span).map(Some)
    }

    fn rows(self, extent: Extent) -> impl Iterator<Item = *mut u8> {
        let layers = (0..extent.depth).map(move |z| self.address + z * self.layer);
        layers.flat_map(move |layer| (0..extent.height).map(move |y| (layer + y * self.pitch) as *mut u8))
    }
}

/// # Safety
///
/// A place that is in no allocation is valid for the whole box.
pub unsafe fn copy(memory: &Memory, to: Place, from: Place, extent: Extent) -> Result {
    if extent.is_empty() {
        return Ok(());
    }
    let _allocations = (to.check(memory, extent)?, from.check(memory, extent)?);
    for (to, from) in to.rows(extent).zip(from.rows(extent)) {
        // SAFETY: each row is in an allocation that is held, or else the caller vouches for it.
        unsafe { ptr::copy(from, to, extent.width) };
    }
    Ok(())
}

/// Sets `height` rows of `count` elements in device memory.
pub fn fill<T: Copy>(
    memory: &Memory,
    (address, pitch): (usize, usize),
    value: T,
    (count, height): (usize, usize),
) -> Result {
    let place = Place { space: Space::Device, address, pitch, layer: 0 };
    let extent = Extent { width: count.saturating_mul(size_of::<T>()), height, depth: 1 };
    if extent.is_empty() {
        return Ok(());
    }
    require(height == 1 || extent.width <= pitch, "the rows are wider than their pitch")?;
    let _allocation = place.check(memory, extent)?;
    let is_aligned = |offset: usize| offset.is_multiple_of(size_of::<T>());
    require(is_aligned(address) && (height == 1 || is_aligned(pitch)), "the elements are misaligned")?;
    for row in place.rows(extent) {
        // SAFETY: the row is aligned, and in an allocation that is held.
        unsafe { slice::from_raw_parts_mut(row.cast::<T>(), count) }.fill(value);
    }
    Ok(())
}
