//! The operations of the IR. None of the arithmetic traps, whatever its operands.

use super::{Slot, Teams, Variable};
use crate::ptx::{self, Axis, Ordering, Rounding};
use ptxaot_runtime::abi::{CutKind, RoutineId};

/// Each comment gives the operation's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The same bits in every lane. Like [`Op::Undefined`], it belongs to no block.
    Constant(u64),
    /// Any value. Of type [`Type::VOID`](super::Type::VOID), it stands for an absent argument.
    Undefined,
    /// A parameter of a block.
    Parameter,

    Unary(Unary),
    Binary(Binary),
    Compare(Condition),
    Float(Float, FloatMode),
    /// A sum, difference, product, quotient, root or [`Float::Fma`] of binary64 values, rounded down, up or toward zero.
    Directed(Float, Rounding),
    FloatCompare(FloatCondition, Subnormals),
    Convert(Convert, Subnormals),
    /// `condition, if true, if false`
    Select,
    /// `a, b`: the lesser or the greater float. It passes over a NaN, and puts -0 below +0. It is only in scalar
    /// form, until all its uses are known.
    Extremum(Extremum, Subnormals),
    /// `cvt.rna.tf32.f32`. It is only in scalar form, until matrix products have taken over those that they can.
    RoundToTf32,
    /// `low, high, selectors`: each byte of the result is one of the eight in two words, as four bits of the
    /// selectors say. Three of them number the byte, and the fourth fills it with its own sign.
    PermuteBytes,
    /// `a, b`: a sum, a difference, a minimum or a maximum of each pair of 8- or 16-bit fields of two words.
    Packed(Binary, Element),
    /// `a, b`
    DotProduct(DotProduct),

    Input(Input),
    /// The host address of data in the object.
    Symbol(Symbol),
    /// The local address of a variable that has no place yet.
    Slot(Slot),
    Get(Variable),
    Set(Variable),

    /// `address`
    Load(Access),
    /// `address, value`
    Store(Access),
    /// `address, value`, or `address, expected, new`. Gives the old value.
    Atomic(Atomic, Access),
    Fence,
    /// Up to four arguments. A pure routine's result depends on them alone.
    Routine {
        id: RoutineId,
        pure: bool,
    },
    /// Runs a device function that was not inlined. Its arguments and results are on the stack.
    Call(ptx::FunctionId),
    /// A cut, with the operands that its kind takes.
    Meet {
        kind: CutKind,
        results: u16,
    },
    /// `operation`: one of its several results.
    Output(u16),

    /// Stands for a cut that a whole warp passes in one group. Its region must have 32 lanes, and like the two
    /// below, it is only in region form.
    WholeWarp,
    /// `predicate`: one bit for each active lane where it is true.
    Ballot,
    /// `value, lane`: the value in that lane, or zero if it is inactive.
    ReadLane,

    /// `scalar`: copies it to every lane.
    Splat,
    /// The lane's index times this step.
    Ramp(i64),
    /// `vector, lane`
    Extract,
    /// `vector, lanes`: for each lane, the element of the lane that it names.
    Permute,
    /// `predicate vector`: one bit for each lane.
    ToBits,
    /// `bits`: the inverse of [`Op::ToBits`].
    FromBits,
    /// `base, index, mask`: has an [`Op::Output`] for each field. See [`Lanes`] for the arguments.
    LoadLanes(Lanes),
    /// `base, index, mask, field...`. Where lanes share an address, the highest is stored last.
    StoreLanes(Lanes),
    /// `mask, argument...`: performs a scalar operation for each lane in the mask, lowest first.
    EachLane(LaneOp),

    /// `address`: fetches the line at this distance from it into the cache. Any address will do.
    Prefetch(i32),

    /// The host address of stack space, such as that where a loop over lanes finds its operands.
    Scratch,

    /// `lane...`: the vector of these scalars. Like the one below, only legalization makes it.
    Build,
    /// `dividend, divisor`: the CPU's own division of scalars. The divisor is not 0, nor a signed -1.
    GuardedDivision(Binary),
}

impl Op {
    /// Whether the result depends on the arguments alone, throughout a block of threads.
    pub fn is_pure(self) -> bool {
        match self {
            Op::Load(access) => access.space.is_read_only(),
            Op::Routine { pure, .. } => pure,
            Op::Parameter | Op::Get(_) | Op::Output(_) | Op::LoadLanes(_) | Op::EachLane(_) => false,
            Op::Ballot | Op::ReadLane => false,
            _ => !self.has_effect(),
        }
    }

    /// Whether the operation must stay even if nothing uses its result.
    pub fn has_effect(self) -> bool {
        match self {
            Op::Load(access) => access.ordering != Ordering::Weak,
            Op::Routine { pure, .. } | Op::EachLane(LaneOp::Routine { pure, .. }) => !pure,
            Op::Set(_) | Op::Store(_) | Op::Atomic(..) | Op::Fence | Op::Call(_) | Op::Meet { .. } => true,
            Op::StoreLanes(_) | Op::EachLane(_) | Op::Prefetch(_) | Op::WholeWarp => true,
            _ => false,
        }
    }

    /// Whether the operation takes many times as long as an addition.
    pub fn is_slow(self) -> bool {
        match self {
            Op::Binary(op) => op.is_division(),
            Op::Float(op, _) | Op::Directed(op, _) => matches!(op, Float::Div | Float::Sqrt),
            Op::Routine { .. } => true,
            _ => false,
        }
    }

    /// What the operation asks of the CPU's mode. Subnormals make no difference to most.
    pub fn subnormals(self) -> Subnormals {
        match self {
            Op::Float(Float::Neg | Float::Abs, _) => Subnormals::Any,
            Op::Float(_, FloatMode { subnormals, .. })
            | Op::FloatCompare(_, subnormals)
            | Op::Convert(Convert::FloatToFloat, subnormals) => subnormals,
            Op::Directed(..) | Op::Atomic(Atomic::AddFloat(Subnormals::Keep), _) => Subnormals::Keep,
            _ => Subnormals::Any,
        }
    }

    pub fn access(self) -> Option<Access> {
        match self {
            Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => Some(access),
            _ => None,
        }
    }

    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => Some(access),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Of an integer or a predicate.
    Not,
    /// The counts have the type of their argument.
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    ReverseBits,
    /// From 32 bits to 64.
    SignExtend,
    ZeroExtend,
    /// From 64 bits to 32.
    Truncate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    MulHighSigned,
    MulHighUnsigned,
    /// A division by zero gives all ones as both quotient and remainder. `MIN / -1` wraps.
    DivSigned,
    DivUnsigned,
    RemSigned,
    RemUnsigned,
    MinSigned,
    MinUnsigned,
    MaxSigned,
    MaxUnsigned,
    /// Of integers or predicates.
    And,
    Or,
    Xor,
    /// A shift's count has 32 bits, and is taken modulo the width of the value.
    Shl,
    ShrSigned,
    ShrUnsigned,
    RotateLeft,
}

impl Binary {
    pub fn is_commutative(self) -> bool {
        !self.is_shift() && !self.is_division() && self != Binary::Sub
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Binary::Shl | Binary::ShrSigned | Binary::ShrUnsigned | Binary::RotateLeft)
    }

    pub fn is_division(self) -> bool {
        matches!(self, Binary::DivSigned | Binary::DivUnsigned | Binary::RemSigned | Binary::RemUnsigned)
    }

    pub fn is_remainder(self) -> bool {
        matches!(self, Binary::RemSigned | Binary::RemUnsigned)
    }

    pub fn is_high_product(self) -> bool {
        matches!(self, Binary::MulHighSigned | Binary::MulHighUnsigned)
    }

    /// Whether the result depends on the operands' being signed.
    pub fn is_signed(self) -> bool {
        use Binary::*;
        matches!(self, MulHighSigned | DivSigned | RemSigned | MinSigned | MaxSigned | ShrSigned)
    }
}

/// The sum of the products of each field of one word with a byte of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DotProduct {
    /// The fields of the first word: [`Element::U8`] or [`Element::U16`].
    pub element: Element,
    /// The byte of the second word that goes with the lowest field.
    pub first_byte: u8,
    /// Whether each word holds signed numbers.
    pub signed: [bool; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Eq,
    Ne,
    LtSigned,
    LeSigned,
    LtUnsigned,
    LeUnsigned,
}

/// IEEE arithmetic, rounded to nearest: binary32 on 32-bit values and binary64 on 64-bit ones. A NaN
/// result may be any NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    Add,
    Sub,
    Mul,
    Div,
    /// `a * b + c`, rounded once.
    Fma,
    /// `a * b + c`, rounded once or twice, whichever is faster.
    MulAdd,
    Sqrt,
    /// Changes only the sign bit, in any mode.
    Neg,
    Abs,
    /// `if a < b { a } else { b }`
    Lesser,
    /// `if a > b { a } else { b }`
    Greater,
    /// To a whole number. Not [`Rounding::NearestAway`].
    Round(Rounding),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extremum {
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatMode {
    pub subnormals: Subnormals,
    /// A product and a sum that both allow it may become one [`Float::MulAdd`].
    pub fusible: bool,
}

impl From<Subnormals> for FloatMode {
    fn from(subnormals: Subnormals) -> Self {
        Self { subnormals, fusible: false }
    }
}

/// What an operation does with subnormal arguments and results. A region with few of `Keep` flushes for
/// free, by the CPU's mode; in any other, each `Flush` costs several instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subnormals {
    Keep,
    /// To zero of the same sign, for binary32 values only. A result is first rounded to 24 bits.
    Flush,
    /// Either will do.
    Any,
}

/// All but `Ne` and `Unordered` are false if an argument is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatCondition {
    Eq,
    Ne,
    Lt,
    Le,
    Unordered,
}

/// The widths are those of the argument and the result. Inexact floats are rounded to nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Convert {
    FloatToFloat,
    SignedToFloat,
    UnsignedToFloat,
    /// Rounds toward zero and saturates; NaN gives zero.
    FloatToSigned,
    FloatToUnsigned,
    /// From a zero-extended binary16 value to binary32.
    HalfToFloat,
    /// From binary32 to binary16. NaN gives 0x7fff, and the upper half of the result may hold anything.
    FloatToHalf,
}

/// What a thread is told about itself and its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    Thread(Axis),
    Lane,
    Warp,
    BlockSize(Axis),
    BlockIndex(Axis),
    GridSize(Axis),
    /// The field of [`abi::Context`](ptxaot_runtime::abi::Context) at this offset.
    Context(u16),
    /// The host address of a space's window.
    Window(Space),
    /// The size of the local window, which linking resolves.
    LocalSize,
}

impl Input {
    pub fn is_per_thread(self) -> bool {
        matches!(self, Input::Thread(_) | Input::Lane | Input::Warp | Input::Window(Space::Local))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Global(ptx::VariableId),
    Constants,
}

/// In scalar form, an address is a host pointer in the first three of these and a 32-bit offset elsewhere. In
/// vector form it is always a host pointer, and the space only says what may be assumed of the memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Global,
    /// A host pointer into any space.
    Generic,
    /// A host pointer to a texture's descriptor or texels. No other thread's store is ordered with a load from it.
    Texture,
    Shared,
    Local,
    /// Local memory in which the lanes of a warp take turns, each with one cell of this size. An address is that
    /// of lane 0.
    Interleaved(Element),
    Const,
    Param,
    /// The thread's part of a slot of its warp's frame.
    Frame,
    /// The values that a block keeps between regions.
    Uniforms,
    /// What the runtime hands to a region, which is always safe to read.
    Runtime,
}

impl Space {
    pub fn is_read_only(self) -> bool {
        matches!(self, Space::Const | Space::Param | Space::Runtime)
    }

    /// Whether one address names different memory in each thread.
    pub fn is_per_thread(self) -> bool {
        matches!(self, Space::Local | Space::Interleaved(_) | Space::Frame)
    }

    /// Whether no access to this space can touch the memory of one to the other, in scalar form.
    fn is_apart_from(self, other: Space) -> bool {
        let is_own = |space: Space| matches!(space, Space::Frame | Space::Uniforms) || space.is_read_only();
        match (self, other) {
            _ if self == other => false,
            (Space::Global, Space::Shared) | (Space::Shared, Space::Global) => true,
            _ => is_own(self) || is_own(other),
        }
    }

    pub fn has_host_addresses(self) -> bool {
        matches!(self, Space::Global | Space::Generic | Space::Texture)
    }
}

/// A value in memory. One narrower than 32 bits is zero-extended to that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    U8,
    U16,
    B32,
    B64,
}

impl Element {
    pub fn bytes(self) -> u32 {
        match self {
            Element::U8 => 1,
            Element::U16 => 2,
            Element::B32 => 4,
            Element::B64 => 8,
        }
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    pub element: Element,
    pub offset: i32,
    pub ordering: Ordering,
    /// It is weak, but a GPU never serves it from a stale cache, so a loop may poll with it.
    pub skips_cache: bool,
    /// It is a load of what the program promises that no thread writes.
    pub is_invariant: bool,
}

impl Access {
    pub fn new(space: Space, element: Element, offset: i32) -> Self {
        Self { space, element, offset, ordering: Ordering::Weak, skips_cache: false, is_invariant: false }
    }

    /// Whether the two may change places, whatever their addresses.
    pub fn commutes_with(self, other: Access) -> bool {
        [self, other].iter().all(|access| access.ordering == Ordering::Weak)
            && self.space.is_apart_from(other.space)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    Add,
    And,
    Or,
    Xor,
    MinSigned,
    MinUnsigned,
    MaxSigned,
    MaxUnsigned,
    Exchange,
    CompareAndSwap,
    Increment,
    Decrement,
    AddFloat(Subnormals),
}

/// An access to `fields` adjacent elements for each lane.
///
/// Lane `i` starts at `base + offset + i * stride + index[i] * scale`, where the index may be absent and
/// a 32-bit one is extended. With a mask, other lanes touch no memory and load anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lanes {
    pub element: Element,
    pub fields: u8,
    pub signed_index: bool,
    pub offset: i32,
    pub stride: i32,
    pub scale: i32,
    /// The number of a lane's team stands for `i` beside the stride. Only a load with no index or mask has them.
    pub teams: Option<Teams>,
}

impl Lanes {
    /// One element for each lane, end to end.
    pub fn contiguous(element: Element, offset: i32) -> Self {
        let stride = element.bytes() as i32;
        Self { element, fields: 1, signed_index: false, offset, stride, scale: 0, teams: None }
    }

    /// From the base to a lane's first field, less what its index adds.
    pub fn start(self, lane: u32) -> i32 {
        self.offset + self.teams.map_or(lane, |teams| teams.of(lane)) as i32 * self.stride
    }

    /// The bytes from each lane's fields to the next one's, if they rise evenly and there is no index.
    pub fn even_stride(self) -> Option<u32> {
        u32::try_from(self.stride).ok().filter(|_| self.teams.is_none())
    }

    /// The bytes of one lane's fields.
    pub fn row_bytes(self) -> u32 {
        self.element.bytes() * u32::from(self.fields)
    }

    /// Whether each lane's fields follow the last lane's, where there is no index.
    pub fn is_dense(self) -> bool {
        self.even_stride() == Some(self.row_bytes())
    }

    /// The same access in runs of adjacent fields. A run has a power of two of them, within `max_bytes`.
    pub fn runs(self, max_bytes: u32) -> Vec<Lanes> {
        let (mut runs, mut done) = (Vec::new(), 0);
        while done < self.fields {
            let fields = 1 << (self.fields - done).min((max_bytes / self.element.bytes()) as u8).ilog2();
            let offset = self.offset + i32::from(done) * self.element.bytes() as i32;
            runs.push(Lanes { fields, offset, ..self });
            done += fields;
        }
        runs
    }
}

/// The scalar operations that [`Op::EachLane`] performs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaneOp {
    Load(Access),
    Store(Access),
    Atomic(Atomic, Access),
    Routine { id: RoutineId, pure: bool },
}

impl From<LaneOp> for Op {
    fn from(op: LaneOp) -> Self {
        match op {
            LaneOp::Load(access) => Op::Load(access),
            LaneOp::Store(access) => Op::Store(access),
            LaneOp::Atomic(atomic, access) => Op::Atomic(atomic, access),
            LaneOp::Routine { id, pure } => Op::Routine { id, pure },
        }
    }
}
