//! Tells the sanitizer what the program does, and the user what it finds.

use ptxaot_compiler::{self as compiler, Checks, Policy, Sanitizer};
use ptxaot_cuda_core::environment::{self, SanitizerSettings};
use ptxaot_cuda_core::findings::{self, CHECKED};
use ptxaot_cuda_core::log::{self, Level};
use ptxaot_cuda_core::{Observer, Transfer};
use std::fs;
use std::ops::Range;
use std::sync::Once;

#[derive(Clone)]
pub struct Sanitizing {
    pub sanitizer: Sanitizer,
    /// Whether a kernel with a finding fails.
    pub fails_fast: bool,
}

impl Sanitizing {
    pub fn new(settings: &SanitizerSettings) -> Result<Self, String> {
        let checks = match settings.checks.as_str() {
            "1" => Checks::default(),
            list => list.parse().map_err(|why| format!("{} is `{list}`: {why}", environment::SANITIZE))?,
        };
        let mut policy = settings.kernels.lines().fold(Policy::default().checks(checks), Policy::kernel);
        if let Some(path) = &settings.suppressions {
            let text =
                fs::read_to_string(path).map_err(|why| format!("cannot read {}: {why}", path.display()))?;
            policy = policy.suppressions(text.parse().map_err(|why| format!("{}:{why}", path.display()))?);
        }
        let sanitizer = Sanitizer::with_policy(policy.detailed(true));
        sanitizer.set_seed(settings.seed);
        Ok(Self { sanitizer, fails_fast: settings.fails_fast })
    }

    /// Comes after each piece of work, before the program can learn that it is done.
    pub fn report(&self) {
        static HAS_CHECKED: Once = Once::new();

        if self.sanitizer.has_checked() {
            HAS_CHECKED.call_once(|| findings::record(CHECKED));
        }
        for finding in self.sanitizer.take_findings() {
            // The launch itself tells of its failure.
            if finding.check.is_some() && !finding.is_suppressed {
                log::write(Level::Always, &finding);
            }
            findings::record(&finding.encode());
        }
    }
}

impl Observer for Sanitizing {
    fn allocated(&self, name: &str, bytes: Range<usize>, is_initialized: bool) {
        match is_initialized {
            true => self.sanitizer.allocated(name, bytes),
            false => self.sanitizer.allocated_uninitialized(name, bytes),
        }
    }

    fn released(&self, start: usize) {
        self.sanitizer.released(start);
    }

    fn refused_access(&self, bytes: Range<usize>, writes: bool) {
        self.sanitizer.refused_access(bytes, writes);
        self.report();
    }

    fn refused_free(&self, address: usize) {
        self.sanitizer.refused_free(address);
        self.report();
    }

    fn submitted(&self, task: u64, context: u64, after: &[u64], is_transfer: bool) {
        self.sanitizer.submitted(task, context, after, is_transfer);
    }

    fn awaited(&self, tasks: &[u64]) {
        self.sanitizer.awaited(tasks);
    }

    fn is_awaited(&self, task: u64) -> bool {
        self.sanitizer.is_awaited(task)
    }

    fn unawaited(&self, context: u64) -> Vec<u64> {
        self.sanitizer.unawaited(context)
    }

    fn transferred(&self, task: u64, transfer: Transfer) {
        let transfer = match transfer {
            Transfer::Copy { rows, width } => compiler::Transfer::Copy { rows, width },
            Transfer::Fill { rows, width } => compiler::Transfer::Fill { rows, width },
            Transfer::Routine { reads, writes } => compiler::Transfer::Routine { reads, writes },
            Transfer::Wait(address) => compiler::Transfer::Wait(address),
            Transfer::Allocation(start) => compiler::Transfer::Allocation(start),
            Transfer::Free(start) => compiler::Transfer::Free(start),
        };
        self.sanitizer.transferred(task, transfer);
        self.report();
    }
}
