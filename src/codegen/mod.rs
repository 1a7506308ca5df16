//! Machine code for one region in legal form.
//!
//! Each region is compiled on its own, so that many can be at once. [Cranelift](cranelift) can compile any region
//! for any target, and [`x86`] takes its place where the CPU has wider vectors. Whichever generator runs, the
//! result is a [`Code`], and [`object`](crate::object) needs no more.

mod classes;
pub mod cranelift;
mod trail;
mod x86;

pub use trail::Trail;

use crate::ir::{Function, Site, Symbol};
use crate::ptx::VariableId;
use crate::target::{Generator, Target};
use cranelift::Cranelift;
use cranelift_codegen::ir::UserExternalName;
use cranelift_module::ModuleReloc;
use gimli::write::CallFrameInstruction;
use target_lexicon::BinaryFormat;

/// Where the code will go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    Object,
    /// The variables are not part of the object, so that its kernels can share them with those of others.
    Process,
}

impl Destination {
    /// What is loaded into this process is ELF on every system.
    fn format(self, target: &Target) -> BinaryFormat {
        match self {
            Destination::Object => target.format(),
            Destination::Process => BinaryFormat::Elf,
        }
    }

    /// COFF has no global offset table: Windows patches addresses when it moves an image.
    fn has_offset_table(self, target: &Target) -> bool {
        self == Destination::Object && target.format() != BinaryFormat::Coff
    }
}

/// A function with the signature of [`abi::Region`](ptxaot_runtime::abi::Region).
pub struct Code {
    pub lanes: u32,
    pub alignment: u64,
    /// The bytes that it takes of the native stack.
    pub frame_size: u32,
    pub bytes: Vec<u8>,
    /// Data has its [provisional name](provisional_name) here.
    pub relocations: Vec<ModuleReloc>,
    pub call_frame: CallFrame,
    /// Only for debug information.
    pub trail: Option<Trail>,
}

/// DWARF's call-frame instructions for one function, in order, each with the offset from which it holds.
///
/// Windows's tables can say less than DWARF, so they need these instructions to follow one pattern:
///
/// 1. `CfaOffset(16)` once the frame pointer and the return address are pushed, with an `Offset` for them.
/// 2. `CfaRegister` once the frame pointer points to them.
/// 3. An `Offset` for each other register that is saved. Those lie just below, and are saved first.
/// 4. `RememberState` at each return instruction, and `RestoreState` after it.
///
/// A function that does not touch the stack has none.
pub type CallFrame = Vec<(u32, CallFrameInstruction)>;

/// A region to compile.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub function: &'a Function,
    pub generator: Generator,
    /// The runtime calls it with the CPU in the mode that flushes.
    pub flushes_subnormals: bool,
    /// For debug information, the place where the region starts.
    pub debug_from: Option<Site>,
}

/// The code generators for one target. Their errors are ptxaot's own failures.
pub struct Generators {
    pub cranelift: Cranelift,
    avx2: x86::Avx2,
}

impl Generators {
    pub fn new(target: &Target, destination: Destination) -> Result<Self, String> {
        Ok(Self {
            cranelift: Cranelift::new(target, destination)?,
            avx2: x86::Avx2::new(target, destination),
        })
    }

    pub fn compile(&self, request: Request) -> Result<Code, String> {
        match request.generator {
            Generator::Cranelift => self.cranelift.compile(request),
            Generator::Avx2 => self.avx2.compile(request),
        }
    }

    pub fn assembly(&self, request: Request) -> Result<String, String> {
        match request.generator {
            Generator::Cranelift => self.cranelift.assembly(request),
            Generator::Avx2 => self.avx2.assembly(request),
        }
    }
}

/// Code is compiled before any data is declared, so it names data this way until it is defined.
pub fn provisional_name(symbol: Symbol) -> UserExternalName {
    match symbol {
        Symbol::Constants => UserExternalName::new(0, 0),
        Symbol::Global(variable) => UserExternalName::new(1, variable.as_u32()),
    }
}

/// The inverse of [`provisional_name`].
pub fn named_symbol(provisional: UserExternalName) -> Symbol {
    match provisional.namespace {
        0 => Symbol::Constants,
        _ => Symbol::Global(VariableId::from_u32(provisional.index)),
    }
}
