//! Runs the tasks that kernels ask for.
//!
//! The launching thread runs one after another: a grid's in the order of its calls, once it has ended, and each with
//! all its descendants before the next. CUDA promises no more. But on a GPU a grid can poll for what its child or its
//! sibling does, so whenever all running grids have stalled, a new thread starts on a task that need not wait for them.

use super::order::{Gridlock, Id, MAX_STALLED, Order, Place};
use super::{Calls, Child, DeviceRuntime, Launchable, Task};
use crate::engine::Fault;
use crate::engine::helper::Helper;
use crate::{Error, ErrorCode, LaunchOptions, Param};
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// Runs a task that has been started, and those that follow it. `None` stands for one that has found no thread.
type Strand<'a> = dyn Fn(Option<(Place, Task)>) + Sync + 'a;

/// Serves one launch of the host's, and all that descend from it.
pub(super) struct Server {
    pub kernels: Vec<Launchable>,
    order: Mutex<Order<Task>>,
    helpers: Mutex<Helpers>,
    has_failed: AtomicBool,
}

#[derive(Default)]
struct Helpers {
    /// It is there for as long as a grid may be running.
    strand: Option<&'static Strand<'static>>,
    /// Those that have not been joined, each with whether it has returned.
    threads: Vec<(Helper, Arc<AtomicBool>)>,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl DeviceRuntime {
    /// Calls `parent`, and `child` for each launch that it or a child makes, with an index into `kernels`. Performs
    /// their copies and fills. Returns when all have ended.
    pub fn serve<E: From<Error> + Send>(
        kernels: Vec<Launchable>,
        options: &LaunchOptions,
        parent: impl FnOnce(&LaunchOptions) -> Result<(), E>,
        child: impl Fn(usize, &LaunchOptions, &[&[u8]]) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let (order, helpers) = (Mutex::new(Order::new()), Mutex::default());
        let server = Arc::new(Server { kernels, order, helpers, has_failed: AtomicBool::new(false) });
        let failure = Mutex::new(None);
        let conclude = |outcome: Result<(), E>| {
            if let Err(error) = outcome {
                lock(&failure).get_or_insert(error);
                server.has_failed.store(true, Ordering::Relaxed);
            }
        };
        let strand = |first: Option<(Place, Task)>| {
            let run = || match first {
                Some(first) => server.run_from(first, options, &child),
                None => {
                    Err(Error::new(ErrorCode::OutOfMemory, "cannot start a thread for a kernel's child")
                        .into())
                }
            };
            conclude(panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| {
                Err(Error::new(ErrorCode::Internal, "ptxaot panicked in a launch from a kernel").into())
            }));
        };

        // SAFETY: the guard joins each thread that has this reference and withdraws it, before `strand` is dropped.
        lock(&server.helpers).strand =
            Some(unsafe { mem::transmute::<&Strand<'_>, &'static Strand<'static>>(&strand) });
        let guard = Closing(&server);
        let (grid, own) = server.open(None, options.clone());
        conclude(parent(&own));
        let next = server.order().end_grid(grid);
        if next.is_some() {
            strand(next);
        }
        drop(guard);
        lock(&failure).take().map_or(Ok(()), Err)
    }

    /// Whether another grid or task of the host's launch has failed, which this grid may be waiting for.
    pub(crate) fn has_failed(&self) -> bool {
        self.server.has_failed.load(Ordering::Relaxed)
    }

    /// The grid has been polling for some time, and has now done so for `rounds` more, in which each of a worker's
    /// blocks has a turn.
    pub fn stall(&self, rounds: usize) -> Result<(), Fault> {
        let mut order = self.server.order();
        order.stall(self.grid);
        let relief = order.relieve(rounds, Instant::now());
        drop(order);
        let task = relief.map_err(|Gridlock| {
            let why = format!(
                "{MAX_STALLED} grids keep polling while another waits to start, and no more can run together"
            );
            Fault::new(ErrorCode::Deadlock, 0, 0, why)
        })?;
        if let Some(task) = task {
            self.server.start_helper(task);
        }
        Ok(())
    }

    /// A block of the grid has ended.
    pub fn advance(&self) {
        self.server.order().advance(self.grid);
    }
}

impl Server {
    pub fn order(&self) -> MutexGuard<'_, Order<Task>> {
        lock(&self.order)
    }

    /// Gives a grid its own view of the device runtime.
    fn open(self: &Arc<Self>, place: Option<Place>, options: LaunchOptions) -> (Id, LaunchOptions) {
        let grid = self.order().open(place);
        let runtime = DeviceRuntime { server: self.clone(), grid, calls: Arc::<Mutex<Calls>>::default() };
        (grid, LaunchOptions { device_runtime: Some(runtime), ..options })
    }

    /// `host` has the options of the host's launch.
    fn run_from<E: From<Error>>(
        self: &Arc<Self>,
        first: (Place, Task),
        host: &LaunchOptions,
        child: impl Fn(usize, &LaunchOptions, &[&[u8]]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut next = Some(first);
        while let Some((place, task)) = next
            && !self.has_failed.load(Ordering::Relaxed)
            && !host.is_interrupted()
        {
            next = match task {
                Task::Wait => self.order().end_task(place),
                Task::Transfer(transfer) => {
                    // SAFETY: whoever made the call has vouched for its arguments.
                    unsafe { transfer.perform()? };
                    self.order().end_task(place)
                }
                Task::Launch(Child { kernel, mut options, params }) => {
                    let value = |param: &Param| &params[param.offset as usize..][..param.size as usize];
                    let values = Vec::from_iter(self.kernels[kernel].params.iter().map(value));
                    (options.stack_size, options.interrupt) = (host.stack_size, host.interrupt.clone());
                    let (grid, options) = self.open(Some(place), options);
                    child(kernel, &options, &values)?;
                    self.order().end_grid(grid)
                }
            };
        }
        Ok(())
    }

    fn start_helper(&self, task: (Place, Task)) {
        let mut helpers = lock(&self.helpers);
        for (thread, _) in helpers.threads.extract_if(.., |(_, is_over)| is_over.load(Ordering::Relaxed)) {
            thread.join();
        }
        let (strand, is_over) = (helpers.strand.expect("a grid is running"), Arc::<AtomicBool>::default());
        let flag = is_over.clone();
        let work = move || {
            strand(Some(task));
            flag.store(true, Ordering::Relaxed);
        };
        match Helper::spawn(0, work) {
            Some(thread) => helpers.threads.push((thread, is_over)),
            None => strand(None),
        }
    }
}

/// Waits for the helpers, any of which may start another before it returns.
struct Closing<'a>(&'a Server);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.has_failed.store(true, Ordering::Relaxed);
        }
        let pop = || lock(&self.0.helpers).threads.pop();
        while let Some((thread, _)) = pop() {
            thread.join();
        }
        lock(&self.0.helpers).strand = None;
    }
}
