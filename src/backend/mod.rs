//! Machine code, by way of Cranelift, which no other module knows of.
//!
//! Each region is [translated](translate) and compiled on its own, so that many can be at once. The
//! results are then [assembled](descriptor) into an object file, or into this process.

mod descriptor;
mod symbols;
mod target;
mod translate;

pub use target::Target;

use crate::ir::Function;
use crate::ptx;
use crate::regions::Regions;
use crate::span::Span;
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, ModuleReloc, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};
use ptxaot_runtime::abi;

/// A kernel's regions, compiled.
pub struct CompiledKernel {
    pub regions: Regions,
    pub local_size: u32,
    pub code: Vec<Code>,
    /// In order of preference.
    pub variants: Vec<Variant>,
}

pub struct Variant {
    pub row_multiple: u32,
    /// For each region, an index into [`CompiledKernel::code`].
    pub code: Vec<usize>,
}

pub struct Code {
    lanes: u32,
    alignment: u64,
    bytes: Vec<u8>,
    relocations: Vec<ModuleReloc>,
}

/// Where the code will go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    Object,
    Process,
}

pub struct Backend {
    target: Target,
    isa: OwnedTargetIsa,
}

/// A whole module, ready to be assembled.
pub struct Parts<'a> {
    pub module: &'a ptx::Module,
    /// One for each of the module's kernels.
    pub kernels: &'a [CompiledKernel],
    pub line: &'a dyn Fn(Span) -> u32,
}

impl Backend {
    pub fn new(target: &Target, destination: Destination) -> Result<Self, String> {
        Ok(Self { target: target.clone(), isa: target.isa(destination == Destination::Object)? })
    }

    /// The Cranelift IR of a region in vector form.
    pub fn clif(&self, function: &Function) -> String {
        translate::translate(function, &self.target, &*self.isa).to_string()
    }

    pub fn assembly(&self, function: &Function) -> Result<String, String> {
        let context = self.run_cranelift(function, true)?;
        Ok(context.compiled_code().and_then(|code| code.vcode.clone()).unwrap_or_default())
    }

    pub fn compile(&self, function: &Function) -> Result<Code, String> {
        let context = self.run_cranelift(function, false)?;
        let buffer = &context.compiled_code().expect("the function was compiled").buffer;
        // A region never refers to itself, so its own identity is not needed.
        let relocation =
            |relocation| ModuleReloc::from_mach_reloc(relocation, &context.func, FuncId::from_u32(0));
        Ok(Code {
            lanes: function.lanes,
            alignment: buffer.alignment.into(),
            bytes: buffer.data().to_vec(),
            relocations: buffer.relocs().iter().map(relocation).collect(),
        })
    }

    /// An object file that exports `{name}_module`.
    pub fn object(&self, parts: &Parts, name: &str) -> Result<Vec<u8>, String> {
        let builder =
            ObjectBuilder::new(self.isa.clone(), name, default_libcall_names()).map_err(describe)?;
        let mut object = ObjectModule::new(builder);
        descriptor::assemble(&mut object, parts, &self.target, name).map_err(describe)?;
        object.finish().emit().map_err(describe)
    }

    pub fn load(&self, parts: &Parts) -> Result<Loaded, String> {
        extern "C" fn fmaf(a: f32, b: f32, c: f32) -> f32 {
            a.mul_add(b, c)
        }
        extern "C" fn fma(a: f64, b: f64, c: f64) -> f64 {
            a.mul_add(b, c)
        }
        let mut builder = JITBuilder::with_isa(self.isa.clone(), default_libcall_names());
        builder.symbols([("fmaf", fmaf as *const u8), ("fma", fma as *const u8)]);
        let mut memory = JITModule::new(builder);
        let descriptor =
            descriptor::assemble(&mut memory, parts, &self.target, "loaded").map_err(describe)?;
        memory.finalize_definitions().map_err(describe)?;
        Ok(Loaded {
            descriptor: memory.get_finalized_data(descriptor).0.cast(),
            memory: Some(Box::new(memory)),
        })
    }

    fn run_cranelift(&self, function: &Function, with_text: bool) -> Result<Context, String> {
        let mut context = Context::for_function(translate::translate(function, &self.target, &*self.isa));
        context.set_disasm(with_text);
        context
            .compile(&*self.isa, &mut ControlPlane::default())
            .map_err(|error| format!("{:?}", error.inner))?;
        Ok(context)
    }
}

fn describe(error: impl std::fmt::Display) -> String {
    error.to_string()
}

/// A module in this process's memory.
pub struct Loaded {
    descriptor: *const abi::Module,
    /// Taken only to be freed.
    memory: Option<Box<JITModule>>,
}

// SAFETY: until it is dropped, only the descriptor is read, and the runtime shares that among threads.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}

impl Loaded {
    pub fn descriptor(&self) -> &abi::Module {
        // SAFETY: it lies in `memory`, which lives as long as `self`.
        unsafe { &*self.descriptor }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if let Some(memory) = self.memory.take() {
            // SAFETY: every launch borrows the descriptor, so none is running.
            unsafe { memory.free_memory() }
        }
    }
}
