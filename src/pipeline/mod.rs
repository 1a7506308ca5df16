//! The whole compiler, from a checked module on. Every stage and every pass is called from this file, in order.

#[cfg(test)]
mod coverage;
mod modules;
mod print;
mod remarks;
mod tally;

pub use modules::{load, loadable, object};
pub use print::{Form, print};
pub use tally::Tally;

use crate::codegen::{Destination, Generators, Request};
use crate::diagnostic::Diagnostic;
use crate::expand::{spell_out_extrema, spell_out_tf32};
use crate::ir::{Function, Sites};
use crate::legalize::legalize;
use crate::lower::{Lowered, Lowerer, assume_block_size, order_relaxed_accesses};
use crate::object::{CodeInfo, CompiledKernel, Positions, Variant, Version};
use crate::opt::Pass;
use crate::ptx;
use crate::regions::{self, Blocks, Region, Regions};
use crate::source::Sources;
use crate::target::{Machine, Target};
use crate::vectorize::{self, Prepared, Vectorized, Widths};
use ptxaot_runtime::abi::WARP_SIZE;
use rayon::prelude::*;
use std::sync::Arc;

/// Each round of simplification exposes less than the one before.
const MAX_ROUNDS: usize = 4;

#[derive(Debug)]
pub struct Settings {
    /// One system, and each CPU level that gets its own code, highest first.
    pub targets: Vec<Target>,
    pub max_lanes: u32,
    /// Regions get the most lanes that they may have, whatever that costs.
    pub forces_lanes: bool,
    pub codegen: Codegen,
    pub skipped: Vec<Pass>,
    pub debug_info: bool,
    pub tally: Option<Arc<Tally>>,
}

/// Which code generators to use. Results are the same, but for the bits of a NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Codegen {
    /// The one with the widest vectors.
    #[default]
    Fastest,
    /// Cranelift alone, whose vectors have 128 bits.
    Cranelift,
}

/// The compiler for one CPU level.
struct Pipeline<'a> {
    module: &'a ptx::Module,
    sources: &'a Sources,
    settings: &'a Settings,
    target: &'a Target,
    machine: Machine,
    generators: Generators,
}

impl<'a> Pipeline<'a> {
    fn new(
        module: &'a ptx::Module,
        sources: &'a Sources,
        settings: &'a Settings,
        target: &'a Target,
        destination: Destination,
    ) -> Result<Self, Diagnostic> {
        let generators = Generators::new(target, destination).map_err(Diagnostic::internal)?;
        let machine = match settings.codegen {
            Codegen::Fastest => Machine::widest(target),
            Codegen::Cranelift => Machine::cranelift(target),
        };
        Ok(Self { module, sources, settings, target, machine, generators })
    }

    fn kernel(&self, kernel: &ptx::Kernel, blocks: Blocks) -> Result<CompiledKernel, Diagnostic> {
        let Lowered { function, sites, .. } = self.scalar_form(kernel)?;
        let Function { local_size, stack_reserve, .. } = function;
        let regions = self.region_form(kernel, function, &sites, blocks);
        let row_widths = vectorize::row_widths(kernel, &regions, &self.machine);
        let positions = self.settings.debug_info.then(|| Positions::new(self.module, self.sources, &sites));
        let compile = |region: &Region| {
            let mut versions = Vec::new();
            for mut version in self.vector_form(region, &sites, &row_widths) {
                self.legal_form(&mut version);
                versions.push(self.machine_code(&version, region, positions.as_ref())?);
            }
            Ok(versions)
        };
        let versions: Result<Vec<_>, String> = regions.regions.par_iter().map(compile).collect();
        let versions = versions.map_err(|problem| self.failure(kernel, &problem))?;
        let lanes: Vec<Vec<u32>> =
            versions.iter().map(|region| region.iter().map(|version| version.code.lanes).collect()).collect();
        let variants = Variant::for_each_width(&row_widths, &lanes);
        let versions = versions.into_iter().flatten().collect();
        let target = self.target.clone();
        Ok(CompiledKernel {
            target,
            regions,
            sites,
            positions,
            local_size,
            stack_reserve,
            versions,
            variants,
        })
    }

    /// One function for one thread.
    fn scalar_form(&self, kernel: &ptx::Kernel) -> Result<Lowered, Diagnostic> {
        let mut lowerer = Lowerer::new(self.module, kernel)?;
        while let Some(mut function) = lowerer.next_function()? {
            // A promoted slot may have held the address of another.
            let mut is_promoting = true;
            while is_promoting {
                self.simplify(&mut function, MAX_ROUNDS);
                self.run(Pass::ResolveAddresses, &mut function);
                self.run(Pass::Dce, &mut function);
                is_promoting = self.run(Pass::PromoteSlots, &mut function);
            }
            lowerer.keep(function);
        }
        let mut lowered = lowerer.link()?;
        let function = &mut lowered.function;
        self.simplify(function, MAX_ROUNDS);
        spell_out_extrema(function);
        self.run(Pass::IfConversion, function);
        if self.run(Pass::NarrowParams, function) {
            self.simplify(function, MAX_ROUNDS);
        }
        self.run(Pass::SplitInductions, function);
        self.run(Pass::RejoinWords, function);
        self.simplify(function, MAX_ROUNDS);
        self.run(Pass::ResolveAddresses, function);
        self.run(Pass::Contraction, function);
        assume_block_size(function, kernel);
        self.run(Pass::CombineMatrices, function);
        spell_out_tf32(function);
        self.run(Pass::Dce, function);
        self.run(Pass::InterleaveLocals, function);
        self.simplify(function, MAX_ROUNDS);
        if self.target.is_weakly_ordered() {
            order_relaxed_accesses(function);
        }
        Ok(lowered)
    }

    /// A function for each cut, which takes one thread to the next.
    fn region_form(
        &self,
        kernel: &ptx::Kernel,
        function: Function,
        sites: &Sites,
        blocks: Blocks,
    ) -> Regions {
        let has_lane_permutes = self.machine.features.lane_permutes && self.settings.max_lanes == WARP_SIZE;
        let mut regions = regions::cut_into_regions(
            function,
            &regions::Settings { kernel, sites, blocks, has_lane_permutes },
        );
        for region in &mut regions.regions {
            let function = &mut region.function;
            self.run(Pass::Dce, function);
            self.run(Pass::EntrySinking, function);
            self.simplify(function, MAX_ROUNDS);
            self.run(Pass::DropIdleSaves, function);
            self.run(Pass::Dce, function);
            self.run(Pass::CombineAccesses, function);
            self.run(Pass::PairCopies, function);
            region.flushes_subnormals = regions::settle_subnormals(function, self.target, &self.machine);
        }
        regions
    }

    /// A loop over lane groups for each of the rows' widths, until one suits all the rest.
    fn vector_form(&self, region: &Region, sites: &Sites, row_widths: &[u32]) -> Vec<Vectorized> {
        let widths = Widths {
            limits: &row_widths.iter().map(|&width| width.min(self.settings.max_lanes)).collect::<Vec<_>>(),
            is_forced: self.settings.forces_lanes,
            machine: self.machine,
        };
        let line = |site| self.sources.line(sites.span(site));
        // This runs for every width that is tried, and later rounds find next to nothing.
        let mut versions = vectorize::fastest_versions(&Prepared::new(region, &line), &widths, |function| {
            self.simplify(function, 1);
            self.run(Pass::Licm, function);
            self.simplify(function, 1);
            self.run(Pass::ColdSinking, function);
            self.run(Pass::Dce, function);
            self.run(Pass::SplitLiveRanges, function);
        });
        // After the choice of width: the model takes all loops to be equally long, so one loop fewer would tip it.
        for Vectorized { function, .. } in &mut versions {
            if self.run(Pass::RerollLoops, function) {
                self.run(Pass::Dce, function);
            }
        }
        versions
    }

    /// The same loop, with only the operations of its machine.
    fn legal_form(&self, version: &mut Vectorized) {
        if legalize(&mut version.function, &self.machine) {
            version.function.verify("legalization");
            self.run(Pass::Dce, &mut version.function);
        }
    }

    fn machine_code(
        &self,
        version: &Vectorized,
        region: &Region,
        positions: Option<&Positions>,
    ) -> Result<Version, String> {
        let code = self.generators.compile(self.request(version, region))?;
        let trail = positions.zip(code.trail.as_ref());
        let debug = trail.map(|(positions, trail)| CodeInfo::new(&version.function, positions, trail));
        Ok(Version { code, debug })
    }

    /// Folds, shares and removes what it can, in any form.
    fn simplify(&self, function: &mut Function, max_rounds: usize) {
        for _ in 0..max_rounds {
            let merged_values = self.run(Pass::Gvn, function);
            self.run(Pass::Dce, function);
            let merged_blocks = self.run(Pass::SimplifyCfg, function);
            if !merged_values && !merged_blocks {
                break;
            }
        }
    }

    fn run(&self, pass: Pass, function: &mut Function) -> bool {
        if self.settings.skipped.contains(&pass) {
            return false;
        }
        let changed = pass.run(function);
        function.verify(format_args!("{pass:?}"));
        changed
    }

    fn request<'f>(&self, version: &'f Vectorized, region: &Region) -> Request<'f> {
        let debug_from = self.settings.debug_info.then(|| region.own_site());
        Request {
            function: &version.function,
            generator: self.machine.generator,
            flushes_subnormals: region.flushes_subnormals,
            debug_from,
        }
    }

    fn failure(&self, kernel: &ptx::Kernel, problem: &str) -> Diagnostic {
        let span = self.module.functions[kernel.function].span;
        Diagnostic::internal(format!("cannot generate code for this kernel: {problem}")).at(span)
    }
}
