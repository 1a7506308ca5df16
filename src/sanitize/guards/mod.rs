//! Checks addresses in compiled code.
//!
//! A kernel gets a test before its accesses, and is then compiled like any other. The test is only sufficient: a thread that
//! fails it takes a copy of the code that asks the [`Referee`] about each access. That decides and reports as the interpreter's
//! checks do. `targets` finds what each address is meant to be in, and `rewrite` adds the code.

mod referee;
mod rewrite;
mod targets;

pub use referee::Referee;

use crate::interp::memory::Intent;
use crate::ptx::{
    Contents, Function, Instruction, Kernel, Module, Op, Parameter, Placement, Space, Variable, VariableId,
};
use crate::span::Span;

/// What an address is meant to be in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    Variable(VariableId),
    /// Any buffer, module variable or heap allocation.
    Region,
}

/// A load, a store or an atomic operation.
#[derive(Clone, Copy)]
struct Reach {
    space: Space,
    offset: i64,
    size: u64,
    intent: Intent,
}

impl Reach {
    fn of(instruction: &Instruction) -> Option<Self> {
        let (access, intent, elements) = match instruction.op {
            Op::Load(access) => (access, Intent::Read, instruction.results.len()),
            Op::Store(access) => (access, Intent::Write, instruction.sources.len() - 1),
            Op::Atomic(_, access) => (access, Intent::Update, instruction.results.len()),
            _ => return None,
        };
        let size = u64::from(access.ty.bytes().min(8)) * elements as u64;
        Some(Self { space: access.space, offset: access.offset, size, intent })
    }

    fn has_host_address(self) -> bool {
        matches!(self.space, Space::Generic | Space::Global)
    }
}

/// An access that the referee may be asked about.
struct Site {
    span: Span,
    reach: Reach,
    target: Target,
    /// The number of the [`Hint`] that its test reads, if its target is a region.
    hint: usize,
}

/// The start and the size of the region that a test's accesses were last found in. Each worker has its own.
type Hint = [u64; 2];

/// The parameter that a guarded kernel has after its own.
#[repr(C)]
struct Link {
    referee: u64,
    hints: u64,
    /// The bytes from one worker's hints to the next's.
    stride: u64,
}

/// A refused access may make a loop of valid ones endless. So a thread asks whether to go on, once in this many trips.
const TRIPS_PER_QUESTION: u32 = 1 << 16;
/// What it then gives for the number of a [`Site`].
const LONG_LOOP: u32 = u32::MAX;
/// It also asks before each sleep, with this number, and the nanoseconds for the address.
const SLEEP: u32 = u32::MAX - 1;

/// What the referee answers.
mod verdict {
    pub const REFUSED: u64 = 0;
    pub const VALID: u64 = 1;
    pub const GIVE_UP: u64 = 2;
}

/// What the code of a guarded kernel may ask.
#[derive(Default)]
pub struct Guards {
    sites: Vec<Site>,
    hints: usize,
}

/// A module with just this kernel, guarded. `None` if only the interpreter can follow its pointers.
pub fn add(module: &Module, kernel: &Kernel) -> Option<(Module, Guards)> {
    let (mut variables, mut guards) = (module.variables.clone(), Guards::default());
    let (size, align) = (size_of::<Link>() as u32, align_of::<Link>() as u32);
    let offset = kernel.param_size.next_multiple_of(align);
    let link = variables.push(Variable {
        name: "sanitizer".into(),
        space: Space::Param,
        size: size.into(),
        align,
        contents: Contents::Aggregate,
        placement: Placement::Offset(offset),
        bytes: Vec::new(),
        relocations: Vec::new(),
        module_scope: false,
        is_managed: false,
        opaque: None,
        span: Span::default(),
    });
    let unreached = |function: &Function| Function { name: function.name.clone(), ..Function::default() };
    let mut guarded = Module {
        functions: module.functions.values().map(unreached).collect(),
        variables,
        kernels: vec![Kernel { param_size: offset + size, ..kernel.clone() }],
        const_size: module.const_size,
        function_table: module.function_table,
        ..Module::default()
    };
    for &id in kernel.callees.iter().chain([&kernel.function]) {
        let function = &module.functions[id];
        let targets = targets::of(module, kernel, function)?;
        guarded.functions[id] = rewrite::guard(module, function, &targets, link, &mut guards);
    }
    guarded.functions[kernel.function].params.push(Parameter::Memory(link));
    Some((guarded, guards))
}
