//! How a program is loaded into this process.

use super::{CodeCache, Engine, Error, Instance, Options, Program, Sanitizer};
use crate::ptx::Variables;
use std::fmt;
use std::sync::Arc;

/// Loads programs, with more choices than [`Program::load`] has.
///
/// ```
/// use ptxaot_compiler::{Engine, Input, Loader, Options};
///
/// let ptx = ".version 7.0 .target sm_80 .address_size 64 .entry used() { ret; } .entry unused() { ret; }";
/// let program = Input::new().source("k.ptx", ptx).check()?;
/// let instance = Loader::new(Engine::Native, &Options::new()).on_demand(true).load(&program)?;
/// instance.prepare("used")?;
/// # Ok::<(), ptxaot_compiler::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Loader {
    pub(super) engine: Engine,
    pub(super) options: Options,
    pub(super) cache: Option<Arc<dyn CodeCache>>,
    pub(super) sanitizer: Option<Sanitizer>,
    pub(super) specializes: bool,
    on_demand: bool,
}

impl Loader {
    /// `options` must name no target.
    pub fn new(engine: Engine, options: &Options) -> Self {
        Self {
            engine,
            options: options.clone(),
            cache: None,
            sanitizer: None,
            specializes: false,
            on_demand: false,
        }
    }

    /// Whether each kernel is compiled only when it is first launched or [prepared](Instance::prepare).
    pub fn on_demand(self, on_demand: bool) -> Self {
        Self { on_demand, ..self }
    }

    /// Whether a kernel is compiled for the very block that it is launched with, which takes less time and gives
    /// faster code. It is then compiled [on demand](Self::on_demand): for each of its first four blocks, and
    /// then once for all others.
    pub fn specialize(self, specializes: bool) -> Self {
        Self { specializes, ..self }
    }

    /// Looks for each kernel's machine code in `cache` before compiling it, and stores it there after.
    pub fn cache(self, cache: Arc<dyn CodeCache>) -> Self {
        Self { cache: Some(cache), ..self }
    }

    /// Chooses [`Engine::Sanitizer`], and has every instance share `sanitizer`. Their kernels may then use the
    /// same buffers, and each other's variables.
    pub fn sanitizer(self, sanitizer: &Sanitizer) -> Self {
        Self { engine: Engine::Sanitizer, sanitizer: Some(sanitizer.clone()), ..self }
    }

    /// Makes the program's kernels ready to launch, with a new copy of its variables.
    pub fn load(&self, program: &Program) -> Result<Instance, Error> {
        self.load_with(program, Variables::new(&program.module)?.into())
    }

    /// Loads a program that an [`Outline`](crate::Outline) gave for a kernel. It uses the variables of `variables`,
    /// which must have been loaded from that outline's.
    pub fn load_part(&self, program: &Program, variables: &Instance) -> Result<Instance, Error> {
        self.load_with(program, Variables::extend(&variables.variables, &program.module)?)
    }

    fn load_with(&self, program: &Program, variables: Arc<Variables>) -> Result<Instance, Error> {
        let instance = Instance::new(program, self, variables)?;
        if !(self.on_demand || self.specializes)
            && let Some(native) = instance.native()
        {
            program.compile(|| native.compile_all())?;
        }
        Ok(instance)
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader").field("engine", &self.engine).finish_non_exhaustive()
    }
}
