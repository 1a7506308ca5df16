//! The process's worker threads.
//!
//! A launching thread posts a job and works on it itself. Idle helpers join it for as long as it is posted,
//! so a job never waits for a helper to wake, and any number of threads can launch at once.

use std::num::NonZero;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, hint, mem, ptr, thread};

use super::helper::Helper;
use crate::{Error, ErrorCode};

const MAX_WORKERS: u32 = 4096;
/// How long a thread polls before it sleeps: a few times what it costs to wake it.
const SPIN_TIME: Duration = Duration::from_micros(100);

/// Takes the index of the worker. If it unwinds on a helper, the process aborts.
type Work<'a> = dyn Fn(u32) + Sync + 'a;

pub struct Pool {
    /// With the thread that launches. Zero until the first launch.
    workers: AtomicU32,
    /// The calls of `run` that may be using helpers.
    running: AtomicU32,
    state: Mutex<State>,
    /// Counts the jobs ever posted, for polling without the lock.
    posts: AtomicU32,
    job_posted: Condvar,
    helper_left: Condvar,
}

struct State {
    /// The jobs, each with the number of helpers that it can still use.
    posted: Vec<(&'static Job<'static>, u32)>,
    helpers: Vec<Helper>,
    /// The helpers must end, and no more may start.
    closed: bool,
    sleeping_helpers: u32,
    sleeping_launchers: u32,
}

struct Job<'a> {
    work: &'a Work<'a>,
    /// The helpers that are in `work`. It changes only under the lock.
    helpers: AtomicU32,
}

struct Withdrawal {
    pool: &'static Pool,
    job: &'static Job<'static>,
}

impl Drop for Withdrawal {
    fn drop(&mut self) {
        self.pool.withdraw(self.job);
        self.pool.running.fetch_sub(1, Ordering::Relaxed);
    }
}

fn worker_count(setting: &str) -> Result<u32, Error> {
    if setting.is_empty() {
        // On Linux this heeds the affinity mask and the quotas of cgroups.
        return Ok(thread::available_parallelism().map_or(1, NonZero::get) as u32);
    }
    setting.parse().ok().filter(|count| (1..=MAX_WORKERS).contains(count)).ok_or_else(|| {
        let message = format!("PTXAOT_THREADS must be a number from 1 to {MAX_WORKERS}, not `{setting}`");
        Error::new(ErrorCode::InvalidConfiguration, message)
    })
}

impl Pool {
    /// Helpers start when a job needs them.
    pub const fn new() -> Self {
        Self {
            workers: AtomicU32::new(0),
            running: AtomicU32::new(0),
            state: Mutex::new(State {
                posted: Vec::new(),
                helpers: Vec::new(),
                closed: false,
                sleeping_helpers: 0,
                sleeping_launchers: 0,
            }),
            posts: AtomicU32::new(0),
            job_posted: Condvar::new(),
            helper_left: Condvar::new(),
        }
    }

    /// The most threads that work on a job. The first call decides.
    pub fn workers(&self) -> Result<u32, Error> {
        if self.workers.load(Ordering::Relaxed) == 0 {
            let count =
                worker_count(env::var_os("PTXAOT_THREADS").unwrap_or_default().to_string_lossy().trim())?;
            let _ = self.workers.compare_exchange(0, count, Ordering::Relaxed, Ordering::Relaxed);
        }
        Ok(self.workers.load(Ordering::Relaxed))
    }

    /// Calls `work` on this thread as worker 0, and on up to `workers - 1` helpers that come in the meantime.
    pub fn run(&'static self, workers: u32, work: &Work<'_>) {
        if workers == 1 {
            return work(0);
        }
        let job = Job { work, helpers: AtomicU32::new(0) };
        // SAFETY: the guard withdraws the job before that is dropped, which ends every use of this reference.
        let posted = unsafe { mem::transmute::<&Job<'_>, &'static Job<'static>>(&job) };
        self.running.fetch_add(1, Ordering::Relaxed);
        let _guard = Withdrawal { pool: self, job: posted };
        self.post(posted, workers - 1);
        work(0);
    }

    /// Ends the helpers, unless a job is running. Later jobs have only the thread that launches them.
    #[cfg_attr(not(unix), expect(dead_code))]
    pub fn close(&self) {
        let is_busy = || self.running.load(Ordering::Relaxed) > 0;
        // A signal handler may call `exit` in a launch that holds the lock.
        if is_busy() {
            return;
        }
        let mut state = self.lock();
        if is_busy() {
            return;
        }
        (state.closed, state.posted) = (true, Vec::new());
        let helpers = mem::take(&mut state.helpers);
        drop(state);
        self.job_posted.notify_all();
        for helper in helpers {
            helper.join();
        }
    }

    fn post(&'static self, job: &'static Job<'static>, helpers: u32) {
        let mut state = self.lock();
        if state.closed {
            return;
        }
        for index in state.helpers.len() as u32 + 1..=helpers {
            // The job needs no particular number of helpers.
            let Some(helper) = Helper::spawn(index, move || self.help(index)) else { break };
            state.helpers.push(helper);
        }
        state.posted.push((job, helpers));
        let sleepers = state.sleeping_helpers;
        drop(state);
        self.posts.fetch_add(1, Ordering::Relaxed);
        if sleepers > helpers {
            for _ in 0..helpers {
                self.job_posted.notify_one();
            }
        } else if sleepers > 0 {
            self.job_posted.notify_all();
        }
    }

    /// Lets no more helpers join `job`, and waits for those that have.
    fn withdraw(&self, job: &'static Job<'static>) {
        self.lock().posted.retain(|&(other, _)| !ptr::eq(other, job));
        let finished = || job.helpers.load(Ordering::Acquire) == 0;
        if !spin_until(finished) {
            let mut state = self.lock();
            state.sleeping_launchers += 1;
            state =
                self.helper_left.wait_while(state, |_| !finished()).unwrap_or_else(PoisonError::into_inner);
            state.sleeping_launchers -= 1;
        }
    }

    fn help(&self, index: u32) {
        while let Some(job) = self.join_job() {
            (job.work)(index);
            let state = self.lock();
            // The job may be gone once this is seen.
            job.helpers.fetch_sub(1, Ordering::Release);
            let awaited = state.sleeping_launchers > 0;
            drop(state);
            if awaited {
                self.helper_left.notify_all();
            }
        }
    }

    /// Waits for a job, until the pool is closed.
    fn join_job(&self) -> Option<&'static Job<'static>> {
        let mut state = self.lock();
        let mut busy_lately = true;
        while !state.closed {
            if let Some((job, vacancies)) = state.posted.iter_mut().find(|(_, vacancies)| *vacancies > 0) {
                *vacancies -= 1;
                job.helpers.fetch_add(1, Ordering::Relaxed);
                return Some(job);
            }
            if busy_lately {
                let seen = self.posts.load(Ordering::Relaxed);
                drop(state);
                busy_lately = spin_until(|| self.posts.load(Ordering::Relaxed) != seen);
                state = self.lock();
            } else {
                state.sleeping_helpers += 1;
                state = self.job_posted.wait(state).unwrap_or_else(PoisonError::into_inner);
                state.sleeping_helpers -= 1;
                busy_lately = true;
            }
        }
        None
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Polls for at most [`SPIN_TIME`], and returns whether `condition` came true.
fn spin_until(condition: impl Fn() -> bool) -> bool {
    let mut deadline = None;
    loop {
        for _ in 0..128 {
            if condition() {
                return true;
            }
            hint::spin_loop();
        }
        let now = Instant::now();
        if now > *deadline.get_or_insert(now + SPIN_TIME) {
            return false;
        }
        // The thread that is awaited may need this CPU.
        thread::yield_now();
    }
}
