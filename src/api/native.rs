//! Machine code in this process, compiled one kernel at a time.

use super::{Loader, threads};
use crate::diagnostic::Diagnostics;
use crate::ir::Symbol;
use crate::object::Loaded;
use crate::pipeline::{self, Settings};
use crate::ptx::{self, Variables};
use crate::source::{Sources, Text};
use crate::span::Span;
use ptxaot_runtime::{Dim3, Kernel, Module};
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use std::ptr;
use std::sync::{Arc, OnceLock};

/// A kernel that is launched with more shapes of block than this gets code for any.
const MAX_SPECIALIZATIONS: usize = 4;

/// Keeps compiled kernels from one process to the next.
///
/// # Safety
///
/// What `get` returns is run as machine code. It must be exactly what this build of the compiler gave `put`
/// with that key.
pub unsafe trait CodeCache: Send + Sync {
    /// The code that was stored under `key`, which covers the PTX, the kernel and its block, the options and the CPU.
    fn get(&self, key: &[u8; 32]) -> Option<Vec<u8>>;

    /// Stores `code`, if it can.
    fn put(&self, key: &[u8; 32], code: &[u8]);
}

pub struct Native {
    module: Arc<ptx::Module>,
    sources: Arc<Sources>,
    settings: Settings,
    /// With the hash of all but the kernel.
    cache: Option<(Arc<dyn CodeCache>, Sha256)>,
    specializes: bool,
    code: Vec<Code>,
    variables: Arc<Variables>,
}

/// The compilations of one kernel so far.
#[derive(Default)]
struct Code {
    for_any_block: OnceLock<Loaded>,
    specialized: [OnceLock<Box<(Dim3, Loaded)>>; MAX_SPECIALIZATIONS],
}

impl Code {
    /// What can run a block. `None` stands for any.
    fn find(&self, block: Option<Dim3>) -> Option<&Loaded> {
        let own = self.specialized.iter().map_while(OnceLock::get).find(|entry| Some(entry.0) == block);
        own.map(|entry| &entry.1).or(self.for_any_block.get())
    }

    fn vacancy(&self) -> Option<&OnceLock<Box<(Dim3, Loaded)>>> {
        self.specialized.iter().find(|entry| entry.get().is_none())
    }
}

impl Native {
    pub fn new(
        module: Arc<ptx::Module>,
        sources: Arc<Sources>,
        variables: Arc<Variables>,
        settings: Settings,
        loader: &Loader,
    ) -> Self {
        Self {
            code: module.kernels.iter().map(|_| Code::default()).collect(),
            cache: loader.cache.clone().map(|cache| (cache, fingerprint(&sources, &settings))),
            specializes: loader.specializes,
            module,
            sources,
            variables,
            settings,
        }
    }

    /// For a module that was made from the sources' own, in a way that has this name.
    pub fn derived(mut self, name: &str) -> Self {
        self.cache.iter_mut().for_each(|(_, fingerprint)| fingerprint.update(name));
        self
    }

    pub fn compile_all(&self) -> Result<(), Diagnostics> {
        let faults: Vec<_> =
            (0..self.code.len()).into_par_iter().filter_map(|index| self.code(index, None).err()).collect();
        Diagnostics::from_iter(faults.into_iter().flatten()).or_value(())
    }

    /// Compiles the kernel for a block, or for any, unless that has been done.
    pub fn kernel(&self, index: usize, block: Option<Dim3>) -> Result<&Kernel, super::Error> {
        let code = match self.code[index].find(block) {
            Some(code) => code,
            None => threads::run(|| {
                self.code(index, block).map_err(|faults| super::Error::diagnosed(&faults, &self.sources))
            })?,
        };
        // SAFETY: the descriptor is valid for as long as its code is loaded.
        let module = unsafe { Module::from_ptr(ptr::from_ref(code.descriptor()).cast()) };
        Ok(&module.kernels()?[0])
    }

    /// Threads that race each compile it. To wait for one could deadlock, as compiling runs others' jobs.
    fn code(&self, index: usize, block: Option<Dim3>) -> Result<&Loaded, Diagnostics> {
        let (code, kernel) = (&self.code[index], &self.module.kernels[index]);
        let own_block = block.filter(|_| self.specializes && kernel.required_block.is_none());
        loop {
            if let Some(loaded) = code.find(block) {
                return Ok(loaded);
            }
            if let Some((block, vacancy)) = own_block.zip(code.vacancy()) {
                let loaded =
                    self.load(&ptx::Kernel { required_block: Some(block.into()), ..kernel.clone() })?;
                vacancy.get_or_init(|| Box::new((block, loaded)));
            } else {
                let loaded = self.load(kernel)?;
                code.for_any_block.get_or_init(|| loaded);
            }
        }
    }

    fn load(&self, kernel: &ptx::Kernel) -> Result<Loaded, Diagnostics> {
        let address = |symbol| match symbol {
            Symbol::Constants => self.variables.constants().as_ptr() as u64,
            Symbol::Global(variable) => self.variables.address(variable),
        };
        Ok(pipeline::load(&self.object(kernel)?, self.name(kernel), &self.settings, &address)?)
    }

    fn object(&self, kernel: &ptx::Kernel) -> Result<Vec<u8>, Diagnostics> {
        let compile = || pipeline::loadable(&self.module, &self.sources, &self.settings, kernel);
        let Some((cache, fingerprint)) = &self.cache else { return compile() };
        let identity = format!("{} {:?}", self.name(kernel), kernel.required_block);
        let key = fingerprint.clone().chain_update(identity).finalize().into();
        if let Some(object) = cache.get(&key) {
            return Ok(object);
        }
        let object = compile()?;
        cache.put(&key, &object);
        Ok(object)
    }

    fn name(&self, kernel: &ptx::Kernel) -> &str {
        &self.module.functions[kernel.function].name
    }
}

/// The hash of all that the code of any kernel depends on.
fn fingerprint(sources: &Sources, settings: &Settings) -> Sha256 {
    // No `..`, so that a new setting cannot be forgotten.
    let Settings { targets, max_lanes, forces_lanes, codegen, skipped, debug_info, tally: _ } = settings;
    let mut hash = Sha256::new_with_prefix(format!(
        "{targets:?} {max_lanes:?} {forces_lanes} {codegen:?} {skipped:?} {debug_info}\n"
    ));
    for Text { start, text, .. } in sources.modules() {
        // Code holds the numbers of lines, and debug information the names of files.
        let at = sources.location(Span { start, end: start });
        hash.update(format!("{} {} {:?}\n", text.len(), at.line, debug_info.then_some(at.file)));
        hash.update(text);
    }
    hash
}
