//! Runs a workload's PTX on one of ptxaot's engines.

use crate::Result;
use crate::race::{Contender, Prepared};
use crate::workload::{Argument, Workload};
use ptxaot_compiler::{Check, Checks, Codegen, Engine, Input, Instance, Loader, Options, Policy, Sanitizer};
use std::fs;

/// What `cudaMalloc` promises.
const ALIGNMENT: usize = 256;

pub struct Ours {
    name: &'static str,
    engine: Engine,
    codegen: Codegen,
    /// For the sanitizer, if it is not to check everything.
    check: Option<Check>,
}

/// The default options, so this is what an object file would hold.
pub const NATIVE: Ours =
    Ours { name: "native code", engine: Engine::Native, codegen: Codegen::Fastest, check: None };
pub const CRANELIFT: Ours = Ours { name: "Cranelift's code", codegen: Codegen::Cranelift, ..NATIVE };
pub const INTERPRETER: Ours = Ours { name: "the interpreter", engine: Engine::Interpreter, ..NATIVE };
pub const SANITIZED: Ours = Ours { name: "the sanitizer", engine: Engine::Sanitizer, ..NATIVE };
pub const GUARDED: Ours = Ours { name: "the checks of addresses", check: Some(Check::Memory), ..SANITIZED };

struct Loaded<'a> {
    workload: &'a Workload,
    instance: Instance,
    /// Each allocation, and where in it the buffer starts.
    buffers: Vec<(Vec<u8>, usize)>,
}

impl Contender for Ours {
    fn name(&self) -> &str {
        self.name
    }

    fn prepare<'a>(&self, workload: &'a Workload) -> Result<Box<dyn Prepared + 'a>> {
        let path = workload.path("ptx");
        let program = Input::new().source(path.to_string_lossy(), fs::read(&path)?).check()?;
        let buffers = workload.buffers.iter().map(|contents| {
            let mut allocation = vec![0u8; contents.len() + ALIGNMENT];
            let start = allocation.as_ptr().align_offset(ALIGNMENT);
            allocation.truncate(start + contents.len());
            (allocation, start)
        });
        let buffers = Vec::from_iter(buffers);
        let mut loader = Loader::new(self.engine, &Options::new().codegen(self.codegen));
        if self.engine == Engine::Sanitizer {
            let sanitizer = Sanitizer::with_policy(
                Policy::default().checks(self.check.map_or_else(Checks::default, Checks::from)),
            );
            for (allocation, start) in &buffers {
                let bytes = allocation[*start..].as_ptr_range();
                sanitizer.allocated("of the benchmark", bytes.start.addr()..bytes.end.addr());
            }
            loader = loader.sanitizer(&sanitizer);
        }
        Ok(Box::new(Loaded { workload, instance: loader.load(&program)?, buffers }))
    }
}

impl Prepared for Loaded<'_> {
    fn reset(&mut self) -> Result<()> {
        for ((allocation, start), contents) in self.buffers.iter_mut().zip(&self.workload.buffers) {
            allocation[*start..].copy_from_slice(contents);
        }
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        let pointers: Vec<_> = self
            .buffers
            .iter_mut()
            .map(|(allocation, start)| allocation[*start..].as_mut_ptr().expose_provenance().to_ne_bytes())
            .collect();
        for launch in &self.workload.launches {
            let arguments: Vec<&[u8]> = launch
                .arguments
                .iter()
                .map(|argument| match argument {
                    Argument::Value(bytes) => &bytes[..],
                    Argument::Buffer(index) => &pointers[*index],
                })
                .collect();
            // SAFETY: a workload's kernels stay within its buffers.
            unsafe { self.instance.launch(launch.kernel, &launch.options, &arguments)? };
        }
        Ok(())
    }

    fn read(&self, buffer: usize) -> Result<Vec<u8>> {
        let (allocation, start) = &self.buffers[buffer];
        Ok(allocation[*start..].into())
    }
}
