//! Shares a grid's blocks out among the workers, who claim them a chunk at a time.

use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// The most blocks that a worker claims at once.
const MAX_CHUNK: u64 = 1024;

/// The order in which blocks must start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// A block may wait for an earlier one, so the first that is unfinished must always be running.
    Rising,
    /// No block waits for another. Each worker then starts with a *part* of the grid to itself, which keeps its
    /// memory in its own cache from launch to launch, and away from that of the others.
    Any,
}

/// How many blocks of a part have been claimed, in a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Cursor(AtomicU64);

enum Parts {
    One(Cursor),
    OnePerWorker(Box<[Cursor]>),
}

pub struct Claims {
    blocks: u64,
    workers: u64,
    parts: Parts,
    /// Whether a block has yielded. If it waits for its predecessor, chunks would run one after the other.
    polls: AtomicBool,
}

impl Claims {
    pub fn new(blocks: u64, workers: u64, order: Order) -> Self {
        let parts = if order == Order::Any && (2..blocks).contains(&workers) {
            Parts::OnePerWorker((0..workers).map(|_| Cursor::default()).collect())
        } else {
            Parts::One(Cursor::default())
        };
        Self { blocks, workers, parts, polls: AtomicBool::new(false) }
    }

    pub fn note_polling(&self) {
        if !self.polls.load(Ordering::Relaxed) {
            self.polls.store(true, Ordering::Relaxed);
        }
    }

    /// The numbers of the blocks that a worker gets, from its own part and then from what is left of the others.
    pub fn chunks(&self, worker: u32) -> impl Iterator<Item = Range<u64>> {
        let cursors = match &self.parts {
            Parts::One(cursor) => slice::from_ref(cursor),
            Parts::OnePerWorker(cursors) => cursors,
        };
        let count = cursors.len() as u64;
        let start = move |part: u64| part * (self.blocks / count) + part.min(self.blocks % count);
        let parts = (0..count).map(move |turn| (u64::from(worker) + turn) % count);
        parts.flat_map(move |part| self.chunks_of(start(part)..start(part + 1), &cursors[part as usize]))
    }

    /// Chunks grow from one block, so that polling is noticed early, and shrink again towards the end, so that the
    /// workers finish together.
    fn chunks_of(&self, part: Range<u64>, cursor: &Cursor) -> impl Iterator<Item = Range<u64>> {
        let mut previous = part.start..part.start;
        std::iter::from_fn(move || {
            let share = (part.end - previous.end) / (8 * self.workers);
            let size = match self.polls.load(Ordering::Relaxed) {
                true => 1,
                false => share.min(2 * (previous.end - previous.start)).clamp(1, MAX_CHUNK),
            };
            let first = part.start + cursor.0.fetch_add(size, Ordering::Relaxed);
            previous = first..part.end.min(first + size);
            (!previous.is_empty()).then(|| previous.clone())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_takes_its_own_part_and_then_what_the_others_have_left() {
        let claims = Claims::new(10, 3, Order::Any);
        assert_eq!(claims.chunks(0).next(), Some(0..1));
        assert_eq!(Vec::from_iter(claims.chunks(1).flatten()), [4, 5, 6, 7, 8, 9, 1, 2, 3]);
        assert_eq!(claims.chunks(2).next(), None);
    }

    #[test]
    fn blocks_that_may_wait_start_in_order() {
        let claims = Claims::new(1000, 3, Order::Rising);
        assert!(claims.chunks(2).flatten().eq(0..1000));
    }
}
