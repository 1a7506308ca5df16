//! The sanitizer: an engine that runs the interpreter with a [`Monitor`](crate::interp::monitor::Monitor), which
//! checks each step before it is taken.
//!
//! | where | what it finds |
//! | --- | --- |
//! | `bounds`, with `regions` and `frames` | accesses that are out of bounds, misaligned or to freed memory |
//! | `shadow` | uses of uninitialized memory, and which variable each pointer points into |
//! | `races` | data races, and missing waits for asynchronous operations |
//! | `meetings` | divergent barriers and wrong member masks |
//!
//! `inspector` takes each event to them, through `access`, `copies`, `waits`, `calls` and `matrix`. A launch runs on the
//! calling thread alone, so that a seed fixes its `schedule`.

mod access;
mod bounds;
mod calls;
mod copies;
mod flow;
mod frames;
mod inquiry;
mod inspector;
mod matrix;
mod meetings;
mod pages;
mod probe;
mod races;
mod regions;
mod report;
mod schedule;
mod shadow;
mod waits;

use crate::interp::Interpreter;
use crate::interp::block::Block;
use crate::ptx::Origins;
use inspector::{Inspector, Scene};
use ptxaot_runtime::engine::{Arguments, Buffer, Launch};
use ptxaot_runtime::{Error, ErrorCode, LaunchOptions};
use regions::Regions;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};

/// What the sanitized modules of one program share.
#[derive(Default)]
pub struct Environment {
    seed: AtomicU64,
    /// A launch holds the lock while it runs, so nothing is freed under it.
    regions: Mutex<Regions>,
    /// Held while waiting for the regions, so that a launch which gives way cannot take them straight back.
    queue: Mutex<()>,
}

impl Environment {
    pub fn set_seed(&self, seed: u64) {
        self.seed.store(seed, Relaxed);
    }

    pub fn allocated(&self, name: &str, bytes: Range<u64>) {
        self.regions().add_buffer(name, bytes);
    }

    pub fn released(&self, start: u64) {
        self.regions().release_buffer(start);
    }

    fn regions(&self) -> MutexGuard<'_, Regions> {
        let _first_in_line = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        self.regions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets another thread have the regions for a turn, if one is waiting. The launch may be waiting for what that does.
    fn give_way<'a>(&'a self, scene: &Scene, held: &mut Option<MutexGuard<'a, Regions>>) {
        let is_awaited = matches!(self.queue.try_lock(), Err(TryLockError::WouldBlock));
        if let Some(mut regions) = held.take_if(|_| is_awaited) {
            scene.swap_regions(&mut regions);
            drop(regions);
            scene.swap_regions(held.insert(self.regions()));
        }
    }
}

/// A module that runs under the checks.
pub struct Sanitized {
    interpreter: Interpreter,
    origins: Origins,
    environment: Arc<Environment>,
}

impl Sanitized {
    /// The kernels of the environment's other modules may use this one's variables, for as long as it lives.
    pub fn new(interpreter: Interpreter, origins: Origins, environment: Arc<Environment>) -> Self {
        environment.regions().add_module(&interpreter.variables);
        Self { interpreter, origins, environment }
    }

    /// # Safety
    ///
    /// Each buffer that has been allocated and not released is valid for reading and writing.
    pub unsafe fn launch(
        &self,
        kernel: usize,
        options: &LaunchOptions,
        args: Arguments,
    ) -> Result<(), Error> {
        let code = &self.interpreter.kernels[kernel];
        // SAFETY: the caller's promise.
        let mut launch = unsafe { Launch::new(&code.signature(), options, args)? };
        launch.workers = 1;
        if options.grid.volume() > u32::MAX.into() {
            let why = "the sanitizer takes fewer than 2^32 blocks";
            return Err(launch.refusal(&Error::new(ErrorCode::InvalidConfiguration, why)));
        }
        let mut regions = self.environment.regions();
        regions.retire_modules();

        let seed = self.environment.seed.load(Relaxed);
        let scene = Scene::new(code, &launch, &self.origins, seed, std::mem::take(&mut regions));
        let (constants, mut held) = (self.interpreter.variables.constants(), Some(regions));
        let give_way = || self.environment.give_way(&scene, &mut held);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| run(&scene, constants, give_way)));
        *held.expect("it is taken back after giving way") = scene.finish();
        outcome.unwrap_or_else(|_| {
            Err(Error::new(ErrorCode::Internal, format!("ptxaot panicked in kernel `{}`", code.name)))
        })
    }
}

fn run(scene: &Scene, constants: &Buffer, give_way: impl FnMut()) -> Result<(), Error> {
    let Scene { code, launch, seed, .. } = *scene;
    let block =
        |shared: Option<&Buffer>| Block::new(code, launch, constants, 0, shared, Inspector::new(scene));
    if launch.uses_clusters {
        schedule::run(launch, launch.clusters(), seed, give_way, || {
            launch.new_cluster(&|shared| block(Some(shared)))
        })
    } else {
        schedule::run(launch, launch.options.grid, seed, give_way, || block(None))
    }
}
