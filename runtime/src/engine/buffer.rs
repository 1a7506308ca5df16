//! Memory for the windows of a block.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use crate::abi::{PADDING, WINDOW_ALIGN};
use crate::{Error, ErrorCode};

/// Zeroed bytes, aligned to [`WINDOW_ALIGN`]. The pages of a big buffer cost nothing until they are touched.
pub struct Buffer {
    allocation: NonNull<u8>,
    layout: Layout,
    start: *mut u8,
    size: usize,
}

// SAFETY: a buffer owns its bytes, and hands out only raw pointers to them.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// It has [`PADDING`] on either side.
    pub fn new(size: usize) -> Result<Self, Error> {
        Self::with_padding(size, PADDING)
    }

    /// For a launch's parameters, which need no padding. Zeroing that would take half of an empty launch's time.
    pub(super) fn unpadded(size: usize) -> Result<Self, Error> {
        Self::with_padding(size, 0)
    }

    fn with_padding(size: usize, padding: usize) -> Result<Self, Error> {
        let failure = || Error::new(ErrorCode::OutOfMemory, format!("cannot allocate {size} bytes"));
        // The allocator would write the zeros itself if it had to align them.
        let layout =
            Layout::array::<u8>(size.saturating_add(2 * padding + WINDOW_ALIGN)).map_err(|_| failure())?;
        // SAFETY: the layout is not empty.
        let allocation = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(failure)?;
        let start =
            allocation.as_ptr().map_addr(|address| (address + padding).next_multiple_of(WINDOW_ALIGN));
        Ok(Self { allocation, layout, start, size })
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.start
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.allocation.as_ptr(), self.layout) }
    }
}
