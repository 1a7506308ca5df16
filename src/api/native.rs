//! Machine code in this process, compiled one kernel at a time.

use super::threads;
use crate::diagnostic::Diagnostics;
use crate::ir::Symbol;
use crate::object::Loaded;
use crate::pipeline::{self, Settings};
use crate::ptx::{self, Variables};
use crate::source::{Sources, Text};
use crate::span::Span;
use ptxaot_runtime::{Kernel, Module};
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use std::ptr;
use std::sync::{Arc, OnceLock};

/// Keeps compiled kernels from one process to the next.
///
/// # Safety
///
/// What `get` returns is run as machine code. It must be exactly what this build of the compiler gave `put`
/// with that key.
pub unsafe trait CodeCache: Send + Sync {
    /// The code that was stored under `key`, which covers the PTX, the kernel, the options and the CPU.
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
    code: Vec<OnceLock<Loaded>>,
    variables: Arc<Variables>,
}

impl Native {
    pub fn new(
        module: Arc<ptx::Module>,
        sources: Arc<Sources>,
        variables: Arc<Variables>,
        settings: Settings,
        cache: Option<Arc<dyn CodeCache>>,
    ) -> Self {
        Self {
            code: module.kernels.iter().map(|_| OnceLock::new()).collect(),
            cache: cache.map(|cache| (cache, fingerprint(&sources, &settings))),
            module,
            sources,
            variables,
            settings,
        }
    }

    pub fn compile_all(&self) -> Result<(), Diagnostics> {
        let faults: Vec<_> =
            (0..self.code.len()).into_par_iter().filter_map(|index| self.code(index).err()).collect();
        Diagnostics::from_iter(faults.into_iter().flatten()).or_value(())
    }

    /// Compiles the kernel, unless that has been done.
    pub fn kernel(&self, index: usize) -> Result<&Kernel, super::Error> {
        let code = match self.code[index].get() {
            Some(code) => code,
            None => threads::run(|| {
                self.code(index).map_err(|faults| super::Error::diagnosed(&faults, &self.sources))
            })?,
        };
        // SAFETY: the descriptor is valid for as long as its code is loaded.
        let module = unsafe { Module::from_ptr(ptr::from_ref(code.descriptor()).cast()) };
        Ok(&module.kernels()?[0])
    }

    fn code(&self, index: usize) -> Result<&Loaded, Diagnostics> {
        if let Some(loaded) = self.code[index].get() {
            return Ok(loaded);
        }
        // Threads that race each compile it. To wait for one could deadlock, as compiling runs others' jobs.
        let kernel = &self.module.kernels[index];
        let address = |symbol| match symbol {
            Symbol::Constants => self.variables.constants().as_ptr() as u64,
            Symbol::Global(variable) => self.variables.address(variable),
        };
        let loaded = pipeline::load(&self.object(kernel)?, self.name(kernel), &self.settings, &address)?;
        Ok(self.code[index].get_or_init(|| loaded))
    }

    fn object(&self, kernel: &ptx::Kernel) -> Result<Vec<u8>, Diagnostics> {
        let compile = || pipeline::loadable(&self.module, &self.sources, &self.settings, kernel);
        let Some((cache, fingerprint)) = &self.cache else { return compile() };
        let key = fingerprint.clone().chain_update(self.name(kernel)).finalize().into();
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
