//! Copies and fills of boxes of bytes, checked against the table of allocations.

use crate::error::{Result, invalid, require};
use crate::memory::mapping::{READ, READ_WRITE};
use crate::memory::{Allocation, Memory};
use crate::observer::{Transfer, observer};
use crate::scheduler::Ticket;
use ptxaot_runtime::engine;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{iter, ptr, slice};

/// The most bytes of pageable memory that are set aside, so that an asynchronous copy need not wait.
const MAX_STAGED: usize = 1 << 20;

/// What a worker takes of a long copy at a time: a huge page.
const SHARED_PIECE: usize = 2 << 20;

/// The size of a box: bytes in a row, rows in a layer, and layers.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Extent {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

impl Extent {
    pub fn linear(width: usize) -> Self {
        Self { width, height: 1, depth: 1 }
    }

    pub fn is_linear(self) -> bool {
        self.height == 1 && self.depth == 1
    }

    pub fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0 || self.depth == 0
    }
}

/// `CUmemorytype`. Device memory must be known to the driver, and the others may be any of the program's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Host = 1,
    Device = 2,
    Unified = 4,
}

/// The source or the target of a copy: where a box lies in an array of rows and layers.
#[derive(Clone, Copy)]
pub struct Endpoint {
    pub space: Space,
    pub base: usize,
    /// The handle of the array that starts there, or zero.
    pub array: usize,
    /// The box's first byte, row and layer.
    pub origin: [usize; 3],
    /// The bytes from one row to the next.
    pub pitch: usize,
    /// The rows in a layer.
    pub height: usize,
}

impl Endpoint {
    pub fn linear(space: Space, base: usize) -> Self {
        Self { space, base, array: 0, origin: [0; 3], pitch: 0, height: 0 }
    }

    /// Checks the box, and returns its allocation if it is in one.
    fn check(self, memory: &Memory, extent: Extent, access: u32) -> Result<Option<Arc<Allocation>>> {
        let (Extent { width, height, depth }, [x, y, _]) = (extent, self.origin);
        require(height <= 1 || width.saturating_add(x) <= self.pitch, "a row is past its pitch")?;
        require(depth <= 1 || height.saturating_add(y) <= self.height, "a layer is past its height")?;
        if extent.is_empty() {
            return Ok(None);
        }
        require(self.base != 0, "the pointer is null")?;
        let end = self.row(height - 1, depth - 1).and_then(|last| last.checked_add(width));
        let (start, end) = self.row(0, 0).zip(end).ok_or_else(|| invalid("it is past the end of memory"))?;
        if self.space != Space::Device && memory.find(start).is_none() && !memory.is_quarantined(start) {
            return Ok(None);
        }
        memory.accessible(start, end - start, access).map(Some).inspect_err(|_| {
            observer().inspect(|observer| observer.refused_access(start..end, access != READ));
        })
    }

    /// The address of a row of the box.
    fn row(self, row: usize, layer: usize) -> Option<usize> {
        let [x, y, z] = self.origin;
        let rows = z.checked_add(layer)?.checked_mul(self.height)?.checked_add(y)?.checked_add(row)?;
        rows.checked_mul(self.pitch)?.checked_add(x)?.checked_add(self.base)
    }

    fn rows(self, extent: Extent) -> impl Iterator<Item = *mut u8> {
        let layers = 0..if extent.is_empty() { 0 } else { extent.depth };
        let rows = layers.flat_map(move |layer| (0..extent.height).map(move |row| self.row(row, layer)));
        rows.map(|address| address.expect("the last row was checked") as *mut u8)
    }
}

/// Which form of a call asks for a copy or a fill.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    Async,
}

pub struct Copy {
    pub to: Endpoint,
    pub from: Endpoint,
    pub extent: Extent,
    /// These two are `None` for pageable memory.
    target: Option<Arc<Allocation>>,
    source: Option<Arc<Allocation>>,
    /// The source's rows, if they have been read already.
    staged: Option<Vec<u8>>,
}

impl Copy {
    /// # Safety
    ///
    /// An endpoint that is in no allocation is valid for the whole box whenever the copy is staged or run.
    pub unsafe fn new(memory: &Memory, to: Endpoint, from: Endpoint, extent: Extent) -> Result<Self> {
        let (target, source) = (to.check(memory, extent, READ_WRITE)?, from.check(memory, extent, READ)?);
        Ok(Self { to, from, extent, target, source, staged: None })
    }

    /// Whether the target and the source are the host's memory.
    pub fn host_sides(&self) -> [bool; 2] {
        [&self.target, &self.source].map(|side| side.as_ref().is_none_or(|it| it.kind.is_host()))
    }

    /// Applies CUDA's "API synchronization behavior", and returns whether the call must wait for the copy.
    pub fn settle(&mut self, form: Form) -> bool {
        let Extent { width, height, depth } = self.extent;
        let size = width.saturating_mul(height).saturating_mul(depth);
        match (self.target.as_ref().map(|it| &it.kind), self.source.as_ref().map(|it| &it.kind), form) {
            _ if size == 0 => false,
            (Some(to), Some(from), Form::Plain) => to.is_visible_to_host() || from.is_visible_to_host(),
            (Some(to), Some(from), Form::Async) => to.is_host() && from.is_host(),
            (Some(to), None, Form::Async) if !to.is_host() && size <= MAX_STAGED => {
                let mut staged = Vec::with_capacity(size);
                for row in self.from.rows(self.extent) {
                    // SAFETY: the promise of `new`.
                    staged.extend_from_slice(unsafe { slice::from_raw_parts(row, width) });
                }
                self.staged = Some(staged);
                false
            }
            _ => true,
        }
    }

    pub(super) fn run(&self, ticket: Ticket) {
        let width = self.extent.width;
        if observer().is_some() {
            let rows = self.to.rows(self.extent).zip(self.from.rows(self.extent));
            ticket.report(Transfer::Copy {
                rows: &Vec::from_iter(rows.map(|(to, from)| [to.addr(), from.addr()])),
                width,
            });
        }
        for (index, (to, from)) in self.to.rows(self.extent).zip(self.from.rows(self.extent)).enumerate() {
            let from = self.staged.as_ref().map_or(from.cast_const(), |rows| rows[index * width..].as_ptr());
            // SAFETY: each row is staged or in an allocation that is held, or else `new` was promised it.
            unsafe { copy_row(from, to, width) };
        }
    }
}

/// Like [`ptr::copy`]. The workers share a long row, which mostly costs the faults of pages that are new.
unsafe fn copy_row(from: *const u8, to: *mut u8, width: usize) {
    if width < 2 * SHARED_PIECE || from.addr().abs_diff(to.addr()) < width {
        // SAFETY: the caller's promise.
        return unsafe { ptr::copy(from, to, width) };
    }
    let (from, to, claimed) = (from as usize, to as usize, AtomicUsize::new(0));
    engine::share(width / SHARED_PIECE, &|| {
        let starts = iter::repeat_with(|| claimed.fetch_add(SHARED_PIECE, Ordering::Relaxed));
        for start in starts.take_while(|&start| start < width) {
            let size = SHARED_PIECE.min(width - start);
            // SAFETY: the caller's promise. The rows lie apart, and each piece is claimed once.
            unsafe { ptr::copy_nonoverlapping((from + start) as *const u8, (to + start) as *mut u8, size) };
        }
    });
}

/// `CUDA_MEMSET_NODE_PARAMS`: sets `height` rows of `count` elements.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pattern {
    pub address: usize,
    pub pitch: usize,
    pub value: u32,
    pub element_size: u32,
    pub count: usize,
    pub height: usize,
}

impl Pattern {
    fn endpoint(&self) -> (Endpoint, Extent) {
        let width = self.count.saturating_mul(self.element_size as usize);
        let endpoint = Endpoint { pitch: self.pitch, ..Endpoint::linear(Space::Device, self.address) };
        (endpoint, Extent { width, height: self.height, depth: 1 })
    }
}

pub struct Fill {
    pub pattern: Pattern,
    target: Option<Arc<Allocation>>,
}

impl Fill {
    pub fn new(memory: &Memory, pattern: Pattern) -> Result<Self> {
        require(matches!(pattern.element_size, 1 | 2 | 4), "an element has 1, 2 or 4 bytes")?;
        let (endpoint, extent) = pattern.endpoint();
        let target = endpoint.check(memory, extent, READ_WRITE)?;
        let is_aligned =
            |offset: usize| extent.is_empty() || offset.is_multiple_of(pattern.element_size as usize);
        let has_aligned_rows = pattern.height == 1 || is_aligned(pattern.pitch);
        require(is_aligned(pattern.address) && has_aligned_rows, "the elements are misaligned")?;
        Ok(Self { pattern, target })
    }

    /// Whether the call must wait for the fill.
    pub fn blocks(&self, form: Form) -> bool {
        form == Form::Plain && self.target.as_ref().is_some_and(|target| target.kind.is_visible_to_host())
    }

    pub(super) fn run(&self, ticket: Ticket) {
        let (Pattern { value, element_size, count, .. }, (endpoint, extent)) =
            (self.pattern, self.pattern.endpoint());
        if observer().is_some() {
            let rows = Vec::from_iter(endpoint.rows(extent).map(|row| row.addr()));
            ticket.report(Transfer::Fill { rows: &rows, width: extent.width });
        }
        for row in endpoint.rows(extent) {
            // SAFETY: the row is aligned, and in an allocation that is held.
            unsafe {
                match element_size {
                    1 => row.write_bytes(value as u8, count),
                    2 => slice::from_raw_parts_mut(row.cast(), count).fill(value as u16),
                    _ => slice::from_raw_parts_mut(row.cast(), count).fill(value),
                }
            }
        }
    }
}
