//! `CUlinkState`. It gathers its inputs into one image, and they are linked again when that is loaded.

use crate::context::Context;
use crate::error::Result;
use crate::ffi::JitOptions;
use crate::handles::{Handle, Resource, lock};
use crate::image::{Part, pack};
use std::sync::Mutex;

pub struct Linker {
    pub context: Handle<Context>,
    /// The options that it was made with, which the program keeps valid for as long as it lives.
    pub options: JitOptions,
    parts: Mutex<Vec<Part>>,
    /// Each stays valid until the linker is destroyed.
    outputs: Mutex<Vec<Vec<u8>>>,
}

impl Resource for Linker {
    const NAME: &str = "link state";
}

impl Linker {
    pub fn new(context: Handle<Context>, options: JitOptions) -> Self {
        Self { context, options, parts: Mutex::default(), outputs: Mutex::default() }
    }

    pub fn add(&self, parts: Vec<Part>) {
        lock(&self.parts).extend(parts);
    }

    /// Makes an image of the parts, if they pass `check`.
    pub fn complete(&self, check: impl FnOnce(&[Part]) -> Result) -> Result<*const [u8]> {
        let parts = lock(&self.parts);
        check(&parts)?;
        Ok(lock(&self.outputs).push_mut(pack(&parts)).as_slice())
    }
}
