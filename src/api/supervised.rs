//! Chooses what runs each kernel of a sanitized module.

use super::native::Native;
use super::{Error, Program, Sanitizer};
use crate::interp::Interpreter;
use crate::sanitize::{Check, Listing, Outcome, Sanitized};
use ptxaot_runtime::engine::{Arguments, on_large_stack};
use ptxaot_runtime::{ErrorCode, LaunchOptions};

pub struct Supervised {
    pub sanitizer: Sanitizer,
    sanitized: Sanitized,
    /// For the kernels that are not checked.
    native: Native,
}

impl Supervised {
    pub fn new(program: &Program, interpreter: Interpreter, native: Native, sanitizer: Sanitizer) -> Self {
        let listing = Listing { module: program.module.clone(), sources: program.sources.clone() };
        Self { sanitized: Sanitized::new(interpreter, listing, sanitizer.0.clone()), sanitizer, native }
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
        let mut outcome = None;
        on_large_stack(|| {
            // SAFETY: the caller's promise.
            outcome = Some(unsafe { self.sanitized.launch(kernel, options, args, task) });
            Ok(())
        })?;
        Ok(outcome.expect("the launch has been made"))
    }
}
