//! When a worker whose blocks poll offers its CPU to other threads.
//!
//! What the blocks wait for may need that CPU, so the offer must come soon. But blocks that yield may also be
//! hard at work, and must not lose the CPU to a busy neighbour at every turn. So a worker keeps the CPU for a
//! part of the time that it last went without: little among workers that all wait, and more beside one that
//! does not.

use std::thread;
use std::time::{Duration, Instant};

/// Many times what an offer costs if no thread takes it.
const SHORTEST_SLICE: Duration = Duration::from_micros(20);
/// For all the workers together, as a hand-over may cost one slice of each.
const LONGEST_ROUND: Duration = Duration::from_millis(1);
/// More workers than this are unlikely to have one CPU between them.
const MAX_SHARERS: u32 = 8;

pub struct Courtesy {
    /// Those that may be sharing the CPU.
    workers: u32,
    slice: Duration,
    /// When the next offer is due, once polling has begun.
    due: Option<Instant>,
}

impl Courtesy {
    pub fn new(workers: u32) -> Self {
        Self { workers, slice: SHORTEST_SLICE, due: None }
    }

    /// The worker has begun to wait for something else.
    pub fn restart(&mut self) {
        self.due = None;
    }

    /// Every block of the worker has just polled.
    pub fn offer_if_due(&mut self, now: Instant) {
        if now < *self.due.get_or_insert(now + self.slice) {
            return;
        }
        thread::yield_now();
        let back = Instant::now();
        let longest = LONGEST_ROUND / self.workers.min(MAX_SHARERS);
        self.slice = ((back - now) / (2 * self.workers)).clamp(SHORTEST_SLICE, longest);
        self.due = Some(back + self.slice);
    }
}
