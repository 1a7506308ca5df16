//! The checked PTX of an image, before it is loaded into any context.

use crate::capability;
use crate::driver::Driver;
use crate::environment::{COMPUTE_CAPABILITY, Capability};
use crate::error::{Error, Result};
use crate::function::Preferences;
use crate::image::Part;
use crate::status::Status;
use ptxaot_compiler::{self as compiler, ErrorKind, Input, Instance, Program};
use ptxaot_runtime::Param;
use ptxaot_runtime::abi::cluster::Demands;
use std::collections::HashMap;
use std::ffi::CString;

pub struct Code {
    pub program: Program,
    /// Those that can run.
    pub entries: Vec<Entry>,
    /// The bytes of `.const` variables.
    pub constants: usize,
    indices: HashMap<String, usize>,
}

/// A kernel, as its PTX declares it.
pub struct Entry {
    pub name: String,
    pub c_name: CString,
    pub params: Vec<Param>,
    pub static_shared: usize,
    pub local_size: usize,
    pub max_threads: Option<u32>,
    pub target: u32,
    pub cluster: Demands,
    /// What was set through its `CUkernel`, for all contexts.
    pub preferences: Preferences,
}

impl Entry {
    fn new(kernel: compiler::Kernel) -> Self {
        Self {
            name: kernel.name().to_owned(),
            c_name: CString::new(kernel.name()).expect("an identifier has no NUL"),
            params: kernel.params().map(|(_, param)| param).collect(),
            static_shared: kernel.static_shared(),
            local_size: kernel.local_size(),
            max_threads: kernel.max_threads(),
            target: kernel.architecture(),
            cluster: kernel.cluster_demands(),
            preferences: Preferences::default(),
        }
    }
}

impl Code {
    /// As on a GPU, PTX for a target above the device's is refused.
    pub fn new(parts: &[Part]) -> Result<Self> {
        let code = Self::for_any_device(parts)?;
        let target = code.entries.iter().map(|entry| entry.target).max().unwrap_or(0);
        let capability = capability::raise_to(target);
        if target <= capability.target() {
            return Ok(code);
        }
        let status =
            if parts.iter().any(Part::is_binary) { Status::NO_BINARY_FOR_GPU } else { Status::INVALID_PTX };
        let needed = Capability::of_target(target);
        Err(status.reporting(format_args!(
            "error: the PTX is for sm_{target}, but the device has compute capability {capability}\n\
             note: run with `ptxaot exec --compute-capability {needed}`, or set {COMPUTE_CAPABILITY}={needed}"
        )))
    }

    /// A kernel that is not supported is left out, to be reported if the program asks for it.
    pub fn for_any_device(parts: &[Part]) -> Result<Self> {
        let mut input = parts.iter().fold(Input::new(), |input, part| input.source(&part.name, &*part.bytes));
        if parts.iter().any(needs_grid_sync) {
            input = input.source("<grid_sync>", include_str!("grid_sync.ptx"));
        }
        let capability = capability::for_loading(parts.iter().map(|part| &*part.bytes));
        let input = input.skip_unsupported(true).prefer_target(capability.target());
        let program = input.check().map_err(|error| match input.text() {
            Ok(text) if text.contains(".version") => compile_error(&error),
            Err(_) if parts.iter().any(Part::is_binary) => Status::NO_BINARY_FOR_GPU.reporting(error),
            _ => Status::INVALID_IMAGE.reporting(error),
        })?;
        let entries = Vec::from_iter(program.kernels().map(Entry::new));
        let constants = program.globals().filter(|global| global.is_constant()).map(|global| global.size());
        Ok(Self {
            indices: entries.iter().map(|entry| entry.name.clone()).zip(0..).collect(),
            constants: constants.sum(),
            entries,
            program,
        })
    }

    /// The index of a kernel.
    pub fn find(&self, name: &str) -> Result<usize> {
        self.indices.get(name).copied().ok_or_else(|| {
            match self.program.skipped().find(|skipped| skipped.name() == name) {
                Some(skipped) => Status::NOT_SUPPORTED
                    .reporting(format_args!("{}\nnote: the kernel `{name}` needs this", skipped.error())),
                None => Status::NOT_FOUND.because(format_args!("there is no kernel `{name}`")),
            }
        })
    }

    /// The kernel of a module that is meant to have one.
    pub fn first(&self) -> Result<&Entry> {
        if let Some(skipped) = self.program.skipped().next() {
            return Err(compile_error(&skipped.error()));
        }
        self.entries.first().ok_or_else(|| Status::NOT_FOUND.reporting("error: the PTX has no kernel"))
    }

    /// Makes a copy of the variables. Each kernel is compiled when it is first needed.
    pub fn instantiate(&self, driver: &Driver) -> Result<Instance> {
        driver.loader.load(&self.program).map_err(|error| compile_error(&error))
    }
}

fn needs_grid_sync(part: &Part) -> bool {
    // How the name of each of its functions starts.
    const PREFIX: &[u8] = b"cudaCG";
    part.bytes.starts_with(&object::elf::ELFMAG)
        && part.bytes.windows(PREFIX.len()).any(|bytes| bytes == PREFIX)
}

pub fn compile_error(error: &compiler::Error) -> Error {
    let status = match error.kind() {
        ErrorKind::Unsupported => Status::NOT_SUPPORTED,
        _ if error.code() == Some(compiler::ErrorCode::OutOfMemory) => Status::OUT_OF_MEMORY,
        _ => Status::INVALID_PTX,
    };
    status.reporting(error)
}
