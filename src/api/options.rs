//! What code to generate.

use super::Error;
use crate::opt::Pass;
use crate::pipeline::{Codegen, Settings, Tally};
use crate::target::Target;
use ptxaot_runtime::abi::WARP_SIZE;
use std::sync::Arc;

/// What code to generate. The default suits this machine, and objects that get shipped or cached.
///
/// ```
/// let options = ptxaot_compiler::Options::new().cpu("native").max_lanes(8);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    target: Option<String>,
    cpu: Option<String>,
    max_lanes: Option<u32>,
    forces_lanes: bool,
    codegen: Codegen,
    skipped: Vec<Pass>,
    debug_info: bool,
    tally: Option<Arc<Tally>>,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The system that an object is for, such as `x86_64-unknown-linux-gnu`.
    pub fn target(self, triple: impl Into<String>) -> Self {
        Self { target: Some(triple.into()), ..self }
    }

    /// `native`, or a level such as `x86-64-v2`. The default is the host's level, at most `x86-64-v3`.
    ///
    /// A list such as `x86-64-v2,x86-64-v3` gives code for each, and a launch takes the best that its CPU runs.
    pub fn cpu(self, cpu: impl Into<String>) -> Self {
        Self { cpu: Some(cpu.into()), ..self }
    }

    /// The most threads that run together in the lanes of vectors: a power of two up to 32.
    pub fn max_lanes(self, lanes: u32) -> Self {
        Self { max_lanes: Some(lanes), ..self }
    }

    /// Like [`Options::max_lanes`], and every region takes that many if it can, even where fewer should be faster.
    /// This is for testing a width, and for measuring it.
    pub fn force_lanes(self, lanes: u32) -> Self {
        Self { forces_lanes: true, ..self.max_lanes(lanes) }
    }

    /// Which code generators to use.
    pub fn codegen(self, codegen: Codegen) -> Self {
        Self { codegen, ..self }
    }

    /// Leaves out one of the compiler's passes, for its own tests. The passes are not a stable interface.
    #[doc(hidden)]
    pub fn skip(mut self, pass: Pass) -> Self {
        self.skipped.push(pass);
        self
    }

    /// Whether to add line tables and variables, for debuggers and profilers. Results are the same.
    pub fn debug_info(self, debug_info: bool) -> Self {
        Self { debug_info, ..self }
    }

    /// Has each compile count its kernels in `tally`, so that another thread can show its progress.
    pub fn tally(self, tally: Arc<Tally>) -> Self {
        Self { tally: Some(tally), ..self }
    }

    pub(crate) fn settings(&self) -> Result<Settings, Error> {
        if let Some(lanes) = self.max_lanes.filter(|lanes| !lanes.is_power_of_two() || *lanes > WARP_SIZE) {
            return Err(Error::options(format_args!("the lanes must be 1, 2, 4, 8, 16 or 32, not {lanes}")));
        }
        let targets = Target::each(self.target.as_deref(), self.cpu.as_deref()).map_err(Error::options)?;
        Ok(Settings {
            targets,
            max_lanes: self.max_lanes.unwrap_or(WARP_SIZE),
            forces_lanes: self.forces_lanes,
            codegen: self.codegen,
            skipped: self.skipped.clone(),
            debug_info: self.debug_info,
            tally: self.tally.clone(),
        })
    }

    /// The settings for code that runs in this process.
    pub(super) fn host_settings(&self) -> Result<Settings, Error> {
        match &self.target {
            Some(triple) => Err(Error::options(format_args!(
                "a loaded program runs on this machine: leave out the target `{triple}`"
            ))),
            None => self.settings(),
        }
    }
}
