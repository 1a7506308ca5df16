//! Loads a kernel and launches it, as often and under such checks as the options say.

use super::buffers::Buffers;
use super::monitor::{self, Monitor};
use super::repeat::{self, Snapshot};
use super::variables::{Transfers, contents};
use super::{fault, no_thread};
use crate::failure::{Failure, Result};
use crate::sanitize::Sanitizing;
use crate::shared::{Tuning, compiling};
use crate::{files, progress};
use ptxaot_compiler::{Dim3, Instance, LaunchOptions, Loader, Policy, Program, Sanitizer};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{panic, thread};

/// The launching thread runs blocks too, so its stack is as large as a worker's, whatever `ulimit` says.
const STACK_SIZE: usize = 64 << 20;

#[derive(clap::Args)]
pub struct Launcher {
    /// The blocks in the grid
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = dimensions)]
    grid: Dim3,
    /// The threads in each block
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = dimensions)]
    block: Dim3,
    /// The dynamic shared memory of each block
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    pub shared: usize,
    /// The blocks in each cluster, for a kernel whose PTX does not say
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = dimensions)]
    cluster: Option<Dim3>,
    /// Keep every block resident, for a kernel that uses grid.sync()
    #[arg(long)]
    cooperative: bool,
    /// The stack that each thread's recursion and alloca need on a GPU, up to 524288 [default: 8192]
    #[arg(long, value_name = "BYTES")]
    stack_size: Option<usize>,
    /// Launch N times, each from the same arrays and variables, and report the times on standard error. Each takes the next seed
    #[arg(long, value_name = "N")]
    repeat: Option<NonZero<u32>>,
    /// Fail if a launch takes longer than this
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    sanitizing: Sanitizing,
    /// Compiled code, or the reference interpreter. The sanitizer makes its own choice [default: native]
    #[arg(long)]
    engine: Option<Engine>,
    #[command(flatten)]
    tuning: Tuning,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Engine {
    Native,
    Interp,
}

/// A kernel with all that it is given.
pub struct Job<'a> {
    /// The files that the program is from.
    pub paths: &'a [PathBuf],
    pub program: &'a Program,
    pub kernel: &'a str,
    pub values: Vec<Vec<u8>>,
    pub transfers: Transfers<'a>,
}

impl Launcher {
    /// Leaves the results in `buffers`.
    pub fn run(&self, job: &Job, buffers: &mut Buffers) -> Result<()> {
        let Some(checks) = self.sanitizing.checks else { return self.on_large_stack(job, buffers, None) };
        let inputs = Vec::from_iter(job.paths.iter().cloned().chain(buffers.files()));
        let (mut summary, (_, suppressions)) =
            (self.sanitizing.summary(&job.paths[0], &inputs)?, self.sanitizing.suppressions()?);
        let sanitizer = Sanitizer::with_policy(
            Policy::default().checks(checks).suppressions(suppressions).detailed(true),
        );
        let outcome = self.on_large_stack(job, buffers, Some(&sanitizer));
        // A launch's failure has the reports of all its findings.
        sanitizer.take_findings().into_iter().for_each(|finding| summary.add(finding, true));
        match outcome {
            Err(failure) if summary.is_clean() => return Err(failure),
            Err(failure) => _ = failure.report(),
            Ok(()) => {}
        }
        summary.conclude()
    }

    fn on_large_stack(&self, job: &Job, buffers: &mut Buffers, sanitizer: Option<&Sanitizer>) -> Result<()> {
        thread::scope(|scope| {
            let builder = thread::Builder::new().name("ptxaot-0".into()).stack_size(STACK_SIZE);
            let launching = builder
                .spawn_scoped(scope, || self.load_and_launch(job, buffers, sanitizer))
                .map_err(no_thread)?;
            launching.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
        })
    }

    fn load_and_launch(&self, job: &Job, buffers: &mut Buffers, sanitizer: Option<&Sanitizer>) -> Result<()> {
        let (engine, started) = (self.engine(), Instant::now());
        let mut instance = compiling(&self.tuning.options(), |options| {
            let loader = Loader::new(engine, options).specialize(true);
            let instance = sanitizer.into_iter().fold(loader, Loader::sanitizer).load(job.program)?;
            instance.prepare_for(job.kernel, self.block).map(|()| instance)
        })?;
        let loading = started.elapsed();
        job.transfers.copy_in(&mut instance, buffers)?;
        if let Some(sanitizer) = instance.sanitizer() {
            for (name, bytes) in buffers.extents() {
                sanitizer.allocated(&name, bytes);
            }
        }

        let scene = fault::Scene {
            kernel: job.kernel.into(),
            arrays: buffers.extents(),
            is_sanitized: sanitizer.is_some(),
        };
        // The instance is dropped in here, where a heap that the kernel has damaged is still blamed on it.
        let outcome = fault::watch(scene, move || {
            let times = self.launch_repeatedly(job, &mut instance, buffers)?;
            job.transfers.copy_out(&mut instance, buffers).map(|()| times)
        });
        let times = outcome.map_err(no_thread)??;
        if self.repeat.is_some() {
            files::tell(&repeat::summary(loading, times));
        }
        Ok(())
    }

    fn engine(&self) -> ptxaot_compiler::Engine {
        match self.engine {
            None | Some(Engine::Native) => ptxaot_compiler::Engine::Native,
            Some(Engine::Interp) => ptxaot_compiler::Engine::Interpreter,
        }
    }

    /// Returns the time of each launch.
    fn launch_repeatedly(
        &self,
        job: &Job,
        instance: &mut Instance,
        buffers: &mut Buffers,
    ) -> Result<Vec<Duration>> {
        let (count, current) = (self.repeat.map_or(1, NonZero::get), AtomicU32::new(0));
        let mut snapshots = Vec::new();
        if count > 1 {
            each_memory(job, instance, buffers, |_, memory| snapshots.push(Snapshot::of(memory)))?;
        }
        let describe = || match count {
            1 => format!("running: {}", Monitor::get().blocks_done(self.grid)),
            _ => format!(
                "run {} of {count}: {}",
                current.load(Relaxed) + 1,
                Monitor::get().blocks_done(self.grid)
            ),
        };
        let launch = |index: u32| {
            current.store(index, Relaxed);
            if index > 0 {
                each_memory(job, instance, buffers, |number, memory| snapshots[number].restore(memory))?;
            }
            let seed = self.sanitizing.seed.unwrap_or(0).wrapping_add(index.into());
            if let Some(sanitizer) = instance.sanitizer() {
                sanitizer.set_seed(seed);
            }
            self.launch(job, instance).map_err(|failure| match (index, instance.sanitizer().is_some()) {
                (0, _) => failure,
                (_, true) => failure.note(format_args!("that was run {}, with --seed {seed}", index + 1)),
                (_, false) => failure.note(format_args!("that was run {}", index + 1)),
            })
        };
        progress::during(describe, || (0..count).map(launch).collect())
    }

    fn launch(&self, job: &Job, instance: &Instance) -> Result<Duration> {
        let mut options = LaunchOptions::new(self.grid, self.block)
            .dynamic_shared(self.shared)
            .stack_size(self.stack_size.unwrap_or(0))
            .cooperative(self.cooperative);
        options.cluster = self.cluster;
        let (kernel, values) = (job.kernel, Vec::from_iter(job.values.iter().map(Vec::as_slice)));
        let overdue = |limit: Duration| {
            let seconds = limit.as_secs_f64();
            Failure::kernel_failed(format_args!("kernel `{kernel}` timed out after {seconds} s"))
                .note(format_args!("it had got through {}", Monitor::get().blocks_done(self.grid)))
        };
        let timed = || {
            let started = Instant::now();
            // SAFETY: the buffers outlive the launch, and the user trusts the kernel as any program they run.
            unsafe { instance.launch(kernel, &options, &values)? };
            Ok(started.elapsed())
        };
        Monitor::get().follow(|| monitor::within(self.timeout, overdue, timed))
    }
}

/// Numbers and visits all that a launch may leave changed.
fn each_memory(
    job: &Job,
    instance: &mut Instance,
    buffers: &mut Buffers,
    mut visit: impl FnMut(usize, &mut [u8]),
) -> Result<()> {
    let mut number = 0;
    let mut visit = |memory: &mut [u8]| {
        visit(number, memory);
        number += 1;
    };
    buffers.passed().for_each(&mut visit);
    job.program.globals().try_for_each(|global| contents(instance, global.name()).map(&mut visit))
}

fn dimensions(text: &str) -> std::result::Result<Dim3, &'static str> {
    match text.split(',').map(str::parse).collect::<std::result::Result<Vec<u32>, _>>().as_deref() {
        Ok(&[x]) => Ok(Dim3::new(x, 1, 1)),
        Ok(&[x, y]) => Ok(Dim3::new(x, y, 1)),
        Ok(&[x, y, z]) => Ok(Dim3::new(x, y, z)),
        _ => Err("expected one to three numbers with commas between them, such as 16,16"),
    }
}

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a number of seconds above zero, such as 10 or 0.5")
}
