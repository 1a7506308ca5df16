//! The sanitizer. Its checks are not written yet.

use super::Instance;
use ptxaot_runtime::engine::Arguments;
use ptxaot_runtime::{Error, LaunchOptions};
use std::ops::Range;

pub struct Sanitizer;

impl Sanitizer {
    pub fn new(_seed: u64) -> Self {
        Self
    }

    pub fn allocated(&self, _name: &str, _bytes: Range<u64>) {}

    pub fn released(&self, _start: u64) {}

    pub fn loaded(&self, _instance: &Instance) {}

    /// # Safety
    ///
    /// As for [`Instance::launch`].
    pub unsafe fn launch(
        &self,
        instance: &Instance,
        kernel: &str,
        options: &LaunchOptions,
        args: Arguments,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { instance.launch(kernel, options, args) }
    }
}
