//! Does each piece of work once its dependencies are done. All order in the driver is such dependencies.
//!
//! Two kinds of thread do work. One that [waits](wait) does what it is waiting for, so a launch and a
//! synchronization need no other thread. It never takes anything else, which might in turn be waiting for it.
//!
//! The rest falls to *runners*. While work is being submitted, one of them *watches*: it looks for ready work
//! between short naps, so submitting wakes nobody. When it takes some, another takes over the watch, and is started
//! if need be. So all ready work soon runs, even beside kernels that wait for it. With no work, all runners sleep.

use crate::device::context::Context;
use crate::error::Result;
use crate::handles::lock;
use crate::observer::{Transfer, observer};
use crate::status::Status;
use crate::work::{self, Work};
use std::collections::{BTreeMap, BTreeSet};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

/// How long ready work may lie before a runner finds it.
const NAP: Duration = Duration::from_micros(100);
/// The same while there is work running for every CPU, so that a wide graph does not get a thread for each node.
const CROWDED_NAP: Duration = Duration::from_millis(2);
/// The watch ends after so many naps in which nothing was submitted.
const IDLE_NAPS: u32 = 8;
/// How long a thread polls for another's work before it sleeps: a few times what it costs to wake it.
const POLL_TIME: Duration = Duration::from_micros(50);
/// Eight times the kernels that a GPU runs at once.
const MAX_RUNNERS: usize = 1024;
/// Host functions run on a runner's stack, so it has the usual size of a thread's.
const STACK_SIZE: usize = 8 << 20;
/// A GPU's queues fill up too, and far sooner.
const MAX_PENDING: usize = 1 << 16;

/// Stands for a piece of work, and so for all that it depends on. The default is one that is done.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

impl Ticket {
    /// What the observer knows its work by.
    pub fn task(self) -> u64 {
        self.0
    }

    /// Tells the observer, if there is one, what its work does.
    pub fn report(self, transfer: Transfer) {
        if let Some(observer) = observer() {
            observer.transferred(self.0, transfer);
        }
    }
}

fn tasks(tickets: &[Ticket]) -> Vec<u64> {
    tickets.iter().map(|ticket| ticket.0).collect()
}

struct Task {
    context: Arc<Context>,
    /// `None` once it has been started.
    work: Option<Work>,
    /// What the observer knows it by: its own ticket, or that of the work which it is a part of.
    whole: Ticket,
    dependencies: Vec<Ticket>,
    /// How many of those are not done.
    blockers: usize,
    dependents: Vec<Ticket>,
    has_sleeper: bool,
}

#[derive(PartialEq, Eq)]
enum Watch {
    Vacant,
    /// A runner is on its way.
    Offered,
    Kept,
}

#[derive(PartialEq, Eq)]
enum Phase {
    Running,
    /// The process is exiting, and the program's own code may no longer be able to run.
    Draining,
    /// Work that did not end in time has been given up.
    Abandoned,
}

struct State {
    /// Those that are not done.
    tasks: BTreeMap<Ticket, Task>,
    ready: BTreeSet<Ticket>,
    last: Ticket,
    running: usize,
    runners: usize,
    sleeping_runners: usize,
    watch: Watch,
    phase: Phase,
}

type Guard = MutexGuard<'static, State>;

static STATE: Mutex<State> = Mutex::new(State {
    tasks: BTreeMap::new(),
    ready: BTreeSet::new(),
    last: Ticket(0),
    running: 0,
    runners: 0,
    sleeping_runners: 0,
    watch: Watch::Vacant,
    phase: Phase::Running,
});
/// Counts the tasks that have been done, for polling without the lock.
static COMPLETIONS: AtomicU64 = AtomicU64::new(0);
static TASK_DONE: Condvar = Condvar::new();
static WATCH_OFFERED: Condvar = Condvar::new();
static NAP_CUT_SHORT: Condvar = Condvar::new();

/// Has `work` done after all of `dependencies`.
pub fn submit(context: &Arc<Context>, dependencies: Vec<Ticket>, work: Work) -> Ticket {
    submit_within(None, context, dependencies, work)
}

/// The same for a part of work that is running, and that will [`wait`] for it. The observer sees only that `whole`,
/// since all that comes after it has been submitted already.
pub fn submit_within(
    whole: Option<Ticket>,
    context: &Arc<Context>,
    mut dependencies: Vec<Ticket>,
    work: Work,
) -> Ticket {
    let mut state = lock(&STATE);
    state.last.0 += 1;
    let ticket = state.last;
    if let Some(observer) = observer().filter(|_| whole.is_none()) {
        observer.submitted(
            ticket.0,
            context.handle.number() as u64,
            &tasks(&dependencies),
            work.is_transfer(),
        );
    }
    dependencies.retain(|dependency| state.tasks.contains_key(dependency));
    for dependency in &dependencies {
        state.task(*dependency).dependents.push(ticket);
    }
    let (context, work, blockers) = (context.clone(), Some(work), dependencies.len());
    let whole = whole.unwrap_or(ticket);
    let task =
        Task { context, work, whole, dependencies, blockers, dependents: Vec::new(), has_sleeper: false };
    state.tasks.insert(ticket, task);
    if blockers == 0 && state.unblock(ticket) {
        state.complete(ticket);
    }
    state.fill_watch();
    ticket
}

/// Whether the program is so far ahead that it should wait.
pub fn is_full() -> bool {
    lock(&STATE).tasks.len() > MAX_PENDING
}

/// All the context's work that is not [settled](is_settled), or some that comes after it.
pub fn pending(context: &Context) -> Vec<Ticket> {
    let state = lock(&STATE);
    let tasks = state.tasks.iter().filter(|(_, task)| task.context.handle == context.handle);
    let unawaited = observer().map(|observer| observer.unawaited(context.handle.number() as u64));
    tasks.map(|(&ticket, _)| ticket).chain(unawaited.into_iter().flatten().map(Ticket)).collect()
}

pub fn is_done(ticket: Ticket) -> bool {
    !lock(&STATE).tasks.contains_key(&ticket)
}

/// Whether it need no longer be depended on. To an observer it must be until the program knows that it is done.
pub fn is_settled(ticket: Ticket) -> bool {
    is_done(ticket) && observer().is_none_or(|observer| observer.is_awaited(ticket.0))
}

/// The program has learned that `tickets` are done.
pub fn note_awaited(tickets: &[Ticket]) {
    if let Some(observer) = observer() {
        observer.awaited(&tasks(tickets));
    }
}

/// Returns when all of `tickets` are done, even if that is because a kernel has failed.
pub fn wait(tickets: &[Ticket]) -> Result {
    refuse_in_host_code()?;
    let mut state = lock(&STATE);
    for &ticket in tickets.iter().rev() {
        state = help(state, ticket);
        let mut deadline = None;
        while state.tasks.contains_key(&ticket) {
            if state.phase == Phase::Abandoned {
                return Err(Status::DEINITIALIZED.into());
            }
            state.fill_watch();
            if deadline.is_none() && !state.ready.is_empty() {
                NAP_CUT_SHORT.notify_one();
            }
            let deadline = *deadline.get_or_insert_with(|| Instant::now() + POLL_TIME);
            if Instant::now() < deadline {
                state = poll(state, deadline);
            } else {
                state.task(ticket).has_sleeper = true;
                state = TASK_DONE.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
        }
    }
    state.fill_watch();
    note_awaited(tickets);
    Ok(())
}

/// A host function that waited for its own stream would never return.
pub fn refuse_in_host_code() -> Result {
    if work::is_in_host_code() {
        return Err(Status::NOT_PERMITTED.because("a host function or a callback cannot call CUDA"));
    }
    Ok(())
}

/// At exit, gives the pending work some time to end. If it does not, nothing more is started or awaited.
pub fn drain(patience: Duration) {
    let deadline = Instant::now() + patience;
    let mut state = lock(&STATE);
    state.phase = Phase::Draining;
    NAP_CUT_SHORT.notify_one();
    while let Some(mut last) = state.tasks.last_entry() {
        let Some(left) = deadline.checked_duration_since(Instant::now()) else {
            state.phase = Phase::Abandoned;
            return TASK_DONE.notify_all();
        };
        last.get_mut().has_sleeper = true;
        state = TASK_DONE.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0;
    }
    state.phase = Phase::Running;
}

/// Does `goal` and what it depends on, until it comes to something that is another thread's to do.
fn help(mut state: Guard, goal: Ticket) -> Guard {
    let (mut current, mut postponed) = (Some(goal), Vec::new());
    while let Some(ticket) = current.filter(|_| state.phase != Phase::Abandoned) {
        match state.tasks.get_mut(&ticket) {
            None => current = postponed.pop(),
            Some(task) if task.blockers > 0 => {
                // Each is followed once, so that a long chain is not walked again for every link.
                let Some(dependency) = task.dependencies.pop() else { break };
                postponed.push(ticket);
                current = Some(dependency);
            }
            Some(task) if task.work.as_ref().is_some_and(|work| !work.is_host_code()) => {
                state = run(state, ticket)
            }
            Some(_) => break,
        }
    }
    state
}

/// Returns when any task is done, or at the deadline.
fn poll(state: Guard, deadline: Instant) -> Guard {
    let seen = COMPLETIONS.load(Ordering::Relaxed);
    drop(state);
    while COMPLETIONS.load(Ordering::Relaxed) == seen && Instant::now() < deadline {
        thread::yield_now();
    }
    lock(&STATE)
}

/// Does a task that is ready.
fn run(mut state: Guard, ticket: Ticket) -> Guard {
    state.ready.remove(&ticket);
    state.running += 1;
    state.fill_watch();
    let is_exiting = state.phase != Phase::Running;
    let task = state.task(ticket);
    let (context, whole, work) =
        (task.context.clone(), task.whole, task.work.take().expect("a ready task has not been started"));
    drop(state);
    if work.is_host_code() {
        // It may tell the program's threads that it has been reached.
        note_awaited(&[ticket]);
    }
    let is_skipped = is_exiting && work.is_host_code();
    if !is_skipped && panic::catch_unwind(AssertUnwindSafe(|| work.run(&context, whole))).is_err() {
        context.fail(Status::UNKNOWN);
    }
    // What it held is free by the time that it counts as done.
    drop(work);
    let mut state = lock(&STATE);
    state.running -= 1;
    state.complete(ticket);
    state
}

impl State {
    fn task(&mut self, ticket: Ticket) -> &mut Task {
        self.tasks.get_mut(&ticket).expect("the task is not done")
    }

    /// Makes a task ready. Returns whether it took no time, and so has been done instead.
    fn unblock(&mut self, ticket: Ticket) -> bool {
        let Task { work, context, .. } = self.task(ticket);
        if let Some(work) = work.take_if(|work| work.is_instant()) {
            work.run(context, ticket);
            return true;
        }
        self.ready.insert(ticket);
        false
    }

    fn complete(&mut self, ticket: Ticket) {
        let (mut next, mut later) = (Some(ticket), Vec::new());
        while let Some(task) = next.and_then(|ticket| self.tasks.remove(&ticket)) {
            if task.has_sleeper {
                TASK_DONE.notify_all();
            }
            for dependent in task.dependents {
                let blockers = &mut self.task(dependent).blockers;
                *blockers -= 1;
                if *blockers == 0 && self.unblock(dependent) {
                    later.push(dependent);
                }
            }
            next = later.pop();
        }
        COMPLETIONS.fetch_add(1, Ordering::Relaxed);
    }

    /// Sees to it that a runner will find the work that is ready.
    fn fill_watch(&mut self) {
        if self.ready.is_empty() || self.watch != Watch::Vacant {
            return;
        }
        if self.sleeping_runners > 0 {
            self.watch = Watch::Offered;
            WATCH_OFFERED.notify_one();
        } else if self.runners < MAX_RUNNERS && start_runner() {
            self.watch = Watch::Offered;
            self.runners += 1;
        }
    }

    fn next_ready(&self) -> Option<Ticket> {
        self.ready.first().copied().filter(|_| self.phase != Phase::Abandoned)
    }
}

/// Returns whether the system had a thread to give. The program's own signals are left to its own threads.
fn start_runner() -> bool {
    let builder = thread::Builder::new().name("ptxaot-stream".into()).stack_size(STACK_SIZE);
    // SAFETY: zeros are a valid set of signals, and this thread's mask, which the new one inherits, is restored.
    unsafe {
        let [mut blocked, mut own] = [mem::zeroed::<libc::sigset_t>(); 2];
        libc::sigfillset(&mut blocked);
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGPROF]
        {
            libc::sigdelset(&mut blocked, signal);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &blocked, &mut own);
        let started = builder.spawn(serve);
        libc::pthread_sigmask(libc::SIG_SETMASK, &own, ptr::null_mut());
        started.is_ok()
    }
}

/// The life of a runner.
fn serve() {
    let cpus = ptxaot_runtime::engine::workers().unwrap_or(1) as usize;
    let mut state = lock(&STATE);
    loop {
        if state.watch != Watch::Kept {
            state = keep_watch(state, cpus);
            if state.next_ready().is_some() {
                while let Some(ticket) = state.next_ready() {
                    state = run(state, ticket);
                }
                continue;
            }
        }
        state.sleeping_runners += 1;
        let is_not_needed = |state: &mut State| state.watch != Watch::Offered;
        state = WATCH_OFFERED.wait_while(state, is_not_needed).unwrap_or_else(PoisonError::into_inner);
        state.sleeping_runners -= 1;
    }
}

/// Returns when there is work to take, or when none has come for some time.
fn keep_watch(mut state: Guard, cpus: usize) -> Guard {
    state.watch = Watch::Kept;
    let mut idle_naps = 0;
    let mut has_work = state.running == 0 && state.next_ready().is_some();
    while !has_work && idle_naps < IDLE_NAPS {
        let (seen, nap) = (state.last, if state.running < cpus { NAP } else { CROWDED_NAP });
        state = NAP_CUT_SHORT.wait_timeout(state, nap).unwrap_or_else(PoisonError::into_inner).0;
        idle_naps = if state.last == seen { idle_naps + 1 } else { 0 };
        has_work = state.next_ready().is_some();
    }
    state.watch = Watch::Vacant;
    state
}
