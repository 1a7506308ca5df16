//! The checked module: PTX with every name resolved and every modifier decoded.
//!
//! The compiler and the interpreter both start here, and may rely on these invariants:
//!
//! - Every register is a scalar of at most 64 bits. A vector register or operand is flattened into
//!   its elements, and a `.b128` into its low and high halves.
//! - Each instruction has exactly the operands that its [`Op`] lists, in that order.
//! - Every body ends with an unguarded instruction that does not fall through.
//! - Global and generic addresses are host pointers. An address in any other space is an offset into
//!   that space's window, and `cvta` adds the window's base. The address of a function lies in
//!   [`Module::function_table`].

mod asynchronous;
mod compute;
mod instruction;
pub mod matrix;
mod origins;
mod print;
mod special;
mod texture;
mod types;
mod variables;

pub use asynchronous::*;
pub use compute::*;
pub use instruction::*;
pub use matrix::Matrix;
pub use origins::*;
pub use special::*;
pub use texture::*;
pub use types::*;
pub use variables::Variables;

use crate::diagnostic::Diagnostic;
use crate::span::Span;
use cranelift_entity::{PrimaryMap, entity_impl};
use ptxaot_runtime::Param;
use ptxaot_runtime::abi::cluster::Demands;
use ptxaot_runtime::abi::{MAX_WARPS, WARP_SIZE};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "function");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VariableId(u32);
entity_impl!(VariableId, "variable");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegisterId(u32);
entity_impl!(RegisterId, "register");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LabelId(u32);
entity_impl!(LabelId, "label");

impl FunctionId {
    /// C++ keeps a flag in the low bit of a pointer to a member function, so addresses must be aligned.
    pub const ALIGN: u32 = 16;

    /// Where this function's address is in [`Module::function_table`]. It is not zero, so that null is
    /// no function even in a module that has no table.
    pub fn table_offset(self) -> u64 {
        (u64::from(self.as_u32()) + 1) * u64::from(Self::ALIGN)
    }
}

/// One or more PTX files, checked and linked.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub functions: PrimaryMap<FunctionId, Function>,
    /// The variables of every scope, parameters included.
    pub variables: PrimaryMap<VariableId, Variable>,
    /// The kernels to build. Nothing that they reach is undefined or unsupported.
    pub kernels: Vec<Kernel>,
    /// The size of the `.const` window, which all kernels share.
    pub const_size: u64,
    /// A `.global` variable that nothing reads, if any function's address is taken. Those addresses lie in
    /// it, so no two loaded modules share one. PTX may keep such an address in 32 bits, so a call compares
    /// only those.
    pub function_table: Option<VariableId>,
    pub skipped: Vec<Skipped>,
    /// The kernels whose names got a number, because an earlier module has another kernel of that name.
    pub renamed: Vec<FunctionId>,
    pub origins: Origins,
}

/// A kernel that was left out because it reaches something unsupported.
#[derive(Clone, Debug)]
pub struct Skipped {
    pub function: FunctionId,
    /// What it would have been. The bodies of its functions may be empty.
    pub kernel: Result<Kernel, Diagnostic>,
    /// At least one.
    pub reasons: Vec<Diagnostic>,
}

impl Module {
    /// The `.global` and `.const` variables that the host can look up.
    pub fn globals(&self) -> impl Iterator<Item = (VariableId, &Variable)> {
        let is_public = |variable: &Variable| {
            variable.module_scope && matches!(variable.space, Space::Global | Space::Const)
        };
        self.variables.iter().filter(move |(_, variable)| is_public(variable))
    }

    /// Each parameter of a kernel, and where it lies in NVIDIA's layout.
    pub fn kernel_params(
        &self,
        kernel: &Kernel,
    ) -> impl ExactSizeIterator<Item = (VariableId, Param)> + use<'_> {
        self.functions[kernel.function].params.iter().map(|param| {
            let Parameter::Memory(id) = *param else { unreachable!("a kernel's parameters are in memory") };
            let variable = &self.variables[id];
            let Placement::Offset(offset) = variable.placement else { unreachable!("they are at offsets") };
            (id, Param { offset, size: variable.size as u32 })
        })
    }
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    /// Never [`Space::Generic`]. Only a kernel's own parameters are in [`Space::Param`]: the `.param`
    /// variables of device functions and of call sites are in [`Space::Local`].
    pub space: Space,
    pub size: u64,
    pub align: u32,
    pub contents: Contents,
    pub placement: Placement,
    /// The first bytes of the initial value. The rest is zero.
    pub bytes: Vec<u8>,
    /// The parts of the initial value that hold addresses.
    pub relocations: Vec<Relocation>,
    /// Declared outside any function, so that the host can look it up by name.
    pub module_scope: bool,
    pub is_managed: bool,
    /// The type that it was declared with, if it is a reference.
    pub opaque: Option<Opaque>,
    pub span: Span,
}

/// What a variable's declaration says that it holds. Code may access it as anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    Scalar(Type),
    /// A 64-bit `.ptr` to global or generic memory.
    Pointer,
    /// A vector or an array.
    Aggregate,
}

/// Who decides a variable's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// `.global`: the linker or loader.
    Loader,
    /// `.const` and kernel parameters: this offset in the window.
    Offset(u32),
    /// `.shared`: each kernel's [`Kernel::shared`].
    Kernel,
    /// `.local`: each engine, in the frame of the function that lists it in [`Function::locals`].
    Frame,
}

/// Bytes `first_byte..first_byte + size` of an address, stored at `offset` in a variable.
#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u64,
    pub first_byte: u8,
    pub size: u8,
    /// A `.global` variable, or a `.const` one whose generic address is wanted. Any other address is
    /// known to the checker, which writes it into [`Variable::bytes`].
    pub target: VariableId,
    pub addend: i64,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    /// Its parameters are all [`Parameter::Memory`], at their offsets in NVIDIA's layout.
    pub function: FunctionId,
    /// The device functions that it may call, directly or not.
    pub callees: Vec<FunctionId>,
    pub param_size: u32,
    /// The offset of each shared variable that it reaches. Unsized `.extern` arrays are at `static_shared`.
    pub shared: Vec<(VariableId, u32)>,
    /// Where dynamic shared memory starts.
    pub static_shared: u32,
    /// `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    /// The product of `.maxntid`.
    pub max_threads: Option<u32>,
    /// If it uses its cluster, the shared window is the cluster's, and the address of each shared variable is
    /// its offset plus [`Special::SharedStart`].
    pub cluster: Demands,
    /// The bytes of the `.local` variables that it and its callees declare.
    pub local_size: u64,
    /// The 80 of `.target sm_80`.
    pub architecture: u32,
    /// The target is older than sm_70, so the threads of a warp run in lockstep.
    pub lockstep: bool,
    /// It or one of its callees is for such a target, and may rely on that in every space.
    pub has_lockstep_code: bool,
    pub calls_device_runtime: bool,
    /// Its address is taken, so that another kernel may launch it.
    pub is_launchable: bool,
}

impl Kernel {
    /// No block that it can be launched with is larger along any axis.
    pub fn block_limits(&self) -> [u32; 3] {
        let limits = self.required_block.or(self.max_threads.map(|threads| [threads; 3]));
        limits.unwrap_or([u32::MAX; 3]).map(|size| size.clamp(1, MAX_WARPS * WARP_SIZE))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    pub params: Vec<Parameter>,
    pub results: Vec<Parameter>,
    /// Only the registers that are used, whatever ranges were declared.
    pub registers: PrimaryMap<RegisterId, Register>,
    /// The variables in its frame, its own `.param` variables included.
    pub locals: Vec<VariableId>,
    /// The index in `body` that each label names.
    pub labels: PrimaryMap<LabelId, usize>,
    /// Empty in a function that no kernel reaches.
    pub body: Vec<Instruction>,
    pub span: Span,
}

impl Function {
    /// The registers that its instructions or its caller read, some of them more than once.
    pub fn read_registers(&self) -> impl Iterator<Item = RegisterId> {
        let operands =
            self.body.iter().flat_map(|instruction| instruction.sources.iter().chain(&instruction.guard));
        let sources = operands.filter_map(|operand| match operand.value {
            Value::Register(id) | Value::RegisterPlus(id, _) | Value::Not(id) => Some(id),
            _ => None,
        });
        sources.chain(self.results.iter().filter_map(|result| match *result {
            Parameter::Register(id) => Some(id),
            Parameter::Memory(_) => None,
        }))
    }
}

/// Where a function finds a parameter, or leaves a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Register(RegisterId),
    Memory(VariableId),
}

#[derive(Clone, Debug)]
pub struct Register {
    pub name: String,
    pub ty: Type,
}
