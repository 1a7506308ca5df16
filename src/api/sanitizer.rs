//! Launches under the sanitizer.

use super::{Error, Instance};
use crate::interp;
use ptxaot_runtime::LaunchOptions;
use ptxaot_runtime::engine::{Arguments, on_large_stack};
use std::ops::Range;

/// Runs interpreted kernels under the memory and race checks. It knows the global memory that they may use:
/// what it has been told of, the variables of their modules, and what they allocate. All else is out of bounds.
///
/// Any thread may call any method at any time. Launches take turns.
pub struct Sanitizer(interp::Sanitizer);

impl Sanitizer {
    /// Each `seed` gives one schedule of blocks, warps and divergent lanes. With 0 they run in order.
    pub fn new(seed: u64) -> Self {
        Self(interp::Sanitizer::new(seed))
    }

    /// Kernels may use `bytes` from now on. Reports call them "buffer `name`".
    pub fn allocated(&self, name: &str, bytes: Range<usize>) {
        self.0.allocated(name, bytes.start as u64..bytes.end as u64);
    }

    /// The buffer at `start` has been freed. A use of it is reported until its addresses are allocated again.
    pub fn released(&self, start: usize) {
        self.0.released(start as u64);
    }

    /// Lets the kernels of other instances use this one's variables for as long as it lives. A launch does
    /// this for its own instance.
    pub fn loaded(&self, instance: &Instance) {
        instance.interpreter().into_iter().for_each(|instance| self.0.loaded(instance));
    }

    /// As [`Instance::launch`], for an instance of the interpreter. The first finding ends the launch with an
    /// error of kind [`KernelFailed`](crate::ErrorKind::KernelFailed).
    ///
    /// # Safety
    ///
    /// Each buffer that has been allocated and not released is valid for reading and writing.
    pub unsafe fn launch(
        &self,
        instance: &Instance,
        kernel: &str,
        options: &LaunchOptions,
        args: &[&[u8]],
    ) -> Result<(), Error> {
        let instance =
            instance.interpreter().ok_or_else(|| Error::options("the sanitizer needs the interpreter"))?;
        // SAFETY: the caller's promise.
        Ok(on_large_stack(|| unsafe { self.0.launch(instance, kernel, options, Arguments::Bytes(args)) })?)
    }
}
