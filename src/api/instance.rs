//! A program that is loaded into this process.

use super::children::Children;
use super::native::Native;
use super::supervised::Supervised;
use super::{Error, Loader, Program, Sanitizer};
use crate::interp::Interpreter;
use crate::ptx::Variables;
use ptxaot_runtime::engine::{Arguments, on_large_stack};
use ptxaot_runtime::{Dim3, LaunchOptions};
use rustc_hash::FxHashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// What runs the kernels of an [`Instance`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Engine {
    /// The vectorized machine code that an object file would hold.
    #[default]
    Native,
    /// The reference interpreter, which shares no lowering with the compiler.
    Interpreter,
    /// Checks of memory, races and barriers, mostly on the interpreter. A launch goes on after a finding, and then ends
    /// with an error of kind [`KernelFailed`](crate::ErrorKind::KernelFailed) that has them all. Kernels may use only
    /// the buffers that the instance's [`Sanitizer`] has been told of.
    Sanitizer,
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
pub struct Instance {
    executable: Executable,
    pub(super) variables: Arc<Variables>,
    /// Each kernel's index in the module.
    kernels: FxHashMap<String, usize>,
    children: Children,
}

/// The module, as its engine runs it.
enum Executable {
    Native(Box<Native>),
    Interpreted(Interpreter),
    Sanitized(Box<Supervised>),
}

impl Instance {
    /// Compiles nothing yet.
    pub(super) fn new(program: &Program, loader: &Loader, variables: Arc<Variables>) -> Result<Self, Error> {
        let Program { module, sources, .. } = program;
        let settings = loader.options.host_settings()?;
        let interpreter = || program.compile(|| Ok(Interpreter::new(module, sources, variables.clone())));
        let native = || Native::new(module.clone(), sources.clone(), variables.clone(), settings, loader);
        let executable = match loader.engine {
            Engine::Native => Executable::Native(native().into()),
            Engine::Interpreter => Executable::Interpreted(interpreter()?),
            Engine::Sanitizer => {
                Executable::Sanitized(Supervised::new(program, interpreter()?, native(), loader).into())
            }
        };
        let kernels = program.kernels().map(|kernel| kernel.name().to_owned()).zip(0..).collect();
        Ok(Self { executable, children: Children::new(module, &variables), variables, kernels })
    }

    /// Compiles the kernel for any block, so that no launch will compile it. See [`Loader::on_demand`].
    pub fn prepare(&self, kernel: &str) -> Result<(), Error> {
        self.compile(kernel, None)
    }

    /// Like [`Instance::prepare`], for launches with one block. See [`Loader::specialize`].
    pub fn prepare_for(&self, kernel: &str, block: Dim3) -> Result<(), Error> {
        self.compile(kernel, Some(block))
    }

    fn compile(&self, kernel: &str, block: Option<Dim3>) -> Result<(), Error> {
        let kernel = self.kernel(kernel)?;
        match &self.executable {
            Executable::Native(native) => native.kernel(kernel, block).map(drop),
            Executable::Interpreted(_) => Ok(()),
            Executable::Sanitized(supervised) => supervised.prepare(kernel, block),
        }
    }

    /// Runs the grid and all that it launches to their end, and flushes what they printed to standard output.
    ///
    /// `args[i]` holds the bytes of parameter `i`; their number and sizes are checked. Any host pointer
    /// is a valid global pointer.
    ///
    /// # Safety
    ///
    /// A kernel is trusted code: all memory that it reaches must be valid for what it does there, and not
    /// otherwise in use. Under the sanitizer, that is every buffer that has been allocated and not released,
    /// and none may be released while a kernel uses it.
    pub unsafe fn launch(&self, kernel: &str, options: &LaunchOptions, args: &[&[u8]]) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        let run = |kernel, options: &_, args: &[&[u8]]| unsafe { self.run_grid(kernel, options, args) };
        self.children.launch(self.kernel(kernel)?, options, args, run)
    }

    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    unsafe fn run_grid(&self, kernel: usize, options: &LaunchOptions, args: &[&[u8]]) -> Result<(), Error> {
        let bytes = || Arguments::Bytes(args);
        // SAFETY: the caller's promise.
        unsafe {
            match &self.executable {
                Executable::Native(native) => {
                    native.kernel(kernel, Some(options.block))?.launch_with(options, bytes())?
                }
                Executable::Interpreted(interpreter) => {
                    on_large_stack(|| interpreter.launch(kernel, options, bytes()))?
                }
                Executable::Sanitized(supervised) => supervised.launch(kernel, options, args)?,
            }
        }
        Ok(())
    }

    /// Like [`launch`](Self::launch), as a task that the sanitizer has been [told of](Sanitizer::submitted). It fails only
    /// if the kernel does not run to its end, and leaves the findings to [`Sanitizer::take_findings`]. Returns whether
    /// there were none but suppressed ones.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    pub unsafe fn launch_task(
        &self,
        task: u64,
        kernel: &str,
        options: &LaunchOptions,
        args: &[&[u8]],
    ) -> Result<bool, Error> {
        let Executable::Sanitized(supervised) = &self.executable else {
            // SAFETY: the caller's promise.
            return unsafe { self.launch(kernel, options, args) }.map(|()| true);
        };
        let is_clean = AtomicBool::new(true);
        self.children.launch(self.kernel(kernel)?, options, args, |kernel, options, args| {
            // SAFETY: as above.
            let has_no_findings = unsafe { supervised.launch_task(task, kernel, options, args) }?;
            is_clean.fetch_and(has_no_findings, Ordering::Relaxed);
            Ok(())
        })?;
        Ok(is_clean.into_inner())
    }

    /// The bytes of a `.global` or `.const` variable, which the host may read and write between
    /// launches, for as long as the instance lives.
    pub fn global(&self, name: &str) -> Result<*mut [u8], Error> {
        self.variables.find(name).ok_or_else(|| ptxaot_runtime::Error::not_found("global", name).into())
    }

    /// What must be told of the host's buffers, if the engine is [`Engine::Sanitizer`].
    pub fn sanitizer(&self) -> Option<&Sanitizer> {
        if let Executable::Sanitized(supervised) = &self.executable {
            supervised.loader.sanitizer.as_ref()
        } else {
            None
        }
    }

    pub(super) fn native(&self) -> Option<&Native> {
        if let Executable::Native(native) = &self.executable { Some(native) } else { None }
    }

    fn kernel(&self, name: &str) -> Result<usize, Error> {
        self.kernels.get(name).copied().ok_or_else(|| ptxaot_runtime::Error::not_found("kernel", name).into())
    }
}

impl fmt::Debug for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Instance").finish_non_exhaustive()
    }
}
