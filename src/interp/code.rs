//! A kernel and its callees, decoded for execution.

use super::lanes::Extension;
use crate::ptx::{Op, Space, Special, SystemCall, Type, VariableId};
use crate::span::Span;
use cranelift_entity::packed_option::PackedOption;
use ptxaot_runtime::abi::cluster::Demands;
use ptxaot_runtime::engine::Signature;
use ptxaot_runtime::{Dim3, Param};
use std::collections::BTreeMap;

/// An index into [`Code::steps`].
pub type Pc = usize;

/// The row of every activation that holds the local address of its frame.
pub const FRAME: usize = 0;
/// The row of every activation that holds the first free local address.
pub const STACK: usize = 1;
/// The row of a function's first PTX register.
pub const FIRST_REGISTER: usize = 2;

pub struct Code {
    pub name: String,
    pub params: Vec<Param>,
    pub param_size: u32,
    pub static_shared: u32,
    pub required_block: Option<Dim3>,
    pub max_threads: Option<u32>,
    pub cluster: Demands,
    pub lockstep: bool,
    /// The bytes of a thread's local memory that hold one frame of every routine.
    pub frames_size: u64,
    /// Whether recursion or `alloca` may need more than that.
    pub stack_grows: bool,
    /// The kernel comes first.
    pub routines: Vec<Routine>,
    pub steps: Vec<Step>,
    /// The parameters, and all else that a step names or a frame holds.
    pub variables: BTreeMap<VariableId, Variable>,
}

pub struct Variable {
    pub name: String,
    pub space: Space,
    /// In its window or frame, or else its address.
    pub offset: u64,
    /// Zero for an unsized shared array.
    pub size: u64,
    pub align: u64,
}

impl Code {
    pub fn signature(&self) -> Signature<'_> {
        let Self { param_size, static_shared, required_block, max_threads, cluster, .. } = *self;
        Signature {
            name: &self.name,
            params: &self.params,
            param_size,
            static_shared,
            required_block,
            max_threads,
            cluster,
        }
    }
}

/// A decoded function.
pub struct Routine {
    /// The low half of a pointer to it, which is all that a call compares.
    pub address: u32,
    pub entry: Pc,
    /// The rows of one activation.
    pub rows: usize,
    pub frame_size: u64,
    pub frame_align: u64,
    pub locals: Vec<VariableId>,
    pub params: Vec<ArgumentSlot>,
    pub results: Vec<ArgumentSlot>,
}

/// Where one side of a call has an argument or a result.
#[derive(Clone, Copy)]
pub enum ArgumentSlot {
    /// For the callee a register's row. For the caller an index into the call's sources or results.
    Row {
        index: usize,
        size: usize,
    },
    Frame {
        offset: u64,
        size: usize,
    },
}

pub struct Step {
    pub guard: Option<Source>,
    pub action: Action,
    pub sources: Box<[Source]>,
    pub results: Box<[Target]>,
    /// It reads something that another thread may change, so a loop around it may be waiting.
    pub polls: bool,
    pub line: u32,
    pub span: Span,
}

pub enum Action {
    /// An operation that no lane waits at, and after which each goes on to the next step.
    Plain(Op),
    /// A barrier, a warp collective or a matrix operation.
    Meet(Op),
    /// `barrier.cluster.wait`, which a lane takes again in each turn until it may pass.
    AwaitCluster,
    /// Leads forward.
    Jump(Pc),
    JumpIndexed(Box<[Pc]>),
    /// Leads from a loop's latch to its head.
    Repeat(Pc),
    Call(Box<Call>),
    System(SystemCall, Box<Passing>),
    /// From this routine.
    Return(usize),
    Exit,
    /// For the nanoseconds in its source.
    Sleep,
}

pub struct Call {
    /// The routines that it may call.
    pub callees: Vec<usize>,
    pub indirect: bool,
    /// The rows of the caller's activation, which the callee's follows.
    pub caller_rows: usize,
    pub passing: Passing,
}

/// The caller's side of a call.
pub struct Passing {
    pub arguments: Vec<ArgumentSlot>,
    pub results: Vec<ArgumentSlot>,
}

/// The sum of `base` and `addend`, cut to `ty` and extended again.
#[derive(Clone, Copy)]
pub struct Source {
    pub base: Base,
    pub addend: u64,
    pub ty: Type,
    pub extension: Extension,
    /// What it is the address of.
    pub variable: PackedOption<VariableId>,
}

#[derive(Clone, Copy)]
pub enum Base {
    Zero,
    Row(usize),
    Special(Special),
    /// The generic address of a window.
    Window(Space),
    /// The generic address of the block's own shared memory.
    GenericShared,
    /// The generic address of the activation's frame.
    GenericFrame,
}

#[derive(Clone, Copy)]
pub struct Target {
    /// `None` for a sink.
    pub row: Option<usize>,
    pub ty: Type,
    pub extension: Extension,
    /// The bits that the register has.
    pub mask: u64,
}
