//! What a sanitizer must be told: the memory that kernels may use, the order of work, and what work does to memory.

use std::ops::Range;
use std::sync::OnceLock;

/// A *task* is the number of a piece of work. They count from 1, as they are submitted.
pub trait Observer: Send + Sync {
    /// Unless it `is_initialized`, only kernels and [`Transfer`]s write the memory.
    fn allocated(&self, name: &str, bytes: Range<usize>, is_initialized: bool);
    fn released(&self, start: usize);
    /// A call has failed because these bytes cannot be copied or filled.
    fn refused_access(&self, bytes: Range<usize>, writes: bool);
    /// A call has failed because this address cannot be freed.
    fn refused_free(&self, address: usize);

    /// `after` has even those that are done. The scheduler is locked.
    fn submitted(&self, task: u64, context: u64, after: &[u64], is_transfer: bool);
    /// The program has learned that `tasks` are done.
    fn awaited(&self, tasks: &[u64]);
    fn is_awaited(&self, task: u64) -> bool;
    /// Tasks that are after all of a context's that the program has not awaited.
    fn unawaited(&self, context: u64) -> Vec<u64>;

    fn transferred(&self, task: u64, transfer: Transfer);
}

/// What a task does to memory, other than run a kernel. Each number but a width is an address.
pub enum Transfer<'a> {
    /// Each row has its target and then its source.
    Copy {
        rows: &'a [[usize; 2]],
        width: usize,
    },
    Fill {
        rows: &'a [usize],
        width: usize,
    },
    /// A library's routine. Each list is in the order of its starts.
    Routine {
        reads: &'a [Range<usize>],
        writes: &'a [Range<usize>],
    },
    /// For some value of a word.
    Wait(usize),
    Allocation(usize),
    Free(usize),
}

static OBSERVER: OnceLock<Box<dyn Observer>> = OnceLock::new();

pub fn install(observer: Box<dyn Observer>) {
    OBSERVER.get_or_init(|| observer);
}

pub fn observer() -> Option<&'static dyn Observer> {
    OBSERVER.get().map(|observer| &**observer)
}
