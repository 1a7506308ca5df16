//! Modules, which are code in one context, and libraries, which have a module in each context that uses them.

use crate::code::{Code, compile_error};
use crate::context::Context;
use crate::driver::Driver;
use crate::error::Result;
use crate::function::{Function, Kernel};
use crate::handles::{Handle, Resource, lock};
use crate::memory::Kind;
use crate::status::Status;
use ptxaot_compiler::Instance;
use std::ops::Range;
use std::sync::{Arc, Mutex};

pub struct Module {
    pub handle: Handle<Module>,
    pub context: Arc<Context>,
    pub code: Arc<Code>,
    pub instance: Instance,
    /// One for each of the code's entries.
    pub functions: Vec<Handle<Function>>,
    is_in_library: bool,
}

impl Resource for Module {
    const NAME: &str = "module";
}

impl Module {
    pub fn variable(&self, name: &str) -> Result<Range<usize>> {
        let bytes = self.instance.global(name).map_err(|error| Status::NOT_FOUND.because(error))?;
        Ok(addresses(bytes))
    }

    /// Each variable that has any bytes, and whether it is managed.
    fn variables(&self) -> Result<Vec<(Range<usize>, bool)>> {
        let globals = self.code.program.globals().filter(|global| global.size() > 0);
        let place = |name| self.instance.global(name).map_err(|error| compile_error(&error));
        globals.map(|global| Ok((addresses(place(global.name())?), global.is_managed()))).collect()
    }
}

fn addresses(bytes: *mut [u8]) -> Range<usize> {
    let start = bytes.cast::<u8>() as usize;
    start..start + bytes.len()
}

pub struct Library {
    pub handle: Handle<Library>,
    pub code: Arc<Code>,
    /// One for each of the code's entries.
    pub kernels: Vec<Handle<Kernel>>,
    modules: Mutex<Vec<Handle<Module>>>,
}

impl Resource for Library {
    const NAME: &str = "library";
}

impl Driver {
    pub fn load_module(&self, context: Arc<Context>, code: Code) -> Result<Handle<Module>> {
        Ok(self.instantiate(context, code.into(), false)?.handle)
    }

    fn instantiate(
        &self,
        context: Arc<Context>,
        code: Arc<Code>,
        is_in_library: bool,
    ) -> Result<Arc<Module>> {
        let instance = code.instantiate(self)?;
        let functions = code.entries.iter().map(|_| Handle::fresh()).collect();
        let module =
            Arc::new(Module { handle: Handle::fresh(), context, code, instance, functions, is_in_library });
        for (bytes, managed) in module.variables()? {
            let kind = Kind::Variable { _module: module.clone(), managed };
            self.memory.register(bytes, kind, module.context.handle)?;
        }
        for (index, &function) in module.functions.iter().enumerate() {
            self.functions.insert(function, Function::new(module.clone(), index));
        }
        self.modules.insert(module.handle, module.clone());
        Ok(module)
    }

    pub fn unload_module(&self, handle: Handle<Module>) -> Result {
        if self.modules.get(handle)?.is_in_library {
            return Err(Status::NOT_PERMITTED.because("the module is unloaded with its library"));
        }
        self.forget(&*self.modules.remove(handle)?);
        Ok(())
    }

    /// Removes the functions and variables of a module that has itself been removed.
    pub fn forget(&self, module: &Module) {
        // A context that is being destroyed meanwhile may have removed any of them.
        for &function in &module.functions {
            let _ = self.functions.remove(function);
        }
        for (bytes, _) in module.variables().unwrap_or_default() {
            let _ = self.memory.release(bytes.start, |kind| matches!(kind, Kind::Variable { .. }));
        }
    }

    pub fn load_library(&self, code: Code) -> Handle<Library> {
        let (handle, kernels) = (Handle::fresh(), code.entries.iter().map(|_| Handle::fresh()).collect());
        let library = Arc::new(Library { handle, code: code.into(), kernels, modules: Mutex::default() });
        for (index, &kernel) in library.kernels.iter().enumerate() {
            self.kernels.insert(kernel, Kernel { library: library.clone(), index });
        }
        self.libraries.insert(handle, library);
        handle
    }

    pub fn unload_library(&self, handle: Handle<Library>) -> Result {
        let library = self.libraries.remove(handle)?;
        for &kernel in &library.kernels {
            self.kernels.remove(kernel)?;
        }
        for module in lock(&library.modules).drain(..).filter_map(|module| self.modules.remove(module).ok()) {
            self.forget(&module);
        }
        Ok(())
    }

    /// The library's module in the context, which is loaded if this is its first use there.
    pub fn module_of(&self, library: &Library, context: &Arc<Context>) -> Result<Arc<Module>> {
        let mut modules = lock(&library.modules);
        let live = |handle: &Handle<Module>| self.modules.get(*handle).ok();
        if let Some(module) = modules.iter().filter_map(live).find(|it| it.context.handle == context.handle) {
            return Ok(module);
        }
        modules.retain(|handle| live(handle).is_some());
        let module = self.instantiate(context.clone(), library.code.clone(), true)?;
        modules.push(module.handle);
        Ok(module)
    }
}
