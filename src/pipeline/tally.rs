//! How far a compile has come.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Counts the kernels of a compile, for another thread to show. See [`Options::tally`](crate::Options::tally).
#[derive(Debug, Default)]
pub struct Tally {
    done: AtomicUsize,
    all: AtomicUsize,
}

impl Tally {
    /// The kernels that are compiled, and all that there are.
    pub fn read(&self) -> (usize, usize) {
        (self.done.load(Relaxed), self.all.load(Relaxed))
    }

    pub(super) fn expect(&self, kernels: usize) {
        self.all.fetch_add(kernels, Relaxed);
    }

    pub(super) fn finish_one(&self) {
        self.done.fetch_add(1, Relaxed);
    }
}
