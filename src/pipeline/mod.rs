//! The whole compiler, from a checked module on. [`Pipeline::kernel`] shows its stages in order.

mod print;

pub use print::{Form, print};

use crate::backend::{Backend, CompiledKernel, Destination, Loaded, Parts, Target, Variant};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::ir::{Cfg, Function, Input, Op, Value};
use crate::lower::lower;
use crate::ptx::{self, Axis};
use crate::regions::{self, Region, Regions};
use crate::source::Sources;
use crate::span::Span;
use crate::vectorize::{Prepared, Vectorized};
use ptxaot_runtime::abi::WARP_SIZE;
use rayon::prelude::*;

/// Blocks with several rows are most often this wide, or a multiple of it.
const USUAL_ROW: u32 = 16;

pub struct Settings {
    pub target: Target,
    pub max_lanes: Option<u32>,
}

/// An object file that exports `{name}_module`.
pub fn object(
    module: &ptx::Module,
    sources: &Sources,
    settings: &Settings,
    name: &str,
) -> Result<Vec<u8>, Diagnostics> {
    let pipeline = Pipeline::new(module, sources, settings, Destination::Object)?;
    pipeline.assemble(|parts| pipeline.backend.object(parts, name))
}

pub fn load(module: &ptx::Module, sources: &Sources, settings: &Settings) -> Result<Loaded, Diagnostics> {
    let pipeline = Pipeline::new(module, sources, settings, Destination::Process)?;
    pipeline.assemble(|parts| pipeline.backend.load(parts))
}

struct Pipeline<'a> {
    module: &'a ptx::Module,
    sources: &'a Sources,
    settings: &'a Settings,
    backend: Backend,
}

impl<'a> Pipeline<'a> {
    fn new(
        module: &'a ptx::Module,
        sources: &'a Sources,
        settings: &'a Settings,
        to: Destination,
    ) -> Result<Self, Diagnostic> {
        Ok(Self {
            module,
            sources,
            settings,
            backend: Backend::new(&settings.target, to).map_err(Diagnostic::unplaced)?,
        })
    }

    fn kernel(&self, kernel: &ptx::Kernel) -> Result<CompiledKernel, Diagnostic> {
        let function = lower(self.module, kernel)?.function;
        let (local_size, row_widths) = (function.local_size, self.row_widths(kernel, &function));
        let regions = self.regions(kernel, function);
        let compile = |region: &Region| {
            let versions = self.vectorize(region, &row_widths);
            versions
                .iter()
                .map(|version| self.backend.compile(&version.function))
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
        Ok(CompiledKernel { regions, local_size, code, variants })
    }

    fn regions(&self, kernel: &ptx::Kernel, function: Function) -> Regions {
        let settings =
            regions::Settings { lockstep: kernel.lockstep, has_fma: self.settings.target.has_fma() };
        regions::cut_into_regions(function, &settings)
    }

    /// The widest groups of each variant. A group never spans two rows, so wider ones would have idle lanes.
    fn row_widths(&self, kernel: &ptx::Kernel, function: &Function) -> Vec<u32> {
        let narrowest = self.settings.target.machine().lanes();
        let reads_row =
            |value: Value| matches!(function[value].op, Op::Input(Input::Thread(Axis::Y | Axis::Z)));
        match kernel.required_block {
            Some([width, ..]) => vec![(1 << width.trailing_zeros().min(WARP_SIZE.ilog2())).max(narrowest)],
            None if function.instructions(&Cfg::new(function)).any(reads_row) => vec![USUAL_ROW, narrowest],
            None => vec![WARP_SIZE],
        }
    }

    /// A version for each of the widths, until one suits all the rest.
    fn vectorize(&self, region: &Region, widths: &[u32]) -> Vec<Vectorized> {
        let line = |span| self.line(span);
        let limits: Vec<u32> =
            widths.iter().map(|&width| width.min(self.settings.max_lanes.unwrap_or(width))).collect();
        Prepared::new(region, &line).best(self.settings.target.machine(), &limits)
    }

    fn assemble<T>(&self, finish: impl FnOnce(&Parts) -> Result<T, String>) -> Result<T, Diagnostics> {
        let kernels = self.each_kernel(|kernel| self.kernel(kernel))?;
        let parts = Parts { module: self.module, kernels: &kernels, line: &|span| self.line(span) };
        Ok(finish(&parts).map_err(Diagnostic::unplaced)?)
    }

    fn each_kernel<T: Send>(
        &self,
        work: impl Fn(&ptx::Kernel) -> Result<T, Diagnostic> + Sync + Send,
    ) -> Result<Vec<T>, Diagnostics> {
        let results: Vec<_> = self.module.kernels.par_iter().map(work).collect();
        let diagnostics: Diagnostics =
            results.iter().filter_map(|result| result.as_ref().err().cloned()).collect();
        diagnostics.or_value(results.into_iter().flatten().collect())
    }

    fn line(&self, span: Span) -> u32 {
        if span == Span::default() { 0 } else { self.sources.location(span).line }
    }

    fn failure(&self, kernel: &ptx::Kernel, problem: &str) -> Diagnostic {
        Diagnostic::unsupported(
            self.module.functions[kernel.function].span,
            format!("Cranelift cannot compile this kernel: {problem}"),
        )
    }
}
