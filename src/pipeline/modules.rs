//! Runs the pipeline for each kernel and CPU level, in parallel, and makes one object of the results.

use super::{Pipeline, Settings};
use crate::codegen::Destination;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::ir::Symbol;
use crate::object::{self, Loaded, Parts};
use crate::ptx;
use crate::regions::Blocks;
use crate::source::Sources;
use rayon::prelude::*;

/// An object file that exports `{name}_module`.
pub fn object(
    module: &ptx::Module,
    sources: &Sources,
    settings: &Settings,
    name: &str,
) -> Result<Vec<u8>, Diagnostics> {
    object::check_variables(module, &settings.targets[0])?;
    assemble(module, &module.kernels, sources, settings, Destination::Object, name)
}

/// An object for [`load`], with one kernel and no variables.
pub fn loadable(
    module: &ptx::Module,
    sources: &Sources,
    settings: &Settings,
    kernel: &ptx::Kernel,
) -> Result<Vec<u8>, Diagnostics> {
    assemble(module, std::slice::from_ref(kernel), sources, settings, Destination::Process, "loaded")
}

/// `address` tells where the module's variables are.
pub fn load(
    object: &[u8],
    name: &str,
    settings: &Settings,
    address: &dyn Fn(Symbol) -> u64,
) -> Result<Loaded, Diagnostic> {
    object::load(object, name, &settings.targets[0], address)
        .map_err(|error| Diagnostic::unplaced(format!("cannot load `{name}`: {error}")))
}

fn assemble(
    module: &ptx::Module,
    kernels: &[ptx::Kernel],
    sources: &Sources,
    settings: &Settings,
    destination: Destination,
    name: &str,
) -> Result<Vec<u8>, Diagnostics> {
    let pipeline = |target| Pipeline::new(module, sources, settings, target, destination);
    let pipelines: Vec<_> = settings.targets.iter().map(pipeline).collect::<Result<_, _>>()?;
    let kernels = each_kernel(kernels, settings, |kernel| {
        let mut compilations = Vec::new();
        for pipeline in &pipelines {
            let usual = pipeline.kernel(kernel, Blocks::Usual)?;
            let other = (usual.regions.warp_widths != 0).then(|| pipeline.kernel(kernel, Blocks::Any));
            compilations.push(usual);
            compilations.extend(other.transpose()?);
        }
        Ok((kernel, compilations))
    })?;
    let parts = Parts { module, sources, kernels: &kernels };
    object::write(&parts, &settings.targets[0], destination, name)
        .map_err(|error| Diagnostic::internal(format!("cannot write the object: {error}")).into())
}

pub(super) fn each_kernel<'a, T: Send>(
    kernels: &'a [ptx::Kernel],
    settings: &Settings,
    work: impl Fn(&'a ptx::Kernel) -> Result<T, Diagnostic> + Sync + Send,
) -> Result<Vec<T>, Diagnostics> {
    let tally = settings.tally.clone().unwrap_or_default();
    tally.expect(kernels.len());
    let counted = |kernel| {
        let result = work(kernel);
        tally.finish_one();
        result
    };
    let results: Vec<_> = kernels.par_iter().map(counted).collect();
    let diagnostics: Diagnostics =
        results.iter().filter_map(|result| result.as_ref().err().cloned()).collect();
    diagnostics.or_value(results.into_iter().flatten().collect())
}
