//! Machine code, by way of Cranelift, which no other module knows of.
//!
//! Each region is [translated](translate) and compiled on its own, so that many can be at once. The
//! results are then [assembled](descriptor) into an object file, which can be [loaded](loader) into this
//! process.

mod debug;
mod descriptor;
mod globals;
mod loader;
mod symbols;
mod target;
mod translate;

pub use debug::Places;
pub use loader::Loaded;
pub use target::Target;

use crate::ir::{Function, Site, Sites, Symbol};
use crate::ptx;
use crate::regions::Regions;
use crate::source::Sources;
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::Function as Clif;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_module::{FuncId, ModuleReloc, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};

/// A kernel's regions, compiled for one CPU level.
pub struct CompiledKernel {
    pub target: Target,
    pub regions: Regions,
    pub sites: Sites,
    /// Only for debug information.
    pub places: Option<Places>,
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
    debug: Option<debug::CodeInfo>,
}

/// Where the code will go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    Object,
    /// The variables are not part of the object, so that its kernels can share them with those of others.
    Process,
}

pub struct Backend {
    target: Target,
    destination: Destination,
    debug_info: bool,
    isa: OwnedTargetIsa,
}

/// A whole module, ready to be assembled.
pub struct Parts<'a> {
    pub module: &'a ptx::Module,
    pub sources: &'a Sources,
    /// Each with its compilations, the highest CPU level first.
    pub kernels: &'a [(&'a ptx::Kernel, Vec<CompiledKernel>)],
}

impl Backend {
    pub fn new(target: &Target, destination: Destination, debug_info: bool) -> Result<Self, String> {
        Ok(Self {
            target: target.clone(),
            destination,
            debug_info,
            isa: target.isa(destination, debug_info)?,
        })
    }

    /// The Cranelift IR of a region in vector form.
    pub fn clif(&self, function: &Function) -> String {
        self.translate(function, Site::default()).0.to_string()
    }

    pub fn assembly(&self, function: &Function) -> Result<String, String> {
        let context = self.run_cranelift(self.translate(function, Site::default()).0, true)?;
        Ok(context.compiled_code().and_then(|code| code.vcode.clone()).unwrap_or_default())
    }

    pub fn compile(&self, function: &Function, start: Site, places: Option<&Places>) -> Result<Code, String> {
        let (clif, trail) = self.translate(function, start);
        let context = self.run_cranelift(clif, false)?;
        let code = context.compiled_code().expect("the function was compiled");
        let buffer = &code.buffer;
        let debug = (places.zip(trail))
            .map(|(places, trail)| debug::CodeInfo::new(function, places, &trail, code, &*self.isa));
        // A region never refers to itself, so its own identity is not needed.
        let relocation =
            |relocation| ModuleReloc::from_mach_reloc(relocation, &context.func, FuncId::from_u32(0));
        Ok(Code {
            lanes: function.lanes,
            alignment: buffer.alignment.into(),
            bytes: buffer.data().to_vec(),
            relocations: buffer.relocs().iter().map(relocation).collect(),
            debug: debug.transpose()?,
        })
    }

    /// An object file that exports `{name}_module`.
    pub fn object(&self, parts: &Parts, name: &str) -> Result<Vec<u8>, String> {
        let builder =
            ObjectBuilder::new(self.isa.clone(), name, default_libcall_names()).map_err(describe)?;
        let mut object = ObjectModule::new(builder);
        let functions = descriptor::assemble(&mut object, parts, self.destination, name).map_err(describe)?;
        let mut product = object.finish();
        globals::Globals::new(parts.module, &*self.isa).move_far(&mut product.object);
        if self.debug_info {
            debug::add(&mut product, parts, &functions, &*self.isa).map_err(describe)?;
        }
        product.emit().map_err(describe)
    }

    fn translate(&self, function: &Function, start: Site) -> (Clif, Option<translate::Trail>) {
        translate::translate(function, &self.target, &*self.isa, self.debug_info.then_some(start))
    }

    fn run_cranelift(&self, function: Clif, with_text: bool) -> Result<Context, String> {
        let mut context = Context::for_function(function);
        context.set_disasm(with_text);
        context
            .compile(&*self.isa, &mut ControlPlane::default())
            .map_err(|error| format!("{:?}", error.inner))?;
        Ok(context)
    }
}

/// Loads an object that was made for [`Destination::Process`]. `address` tells where each variable is.
pub fn load(
    object: &[u8],
    name: &str,
    target: &Target,
    address: &dyn Fn(Symbol) -> u64,
) -> Result<Loaded, String> {
    let isa = target.isa(Destination::Process, false)?;
    Loaded::new(object, name, isa, address).map_err(|error| format!("cannot load `{name}`: {error}"))
}

fn describe(error: impl std::fmt::Display) -> String {
    error.to_string()
}
