//! `CUlinkState`. It gathers its inputs into one image, and they are linked again when that is loaded.

use crate::code::image::{Part, pack};
use crate::device::context::Context;
use crate::error::Result;
use crate::handles::{Handle, Resource, lock};
use std::sync::Mutex;

/// Where the program wants to be told how loading or linking went. Each slot is the address of a word, or zero.
#[derive(Default)]
pub struct Reports {
    pub info: Log,
    pub errors: Log,
    pub time_slot: usize,
}

#[derive(Default)]
pub struct Log {
    pub buffer: usize,
    pub capacity: usize,
    pub size_slot: usize,
}

pub struct Linker {
    pub context: Handle<Context>,
    /// The program keeps these places valid for as long as the linker lives.
    pub options: Reports,
    parts: Mutex<Vec<Part<'static>>>,
    /// Each stays valid until the linker is destroyed.
    outputs: Mutex<Vec<Vec<u8>>>,
}

impl Resource for Linker {
    const NAME: &str = "link state";
}

impl Linker {
    pub fn new(context: Handle<Context>, options: Reports) -> Self {
        Self { context, options, parts: Mutex::default(), outputs: Mutex::default() }
    }

    pub fn add(&self, parts: Vec<Part>) {
        let owned = |part: Part| Part { name: part.name, bytes: part.bytes.into_owned().into() };
        lock(&self.parts).extend(parts.into_iter().map(owned));
    }

    /// Makes an image of the parts, if they pass `check`.
    pub fn complete(&self, check: impl FnOnce(&[Part]) -> Result) -> Result<*const [u8]> {
        let parts = lock(&self.parts);
        check(&parts)?;
        Ok(lock(&self.outputs).push_mut(pack(&parts)).as_slice())
    }
}
