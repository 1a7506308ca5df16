//! What only ptxaot's own crates use. It may change in any release.

pub use super::native::CodeCache;
pub use super::sanitizer::Sanitizer;
pub use super::survey::{Parameter, Surveyed, Unsupported, parameters, survey};
pub use crate::limits::INPUT_BYTES as MAX_INPUT_BYTES;
pub use crate::naming::named;
pub use crate::pipeline::Tally;
pub use crate::source::Location;

use super::{Engine, Error, Input, Instance, Kernel, Options, Program};
use crate::ptx;
use crate::source::container;
use ptxaot_runtime::abi::cluster::Demands;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// Of a module's PTX versions, takes the newest that is supported at or below this target (80 for `sm_80`),
/// or the oldest if all are above it.
pub fn prefer_target(mut input: Input, architecture: u32) -> Input {
    input.preferred_target = Some(architecture);
    input
}

/// For a container: from the least target that every module has PTX for, to the newest that any has.
pub fn targets(container: &[u8]) -> Option<RangeInclusive<u32>> {
    let (mut needed, mut newest) = (0, 0);
    for module in container::open("", container).ok()??.modules {
        let targets = || module.versions.iter().filter_map(|version| Some(version.target?.architecture));
        needed = needed.max(targets().min().unwrap_or(0));
        newest = newest.max(targets().max().unwrap_or(0));
    }
    Some(needed..=newest)
}

/// As [`Program::load`], but each kernel is compiled when it is first launched or [prepared](prepare).
pub fn load_on_demand(
    program: &Program,
    engine: Engine,
    options: &Options,
    cache: Option<Arc<dyn CodeCache>>,
) -> Result<Instance, Error> {
    Instance::new(program, engine, options.host_settings()?, cache)
}

/// Has each compile with these options count its kernels in `tally`.
pub fn count_kernels(mut options: Options, tally: Arc<Tally>) -> Options {
    options.tally = Some(tally);
    options
}

/// Compiles the kernel, unless that has been done or the instance is interpreted.
pub fn prepare(instance: &Instance, kernel: &str) -> Result<(), Error> {
    instance.native().map_or(Ok(()), |native| native.kernel(kernel).map(drop))
}

/// The 80 of the kernel's `.target sm_80`.
pub fn target(kernel: Kernel) -> u32 {
    kernel.kernel.architecture
}

/// What the kernel's directives say of its clusters.
pub fn cluster(kernel: Kernel) -> Demands {
    kernel.kernel.cluster
}

/// The kernels that [`Input::skip_unsupported`](super::Input::skip_unsupported) left out.
pub fn skipped(program: &Program) -> impl ExactSizeIterator<Item = Skipped<'_>> {
    program.module.skipped.iter().map(move |skipped| Skipped { program, skipped })
}

/// A kernel that reaches something unsupported.
#[derive(Clone, Copy)]
pub struct Skipped<'a> {
    program: &'a Program,
    skipped: &'a ptx::Skipped,
}

impl<'a> Skipped<'a> {
    /// The PTX (mangled) name.
    pub fn name(self) -> &'a str {
        &self.program.module.functions[self.skipped.function].name
    }

    /// The error that selecting this kernel would give.
    pub fn error(self) -> Error {
        Error::diagnosed(&self.skipped.reasons.iter().cloned().collect(), &self.program.sources)
    }
}
