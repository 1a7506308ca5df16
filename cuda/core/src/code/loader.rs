//! Where code comes from: the compiler in the drop-in driver, or objects that are linked into the program.

use super::image::Part;
use crate::error::{Error, Result};
use crate::observer::Observer;
use ptxaot_runtime::abi::cluster::Demands;
use ptxaot_runtime::{Dim3, LaunchOptions, Param};
use std::ops::Range;
use std::sync::Arc;

pub trait Loader: Send + Sync {
    /// Links the files of one module. It should put off whatever only some kernels need.
    fn load(&self, parts: &[Part]) -> Result<Box<dyn Program>>;

    /// What must be told of memory and of the order of work.
    fn observer(&self) -> Option<Box<dyn Observer>> {
        None
    }
}

/// A module's code, in no context yet.
pub trait Program: Send + Sync {
    fn summary(&self) -> Summary;

    /// Fails if the kernel of this name turns out to be invalid or unsupported.
    fn entry(&self, kernel: &str) -> Result<Entry>;

    /// Makes a copy of the variables.
    fn instantiate(&self) -> Result<Box<dyn Instance>>;
}

/// A program with its own variables.
pub trait Instance: Send + Sync {
    fn variables(&self) -> Vec<Variable>;

    fn runnable(&self, kernel: &str) -> Result<Arc<dyn Runnable>>;

    /// Its module is unloaded, so its variables may go to another. This may be said more than once.
    fn retire(&self) {}
}

pub trait Runnable: Send + Sync {
    /// Does now whatever compiling a run would do, with one block or with any.
    fn prepare(&self, _block: Option<Dim3>) -> Result {
        Ok(())
    }

    /// Runs the grid to its end, with the bytes of each parameter.
    ///
    /// # Safety
    ///
    /// The kernel reaches only memory that it may use.
    unsafe fn run(
        &self,
        options: &LaunchOptions,
        args: &[&[u8]],
    ) -> std::result::Result<(), ptxaot_runtime::Error>;

    /// The same, as the work that the [`Observer`] knows by this number.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run).
    unsafe fn run_task(
        &self,
        _task: u64,
        options: &LaunchOptions,
        args: &[&[u8]],
    ) -> std::result::Result<(), ptxaot_runtime::Error> {
        // SAFETY: the caller's promise.
        unsafe { self.run(options, args) }
    }
}

/// What is known of a program as soon as it is loaded.
pub struct Summary {
    pub kernels: Vec<String>,
    /// The kernels that cannot run, each with the reason.
    pub left_out: Vec<(String, Error)>,
    /// The greatest of its targets: 80 for `sm_80`.
    pub target: u32,
    /// The bytes of `.const` variables.
    pub constants: usize,
    pub warnings: String,
}

/// A kernel, as its PTX declares it.
pub struct Entry {
    pub params: Vec<Param>,
    pub static_shared: usize,
    pub local_size: usize,
    pub required_block: Option<Dim3>,
    pub max_threads: Option<u32>,
    pub target: u32,
    pub cluster: Demands,
}

pub struct Variable {
    pub name: String,
    pub bytes: Range<usize>,
    pub is_managed: bool,
    /// What it holds the handle of, if it is a reference.
    pub referent: Option<Referent>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Referent {
    Texture,
    Surface,
}
