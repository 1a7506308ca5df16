//! Modules, which are code in one context, and libraries, which have a module in each context that uses them.

use super::function::{Function, Kernel};
use super::{Code, Instance, Variable};
use crate::device::context::Context;
use crate::error::Result;
use crate::handles::{Handle, Resource, Table, lock};
use crate::memory::{Kind, Memory};
use crate::status::Status;
use std::sync::{Arc, Mutex};

pub struct Module {
    pub handle: Handle<Module>,
    pub context: Arc<Context>,
    pub code: Arc<Code>,
    /// One for each of the code's kernels.
    pub functions: Vec<Handle<Function>>,
    pub is_in_library: bool,
    pub(super) instance: Box<dyn Instance>,
    variables: Vec<Variable>,
}

impl Resource for Module {
    const NAME: &str = "module";
}

impl Module {
    pub fn variable(&self, name: &str) -> Result<&Variable> {
        let missing =
            || Status::NOT_FOUND.because(format_args!("{} has no variable `{name}`", self.code.origin));
        self.variables.iter().find(|variable| variable.name == name).ok_or_else(missing)
    }

    fn stored_variables(&self) -> impl Iterator<Item = &Variable> {
        self.variables.iter().filter(|variable| !variable.bytes.is_empty())
    }
}

pub struct Library {
    pub handle: Handle<Library>,
    pub code: Arc<Code>,
    /// One for each of the code's kernels.
    pub kernels: Vec<Handle<Kernel>>,
    modules: Mutex<Vec<Handle<Module>>>,
}

impl Resource for Library {
    const NAME: &str = "library";
}

/// All the code that is loaded.
pub struct Registry {
    pub modules: Table<Module>,
    pub functions: Table<Function>,
    pub libraries: Table<Library>,
    pub kernels: Table<Kernel>,
    /// Where the modules' variables are made known.
    memory: Arc<Memory>,
}

impl Registry {
    pub fn new(memory: Arc<Memory>) -> Self {
        Self {
            modules: Table::default(),
            functions: Table::default(),
            libraries: Table::default(),
            kernels: Table::default(),
            memory,
        }
    }

    pub fn load_module(&self, context: Arc<Context>, code: Code) -> Result<Arc<Module>> {
        self.instantiate(context, code.into(), false)
    }

    fn instantiate(
        &self,
        context: Arc<Context>,
        code: Arc<Code>,
        is_in_library: bool,
    ) -> Result<Arc<Module>> {
        let instance = code.program.instantiate()?;
        let (handle, variables) = (Handle::fresh(), instance.variables());
        let functions = code.symbols.iter().map(|_| Handle::fresh()).collect();
        let module =
            Arc::new(Module { handle, context, code, functions, is_in_library, instance, variables });
        for variable in module.stored_variables() {
            let kind = Kind::Variable { _owner: module.clone(), managed: variable.is_managed };
            self.memory.register(variable.bytes.clone(), kind, module.context.handle)?;
        }
        for (index, &function) in module.functions.iter().enumerate() {
            self.functions.insert(function, Function::new(module.clone(), index));
        }
        self.modules.insert(handle, module.clone());
        Ok(module)
    }

    /// Work that is pending, or in a graph, keeps the code that it runs.
    pub fn unload_module(&self, module: &Module) {
        // A context that is being destroyed meanwhile may have removed any of these.
        let _ = self.modules.remove(module.handle);
        for &function in &module.functions {
            let _ = self.functions.remove(function);
        }
        for variable in module.stored_variables() {
            let _ = self.memory.release(variable.bytes.start, |kind| matches!(kind, Kind::Variable { .. }));
        }
        module.instance.retire();
    }

    pub fn load_library(&self, code: Code) -> Handle<Library> {
        let (handle, kernels) = (Handle::fresh(), code.symbols.iter().map(|_| Handle::fresh()).collect());
        let library = Arc::new(Library { handle, code: code.into(), kernels, modules: Mutex::default() });
        for (index, &kernel) in library.kernels.iter().enumerate() {
            self.kernels.insert(kernel, Kernel { library: library.clone(), index });
        }
        self.libraries.insert(handle, library);
        handle
    }

    /// Returns its modules, which are yet to be unloaded.
    pub fn remove_library(&self, handle: Handle<Library>) -> Result<Vec<Arc<Module>>> {
        let library = self.libraries.remove(handle)?;
        for &kernel in &library.kernels {
            self.kernels.remove(kernel)?;
        }
        Ok(lock(&library.modules).iter().filter_map(|&module| self.modules.get(module).ok()).collect())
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

    pub fn function_of(&self, kernel: &Kernel, context: &Arc<Context>) -> Result<Handle<Function>> {
        Ok(self.module_of(&kernel.library, context)?.functions[kernel.index])
    }

    /// For the calls that take a kernel in place of its function in the context.
    pub fn function_or_kernel(
        &self,
        handle: Handle<Function>,
        context: impl FnOnce() -> Result<Arc<Context>>,
    ) -> Result<Arc<Function>> {
        match self.kernels.find(handle.cast()) {
            Some(kernel) => self.functions.get(self.function_of(&kernel, &context()?)?),
            None => self.functions.get(handle),
        }
    }
}
