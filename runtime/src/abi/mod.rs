//! Everything that generated code shares with the runtime: the object format's ABI.
//!
//! Objects keep working with later runtimes. So once a [`VERSION`] is released, enumerations only gain
//! values, and [`Module`] and [`Context`] only grow at the end. Every other structure lies in arrays, and
//! keeps its size: it grows through its `reserved` and `extension` fields. The runtime reads a newer field
//! only from an object whose version has it.
//!
//! # Execution model
//!
//! A kernel is cut into *regions* at the points where threads meet. Each thread waits at one [`Cut`].
//! The scheduler picks a cut, performs its [`CutKind`] for the threads that may go on, and calls the
//! region that follows with those threads as a list of lane [`Group`]s. The region runs each thread
//! until it exits or reaches another cut. Values that outlive a region are kept in *slots* of the
//! warp's *frame*, so a block can be suspended between any two regions.

use std::ffi::c_char;
use std::sync::atomic::AtomicU32;

pub mod cluster;
pub mod device_runtime;
pub mod matrix;
mod routines;
pub mod tensor;
pub mod texture;
pub use routines::*;

pub const VERSION: u32 = 2;

pub const WARP_SIZE: u32 = 32;
pub const MAX_WARPS: u32 = 32;

/// The barriers that PTX can name.
pub const NAMED_BARRIERS: u32 = 16;

/// From version 2, each warpgroup has a barrier of its own, whose numbers follow the named ones.
pub mod warpgroup {
    pub const WARPS: u32 = 4;
    pub const BARRIERS: u32 = super::MAX_WARPS / WARPS;
    /// The thread count that goes with such a barrier, and stands for the warpgroup.
    pub const THREAD_COUNT: u32 = u32::MAX;

    /// The number of the barrier at which a warp meets its group.
    pub fn barrier_of(warp: u32) -> u32 {
        super::NAMED_BARRIERS + warp / WARPS
    }
}

/// Generated code may read, and write back unchanged, this many bytes on either side of a block's
/// shared memory, its local memory and its frames.
pub const PADDING: usize = 8192;

/// The alignment of a block's shared memory, of its frames and local memory, and of the parameters.
pub const WINDOW_ALIGN: usize = 1024;

/// A borrowed array. The pointer is null where it is empty.
#[repr(C)]
pub struct Slice<T> {
    pub data: *const T,
    pub len: u64,
}

// SAFETY: it stands for a `&[T]`.
unsafe impl<T: Sync> Sync for Slice<T> {}

impl<T> Slice<T> {
    /// # Safety
    ///
    /// The slice is part of a valid descriptor.
    #[inline]
    pub unsafe fn as_slice(&self) -> &[T] {
        // SAFETY: the caller's promise.
        if self.len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.data, self.len as usize) } }
    }
}

/// The descriptor that an object exports as `NAME_module`.
#[repr(C)]
pub struct Module {
    pub version: u32,
    pub reserved: u32,
    pub kernels: Slice<Kernel>,
    pub globals: Slice<Global>,
    /// Applied once, before the first launch or look-up of a global.
    pub fixups: Slice<Fixup>,
    /// Zero in the object. The runtime records here that it has applied the fixups.
    pub state: *const AtomicU32,
    /// The `.const` window.
    pub constants: Slice<u8>,
}

/// A `.global` or `.const` variable that the host can look up.
#[repr(C)]
pub struct Global {
    pub name: *const c_char,
    pub address: *mut u8,
    pub size: u64,
}

/// Copies bytes `first_byte..first_byte + size` of the address `target + addend` to `place`. Object
/// formats have no relocation for part of an address.
#[repr(C)]
pub struct Fixup {
    pub place: *mut u8,
    pub target: *const u8,
    pub addend: i64,
    pub first_byte: u32,
    pub size: u32,
}

#[repr(C)]
pub struct Kernel {
    pub module: *const Module,
    pub name: *const c_char,
    pub params: Slice<Param>,
    /// In order of preference: a launch takes the first that suits the CPU and the block.
    pub variants: Slice<Variant>,
    pub param_size: u32,
    /// Where dynamic shared memory starts.
    pub static_shared: u32,
    /// All zero if any shape will do.
    pub required_block: [u32; 3],
    /// Zero if there is no limit but CUDA's.
    pub max_threads: u32,
    pub cluster: cluster::Demands,
    /// Zero, or from version 2 the address of [`device_runtime::Children`].
    pub extension: usize,
}

/// Where a parameter lies in a kernel's parameter space, in bytes.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    pub offset: u32,
    pub size: u32,
}

/// The threads along `x` in each warp of a block, if every warp is an aligned rectangle of one plane.
pub fn warp_width([x, y, z]: [u32; 3]) -> Option<u32> {
    if x.is_multiple_of(WARP_SIZE) || (y, z) == (1, 1) {
        return Some(WARP_SIZE);
    }
    (WARP_SIZE.is_multiple_of(x) && (z == 1 || y.is_multiple_of(WARP_SIZE / x))).then_some(x)
}

/// One compilation of a kernel.
#[repr(C)]
pub struct Variant {
    /// Every thread starts at cut 0. Where there is a choice the lowest runs first, which brings
    /// divergent threads back together.
    pub cuts: Slice<Cut>,
    /// The [`cpu`] features that the code needs.
    pub cpu_features: u64,
    /// Suits only blocks whose `x` size is a multiple of this, or that have a single row.
    pub row_multiple: u32,
    /// The bytes of slots for each warp.
    pub frame_size: u32,
    /// The bytes of [`Context::uniforms`].
    pub uniform_size: u32,
    /// The bytes of local memory for each thread.
    pub local_size: u32,
    /// Nonzero if the threads of a warp run in lockstep, as before sm_70.
    pub lockstep: u32,
    /// What the code [`needs`] of a launch. Zero in version 1.
    pub needs: u32,
    /// Zero. A later version may put the address of more fields here.
    pub extension: usize,
}

/// The bits of [`Variant::needs`].
pub mod needs {
    /// Each thread has [`Context::stack_size`](super::Context::stack_size) more bytes of local memory.
    pub const STACK: u32 = 1 << 0;
    /// A region's native frame is larger than [`SMALL_FRAME`](super::SMALL_FRAME).
    pub const LARGE_FRAME: u32 = 1 << 1;
    /// The bits from here up are a set of widths. Unless it is empty, the block's [`warp_width`](super::warp_width)
    /// is one of them.
    pub const WARP_WIDTHS_SHIFT: u32 = 24;
}

/// The bytes of the host's stack that a region may take on any thread, even one that has only 64 KiB.
pub const SMALL_FRAME: u32 = 24 * 1024;

/// The bits of [`Variant::cpu_features`].
pub mod cpu {
    pub const X86_64_V2: u64 = 1 << 0;
    pub const X86_64_V3: u64 = 1 << 1;
    pub const X86_64_V4: u64 = 1 << 2;

    /// Each level's bit and its name for `--cpu`, lowest first.
    pub const LEVELS: [(u64, &str); 3] =
        [(X86_64_V2, "x86-64-v2"), (X86_64_V3, "x86-64-v3"), (X86_64_V4, "x86-64-v4")];
}

/// Runs the threads in the groups from `first` up to `end`, of which there is at least one.
///
/// Returns the index of the cut that all of them reached, or one of the [`outcome`] values.
pub type Region = unsafe extern "C" fn(context: *mut Context, first: *const Group, end: *const Group) -> i32;

/// What a [`Region`] returns other than the index of a cut.
pub mod outcome {
    /// Every thread exited.
    pub const EXITED: i32 = -1;
    /// The threads that did not exit were added to [`Context::arrivals`](super::Context::arrivals).
    pub const SCATTERED: i32 = -2;
    /// The launch must stop: see [`Context::fault`](super::Context::fault).
    pub const FAILED: i32 = -3;
}

/// The values of [`Context::fault`].
pub mod fault {
    pub const TRAP: u32 = 1;
    pub const ASSERT: u32 = 2;
    pub const STACK_OVERFLOW: u32 = 3;
    /// An indirect call or branch had no such target.
    pub const BAD_TARGET: u32 = 4;
    /// A routine refused its arguments, and has said why. From version 2.
    pub const REFUSED: u32 = 5;
    /// The handle of a texture or a surface was null. This and the next two are from version 2.
    pub const NULL_TEXTURE: u32 = 6;
    pub const OUTSIDE_SURFACE: u32 = 7;
    pub const MISALIGNED_IN_SURFACE: u32 = 8;
}

/// A point where threads wait, and the region that follows it.
#[repr(C)]
pub struct Cut {
    pub region: Region,
    pub operands: Slice<Operand>,
    /// Slots or sinks. No result shares a slot with an operand, but in a [common product](matrix#common-products).
    pub results: Slice<Operand>,
    /// The cuts that the region may reach.
    pub successors: Slice<u32>,
    pub kind: CutKind,
    /// The lanes in each of the region's groups: a power of two, at most [`WARP_SIZE`].
    pub lanes: u32,
    /// Nonzero if the region must run with subnormal inputs and results flushed to zero. Otherwise it
    /// must run in the IEEE default mode. A routine works in either.
    pub flush_subnormals: u32,
    /// The PTX line, for messages.
    pub line: u32,
    /// Zero. A later version may put the address of more fields here.
    pub extension: usize,
}

/// What happens at a cut. Each comment gives the cut's `results = operands`. A predicate is a 32-bit
/// value: all ones or zero.
///
/// `members` is a mask of lanes. A thread waits until all of its members that have not exited are at
/// cuts of the same kind with the same mask. [`Operand::NONE`] stands for the lanes that are at this cut.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CutKind {
    /// Nothing to wait for.
    Join = 0,
    /// The threads are polling: they go on after all others have had a turn.
    Yield = 1,
    /// Nothing to wait for, but the neighbouring blocks will touch the same memory, and had better keep up. From
    /// version 2.
    Pace = 2,

    /// `= barrier, thread count`, where a count of 0 stands for the whole block.
    BarrierSync = 16,
    BarrierArrive = 17,
    /// `d = barrier, thread count, p`
    BarrierPopc = 18,
    BarrierAnd = 19,
    BarrierOr = 20,

    /// `= members`
    WarpSync = 32,
    /// `d = members`
    ActiveMask = 33,
    /// `d, in range = members, a, b, c`
    ShuffleUp = 34,
    ShuffleDown = 35,
    ShuffleButterfly = 36,
    ShuffleIndex = 37,
    /// `d = members, p`
    VoteAll = 38,
    VoteAny = 39,
    VoteUniform = 40,
    VoteBallot = 41,
    /// `d = members, a`, where `a` has 32 or 64 bits.
    MatchAny = 42,
    /// `d, p = members, a`
    MatchAll = 43,
    /// `d = members, a`
    ReduceAdd = 44,
    ReduceMinSigned = 45,
    ReduceMinUnsigned = 46,
    ReduceMaxSigned = 47,
    ReduceMaxUnsigned = 48,
    ReduceAnd = 49,
    ReduceOr = 50,
    ReduceXor = 51,
    /// `lane, p = members`
    Elect = 52,

    /// A matrix operation of the whole warp. The first operand is a constant that says which.
    Matrix = 64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    /// The constant, or the slot's offset in the frame.
    pub value: u64,
    pub kind: OperandKind,
    pub reserved: u32,
}

impl Operand {
    pub const NONE: Self = Self { value: 0, kind: OperandKind::None, reserved: 0 };
}

#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKind {
    /// Absent, or a result that nothing reads.
    None = 0,
    Constant = 1,
    /// A `u32` for each of the warp's 32 lanes.
    Slot32 = 2,
    /// A `u64` for each of the warp's 32 lanes.
    Slot64 = 3,
}

/// Threads that run together in the lanes of vectors.
///
/// Lane `i` is the thread at `tid + (i, 0, 0)`, and `tid[0]` is a multiple of the region's lane count.
/// The active lanes lie in one row of the block and in one warp, so a run of threads that straddles two
/// warps appears twice, with different masks.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Group {
    /// One bit for each active lane. Never zero.
    pub mask: u32,
    pub tid: [u32; 3],
    pub warp: u32,
    /// The `%laneid` of lane 0, which is negative if that lane belongs to the previous warp.
    pub lane: i32,
    /// `warp * frame_size + lane * 4`: with a slot's offset, where lane 0 keeps a 32-bit value.
    pub frame32: i32,
    /// `warp * frame_size + lane * 8`
    pub frame64: i32,
}

/// What a region knows of its block and launch.
#[repr(C)]
pub struct Context {
    pub routines: *const Routine,
    pub params: *const u8,
    pub shared: *mut u8,
    /// The local memory of all the block's threads, in whole warps, which the code divides among them.
    pub local: *mut u8,
    /// The frames of the block's warps.
    pub frames: *mut u8,
    /// Values that outlive a region and are the same in the whole block.
    pub uniforms: *mut u8,
    /// For each cut, a lane mask for each warp. A region sets bits, and the scheduler clears them.
    pub arrivals: *mut [u32; MAX_WARPS as usize],
    pub grid_id: u64,
    pub block_index: [u32; 3],
    pub block_size: [u32; 3],
    pub grid_size: [u32; 3],
    pub dynamic_shared: u32,
    pub worker: u32,
    pub workers: u32,
    /// Set by a region that returns [`outcome::FAILED`]: a [`fault`], the thread's index in the block
    /// and the PTX line.
    pub fault: u32,
    pub fault_thread: u32,
    pub fault_line: u32,
    /// For code that [needs a stack](needs::STACK). A multiple of [`WINDOW_ALIGN`].
    pub stack_size: u32,
    pub env: [u32; 32],
    pub cluster: cluster::Position,
}
