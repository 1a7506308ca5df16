//! Hands a grid's blocks to the workers.
//!
//! Workers claim blocks in order, so the first unfinished one is always running, and a block may wait for any
//! earlier one. To wait for a later one it must be resident together with it: a worker whose blocks all
//! yield takes on another, at once in a cooperative launch and otherwise when its patience ends.
//!
//! A cluster counts as one block here.

use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::{hint, thread};

use super::{BlockRunner, FloatMode, Launch, OBSERVER, Progress, process};
use crate::{Dim3, Error, ErrorCode};

/// The most blocks that a worker claims at once.
const MAX_CHUNK: u64 = 1024;
/// The yields after which a worker offers its CPU to other threads.
const YIELDS_PER_SLICE: u32 = 256;
/// The yields in a row after which a worker takes on a block that it need not hold.
const PATIENCE: u32 = 1 << 14;
/// The most blocks that a worker holds in a launch that is not cooperative.
const MAX_RESIDENT: usize = 256;

impl Launch<'_> {
    /// Starts a runner at each index of `size`, and returns the first failure. `new_runner` takes the index
    /// of the worker that calls it.
    pub(super) fn run<R: BlockRunner>(
        &self,
        size: Dim3,
        new_runner: impl Fn(u32) -> Result<R, Error> + Sync,
    ) -> Result<(), Error> {
        let blocks = size.volume();
        let grid = Grid {
            launch: self,
            size,
            blocks,
            workers: blocks.min(self.workers.into()),
            claimed: OwnCacheLine(AtomicU64::new(0)),
            polls: AtomicBool::new(false),
            failure: OnceLock::new(),
        };
        process::get().pool.run(grid.workers as u32, &|worker| {
            let work = || grid.work(|| new_runner(worker).map_err(|error| self.refusal(&error)));
            let result = panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
                Err(Error::new(ErrorCode::Internal, format!("ptxaot panicked in kernel `{}`", self.kernel)))
            });
            if let Err(error) = result {
                grid.failure.get_or_init(|| error);
            }
        });
        grid.failure.into_inner().map_or(Ok(()), Err)
    }
}

#[repr(align(128))]
struct OwnCacheLine<T>(T);

/// What the workers of a launch share.
struct Grid<'a> {
    launch: &'a Launch<'a>,
    size: Dim3,
    blocks: u64,
    workers: u64,
    claimed: OwnCacheLine<AtomicU64>,
    /// Whether a block has yielded. If it waits for its predecessor, chunks would run one after the other.
    polls: AtomicBool,
    failure: OnceLock<Error>,
}

/// Consecutive blocks that one worker has claimed.
struct Chunk {
    next: Dim3,
    left: u64,
    size: u64,
    /// Those that were not done at their first turn.
    yielded: u64,
    /// The number of the block after the last.
    end: u64,
}

/// A block that has yielded.
struct Resident<R> {
    index: Dim3,
    runner: R,
}

impl Grid<'_> {
    fn work<R: BlockRunner>(&self, new_runner: impl Fn() -> Result<R, Error>) -> Result<(), Error> {
        if let Some(observer) = OBSERVER.get() {
            observer.enter();
        }
        let mut mode = FloatMode::enter();
        let mut chunk = Chunk { next: Dim3::new(0, 0, 0), left: 0, size: 0, yielded: 0, end: 0 };
        let mut residents = Vec::new();
        let mut spare = None;
        while let Some(index) = self.next_block(&mut chunk) {
            let runner = match &mut spare {
                Some(runner) => runner,
                None => spare.insert(new_runner()?),
            };
            runner.start(index);
            if self.resume(runner, index, &mut mode)? == Progress::Yielded {
                chunk.yielded += 1;
                if !self.polls.load(Ordering::Relaxed) {
                    self.polls.store(true, Ordering::Relaxed);
                }
                residents.extend(spare.take().map(|runner| Resident { index, runner }));
            }
            if !residents.is_empty() {
                let patience = self.patience(residents.len());
                spare = self.take_turns(&mut residents, patience, &mut mode)?.or(spare);
            }
        }
        while !residents.is_empty() && !self.has_failed() {
            self.take_turns(&mut residents, PATIENCE, &mut mode)?;
        }
        Ok(())
    }

    /// The yields to sit through before taking on a block beside these.
    fn patience(&self, residents: usize) -> u32 {
        match self.launch.options.cooperative {
            // Beyond its share a worker waits, as the others may only be late.
            true if (residents as u64) < self.blocks.div_ceil(self.workers) => 0,
            false if residents >= MAX_RESIDENT => u32::MAX,
            _ => PATIENCE,
        }
    }

    /// Resumes each block in turn until none is left or `patience` ends. Returns a runner that came free.
    fn take_turns<R: BlockRunner>(
        &self,
        residents: &mut Vec<Resident<R>>,
        patience: u32,
        mode: &mut FloatMode,
    ) -> Result<Option<R>, Error> {
        let mut free = None;
        let mut yields = 0;
        while !residents.is_empty() && yields < patience && !self.has_failed() {
            let mut turn = 0;
            while let Some(Resident { index, runner }) = residents.get_mut(turn) {
                if self.resume(runner, *index, mode)? == Progress::Done {
                    self.report_done(1);
                    free = Some(residents.swap_remove(turn).runner);
                    continue;
                }
                turn += 1;
                yields = yields.saturating_add(1);
                if yields % YIELDS_PER_SLICE == 0 && self.workers > 1 {
                    thread::yield_now();
                }
            }
            hint::spin_loop();
        }
        Ok(free)
    }

    #[inline]
    fn resume(
        &self,
        runner: &mut impl BlockRunner,
        index: Dim3,
        mode: &mut FloatMode,
    ) -> Result<Progress, Error> {
        runner.resume(mode).map_err(|fault| self.launch.failure(runner.failed_block(index), fault))
    }

    #[inline]
    fn next_block(&self, chunk: &mut Chunk) -> Option<Dim3> {
        if self.has_failed() {
            return None;
        }
        if chunk.left == 0 {
            *chunk = self.claim(chunk)?;
        }
        let index = chunk.next;
        chunk.next = self.size.index_after(index);
        chunk.left -= 1;
        Some(index)
    }

    /// Chunks grow from one block, so that polling is noticed early, and shrink again towards the end of
    /// the grid, so that the workers finish together.
    fn claim(&self, previous: &Chunk) -> Option<Chunk> {
        self.report_done(previous.size - previous.yielded);
        let share = (self.blocks - previous.end) / (8 * self.workers);
        let polls = self.polls.load(Ordering::Relaxed);
        let size = if polls { 1 } else { share.min(2 * previous.size).clamp(1, MAX_CHUNK) };
        let first = self.claimed.0.fetch_add(size, Ordering::Relaxed);
        let end = self.blocks.min(first + size);
        (first < end).then(|| Chunk {
            next: self.size.index_of(first),
            left: end - first,
            size,
            yielded: 0,
            end,
        })
    }

    fn report_done(&self, blocks: u64) {
        if let Some(observer) = OBSERVER.get() {
            observer.advance(blocks, self.blocks);
        }
    }

    #[inline]
    fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }
}
