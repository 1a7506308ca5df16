//! The reference interpreter: the oracle of the tests and the baseline of the benchmark.
//!
//! It runs the checked module one instruction of one warp at a time. It shares the runtime's launch,
//! `vprintf` and heap with native code, and no lowering, scheduling or arithmetic. The public
//! modules are what the [sanitizer](crate::sanitize) sees of it.

pub mod alu;
mod atomic;
pub mod block;
mod call;
pub mod cluster;
pub mod code;
pub mod collective;
pub mod copies;
mod decode;
mod device_runtime;
mod execute;
pub mod lanes;
mod layout;
pub mod matrix;
pub mod mbarrier;
pub mod memory;
pub mod monitor;
pub mod registers;
pub mod texture;
pub mod warp;

use crate::ptx::{Module, Variables};
use crate::source::Sources;
use block::Block;
use code::Code;
use ptxaot_runtime::engine::{Arguments, Launch, Order};
use ptxaot_runtime::{Error, LaunchOptions};
use std::sync::Arc;

/// A decoded module.
pub struct Interpreter {
    pub variables: Arc<Variables>,
    /// One for each of the module's.
    pub kernels: Vec<Code>,
}

impl Interpreter {
    pub fn new(module: &Module, sources: &Sources, variables: Arc<Variables>) -> Self {
        let decode = |kernel| decode::kernel(module, kernel, &variables, sources);
        Self { kernels: module.kernels.iter().map(decode).collect(), variables }
    }

    /// # Safety
    ///
    /// All global memory that the kernel reaches is valid for what it does there.
    pub unsafe fn launch(
        &self,
        kernel: usize,
        options: &LaunchOptions,
        args: Arguments,
    ) -> Result<(), Error> {
        let code = &self.kernels[kernel];
        // SAFETY: the caller's promise.
        let launch = unsafe { Launch::new(&code.signature(), options, args)? };
        launch.run_blocks(Order::Rising, |worker, shared| {
            Block::new(code, &launch, self.variables.constants(), worker, shared, ())
        })
    }
}
