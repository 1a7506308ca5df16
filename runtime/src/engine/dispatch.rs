//! Hands a grid's blocks to the workers.
//!
//! Workers claim blocks in order, so the first unfinished one is always running, and a block may wait for any
//! earlier one. To wait for a later one it must be resident together with it: a worker whose blocks all
//! yield takes on another: at once in a cooperative launch, soon while it holds fewer than a GPU's
//! multiprocessor would, and otherwise when its patience ends.
//!
//! A cluster counts as one block here.

use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::courtesy::Courtesy;
use super::{BlockRunner, FloatEnvironment, GUARD, Launch, OBSERVER, Progress, process};
use crate::{Dim3, Error, ErrorCode};

/// The most blocks that a worker claims at once.
const MAX_CHUNK: u64 = 1024;
/// How long a worker's one block polls before it is joined by another that a GPU would have started already.
/// It is longer than most waits for an earlier block, which more blocks would only make longer.
const SHORT_PATIENCE: Duration = Duration::from_micros(50);
/// How long a worker's blocks poll before it takes on one that it need not hold.
const PATIENCE: Duration = Duration::from_millis(10);
/// How long they poll before other grids of the device runtime may start, which they may be waiting for.
const STALL: Duration = Duration::from_micros(200);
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
        let mut mode = FloatEnvironment::enter();
        let mut chunk = Chunk { next: Dim3::new(0, 0, 0), left: 0, size: 0, yielded: 0, end: 0 };
        let mut residents = Vec::new();
        let mut courtesy = Courtesy::new(self.launch.workers);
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
                if let Some(runner) = spare.take() {
                    residents.push(Resident { index, runner });
                }
            }
            if !residents.is_empty() {
                let patience = self.patience(residents.len());
                spare = self.take_turns(&mut residents, patience, &mut courtesy, &mut mode)?.or(spare);
            }
        }
        self.take_turns(&mut residents, Duration::MAX, &mut courtesy, &mut mode)?;
        Ok(())
    }

    /// How long to poll before taking on a block beside these.
    fn patience(&self, residents: usize) -> Duration {
        // Beyond its share a worker waits, as the others may only be late.
        if self.launch.options.cooperative {
            let has_share = residents as u64 >= self.blocks.div_ceil(self.workers);
            if has_share { PATIENCE } else { Duration::ZERO }
        } else if residents < self.launch.occupancy() {
            // Each block that has not ended the wait makes it likelier that all are needed.
            SHORT_PATIENCE / (residents * residents) as u32
        } else if residents < MAX_RESIDENT {
            PATIENCE
        } else {
            Duration::MAX
        }
    }

    /// Resumes each block in turn until none is left or `patience` ends. Returns a runner that came free.
    fn take_turns<R: BlockRunner>(
        &self,
        residents: &mut Vec<Resident<R>>,
        patience: Duration,
        courtesy: &mut Courtesy,
        mode: &mut FloatEnvironment,
    ) -> Result<Option<R>, Error> {
        if residents.is_empty() || patience.is_zero() {
            return Ok(None);
        }
        let (mut free, mut turn) = (None, 0);
        let mut waiting_since = None;
        courtesy.restart();
        while !residents.is_empty() && !self.must_stop() {
            let Resident { index, runner } = &mut residents[turn];
            if self.resume(runner, *index, mode)? == Progress::Done {
                self.report_done(1);
                free = Some(residents.swap_remove(turn).runner);
                (waiting_since, turn) = (None, if turn < residents.len() { turn } else { 0 });
                courtesy.restart();
                continue;
            }
            turn = (turn + 1) % residents.len();
            let now = Instant::now();
            let waited = now - *waiting_since.get_or_insert(now);
            if let Some(runtime) = self.launch.options.device_runtime.as_ref().filter(|_| waited >= STALL) {
                runtime.stall();
            }
            if waited >= patience {
                // The blocks that had no turn are first next time.
                residents.rotate_left(turn);
                break;
            }
            if turn == 0 {
                courtesy.offer_if_due(now);
            }
        }
        Ok(free)
    }

    #[inline]
    fn resume(
        &self,
        runner: &mut impl BlockRunner,
        index: Dim3,
        mode: &mut FloatEnvironment,
    ) -> Result<Progress, Error> {
        let outcome = match GUARD.get() {
            None => runner.resume(mode),
            Some(guard) => {
                let mut outcome = Ok(Progress::Done);
                guard(&mut || outcome = runner.resume(mode))
                    .map_err(|address| self.launch.bad_access(index, address))?;
                outcome
            }
        };
        outcome.map_err(|fault| self.launch.failure(runner.failed_block(index), fault))
    }

    #[inline]
    fn next_block(&self, chunk: &mut Chunk) -> Option<Dim3> {
        if self.must_stop() {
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
    fn must_stop(&self) -> bool {
        self.failure.get().is_some() || self.launch.options.is_interrupted()
    }
}
