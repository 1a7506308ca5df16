//! The sanitizer: an engine that runs the interpreter with a [`Monitor`](crate::interp::monitor::Monitor), which
//! checks each step before it is taken.
//!
//! | where | what it finds |
//! | --- | --- |
//! | `bounds`, with `regions` and `frames` | accesses that are out of bounds, misaligned or to freed memory |
//! | `shadow` | uses of uninitialized memory, and which variable each pointer points into |
//! | `races`, with `look_back` | data races in a launch, and missing waits for asynchronous operations |
//! | `streams` | data races between launches, copies, fills and frees |
//! | `meetings` | divergent barriers and wrong member masks |
//!
//! `inspector` takes each event to them, through `access`, `contents`, `copies`, `waits`, `calls` and `matrix`. What the host does
//! comes through `environment` and `misuse`. A finding is noted in the launch's `scene`, and the launch goes on, but a lane is
//! *refused* an access that is not valid.
//!
//! Where only addresses are checked, [`guards`] do that in compiled code instead.

mod access;
mod bounds;
mod calls;
mod contents;
mod copies;
mod environment;
mod findings;
mod flow;
mod frames;
pub mod guards;
mod inspector;
mod look_back;
mod matrix;
mod meetings;
mod misuse;
mod pages;
mod probe;
mod races;
mod regions;
mod scene;
mod schedule;
mod shadow;
mod streams;
mod textures;
mod traits;
mod waits;
mod wording;

pub use environment::{Environment, Transfer};
pub use findings::{Check, Checks, Finding, Listing, Place, Policy, Suppressions};

use crate::demangle::plain_name;
use crate::interp::Interpreter;
use crate::interp::block::Block;
use guards::{Guards, Referee};
use inspector::{GridState, Inspector};
use ptxaot_runtime::engine::{Arguments, Buffer, Launch, Order};
use ptxaot_runtime::{Error, ErrorCode, LaunchOptions};
use races::Part;
use regions::Regions;
use scene::Scene;
use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::{Arc, MutexGuard, OnceLock};
use traits::Traits;

/// A smaller grid gains little from more workers, and with one its reports always name the same threads.
const LEAST_PARALLEL_BLOCKS: u64 = 16;

/// A module that runs under the checks.
pub struct Sanitized {
    interpreter: Interpreter,
    listing: Listing,
    /// For each kernel.
    traits: Vec<OnceLock<Traits>>,
    environment: Arc<Environment>,
}

/// How a launch has gone.
pub struct Outcome {
    /// With its failure, if it had one.
    pub findings: Vec<Finding>,
    pub end: Result<(), Error>,
}

impl Sanitized {
    /// The kernels of the environment's other modules may use this one's variables, for as long as it lives.
    pub fn new(interpreter: Interpreter, listing: Listing, environment: Arc<Environment>) -> Self {
        environment.regions().add_module(&interpreter.variables);
        let traits = interpreter.kernels.iter().map(|_| OnceLock::new()).collect();
        Self { interpreter, listing, traits, environment }
    }

    fn traits(&self, kernel: usize) -> &Traits {
        let has_lockstep_code = self.listing.module.kernels[kernel].has_lockstep_code;
        self.traits[kernel].get_or_init(|| Traits::of(&self.interpreter.kernels[kernel], has_lockstep_code))
    }

    /// Those whose findings are wanted in this kernel.
    pub fn checks(&self, kernel: usize) -> Checks {
        let (policy, name) = (&self.environment.editor.policy, &self.interpreter.kernels[kernel].name);
        if policy.covers(name) { policy.checks } else { Checks::NONE }
    }

    /// Whether the kernel may run where the sanitizer sees nothing of it. If so, all that it may write now counts as defined.
    pub fn lets_go(&self, kernel: usize, args: &[&[u8]]) -> bool {
        let (traits, mut regions) = (self.traits(kernel), self.environment.regions());
        if self.checks(kernel) != Checks::NONE || traits.uses_heap || regions.has_heap() {
            return false;
        }
        let words = args.iter().flat_map(|value| value.as_chunks().0).map(|&word| u64::from_le_bytes(word));
        regions.define_buffers((!traits.loads_pointers).then(|| words.collect()));
        true
    }

    /// What has come of a launch that was [let go](Self::lets_go).
    pub fn unchecked(&self, kernel: usize, end: Result<(), Error>) -> Outcome {
        self.conclude(kernel, Vec::new(), end)
    }

    /// `task` is its number in the environment's timeline.
    ///
    /// # Safety
    ///
    /// Each buffer that has been allocated and not released is valid for reading and writing.
    pub unsafe fn launch(
        &self,
        kernel: usize,
        options: &LaunchOptions,
        args: &[&[u8]],
        task: Option<u64>,
    ) -> Outcome {
        let name = plain_name(&self.interpreter.kernels[kernel].name);
        let mut launch = match self.prepare(kernel, &name, options, args) {
            Ok(launch) => launch,
            Err(refusal) => return self.unchecked(kernel, Err(refusal)),
        };
        let (environment, seed) = (&*self.environment, self.environment.seed());
        let mut regions = environment.regions();
        regions.retire_modules();
        let is_parallel = seed == 0
            && self.traits(kernel).has_independent_blocks
            && options.grid.volume() >= LEAST_PARALLEL_BLOCKS
            && !(options.cooperative || launch.uses_clusters || regions.has_heap());
        if !is_parallel {
            launch.workers = 1;
        }

        let scene = Scene::new(self, kernel, &launch, seed, task.is_some());
        let task = task.filter(|_| scene.checks.has(Check::Races));
        let end = if is_parallel {
            self.run_in_parallel(&scene, &mut regions)
        } else {
            let end;
            (end, regions) = self.run_alone(&scene, task, regions);
            end
        };
        let mut findings = scene.findings();
        if let Some(task) = task {
            findings.extend(environment.compare(task, scene.footprint(Part::Whole), &regions));
        }
        self.conclude(kernel, findings, end)
    }

    /// Like [`launch`](Self::launch), for a kernel that has been compiled with `guards`.
    ///
    /// # Safety
    ///
    /// Each buffer that is allocated at the start stays valid for as long as the kernel uses it.
    pub unsafe fn launch_guarded(
        &self,
        kernel: usize,
        (compiled, guards): (&ptxaot_runtime::Kernel, &Guards),
        options: &LaunchOptions,
        args: &[&[u8]],
    ) -> Outcome {
        let symbol = &self.interpreter.kernels[kernel].name;
        let name = plain_name(symbol);
        let launch = match self.prepare(kernel, &name, options, args) {
            Ok(launch) => launch,
            Err(refusal) => return self.unchecked(kernel, Err(refusal)),
        };
        self.environment.regions().retire_modules();
        let scene = Scene::new(self, kernel, &launch, 0, false);
        let referee = Referee::new(guards, &scene, &self.environment);
        let link = referee.argument();
        // SAFETY: the caller's promise, and the guards keep the kernel to those buffers.
        let end = unsafe { compiled.launch_with(options, Arguments::Bytes(&[args, &[&link]].concat())) };
        let demangled = |error: Error| Error::new(error.code(), error.to_string().replacen(symbol, &name, 1));
        self.conclude(
            kernel,
            scene.findings(),
            end.map_err(|error| referee.given_up().unwrap_or_else(|| demangled(error))),
        )
    }

    /// `name` is what reports call the kernel.
    fn prepare<'a>(
        &'a self,
        kernel: usize,
        name: &'a str,
        options: &'a LaunchOptions,
        args: &[&[u8]],
    ) -> Result<Launch<'a>, Error> {
        let signature = self.interpreter.kernels[kernel].signature();
        // SAFETY: no argument is a pointer.
        let mut launch = unsafe { Launch::new(&signature, options, Arguments::Bytes(args))? };
        if options.grid.volume() > u32::MAX.into() {
            let why = "the sanitizer takes fewer than 2^32 blocks";
            return Err(launch.refusal(&Error::new(ErrorCode::InvalidConfiguration, why)));
        }
        launch.kernel = name;
        self.environment.note_launch(self.checks(kernel));
        Ok(launch)
    }

    /// The blocks share only the history of global memory.
    fn run_in_parallel(&self, scene: &Scene, regions: &mut Regions) -> Result<(), Error> {
        let (shared, constants) = (Arc::new(std::mem::take(regions)), self.interpreter.variables.constants());
        let end = scene.launch.run_blocks(Order::Rising, |worker, window| {
            let grid = Rc::new(RefCell::new(GridState::new(shared.clone())));
            Block::new(scene.code, scene.launch, constants, worker, window, Inspector::new(scene, grid))
        });
        *regions = Arc::into_inner(shared).expect("the blocks are gone");
        end
    }

    /// On this thread, so that the seed fixes the schedule.
    fn run_alone<'a>(
        &'a self,
        scene: &Scene,
        task: Option<u64>,
        mut regions: MutexGuard<'a, Regions>,
    ) -> (Result<(), Error>, MutexGuard<'a, Regions>) {
        let Scene { code, launch, seed, .. } = *scene;
        let workspace = scene::workspace(&launch.options, launch.env());
        regions.add_workspace(workspace.clone());
        let grid = Rc::new(RefCell::new(GridState::new(std::mem::take(&mut *regions).into())));
        let mut held = Some(regions);
        let swap = |regions: &mut Regions| grid.borrow_mut().swap_regions(regions);
        let progress = || task.map(|task| (task, scene.footprint(Part::Recent)));
        let give_way = || self.environment.give_way(&mut held, swap, progress);
        let block = |shared: Option<&Buffer>| {
            let inspector = Inspector::new(scene, grid.clone());
            Block::new(code, launch, self.interpreter.variables.constants(), 0, shared, inspector)
        };
        let end = panic::catch_unwind(AssertUnwindSafe(|| match launch.uses_clusters {
            true => schedule::run(launch, launch.clusters(), seed, give_way, || {
                launch.new_cluster(&|shared| block(Some(shared)))
            }),
            false => schedule::run(launch, launch.options.grid, seed, give_way, || block(None)),
        }));
        let mut regions = held.expect("it is taken back after giving way");
        swap(&mut regions);
        regions.remove_workspace(workspace);
        let panicked =
            |_| Err(Error::new(ErrorCode::Internal, format!("ptxaot panicked in kernel `{}`", code.name)));
        (end.unwrap_or_else(panicked), regions)
    }

    fn conclude(&self, kernel: usize, mut findings: Vec<Finding>, end: Result<(), Error>) -> Outcome {
        let (editor, code) = (&self.environment.editor, &self.interpreter.kernels[kernel]);
        let failure = end.as_ref().err().filter(|error| error.code().is_kernel_failure());
        findings.extend(failure.map(|error| wording::failure(editor, &self.listing, code, error)));
        editor.publish(&findings);
        Outcome { findings, end }
    }
}
