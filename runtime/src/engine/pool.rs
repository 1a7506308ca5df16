//! The process's worker threads.
//!
//! A launching thread posts a job and works on it itself. Idle helpers join it for as long as it is posted,
//! so a job never waits for a helper to wake, and any number of threads can launch at once.

use std::num::NonZero;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, hint, ptr, thread};

use crate::{Error, ErrorCode};

const MAX_WORKERS: u32 = 4096;
/// Generated code can have big frames. Only the pages that it touches cost memory.
const STACK_SIZE: usize = 64 << 20;
/// How long a thread polls before it sleeps: a few times what it costs to wake it.
const SPIN_TIME: Duration = Duration::from_micros(100);

/// Takes the index of the worker. It must not unwind.
type Work<'a> = dyn Fn(u32) + Sync + 'a;

pub struct Pool {
    workers: u32,
    state: Mutex<State>,
    /// Counts the jobs ever posted, for polling without the lock.
    posts: AtomicU32,
    job_posted: Condvar,
    helper_left: Condvar,
}

#[derive(Default)]
struct State {
    /// The jobs, each with the number of helpers that it can still use.
    posted: Vec<(&'static Job<'static>, u32)>,
    started_helpers: u32,
    sleeping_helpers: u32,
    sleeping_launchers: u32,
}

struct Job<'a> {
    work: &'a Work<'a>,
    /// The helpers that are in `work`. It changes only under the lock.
    helpers: AtomicU32,
}

static POOL: AtomicPtr<Pool> = AtomicPtr::new(ptr::null_mut());

/// The pool of this process.
pub fn get() -> Result<&'static Pool, Error> {
    loop {
        // SAFETY: a pool that was stored here is never freed.
        if let Some(pool) = unsafe { POOL.load(Ordering::Acquire).as_ref() } {
            return Ok(pool);
        }
        let pool = Pool::new(worker_count(
            env::var_os("PTXAOT_THREADS").unwrap_or_default().to_string_lossy().trim(),
        )?);
        #[cfg(unix)]
        forget_pool_at_fork();
        // A lock here could be left held by a fork. The loser of a race has started no threads.
        let _ = POOL.compare_exchange(
            ptr::null_mut(),
            ptr::from_ref(pool).cast_mut(),
            Ordering::Release,
            Ordering::Relaxed,
        );
    }
}

fn worker_count(setting: &str) -> Result<u32, Error> {
    if setting.is_empty() {
        return Ok(thread::available_parallelism().map_or(1, NonZero::get) as u32);
    }
    setting.parse().ok().filter(|count| (1..=MAX_WORKERS).contains(count)).ok_or_else(|| {
        let message = format!("PTXAOT_THREADS must be a number from 1 to {MAX_WORKERS}, not `{setting}`");
        Error::new(ErrorCode::InvalidConfiguration, message)
    })
}

/// A child process has none of the helpers, so it needs a pool of its own.
#[cfg(unix)]
fn forget_pool_at_fork() {
    type Handler = Option<extern "C" fn()>;
    unsafe extern "C" {
        safe fn pthread_atfork(prepare: Handler, parent: Handler, child: Handler) -> std::ffi::c_int;
    }
    extern "C" fn forget() {
        POOL.store(ptr::null_mut(), Ordering::Relaxed);
    }
    pthread_atfork(None, None, Some(forget));
}

impl Pool {
    /// A pool for `workers` threads, counting the one that launches. Helpers start when a job needs them.
    pub fn new(workers: u32) -> &'static Self {
        Box::leak(Box::new(Self {
            workers,
            state: Mutex::default(),
            posts: AtomicU32::new(0),
            job_posted: Condvar::new(),
            helper_left: Condvar::new(),
        }))
    }

    pub fn workers(&self) -> u32 {
        self.workers
    }

    /// Calls `work` on this thread as worker 0, and on up to `workers - 1` helpers that come in the meantime.
    pub fn run(&'static self, workers: u32, work: &Work<'_>) {
        if workers == 1 {
            return work(0);
        }
        let job = Job { work, helpers: AtomicU32::new(0) };
        // SAFETY: `work` does not unwind, so `withdraw` outlasts every use of this reference.
        let posted = unsafe { std::mem::transmute::<&Job<'_>, &'static Job<'static>>(&job) };
        self.post(posted, workers - 1);
        work(0);
        self.withdraw(posted);
    }

    fn post(&'static self, job: &'static Job<'static>, helpers: u32) {
        let mut state = self.lock();
        while state.started_helpers < helpers {
            let index = state.started_helpers + 1;
            let builder = thread::Builder::new().name(format!("ptxaot-{index}")).stack_size(STACK_SIZE);
            if builder.spawn(move || self.help(index)).is_err() {
                // The job needs no particular number of helpers.
                break;
            }
            state.started_helpers = index;
        }
        state.posted.push((job, helpers));
        let sleepers = state.sleeping_helpers;
        drop(state);
        self.posts.fetch_add(1, Ordering::Relaxed);
        if sleepers > helpers {
            (0..helpers).for_each(|_| self.job_posted.notify_one());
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
        loop {
            let job = self.join_job();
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

    fn join_job(&self) -> &'static Job<'static> {
        let mut state = self.lock();
        let mut busy_lately = true;
        loop {
            if let Some((job, vacancies)) = state.posted.iter_mut().find(|(_, vacancies)| *vacancies > 0) {
                *vacancies -= 1;
                job.helpers.fetch_add(1, Ordering::Relaxed);
                return job;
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
