//! The memory and tables of a resident block. A thread keeps them for its next launch.

use std::cell::Cell;

use super::groups::{Groups, Shape};
use crate::Error;
use crate::abi::{PADDING, WINDOW_ALIGN};
use crate::engine::Buffer;

/// The most memory that an idle thread holds on to.
const MAX_KEPT: usize = 4 << 20;

thread_local! {
    static KEPT: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
}

pub struct Workspace {
    memory: Buffer,
    pub groups: Groups,
}

impl Workspace {
    /// Returns a workspace and, for each of `sizes`, a window in it that is aligned and padded, and holds anything.
    pub fn acquire<const N: usize>(
        shape: Shape,
        sizes: [usize; N],
    ) -> Result<(Box<Self>, [*mut u8; N]), Error> {
        let mut size = 0;
        let offsets = sizes.map(|window| {
            let offset = size;
            size += window.next_multiple_of(WINDOW_ALIGN) + PADDING;
            offset
        });
        let mut workspace = match KEPT.try_with(Cell::take) {
            Ok(Some(kept)) if kept.memory.size() >= size => kept,
            _ => Box::new(Self { memory: Buffer::new(size)?, groups: Groups::new(shape) }),
        };
        if workspace.groups.shape() != shape {
            workspace.groups = Groups::new(shape);
        }
        let windows = offsets.map(|offset| workspace.memory.as_ptr().wrapping_add(offset));
        Ok((workspace, windows))
    }

    pub fn release(self: Box<Self>) {
        if self.memory.size() <= MAX_KEPT {
            // This fails only in a thread that is ending, which needs nothing kept.
            let _ = KEPT.try_with(|kept| kept.set(Some(self)));
        }
    }
}
