//! Instructions and their operands.

use super::{AsyncCopy, Compute, FunctionId, GroupOp, LabelId, Matrix, MbarrierOp, Ordering, Queue};
use super::{RegisterId, Scope, Space, Special, TextureOp, Type, VariableId};
use crate::span::Span;
use ptxaot_runtime::abi::device_runtime;

/// Reads all of `sources`, then writes `results` in order.
#[derive(Clone, Debug)]
pub struct Instruction {
    /// A predicate. Where it is false, the instruction does nothing.
    pub guard: Option<Operand>,
    pub op: Op,
    pub results: Vec<Destination>,
    pub sources: Vec<Operand>,
    pub span: Span,
}

impl Instruction {
    /// Whether source `index` is the address of a load, a store, an atomic operation, a copy or an `mbarrier`.
    pub fn accesses_through(&self, index: usize) -> bool {
        match self.op {
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::Mbarrier(..) => index == 0,
            Op::AsyncCopy(AsyncCopy::Elements { .. }) => index == 0 || index == self.sources.len() - 1,
            Op::AsyncCopy(copy) => index < 2 || copy.mbarrier_source() == Some(index),
            _ => false,
        }
    }
}

/// The low `ty.bits()` bits of a value. A narrower register is zero-extended first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub ty: Type,
    pub value: Value,
}

impl Operand {
    pub fn literal(ty: Type, bits: u64) -> Self {
        Self { ty, value: Value::Literal(bits) }
    }

    pub fn as_type(self, ty: Type) -> Self {
        Self { ty, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Register(RegisterId),
    /// `%r + 4`, outside an address.
    RegisterPlus(RegisterId, i64),
    /// `!%p`
    Not(RegisterId),
    /// Already in the operand's type.
    Literal(u64),
    Special(Special),
    /// A variable's address in its own space, plus an offset.
    Address(VariableId, i64),
    /// A variable's generic address, plus an offset.
    GenericAddress(VariableId, i64),
    /// [`FunctionId::address`]
    Function(FunctionId),
}

/// Takes a value of type `ty`. Into a wider register it is sign-extended if `ty` is signed, else
/// zero-extended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Destination {
    pub ty: Type,
    /// `None` for the sink `_`, and for an optional result that was left out.
    pub register: Option<RegisterId>,
}

/// Each variant's comment gives its operands as `results = sources`.
#[derive(Clone, Debug)]
pub enum Op {
    Compute(Compute),
    /// `element... = base`
    Load(Access),
    /// `= base, element...`
    Store(Access),
    /// `atom`, and `red` with sinks: `old... = base, operand...`. A compare-and-swap has the expected
    /// elements and then the new ones. The elements of a vector are separate atomic operations; the two
    /// halves of a `.b128` are one.
    Atomic(AtomicOp, Access),
    Fence(Fence),
    AsyncCopy(AsyncCopy),
    Group(GroupOp, Queue),
    /// On an object in shared memory, which has a shared or a generic address.
    Mbarrier(MbarrierOp, Space),
    /// `mbarrier.pending_count`: `count = state`
    PendingCount,
    Cluster(ClusterOp),
    Texture(TextureOp),
    /// `cvta`: `generic = address`
    ToGeneric(Space),
    /// `cvta.to`: `address = generic`
    FromGeneric(Space),
    /// `isspacep`: `p = generic`
    InSpace(Space),
    /// `local address = size`
    Alloca {
        align: u32,
    },
    /// `local address =`
    StackSave,
    /// `= local address`
    StackRestore,

    Branch(LabelId),
    /// `brx.idx`: `= index`
    BranchIndexed(Vec<LabelId>),
    Call(Box<Call>),
    /// Only in device functions: a kernel's `ret` is an [`Op::Exit`].
    Return,
    Exit,
    /// `trap` and `brkpt`.
    Trap,
    /// `nanosleep`: lets other threads run, for the [time](Op::SLEEP_TIMES) in its source.
    Sleep,
    /// A hint with no effect on results, such as `prefetch`.
    Nop,

    /// `[reduction] = barrier, thread count, [p]`. A count of 0 stands for the whole block.
    Barrier {
        kind: Barrier,
        /// Its threads must all reach it at one instruction.
        aligned: bool,
    },
    /// With `sync`, the member mask is the last source. Without, the members are the lanes that
    /// execute the instruction together.
    Warp {
        op: WarpOp,
        sync: bool,
    },
    Matrix(Matrix),
}

/// An access to consecutive elements at `base + offset`. Outside the global and generic spaces, that
/// sum is taken modulo 2^32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub space: Space,
    /// The type of one element. [`Type::B128`] takes two `.b64` operands for each.
    pub ty: Type,
    pub offset: i64,
    pub ordering: Ordering,
    /// Of a strong access.
    pub scope: Scope,
    /// It is weak, but other blocks see it at once on a GPU: `.cg` and `.wt`.
    pub skips_cache: bool,
    /// It is a load of what no thread writes while the kernel runs: `.nc`.
    pub is_invariant: bool,
}

impl Access {
    /// Whether each aligned 16 bytes of it move at once. PTX promises that only for each element, but a GPU
    /// does it, and look-back code keeps a flag and its value in one vector.
    pub fn is_whole(self) -> bool {
        self.ordering != Ordering::Weak || self.skips_cache
    }

    /// With no offset, and the widest scope.
    pub fn new(space: Space, ty: Type, ordering: Ordering) -> Self {
        Self { space, ty, offset: 0, ordering, scope: Scope::Device, skips_cache: false, is_invariant: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fence {
    Threads {
        acquires: bool,
        releases: bool,
        scope: Scope,
    },
    /// Between two ways in which one thread reaches memory.
    Proxy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClusterOp {
    /// `mapa`: `address = address, rank`, both shared or both generic.
    Map(Space),
    /// `getctarank`: `rank = address`, which is shared or generic.
    Rank(Space),
    /// `isspacep.shared::cta`, on a target that has clusters: `p = generic`
    IsOwnShared,
    Arrive {
        releases: bool,
    },
    Wait,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    /// A sum of `.f32` flushes subnormals, except in shared memory.
    Add,
    /// `add.noftz.f32`
    AddUnflushed,
    Min,
    Max,
    Inc,
    Dec,
    And,
    Or,
    Xor,
    Exchange,
    CompareAndSwap,
}

/// The call's `sources` are its scalar arguments, after the pointer if it is indirect, and its
/// `results` are its scalar results.
#[derive(Clone, Debug)]
pub struct Call {
    pub callee: Callee,
    /// One for each of the callee's parameters, of the same size. Either side may be in memory.
    pub arguments: Vec<Passed>,
    pub results: Vec<Passed>,
}

#[derive(Clone, Debug)]
pub enum Callee {
    Direct(FunctionId),
    /// Every function that the pointer may name. Any other value is a failure of the kernel.
    Indirect(Vec<FunctionId>),
    System(SystemCall),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passed {
    /// An index into the instruction's `sources` or `results`.
    Operand(usize),
    /// A `.param` variable of the caller, which the call copies.
    Memory(VariableId),
}

/// The external functions that the runtime provides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SystemCall {
    /// `b32 = format: b64, arguments: b64`
    Vprintf,
    /// `b64 = size: b64`
    Malloc,
    /// `b64 = size: b64, alignment: b64`
    AlignedMalloc,
    /// `= pointer: b64`
    Free,
    /// `= message: b64, file: b64, line: b32, function: b64, char size: b64`
    AssertFail,
    DeviceRuntime(device_runtime::Call),
    /// `b32 = callback: b64, b, c, d`. No PTX can name it: the sanitizer adds it to what it compiles.
    Callback,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    Sync,
    Arrive,
    ReducePopc,
    ReduceAnd,
    ReduceOr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WarpOp {
    /// `bar.warp.sync`
    Sync,
    /// `d =`
    ActiveMask,
    /// `d, in range = a, b, c`
    Shuffle(Shuffle),
    /// `d = p`
    Vote(Vote),
    /// `d = a`
    MatchAny,
    /// `d, p = a`
    MatchAll,
    /// `redux`: `d = a`, signed if the type of `a` is.
    Reduce(Reduction),
    /// `lane, p =`
    Elect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl Op {
    /// The nanoseconds that a sleep can take. A shorter one, as between two polls, is only the others' turn, which
    /// takes about as long. A longer one is cut short, as on a GPU.
    pub const SLEEP_TIMES: std::ops::RangeInclusive<u32> = 4_000..=1_000_000;
}
