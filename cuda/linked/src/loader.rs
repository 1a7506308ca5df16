//! Presents linked units as the driver's programs.

use crate::unit::{self, Unit};
use ptxaot_cuda_core::code::image::Part;
use ptxaot_cuda_core::code::{Entry, Instance, Loader, Program, Runnable, Summary, Variable};
use ptxaot_cuda_core::environment::{SANITIZE, Settings};
use ptxaot_cuda_core::error::{Error, Result};
use ptxaot_cuda_core::findings;
use ptxaot_cuda_core::log::{self, Level};
use ptxaot_cuda_core::status::Status;
use ptxaot_runtime::engine::Arguments;
use ptxaot_runtime::{Global, Kernel, LaunchOptions};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub struct Linked {
    is_sanitizer_wanted: bool,
}

impl Linked {
    pub fn start(settings: &Settings) -> std::result::Result<Box<dyn Loader>, String> {
        Ok(Box::new(Self { is_sanitizer_wanted: settings.sanitize.is_some() }))
    }
}

impl Loader for Linked {
    fn load(&self, parts: &[Part]) -> Result<Box<dyn Program>> {
        // To run unchecked would pass for a clean result.
        if self.is_sanitizer_wanted {
            let report = format!(
                "error: {SANITIZE} is set, but this program's kernels were compiled ahead of time\n\
                 help: build it with plain nvcc under `ptxaot exec`"
            );
            if log::is_news(&report) {
                log::write(Level::Always, &report);
                findings::record(&report);
            }
            return Err(Status::NOT_SUPPORTED.because(report));
        }
        let copies = unit::compiled_from(parts);
        if copies.is_empty() {
            let name = parts.first().map_or("the image", |part| &part.name);
            return Err(Status::NO_BINARY_FOR_GPU.reporting(format_args!(
                "error: {name} has kernels that were not compiled ahead of time, and this runtime has no compiler\n\
                 help: give each of nvcc's objects to `ptxaot --cudart` again whenever it changes, and link the result\n\
                 help: a program that loads code as it runs needs plain nvcc and `ptxaot exec`"
            )));
        }
        Ok(Box::new(Copies(copies)))
    }
}

/// Units with the same code. There is at least one.
struct Copies(Vec<&'static Unit>);

impl Program for Copies {
    fn summary(&self) -> Summary {
        let manifest = &self.0[0].manifest;
        let unsupported =
            |(name, why): &(String, String)| (name.clone(), Status::NOT_SUPPORTED.reporting(why));
        Summary {
            kernels: manifest.kernels.iter().map(|kernel| kernel.name.clone()).collect(),
            left_out: manifest.left_out.iter().map(unsupported).collect(),
            target: manifest.target,
            constants: manifest.constants,
            warnings: String::new(),
        }
    }

    fn entry(&self, name: &str) -> Result<Entry> {
        let Unit { module, manifest, .. } = self.0[0];
        let listed = manifest.kernels.iter().find(|kernel| kernel.name == name).ok_or(Status::NOT_FOUND)?;
        let kernel = module.kernel(name).map_err(unusable)?;
        Ok(Entry {
            params: kernel.params().to_vec(),
            static_shared: kernel.static_shared(),
            local_size: listed.local_size,
            required_block: kernel.required_block(),
            max_threads: kernel.max_threads(),
            target: listed.target,
            cluster: kernel.signature().cluster,
        })
    }

    fn instantiate(&self) -> Result<Box<dyn Instance>> {
        for &unit in &self.0 {
            let globals = unit.module.globals().map_err(unusable)?;
            let has_state = !globals.iter().all(is_literal);
            // SAFETY: only a module reaches them, and it retires once its work is done.
            if !has_state || unsafe { unit.variables.take(globals) } {
                return Ok(Box::new(Module { unit, globals, holds_variables: has_state.into() }));
            }
        }
        Err(Status::NOT_SUPPORTED.reporting(
            "error: kernels that were compiled ahead of time have one copy of their variables, which is in use\n\
             note: a second context, or a second device link in one program, would need another",
        ))
    }
}

/// Whether it is one of nvcc's strings, as for `printf` and `assert`. Nothing writes or asks for those.
fn is_literal(global: &Global) -> bool {
    global.name().starts_with("$str") || global.name().starts_with("__unnamed_")
}

struct Module {
    unit: &'static Unit,
    globals: &'static [Global],
    holds_variables: AtomicBool,
}

impl Instance for Module {
    fn variables(&self) -> Vec<Variable> {
        let variable = |global: &Global| Variable {
            name: global.name().to_owned(),
            bytes: global.as_ptr().addr()..global.as_ptr().addr() + global.size(),
            is_managed: self.unit.manifest.managed.iter().any(|name| name == global.name()),
            // Since CUDA 12, nvcc has no references.
            referent: None,
        };
        self.globals.iter().filter(|global| !is_literal(global)).map(variable).collect()
    }

    fn runnable(&self, kernel: &str) -> Result<Arc<dyn Runnable>> {
        Ok(Arc::new(Compiled(self.unit.module.kernel(kernel).map_err(unusable)?)))
    }

    fn retire(&self) {
        if self.holds_variables.swap(false, Ordering::Relaxed) {
            self.unit.variables.give_back();
        }
    }
}

struct Compiled(&'static Kernel);

impl Runnable for Compiled {
    unsafe fn run(
        &self,
        options: &LaunchOptions,
        args: &[&[u8]],
    ) -> std::result::Result<(), ptxaot_runtime::Error> {
        // SAFETY: the caller's promise.
        unsafe { self.0.launch_with(options, Arguments::Bytes(args)) }
    }
}

fn unusable(error: ptxaot_runtime::Error) -> Error {
    Status::INVALID_IMAGE.reporting(format_args!("error: {error}"))
}
