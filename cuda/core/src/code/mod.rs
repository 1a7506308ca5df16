//! Code, from an image that a program hands over to the functions that it launches.

pub(crate) mod function;
pub mod image;
pub(crate) mod linker;
mod loader;
pub mod manifest;
pub(crate) mod module;

pub use loader::{Entry, Instance, Loader, Program, Referent, Runnable, Summary, Variable};

use crate::device::capability;
use crate::environment::{COMPUTE_CAPABILITY, Capability};
use crate::error::Result;
use crate::status::Status;
use image::Part;
use std::collections::{BTreeMap, HashMap};
use std::ffi::CString;
use std::sync::{Mutex, OnceLock};

/// The attributes that the program has set on a function or a kernel.
type Preferences = Mutex<BTreeMap<u32, i32>>;

/// A loaded image, which the modules of several contexts may share.
pub(crate) struct Code {
    /// The files that it came from, for messages.
    pub origin: String,
    pub summary: Summary,
    program: Box<dyn Program>,
    /// One for each of the summary's kernels.
    symbols: Vec<Symbol>,
    indices: HashMap<String, usize>,
}

struct Symbol {
    c_name: CString,
    entry: OnceLock<Result<Entry>>,
    /// What was set through its `CUkernel`, for all contexts.
    preferences: Preferences,
}

impl Code {
    /// As on a GPU, PTX for a target above the device's is refused.
    pub fn new(loader: &dyn Loader, parts: &[Part]) -> Result<Self> {
        let code = Self::for_any_device(loader, parts)?;
        let target = code.summary.target;
        let capability = capability::raise_to(target);
        if target <= capability.target() {
            return Ok(code);
        }
        let status =
            if parts.iter().any(Part::is_binary) { Status::NO_BINARY_FOR_GPU } else { Status::INVALID_PTX };
        let (origin, needed) = (code.origin, Capability::of_target(target));
        Err(status.reporting(format_args!(
            "error: the PTX of {origin} is for sm_{target}, but the device has compute capability {capability}\n\
             note: run with `ptxaot exec --compute-capability {needed}`, or set {COMPUTE_CAPABILITY}={needed}"
        )))
    }

    pub fn for_any_device(loader: &dyn Loader, parts: &[Part]) -> Result<Self> {
        let program = loader.load(parts)?;
        let summary = program.summary();
        let symbol = |name: &String| Symbol {
            c_name: CString::new(name.as_str()).expect("an identifier has no NUL"),
            entry: OnceLock::new(),
            preferences: Preferences::default(),
        };
        let first = parts.first().map_or("", |part| &part.name);
        Ok(Self {
            origin: if parts.len() > 1 { format!("{first} and others") } else { first.to_owned() },
            symbols: summary.kernels.iter().map(symbol).collect(),
            indices: summary.kernels.iter().cloned().zip(0..).collect(),
            summary,
            program,
        })
    }

    /// The index of a kernel that can run.
    pub fn find(&self, name: &str) -> Result<usize> {
        if let Some(&index) = self.indices.get(name) {
            return self.entry(index).map(|_| index);
        }
        Err(match self.summary.left_out.iter().find(|(other, _)| other == name) {
            Some((_, why)) => why.clone(),
            None => Status::NOT_FOUND.because(format_args!("{} has no kernel `{name}`", self.origin)),
        })
    }

    fn entry(&self, index: usize) -> Result<&Entry> {
        let entry =
            self.symbols[index].entry.get_or_init(|| self.program.entry(&self.summary.kernels[index]));
        entry.as_ref().map_err(Clone::clone)
    }
}
