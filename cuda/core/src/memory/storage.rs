//! The bytes behind an allocation.

use crate::device::system_memory::page_size;
use std::alloc::{self, Layout};
use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Of every allocation, and of the rows of a pitched one, as on a GPU.
pub const ALIGNMENT: usize = 512;
/// The size of a GPU's pages, and of the system's huge ones.
pub const HUGE_PAGE: usize = 2 << 20;

/// From this size on, an allocation has pages of its own, and inaccessible ones after them.
const LARGE: usize = 128 << 10;
/// Linux allows a process 65,530 mappings by default, and each such allocation takes up to three.
const MAX_GUARDED: usize = 10_000;

static GUARDED: AtomicUsize = AtomicUsize::new(0);

/// Zeroed memory with slack at both ends: on a GPU a small overrun harms nothing, and programs have them.
pub struct Storage {
    pub start: usize,
    backing: Backing,
}

enum Backing {
    Heap(usize, Layout),
    Guarded(Pages),
}

impl Storage {
    pub fn new(size: usize) -> Option<Self> {
        if size >= LARGE && GUARDED.load(Ordering::Relaxed) < MAX_GUARDED {
            Self::guarded(size)
        } else {
            Self::on_heap(size)
        }
    }

    fn on_heap(size: usize) -> Option<Self> {
        // CUDA does not promise that a large allocation starts a page, but programs count on it.
        let alignment = if size >= page_size() { page_size() } else { ALIGNMENT };
        // With no alignment of its own this is `calloc`, which touches no page of a large block.
        let layout = Layout::array::<u8>(size.checked_add(alignment + 2 * ALIGNMENT)?).ok()?;
        // SAFETY: the layout is not empty.
        let address = unsafe { alloc::alloc_zeroed(layout) } as usize;
        let start = (address + ALIGNMENT).next_multiple_of(alignment);
        (address != 0).then(|| Self { start, backing: Backing::Heap(address, layout) })
    }

    fn guarded(size: usize) -> Option<Self> {
        let page = page_size();
        // One that fills its last page on a GPU has no slack there either.
        let slack = if size.is_multiple_of(HUGE_PAGE) { 0 } else { ALIGNMENT };
        let length = size.checked_add(slack)?.checked_next_multiple_of(page)?;
        let alignment = if size >= HUGE_PAGE { HUGE_PAGE } else { page };
        let pages = Pages::reserve(0, length.checked_add(page + alignment + HUGE_PAGE)?)?;
        let start = (pages.0.start + page).next_multiple_of(alignment);
        pages.protect(start - page..start + length, libc::PROT_READ | libc::PROT_WRITE).then_some(())?;
        if size >= HUGE_PAGE {
            // SAFETY: this is only advice about these pages, which a system may turn down.
            unsafe { libc::madvise(start as _, length, libc::MADV_HUGEPAGE) };
        }
        GUARDED.fetch_add(1, Ordering::Relaxed);
        Some(Self { start, backing: Backing::Guarded(pages) })
    }

    /// The bytes of address space that it takes.
    pub fn extent(&self) -> usize {
        match &self.backing {
            Backing::Heap(_, layout) => layout.size(),
            Backing::Guarded(pages) => pages.0.len() - HUGE_PAGE,
        }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        match self.backing {
            // SAFETY: `on_heap` allocated it with this layout.
            Backing::Heap(address, layout) => unsafe { alloc::dealloc(address as *mut u8, layout) },
            Backing::Guarded(_) => _ = GUARDED.fetch_sub(1, Ordering::Relaxed),
        }
    }
}

/// A range of the address space that belongs to this value. Rust reaches it only through raw pointers.
pub struct Pages(Range<usize>);

impl Pages {
    /// Inaccessible pages, at `hint` if there is room.
    pub fn reserve(hint: usize, size: usize) -> Option<Self> {
        Self::map(hint, size, libc::MAP_PRIVATE)
    }

    /// Zeroed pages that can be [shown](Self::show) at other addresses, and are inaccessible at their own.
    pub fn shared(size: usize) -> Option<Self> {
        Self::map(0, size, libc::MAP_SHARED)
    }

    fn map(hint: usize, size: usize, flags: c_int) -> Option<Self> {
        // SAFETY: a mapping that is not fixed replaces nothing.
        let start =
            unsafe { libc::mmap(hint as _, size, libc::PROT_NONE, flags | libc::MAP_ANONYMOUS, -1, 0) };
        (start != libc::MAP_FAILED).then(|| Self(start as usize..start as usize + size))
    }

    pub fn start(&self) -> usize {
        self.0.start
    }

    /// Like the next two, it returns whether it succeeded.
    pub fn protect(&self, part: Range<usize>, protection: c_int) -> bool {
        // SAFETY: the pages are this value's.
        self.holds(&part) && unsafe { libc::mprotect(part.start as _, part.len(), protection) } == 0
    }

    /// Makes `part` another, inaccessible view of [shared](Self::shared) pages from `offset` on.
    pub fn show(&self, part: Range<usize>, shared: &Self, offset: usize) -> bool {
        let (source, flags) = (shared.0.start + offset, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED);
        // SAFETY: with an old size of zero the source stays, and what is replaced is this value's.
        self.holds(&part)
            && unsafe { libc::mremap(source as _, 0, part.len(), flags, part.start) } != libc::MAP_FAILED
    }

    /// Makes `part` only reserved again.
    pub fn clear(&self, part: Range<usize>) -> bool {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: what is replaced is this value's.
        self.holds(&part)
            && unsafe { libc::mmap(part.start as _, part.len(), libc::PROT_NONE, flags, -1, 0) }
                != libc::MAP_FAILED
    }

    fn holds(&self, part: &Range<usize>) -> bool {
        self.0.start <= part.start && part.end <= self.0.end
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the pages are this value's.
        unsafe { libc::munmap(self.0.start as _, self.0.len()) };
    }
}
