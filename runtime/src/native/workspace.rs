//! The memory and tables of a resident block. A worker keeps them for its next launch.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::groups::{BlockLayout, Groups};
use crate::Error;
use crate::abi::{PADDING, WINDOW_ALIGN};
use crate::engine::Buffer;
use crate::matrix;

/// The most memory in a workspace that is kept.
const MAX_KEPT: usize = 4 << 20;

/// Null, or a box that belongs to whoever takes it out.
struct Bin(AtomicPtr<Workspace>);

impl Bin {
    fn take(&self) -> Option<Box<Workspace>> {
        if self.0.load(Ordering::Relaxed).is_null() {
            return None;
        }
        let kept = self.0.swap(ptr::null_mut(), Ordering::Acquire);
        // SAFETY: `replace` put a box here, and the swap gave it to this thread alone.
        (!kept.is_null()).then(|| unsafe { Box::from_raw(kept) })
    }

    fn replace(&self, workspace: Box<Workspace>) -> Option<Box<Workspace>> {
        let old = self.0.swap(Box::into_raw(workspace), Ordering::AcqRel);
        // SAFETY: as in `take`.
        (!old.is_null()).then(|| unsafe { Box::from_raw(old) })
    }
}

/// The bins of one worker, in a cache line of their own.
#[repr(align(128))]
struct Shelf([Bin; 16]);

static SHELVES: [Shelf; 256] = [const { Shelf([const { Bin(AtomicPtr::new(ptr::null_mut())) }; _]) }; _];

/// Every thread that launches is worker 0, which so needs several.
fn bins(worker: u32) -> &'static [Bin] {
    let bins = &SHELVES[worker as usize % SHELVES.len()].0;
    if worker == 0 { bins } else { &bins[..1] }
}

#[cfg(unix)]
pub fn free_kept_workspaces() {
    for bin in SHELVES.iter().flat_map(|shelf| &shelf.0) {
        drop(bin.take());
    }
}

pub struct Workspace {
    memory: Buffer,
    pub groups: Groups,
    pub matrices: matrix::Room,
}

impl Workspace {
    /// Returns a workspace and, for each of `sizes`, a window in it that is aligned and padded, and holds anything.
    pub fn acquire<const N: usize>(
        worker: u32,
        shape: BlockLayout,
        sizes: [usize; N],
    ) -> Result<(Box<Self>, [*mut u8; N]), Error> {
        let mut size = 0;
        let offsets = sizes.map(|window| {
            let offset = size;
            size += window.next_multiple_of(WINDOW_ALIGN) + PADDING;
            offset
        });
        let mut workspace = match bins(worker).iter().find_map(Bin::take) {
            Some(kept) if kept.memory.size() >= size => kept,
            _ => Box::new(Self {
                memory: Buffer::new(size)?,
                groups: Groups::new(shape),
                matrices: Default::default(),
            }),
        };
        if workspace.groups.shape() != shape {
            workspace.groups = Groups::new(shape);
        }
        let windows = offsets.map(|offset| workspace.memory.as_ptr().wrapping_add(offset));
        Ok((workspace, windows))
    }

    pub fn release(self: Box<Self>, worker: u32) {
        if self.memory.size() + self.matrices.size() <= MAX_KEPT {
            // What each bin held moves on to the next, and what the last held is freed.
            let mut workspace = self;
            for bin in bins(worker) {
                match bin.replace(workspace) {
                    Some(displaced) => workspace = displaced,
                    None => return,
                }
            }
        }
    }
}
