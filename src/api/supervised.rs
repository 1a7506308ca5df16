//! Chooses what runs each kernel of a sanitized module.

use super::native::Native;
use super::{Error, ErrorKind, Loader, Program};
use crate::interp::Interpreter;
use crate::ptx::Variables;
use crate::sanitize::guards::{self, Guards};
use crate::sanitize::{Check, Listing, Outcome, Sanitized};
use ptxaot_runtime::engine::{Arguments, on_large_stack};
use ptxaot_runtime::{Dim3, ErrorCode, Kernel, LaunchOptions};
use std::sync::{Arc, OnceLock};

pub struct Supervised {
    /// It has the sanitizer.
    pub loader: Loader,
    sanitized: Sanitized,
    listing: Listing,
    variables: Arc<Variables>,
    /// For the kernels that are not checked.
    native: Native,
    /// For each kernel, its code with checks of its addresses, if it can have that.
    guarded: Vec<OnceLock<Option<Box<Guarded>>>>,
}

struct Guarded(Native, Guards);

impl Supervised {
    pub fn new(program: &Program, interpreter: Interpreter, native: Native, loader: &Loader) -> Self {
        let listing = Listing { module: program.module.clone(), sources: program.sources.clone() };
        let sanitizer = loader.sanitizer.clone().unwrap_or_default();
        Self {
            variables: interpreter.variables.clone(),
            guarded: interpreter.kernels.iter().map(|_| OnceLock::new()).collect(),
            sanitized: Sanitized::new(interpreter, listing.clone(), sanitizer.0.clone()),
            loader: loader.clone().sanitizer(&sanitizer),
            listing,
            native,
        }
    }

    pub fn prepare(&self, kernel: usize, block: Option<Dim3>) -> Result<(), Error> {
        self.guarded(kernel, block).map(drop)
    }

    /// `None` for a kernel that needs the interpreter, as one does that its guards would take past a limit of the compiler.
    fn guarded(&self, kernel: usize, block: Option<Dim3>) -> Result<Option<(&Kernel, &Guards)>, Error> {
        if self.sanitized.checks(kernel) != Check::Memory.into() {
            return Ok(None);
        }
        let (Listing { module, sources }, settings) = (&self.listing, self.loader.options.host_settings()?);
        let guarded = self.guarded[kernel].get_or_init(|| {
            let (module, guards) = guards::add(module, &module.kernels[kernel])?;
            let native =
                Native::new(module.into(), sources.clone(), self.variables.clone(), settings, &self.loader);
            Some(Guarded(native.derived("guarded"), guards).into())
        });
        let Some(Guarded(native, guards)) = guarded.as_deref() else { return Ok(None) };
        match native.kernel(0, block) {
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
            compiled => Ok(Some((compiled?, guards))),
        }
    }

    /// # Safety
    ///
    /// As for [`Instance::launch`](super::Instance::launch).
    pub unsafe fn launch(&self, kernel: usize, options: &LaunchOptions, args: &[&[u8]]) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        let Outcome { mut findings, end } = unsafe { self.run(kernel, options, args, None)? };
        findings.retain(|finding| !finding.is_suppressed);
        let code = match (&end, findings.first()) {
            (_, None) => return Ok(end?),
            (Err(error), _) => error.code(),
            (_, Some(first)) if first.check == Some(Check::Sync) => ErrorCode::InvalidOperation,
            _ => ErrorCode::BadAccess,
        };
        let reports = Vec::from_iter(findings.iter().map(ToString::to_string)).join("\n\n");
        Err(ptxaot_runtime::Error::new(code, reports.trim_start_matches("error: ")).into())
    }

    /// # Safety
    ///
    /// As for [`Instance::launch`](super::Instance::launch).
    pub unsafe fn launch_task(
        &self,
        task: u64,
        kernel: usize,
        options: &LaunchOptions,
        args: &[&[u8]],
    ) -> Result<bool, Error> {
        // SAFETY: the caller's promise.
        let Outcome { findings, end } = unsafe { self.run(kernel, options, args, Some(task))? };
        Ok(end.map(|()| findings.iter().all(|finding| finding.is_suppressed))?)
    }

    /// Fails only if the kernel cannot be compiled.
    unsafe fn run(
        &self,
        kernel: usize,
        options: &LaunchOptions,
        args: &[&[u8]],
        task: Option<u64>,
    ) -> Result<Outcome, Error> {
        if self.sanitized.lets_go(kernel, args) {
            // SAFETY: the caller's promise.
            let end = unsafe {
                self.native.kernel(kernel, Some(options.block))?.launch_with(options, Arguments::Bytes(args))
            };
            return Ok(self.sanitized.unchecked(kernel, end));
        }
        let (guarded, mut outcome) = (self.guarded(kernel, Some(options.block))?, None);
        on_large_stack(|| {
            // SAFETY: the caller's promise.
            outcome = Some(unsafe {
                match guarded {
                    Some(guarded) => self.sanitized.launch_guarded(kernel, guarded, options, args),
                    None => self.sanitized.launch(kernel, options, args, task),
                }
            });
            Ok(())
        })?;
        Ok(outcome.expect("the launch has been made"))
    }
}
