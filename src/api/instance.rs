//! A program that is loaded into this process.

use super::native::{CodeCache, Native};
use super::{Error, Program};
use crate::interp;
use crate::pipeline::Settings;
use ptxaot_runtime::LaunchOptions;
use ptxaot_runtime::engine::{Arguments, on_large_stack};
use std::fmt;
use std::sync::Arc;

/// What runs the kernels of an [`Instance`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Engine {
    /// The vectorized machine code that an object file would hold.
    #[default]
    Native,
    /// The reference interpreter, which shares no lowering with the compiler.
    Interpreter,
}

/// A [`Program`](crate::Program) that is ready to launch, with its own copy of every variable.
///
/// ```
/// use ptxaot_compiler::{Engine, Input, LaunchOptions, Options};
///
/// let ptx = ".version 7.0 .target sm_80 .address_size 64
///            .global .u32 threads;
///            .entry count() { red.global.add.u32 [threads], 1; }";
/// let program = Input::new().source("count.ptx", ptx).check()?;
/// let instance = program.load(Engine::Interpreter, &Options::new())?;
/// // SAFETY: the kernel touches only its own variable, which is read after the launch.
/// let threads = unsafe {
///     instance.launch("count", &LaunchOptions::new(3, 50), &[])?;
///     instance.global("threads")?.cast::<u32>().read()
/// };
/// assert_eq!(threads, 150);
/// # Ok::<(), ptxaot_compiler::Error>(())
/// ```
pub struct Instance(Code);

enum Code {
    Native(Box<Native>),
    Interpreted(interp::Instance),
}

impl Instance {
    /// Compiles nothing yet.
    pub(super) fn new(
        program: &Program,
        engine: Engine,
        settings: Settings,
        cache: Option<Arc<dyn CodeCache>>,
    ) -> Result<Self, Error> {
        let Program { module, sources, .. } = program;
        Ok(Self(match engine {
            Engine::Native => {
                Code::Native(Native::new(module.clone(), sources.clone(), settings, cache)?.into())
            }
            Engine::Interpreter => {
                Code::Interpreted(program.compile(|| interp::Instance::new(module, sources))?)
            }
        }))
    }

    /// Runs the grid to its end, and flushes what it printed to standard output.
    ///
    /// `args[i]` holds the bytes of parameter `i`; their number and sizes are checked. Any host pointer
    /// is a valid global pointer.
    ///
    /// # Safety
    ///
    /// On either engine a kernel is trusted code: all memory that it reaches must be valid for what it
    /// does there, and not otherwise in use.
    pub unsafe fn launch(&self, kernel: &str, options: &LaunchOptions, args: &[&[u8]]) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.0 {
                Code::Native(native) => {
                    native.kernel(kernel)?.launch_with(options, Arguments::Bytes(args))?
                }
                Code::Interpreted(instance) => {
                    on_large_stack(|| instance.launch(kernel, options, Arguments::Bytes(args)))?
                }
            }
        }
        Ok(())
    }

    /// The bytes of a `.global` or `.const` variable, which the host may read and write between
    /// launches, for as long as the instance lives.
    pub fn global(&self, name: &str) -> Result<*mut [u8], Error> {
        match &self.0 {
            Code::Native(native) => {
                native.variables.find(name).ok_or_else(|| Error::not_found("global", name))
            }
            Code::Interpreted(instance) => Ok(instance.global(name)?),
        }
    }

    pub(super) fn native(&self) -> Option<&Native> {
        if let Code::Native(native) = &self.0 { Some(native) } else { None }
    }

    pub(super) fn interpreter(&self) -> Option<&interp::Instance> {
        if let Code::Interpreted(instance) = &self.0 { Some(instance) } else { None }
    }
}

impl fmt::Debug for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Instance").finish_non_exhaustive()
    }
}
