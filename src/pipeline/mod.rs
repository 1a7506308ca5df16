//! The whole compiler, from a checked module on. [`Pipeline::kernel`] shows its stages in order.

mod print;
mod tally;

pub use print::{Form, print};
pub use tally::Tally;

use crate::backend::{self, Backend, CompiledKernel, Destination, Loaded, Parts, Places, Target, Variant};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::ir::{Cfg, Function, Input, Op, Sites, Symbol, Value};
use crate::lower::{Lowered, lower};
use crate::opt;
use crate::ptx::{self, Axis};
use crate::regions::{self, Blocks, Region, Regions};
use crate::source::Sources;
use crate::vectorize::{Prepared, Vectorized};
use ptxaot_runtime::abi::WARP_SIZE;
use rayon::prelude::*;
use std::sync::Arc;

/// Blocks with several rows are most often this wide, or a multiple of it.
const USUAL_ROW: u32 = 16;

#[derive(Debug)]
pub struct Settings {
    /// One system, and each CPU level that gets its own code, highest first.
    pub targets: Vec<Target>,
    pub max_lanes: Option<u32>,
    pub debug_info: bool,
    pub tally: Option<Arc<Tally>>,
}

/// An object file that exports `{name}_module`.
pub fn object(
    module: &ptx::Module,
    sources: &Sources,
    settings: &Settings,
    name: &str,
) -> Result<Vec<u8>, Diagnostics> {
    backend::check_variables(module, &settings.targets[0])?;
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
    backend::load(object, name, &settings.targets[0], address).map_err(Diagnostic::unplaced)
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
    Ok(pipelines[0].backend.object(&parts, name).map_err(Diagnostic::unplaced)?)
}

fn each_kernel<'a, T: Send>(
    kernels: &'a [ptx::Kernel],
    settings: &Settings,
    work: impl Fn(&'a ptx::Kernel) -> Result<T, Diagnostic> + Sync + Send,
) -> Result<Vec<T>, Diagnostics> {
    let tally = settings.tally.clone().unwrap_or_default();
    tally.expect(kernels.len());
    let results: Vec<_> = kernels.par_iter().map(work).inspect(|_| tally.finish_one()).collect();
    let diagnostics: Diagnostics =
        results.iter().filter_map(|result| result.as_ref().err().cloned()).collect();
    diagnostics.or_value(results.into_iter().flatten().collect())
}

/// The compiler for one CPU level.
struct Pipeline<'a> {
    module: &'a ptx::Module,
    sources: &'a Sources,
    settings: &'a Settings,
    target: &'a Target,
    backend: Backend,
}

impl<'a> Pipeline<'a> {
    fn new(
        module: &'a ptx::Module,
        sources: &'a Sources,
        settings: &'a Settings,
        target: &'a Target,
        destination: Destination,
    ) -> Result<Self, Diagnostic> {
        let backend = Backend::new(target, destination, settings.debug_info).map_err(Diagnostic::unplaced)?;
        Ok(Self { module, sources, settings, target, backend })
    }

    fn kernel(&self, kernel: &ptx::Kernel, blocks: Blocks) -> Result<CompiledKernel, Diagnostic> {
        let Lowered { function, sites, .. } = lower(self.module, kernel)?;
        let places = self.settings.debug_info.then(|| Places::new(self.module, self.sources, &sites));
        let Function { local_size, stack_reserve, .. } = function;
        let row_widths = self.row_widths(kernel, &function);
        let regions = self.regions(kernel, function, &sites, blocks);
        let compile = |region: &Region| {
            let versions = self.vectorize(region, &sites, &row_widths);
            versions
                .iter()
                .map(|version| self.backend.compile(&version.function, region.own_site(), places.as_ref()))
                .collect::<Result<Vec<_>, _>>()
        };
        let versions: Result<Vec<_>, String> = regions.regions.par_iter().map(compile).collect();
        let versions = versions.map_err(|problem| self.failure(kernel, &problem))?;

        let mut variants: Vec<Variant> =
            row_widths.iter().map(|&row_multiple| Variant { row_multiple, code: Vec::new() }).collect();
        let mut code = Vec::new();
        for versions in versions {
            for (index, variant) in variants.iter_mut().enumerate() {
                variant.code.push(code.len() + index.min(versions.len() - 1));
            }
            code.extend(versions);
        }
        // Any variant is right for any block, so the last one takes all that are left.
        variants.last_mut().expect("a kernel has a variant").row_multiple = 1;
        Ok(CompiledKernel {
            target: self.target.clone(),
            regions,
            sites,
            places,
            local_size,
            stack_reserve,
            code,
            variants,
        })
    }

    fn regions(
        &self,
        kernel: &ptx::Kernel,
        mut function: Function,
        sites: &Sites,
        blocks: Blocks,
    ) -> Regions {
        if self.target.is_weakly_ordered() {
            opt::order_relaxed_accesses(&mut function);
        }
        let settings = regions::Settings {
            kernel,
            sites,
            blocks,
            has_fma: self.target.has_fma(),
            flushes_before_rounding: self.target.flushes_before_rounding(),
        };
        regions::cut_into_regions(function, &settings)
    }

    /// The widest groups of each variant. A group never spans two rows, so wider ones would have idle lanes.
    fn row_widths(&self, kernel: &ptx::Kernel, function: &Function) -> Vec<u32> {
        let narrowest = self.target.machine().lanes();
        let reads_row =
            |value: Value| matches!(function[value].op, Op::Input(Input::Thread(Axis::Y | Axis::Z)));
        match kernel.required_block {
            Some([width, ..]) => vec![(1 << width.trailing_zeros().min(WARP_SIZE.ilog2())).max(narrowest)],
            None if function.instructions(&Cfg::new(function)).any(reads_row) => vec![USUAL_ROW, narrowest],
            None => vec![WARP_SIZE],
        }
    }

    /// A version for each of the widths, until one suits all the rest.
    fn vectorize(&self, region: &Region, sites: &Sites, widths: &[u32]) -> Vec<Vectorized> {
        let line = |site| self.sources.line(sites.span(site));
        let limits: Vec<u32> =
            widths.iter().map(|&width| width.min(self.settings.max_lanes.unwrap_or(width))).collect();
        Prepared::new(region, &line).best(self.target.machine(), &limits)
    }

    fn failure(&self, kernel: &ptx::Kernel, problem: &str) -> Diagnostic {
        Diagnostic::unsupported(
            self.module.functions[kernel.function].span,
            format!("Cranelift cannot compile this kernel: {problem}"),
        )
    }
}
