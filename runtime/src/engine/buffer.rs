//! Memory for the windows of a block.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use crate::abi::{PADDING, WINDOW_ALIGN};
use crate::{Error, ErrorCode};

/// Zeroed bytes, aligned to [`WINDOW_ALIGN`], with [`PADDING`] on either side.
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
    /// The pages of a big buffer cost nothing until they are touched.
    pub fn new(size: usize) -> Result<Self, Error> {
        // The allocator would write the zeros itself if it had to align them.
        Self::allocate(size, alloc::alloc_zeroed)
    }

    /// Its zeros end at the first multiple of [`WINDOW_ALIGN`] past its size. Zeroing all the padding would take half of
    /// an empty launch's time, and nothing uses what it reads beyond that.
    pub(super) fn for_parameters(size: usize) -> Result<Self, Error> {
        const { assert!(WINDOW_ALIGN <= PADDING) };
        let buffer = Self::allocate(size, alloc::alloc)?;
        // SAFETY: the bytes past its size lie in the padding.
        unsafe { buffer.start.write_bytes(0, (size + 1).next_multiple_of(WINDOW_ALIGN)) };
        Ok(buffer)
    }

    fn allocate(size: usize, allocator: unsafe fn(Layout) -> *mut u8) -> Result<Self, Error> {
        let failure = || Error::new(ErrorCode::OutOfMemory, format!("cannot allocate {size} bytes"));
        let layout =
            Layout::array::<u8>(size.saturating_add(2 * PADDING + WINDOW_ALIGN)).map_err(|_| failure())?;
        // SAFETY: the layout is not empty.
        let allocation = NonNull::new(unsafe { allocator(layout) }).ok_or_else(failure)?;
        let start =
            allocation.as_ptr().map_addr(|address| (address + PADDING).next_multiple_of(WINDOW_ALIGN));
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
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.allocation.as_ptr(), self.layout) }
    }
}
