//! Machine code, by way of Cranelift, which no other module knows of.
//!
//! Each region is [translated](translate) and compiled on its own, so that many can be at once. The
//! results are then [assembled](descriptor) into an object file, which can be [loaded](loader) into this
//! process.

mod debug;
mod descriptor;
mod dwarf_sections;
mod globals;
mod loader;
mod protection;
mod symbols;
mod target;
mod translate;
mod unwind;
mod unwinder;

pub use debug::Places;
pub use globals::check_variables;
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
use cranelift_object::{ObjectBuilder, ObjectModule, ObjectProduct};
use descriptor::Functions;
use object::BinaryFormat;
use ptxaot_runtime::abi;
use std::error::Error;

/// A kernel's regions, compiled for one CPU level.
pub struct CompiledKernel {
    pub target: Target,
    pub regions: Regions,
    pub sites: Sites,
    /// Only for debug information.
    pub places: Option<Places>,
    pub local_size: u32,
    pub stack_reserve: Option<u32>,
    pub code: Vec<Code>,
    /// In order of preference.
    pub variants: Vec<Variant>,
}

impl CompiledKernel {
    /// The bits of [`abi::Variant::needs`].
    fn needs(&self, variant: &Variant) -> u32 {
        let mut needs = self.regions.warp_widths << abi::needs::WARP_WIDTHS_SHIFT;
        if self.stack_reserve.is_some() {
            needs |= abi::needs::STACK;
        }
        if variant.code.iter().any(|&index| self.code[index].frame_size > abi::SMALL_FRAME) {
            needs |= abi::needs::LARGE_FRAME;
        }
        needs
    }
}

pub struct Variant {
    pub row_multiple: u32,
    /// For each region, an index into [`CompiledKernel::code`].
    pub code: Vec<usize>,
}

pub struct Code {
    lanes: u32,
    alignment: u64,
    /// The bytes that it takes of the native stack.
    frame_size: u32,
    bytes: Vec<u8>,
    relocations: Vec<ModuleReloc>,
    call_frame: unwind::CallFrame,
    debug: Option<debug::CodeInfo>,
}

impl Code {
    /// Puts instructions that leave the stack alone before the entry.
    fn prepend(&mut self, instructions: &[u8]) {
        let shift = instructions.len() as u32;
        self.bytes.splice(..0, instructions.iter().copied());
        for relocation in &mut self.relocations {
            relocation.offset += shift;
        }
        for (offset, _) in &mut self.call_frame {
            *offset += shift;
        }
        if let Some(debug) = &mut self.debug {
            debug.lengthen_prologue(shift);
        }
    }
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
        Ok(Self { target: target.clone(), destination, debug_info, isa: target.isa(destination)? })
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
        let (mut clif, trail) = self.translate(function, start);
        let returns = unwind::mark_returns(&mut clif);
        let context = self.run_cranelift(clif, false)?;
        let code = context.compiled_code().expect("the function was compiled");
        let buffer = &code.buffer;
        let debug =
            (places.zip(trail)).map(|(places, trail)| debug::CodeInfo::new(function, places, &trail, code));
        // A region never refers to itself, so its own identity is not needed.
        let relocation =
            |relocation| ModuleReloc::from_mach_reloc(relocation, &context.func, FuncId::from_u32(0));
        let mut compiled = Code {
            lanes: function.lanes,
            alignment: buffer.alignment.into(),
            frame_size: buffer.frame_layout().map_or(0, |frame| frame.frame_to_fp_offset),
            bytes: buffer.data().to_vec(),
            relocations: buffer.relocs().iter().map(relocation).collect(),
            call_frame: unwind::call_frame(code, &returns, &*self.isa),
            debug,
        };
        if self.target.is_x86() && self.isa.triple().binary_format == target_lexicon::BinaryFormat::Elf {
            compiled.prepend(&protection::x86_landing_pad(buffer.alignment));
        }
        Ok(compiled)
    }

    /// An object file that exports `{name}_module`.
    pub fn object(&self, parts: &Parts, name: &str) -> Result<Vec<u8>, String> {
        self.write_object(parts, name).map_err(describe)
    }

    fn write_object(&self, parts: &Parts, name: &str) -> Result<Vec<u8>, Box<dyn Error>> {
        let mut object =
            ObjectModule::new(ObjectBuilder::new(self.isa.clone(), name, default_libcall_names())?);
        let functions = descriptor::assemble(&mut object, parts, self.destination, name)?;
        let mut product = object.finish();
        globals::Globals::new(parts.module, &*self.isa).move_far(&mut product.object);
        protection::add_property_note(&mut product.object);
        let unwound = unwound_functions(&product, parts, &functions);
        if unwound.is_empty() {
            return Ok(product.emit()?);
        }
        unwind::add(&mut product.object, &unwound)?;
        if self.debug_info {
            debug::add(&mut product, parts, &functions, &*self.isa)?;
        }
        let mut bytes = product.object.write()?;
        if product.object.format() == BinaryFormat::MachO {
            unwind::resolve_mach_o(&mut bytes, &unwound)?;
        }
        Ok(bytes)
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
    let isa = target.isa(Destination::Process)?;
    Loaded::new(object, name, isa, address).map_err(|error| format!("cannot load `{name}`: {error}"))
}

/// `functions` has those of each of the kernels in `parts`.
fn unwound_functions<'a>(
    product: &ObjectProduct,
    parts: &Parts<'a>,
    functions: &[Functions],
) -> Vec<unwind::Function<'a>> {
    let compilations = parts.kernels.iter().flat_map(|(_, compilations)| compilations);
    let code = compilations.flat_map(|compiled| &compiled.code);
    code.zip(functions.iter().flatten().flatten())
        .map(|(code, &id)| unwind::Function {
            symbol: product.function_symbol(id),
            size: code.bytes.len() as u32,
            frame: &code.call_frame,
        })
        .collect()
}

fn describe(error: impl std::fmt::Display) -> String {
    error.to_string()
}
