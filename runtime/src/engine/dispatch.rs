//! Runs the blocks that each worker [claims](super::claims).
//!
//! A block may wait for any earlier one. To wait for a later one it must be resident together with it: a worker whose
//! blocks all yield takes on another: at once in a cooperative launch, soon while it holds fewer than a GPU's
//! multiprocessor would, and otherwise when its patience ends.
//!
//! Blocks that pause form a *convoy*, whose members take turns. So a grid-stride loop walks memory in long runs.
//!
//! A cluster counts as one block here.

use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::claims::{Claims, Order};
use super::courtesy::Courtesy;
use super::{BlockRunner, FloatEnvironment, GUARD, Launch, OBSERVER, Progress, process};
use crate::{Dim3, Error, ErrorCode};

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
        order: Order,
        new_runner: impl Fn(u32) -> Result<R, Error> + Sync,
    ) -> Result<(), Error> {
        let blocks = size.volume();
        let workers = blocks.min(self.workers.into());
        let claims = Claims::new(blocks, workers, order);
        let grid = Grid { launch: self, size, blocks, workers, claims, failure: OnceLock::new() };
        process::get().pool.run(grid.workers as u32, &|worker| {
            let work = || grid.work(worker, || new_runner(worker).map_err(|error| self.refusal(&error)));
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

/// What the workers of a launch share.
struct Grid<'a> {
    launch: &'a Launch<'a>,
    size: Dim3,
    blocks: u64,
    workers: u64,
    claims: Claims,
    failure: OnceLock<Error>,
}

/// A block that has yielded or paused.
struct Resident<R> {
    index: Dim3,
    runner: R,
}

/// What one worker holds.
struct Worker<R> {
    residents: Vec<Resident<R>>,
    /// Those of the residents that are done.
    spare_runners: Vec<R>,
    courtesy: Courtesy,
    mode: FloatEnvironment,
}

impl Grid<'_> {
    fn work<R: BlockRunner>(
        &self,
        number: u32,
        new_runner: impl Fn() -> Result<R, Error>,
    ) -> Result<(), Error> {
        if let Some(observer) = OBSERVER.get() {
            observer.enter();
        }
        let mut worker = Worker {
            residents: Vec::new(),
            spare_runners: Vec::new(),
            courtesy: Courtesy::new(self.launch.workers),
            mode: FloatEnvironment::enter(),
        };
        let mut next_runner = None;
        for chunk in self.claims.chunks(number) {
            let (mut index, mut done) = (self.size.index_of(chunk.start), 0);
            for _ in chunk {
                if self.must_stop() {
                    return Ok(());
                }
                let runner = match &mut next_runner {
                    Some(runner) => runner,
                    None => next_runner.insert(worker.spare_runners.pop().map_or_else(&new_runner, Ok)?),
                };
                runner.start(index);
                let progress = self.resume(runner, index, &mut worker.mode)?;
                if progress == Progress::Done {
                    done += 1;
                } else {
                    worker.residents.extend(next_runner.take().map(|runner| Resident { index, runner }));
                }
                if progress == Progress::Yielded {
                    self.claims.note_polling();
                }
                let held = worker.residents.len();
                if held > 0 && (progress != Progress::Paused || held >= self.convoy_size()) {
                    self.take_turns(&mut worker, self.patience(held))?;
                }
                index = self.size.index_after(index);
            }
            self.report_done(done);
        }
        self.take_turns(&mut worker, Duration::MAX)
    }

    /// At most the blocks that a multiprocessor holds, and such that a worker's share makes even convoys.
    fn convoy_size(&self) -> usize {
        let share = self.blocks.div_ceil(self.workers) as usize;
        share.div_ceil(share.div_ceil(self.launch.occupancy()))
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

    /// Resumes each resident in turn until none is left, or they have polled for `patience` and none has ended.
    fn take_turns<R: BlockRunner>(&self, worker: &mut Worker<R>, patience: Duration) -> Result<(), Error> {
        let Worker { residents, spare_runners, courtesy, mode } = worker;
        let (mut turn, mut waiting_since) = (0, None);
        courtesy.restart();
        while !residents.is_empty() && !patience.is_zero() && !self.must_stop() {
            let &mut Resident { index, ref mut runner } = &mut residents[turn];
            let progress = self.resume(runner, index, mode)?;
            if progress == Progress::Done {
                self.report_done(1);
                spare_runners.push(residents.swap_remove(turn).runner);
                waiting_since = None;
                courtesy.restart();
            } else {
                turn += 1;
            }
            if turn == residents.len() {
                turn = 0;
            }
            // A pause ends no wait, as a polling loop may have a grid-stride loop inside.
            if progress != Progress::Yielded {
                continue;
            }
            self.claims.note_polling();
            let now = Instant::now();
            let waited = now - *waiting_since.get_or_insert(now);
            if let Some(runtime) = self.launch.options.device_runtime.as_ref().filter(|_| waited >= STALL) {
                runtime.stall(usize::from(turn == 0)).map_err(|fault| self.launch.failure(index, fault))?;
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
        Ok(())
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

    fn report_done(&self, blocks: u64) {
        if let Some(observer) = OBSERVER.get() {
            observer.advance(blocks, self.blocks);
        }
        if let Some(runtime) = self.launch.options.device_runtime.as_ref().filter(|_| blocks > 0) {
            runtime.advance();
        }
    }

    #[inline]
    fn must_stop(&self) -> bool {
        self.failure.get().is_some() || self.launch.options.is_interrupted()
    }
}
