//! The functions that generated code calls, through [`Context::routines`].

use super::Context;

/// Runs for one thread, unless it takes a mask. Arguments and result are raw bits, zero-extended; unused arguments hold anything.
pub type Routine = unsafe extern "C" fn(context: *mut Context, a: u64, b: u64, c: u64, d: u64) -> u64;

/// An index into [`Context::routines`]. Each comment gives `result = arguments`.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RoutineId {
    /// `argument count = format, arguments`
    Vprintf = 0,
    /// `pointer = size`
    Malloc = 1,
    /// `= pointer`
    Free = 2,
    /// `= message, file, line, function`. The region then fails with [`fault::ASSERT`](super::fault::ASSERT).
    AssertFail = 3,
    /// `nanoseconds =`
    Clock = 4,
    /// `= pointer to six words`: the address, then the low and high halves of the expected and the new
    /// value, then nonzero to swap whatever is there. The old value replaces the expected one.
    CompareAndSwap128 = 5,
    /// `a * b + c = direction, a, b, c`, in binary64.
    FmaDirected = 6,
    /// `a / b = direction, a, b`, in binary64. Only objects of version 1 call this and the next.
    DivDirected = 7,
    /// `square root = direction, a`, in binary64.
    SqrtDirected = 8,
    /// `= address, buffer, mask, strides`: for each lane in the mask, reads 16 bytes at once into its buffer. The
    /// low half of `strides` is the signed step from one lane's address to the next, and the high half that of the
    /// buffers. This and what follows are from version 2.
    Load128 = 9,
    /// As [`RoutineId::Load128`], from the buffers.
    Store128 = 10,
    /// As [`RoutineId::Load128`], ahead of all later accesses.
    LoadAcquire128 = 11,
    /// As [`RoutineId::Store128`], behind all earlier accesses.
    StoreRelease128 = 12,
    /// `pointer = size, alignment`
    AlignedMalloc = 13,
    /// `= to, from, size`, as `memmove`.
    Copy = 14,
    /// `bytes = map, tile, request`: performs a [`Request`](super::tensor::Request) on the tile in shared memory.
    /// After a result of zero, the region fails with [`fault::REFUSED`](super::fault::REFUSED).
    CopyTensor = 15,
    /// `result = request, thread`: performs a [`Request`](super::device_runtime::Request) for that thread of the
    /// block. After a result of all ones, the region fails with [`fault::REFUSED`](super::fault::REFUSED).
    DeviceRuntime = 16,
    /// `result = callback, b, c, d`: calls the [`Routine`] that `callback` points to, with the same arguments. Only code that
    /// the sanitizer loads has this.
    Callback = 17,
}

/// Which way a routine rounds.
pub mod direction {
    pub const ZERO: u64 = 0;
    pub const DOWN: u64 = 1;
    pub const UP: u64 = 2;
}
