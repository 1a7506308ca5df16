//! The code generator for every target, by way of Cranelift.

mod call_frame;
mod translate;

pub use translate::region_signature;

use super::{Code, Destination, Request};
use crate::target::Target;
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::Function;
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_module::{FuncId, ModuleReloc};
use target_lexicon::{BinaryFormat, Triple};

pub struct Cranelift {
    target: Target,
    isa: OwnedTargetIsa,
}

impl Cranelift {
    pub fn new(target: &Target, destination: Destination) -> Result<Self, String> {
        Ok(Self { target: target.clone(), isa: isa(target, destination)? })
    }

    pub fn clif(&self, request: Request) -> String {
        self.translate(request).0.to_string()
    }

    pub(super) fn assembly(&self, request: Request) -> Result<String, String> {
        let context = self.run(self.translate(request).0, true)?;
        Ok(context.compiled_code().and_then(|code| code.vcode.clone()).unwrap_or_default())
    }

    pub(super) fn compile(&self, request: Request) -> Result<Code, String> {
        let (mut function, marks) = self.translate(request);
        let returns = call_frame::mark_returns(&mut function);
        let context = self.run(function, false)?;
        let compiled = context.compiled_code().expect("the function was compiled");
        let buffer = &compiled.buffer;
        // A region never refers to itself, so its own identity is not needed.
        let relocation =
            |relocation| ModuleReloc::from_mach_reloc(relocation, &context.func, FuncId::from_u32(0));
        let mut code = Code {
            lanes: request.function.lanes,
            alignment: buffer.alignment.into(),
            frame_size: buffer.frame_layout().map_or(0, |frame| frame.frame_to_fp_offset),
            bytes: buffer.data().to_vec(),
            relocations: buffer.relocs().iter().map(relocation).collect(),
            call_frame: call_frame::call_frame(compiled, &returns, &*self.isa),
            trail: marks.map(|marks| marks.trail(compiled)),
        };
        if self.target.is_x86() && self.isa.triple().binary_format == BinaryFormat::Elf {
            add_landing_pad(&mut code);
        }
        Ok(code)
    }

    fn translate(&self, request: Request) -> (Function, Option<translate::Marks>) {
        translate::translate(request.function, &self.target, &*self.isa, request.debug_from)
    }

    fn run(&self, function: Function, with_text: bool) -> Result<Context, String> {
        let mut context = Context::for_function(function);
        context.set_disasm(with_text);
        context
            .compile(&*self.isa, &mut ControlPlane::default())
            .map_err(|error| format!("{:?}", error.inner))?;
        Ok(context)
    }
}

/// Cranelift's description of a target, which its object writer and its loader need too.
pub fn isa(target: &Target, destination: Destination) -> Result<OwnedTargetIsa, String> {
    let mut shared = settings::builder();
    let flag = |is_set| if is_set { "true" } else { "false" };
    let flags = [
        // Cranelift's optimizer reorders code in ways that spill.
        ("opt_level", "none"),
        ("regalloc_algorithm", "backtracking"),
        ("is_pic", flag(destination.has_offset_table(target))),
        ("enable_verifier", flag(cfg!(debug_assertions))),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("unwind_info", "true"),
    ];
    for (name, value) in flags {
        shared.set(name, value).expect("Cranelift has this setting");
    }
    let binary_format = destination.format(target);
    let mut isa = isa::lookup(Triple { binary_format, ..target.triple().clone() })
        .map_err(|error| error.to_string())?;
    if target.is_x86() {
        isa.enable(target.cpu_name()).expect("Cranelift has each level");
    } else if binary_format == BinaryFormat::Elf {
        isa.enable("use_bti").expect("Cranelift has this setting");
    }
    if target.has_avx2() {
        isa.enable("has_avx").expect("Cranelift has this setting");
    }
    isa.finish(settings::Flags::new(shared)).map_err(|error| error.to_string())
}

/// Cranelift starts no x86-64 function with the `endbr64` that an indirect call must land on. The padding
/// after it keeps the rest aligned.
fn add_landing_pad(code: &mut Code) {
    const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
    const NOP: [u8; 4] = [0x0f, 0x1f, 0x40, 0x00];
    let mut pad = ENDBR64.to_vec();
    while pad.len() < code.alignment as usize {
        pad.extend(NOP);
    }
    let shift = pad.len() as u32;
    code.bytes.splice(..0, pad);
    for relocation in &mut code.relocations {
        relocation.offset += shift;
    }
    for (offset, _) in &mut code.call_frame {
        *offset += shift;
    }
    for (offset, _) in code.trail.iter_mut().flat_map(|trail| &mut trail.marks) {
        *offset += shift;
    }
}
