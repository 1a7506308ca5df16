//! The reference interpreter: the oracle of the tests and the baseline of the benchmark.
//!
//! It runs the checked module one instruction of one warp at a time. It shares the runtime's launch,
//! `vprintf` and heap with native code, and no lowering, scheduling or arithmetic.

mod alu;
mod atomic;
mod block;
mod call;
mod cluster;
mod code;
mod collective;
mod copies;
mod decode;
mod execute;
mod lanes;
mod layout;
mod matrix;
mod mbarrier;
mod memory;
mod monitor;
mod registers;
mod sanitize;
mod variables;
mod warp;

pub use sanitize::Sanitizer;
pub use variables::Variables;

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::ptx::{Module, Origins};
use crate::source::Sources;
use block::Block;
use code::Code;
use ptxaot_runtime::engine::{Arguments, Launch};
use ptxaot_runtime::{Error, ErrorCode, LaunchOptions};
use std::sync::Arc;

/// A decoded module, with its own `.global` and `.const` variables.
pub struct Instance {
    variables: Arc<Variables>,
    kernels: Vec<Code>,
    origins: Origins,
}

impl Instance {
    pub fn new(module: &Module, sources: &Sources) -> Result<Self, Diagnostics> {
        let variables = Variables::new(module)
            .map_err(|error| Diagnostic::unplaced(format!("{error} for the module's variables")))?;
        let decode = |kernel| decode::kernel(module, kernel, &variables, sources);
        let kernels = module.kernels.iter().map(decode).collect();
        Ok(Self { kernels, variables: variables.into(), origins: module.origins.clone() })
    }

    /// # Safety
    ///
    /// All global memory that the kernel reaches is valid for what it does there.
    pub unsafe fn launch(&self, kernel: &str, options: &LaunchOptions, args: Arguments) -> Result<(), Error> {
        let code = self.kernel(kernel)?;
        // SAFETY: the caller's promise.
        let launch = unsafe { Launch::new(&code.signature(), options, args)? };
        launch.run_blocks(|worker, shared| {
            Block::new(code, &launch, self.variables.constants(), worker, shared, ())
        })
    }

    pub fn global(&self, name: &str) -> Result<*mut [u8], Error> {
        self.variables.find(name).ok_or_else(|| not_found("global", name))
    }

    fn kernel(&self, name: &str) -> Result<&Code, Error> {
        self.kernels.iter().find(|code| code.name == name).ok_or_else(|| not_found("kernel", name))
    }
}

fn not_found(what: &str, name: &str) -> Error {
    Error::new(ErrorCode::NotFound, format!("the module has no {what} `{name}`"))
}
