//! Memory for a kernel's arrays, fenced so that an access outside one faults instead of doing harm.

use region::{Allocation, Protection};
use std::ops::Range;

/// What `cudaMalloc` promises.
const ALIGNMENT: usize = 256;
/// The inaccessible address space on each side of an array.
pub const FENCE: usize = 16 << 20;

/// Bytes that start as zeros, and end as near to a fence as their alignment allows.
pub struct Memory {
    mapping: Allocation,
    bytes: Range<usize>,
}

// SAFETY: the mapping is owned, and belongs to no thread.
unsafe impl Send for Memory {}

impl Memory {
    /// `None` if the system cannot provide that much.
    pub fn zeroed(size: usize) -> Option<Self> {
        let accessible = size.max(1).checked_next_multiple_of(region::page::size())?;
        let mapping = region::alloc(accessible.checked_add(2 * FENCE)?, Protection::NONE).ok()?;
        // SAFETY: the pages are part of the new mapping, which nothing uses yet.
        unsafe { region::protect(mapping.as_ptr::<u8>().add(FENCE), accessible, Protection::READ_WRITE) }
            .ok()?;
        let start = FENCE + accessible - size.next_multiple_of(ALIGNMENT);
        Some(Self { mapping, bytes: start..start + size })
    }

    /// Where a kernel finds the bytes.
    pub fn addresses(&self) -> Range<usize> {
        let base = self.mapping.as_ptr::<u8>().expose_provenance();
        base + self.bytes.start..base + self.bytes.end
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the range is in the accessible pages, which the system has zeroed.
        unsafe {
            std::slice::from_raw_parts(self.mapping.as_ptr::<u8>().add(self.bytes.start), self.bytes.len())
        }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let base = self.mapping.as_mut_ptr::<u8>();
        // SAFETY: as in `bytes`.
        unsafe { std::slice::from_raw_parts_mut(base.add(self.bytes.start), self.bytes.len()) }
    }
}
