//! Writing words of memory in a stream, and waiting for them.

use crate::device::context::Context;
use crate::error::{Result, check_flags, invalid, require};
use crate::memory::mapping::{READ, READ_WRITE};
use crate::memory::{Allocation, Memory};
use crate::observer::Transfer;
use crate::scheduler::Ticket;
use crate::status::Status;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64, fence};
use std::thread;
use std::time::{Duration, Instant};

// `CUstreamBatchMemOpType`
pub const WAIT_32: u32 = 1;
pub const WRITE_32: u32 = 2;
const FLUSH_REMOTE_WRITES: u32 = 3;
pub const WAIT_64: u32 = 4;
pub const WRITE_64: u32 = 5;
const BARRIER: u32 = 6;
const REDUCTION: u32 = 8;

// `CUstreamWaitValue_flags`
const AT_LEAST: u32 = 0;
const EQUAL: u32 = 1;
const AND: u32 = 2;
const NOR: u32 = 3;
const FLUSH: u32 = 1 << 30;

/// Nothing says when a word is written, so a wait polls: ever more rarely, down to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

/// `CUstreamBatchMemOpParams`
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Operation {
    pub kind: u32,
    barrier_flags: u32,
    address: usize,
    value: u64,
    flags: u32,
    unused: [u32; 5],
}

impl Operation {
    pub fn new(kind: u32, address: usize, value: u64, flags: u32) -> Self {
        Self { kind, address, value, flags, ..Self::default() }
    }

    fn size(&self) -> usize {
        if matches!(self.kind, WAIT_32 | WRITE_32) { 4 } else { 8 }
    }

    fn check(&self, memory: &Memory) -> Result<Option<Arc<Allocation>>> {
        let access = match self.kind {
            WRITE_32 | WRITE_64 => check_flags(self.flags, 1).map(|()| READ_WRITE)?,
            WAIT_32 | WAIT_64 if self.flags & FLUSH == 0 => check_flags(self.flags, NOR).map(|()| READ)?,
            BARRIER => return Ok(None),
            WAIT_32 | WAIT_64 | FLUSH_REMOTE_WRITES | REDUCTION => {
                return Err(Status::NOT_SUPPORTED.because("a stream can neither flush nor reduce"));
            }
            other => return Err(invalid(format_args!("there is no memory operation {other}"))),
        };
        let size = self.size();
        require(self.address.is_multiple_of(size), "the address is misaligned")?;
        memory.accessible(self.address, size, access).map(Some)
    }

    /// Returns whether it is done.
    ///
    /// # Safety
    ///
    /// It has been checked, and its allocation is held.
    unsafe fn attempt(&self) -> bool {
        // SAFETY: the caller's promise, and each is used only by operations of its size.
        let (narrow, wide) =
            unsafe { (|| AtomicU32::from_ptr(self.address as _), || AtomicU64::from_ptr(self.address as _)) };
        // Each condition holds for a number twice over just when it holds for the number.
        let twice = |half: u32| u64::from(half) << 32 | u64::from(half);
        match self.kind {
            WAIT_32 => return self.holds(twice(narrow().load(SeqCst)), twice(self.value as u32)),
            WAIT_64 => return self.holds(wide().load(SeqCst), self.value),
            WRITE_32 => narrow().store(self.value as u32, SeqCst),
            WRITE_64 => wide().store(self.value, SeqCst),
            _ => fence(SeqCst),
        }
        true
    }

    fn holds(&self, found: u64, value: u64) -> bool {
        match self.flags {
            AT_LEAST => found.wrapping_sub(value) as i64 >= 0,
            EQUAL => found == value,
            AND => found & value != 0,
            _ => !(found | value) != 0,
        }
    }
}

pub struct Batch {
    pub operations: Vec<Operation>,
    _allocations: Vec<Option<Arc<Allocation>>>,
}

impl Batch {
    pub fn new(memory: &Memory, operations: &[Operation]) -> Result<Self> {
        let _allocations =
            operations.iter().map(|operation| operation.check(memory)).collect::<Result<_>>()?;
        Ok(Self { operations: operations.to_owned(), _allocations })
    }

    pub(super) fn run(&self, context: &Context, ticket: Ticket) {
        for operation in &self.operations {
            if matches!(operation.kind, WRITE_32 | WRITE_64) {
                ticket.report(Transfer::Fill { rows: &[operation.address], width: operation.size() });
            }
            let start = Instant::now();
            // SAFETY: `new` checked it.
            while !unsafe { operation.attempt() } {
                if context.failure().is_some() {
                    return;
                }
                thread::sleep(LONGEST_PAUSE.min(start.elapsed() / 8));
            }
            if matches!(operation.kind, WAIT_32 | WAIT_64) {
                ticket.report(Transfer::Wait(operation.address));
            }
        }
    }
}
