//! The functions of CUDA's device runtime that generated code can call, and the kernels that it can launch.

use super::{Kernel, Slice};

/// Each comment gives the arguments, and the result unless that is a `cudaError_t`.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// `buffer = alignment, size`
    ParameterBuffer = 0,
    /// `kernel, buffer, grid, block, shared bytes, stream`
    Launch = 1,
    /// `buffer = kernel, grid, block, shared bytes`
    ConfiguredBuffer = 2,
    /// `buffer, stream`
    LaunchConfigured = 3,
    TakeLastError = 4,
    PeekAtLastError = 5,
    /// `text = error`
    ErrorName = 6,
    /// `text = error`
    ErrorString = 7,
    /// `place, size`
    Malloc = 8,
    /// `pointer`
    Free = 9,
    /// `place, flags`, for a stream or an event.
    CreateHandle = 10,
    /// Any other function of streams and events, whose arguments do not matter.
    Order = 11,
    /// `place`
    Device = 12,
    /// `place`
    DeviceCount = 13,
    /// `to, from, size, kind, stream`
    Copy = 14,
    /// `to, pitch, from, pitch, width, height, kind, stream`
    CopyRows = 15,
    /// `to, byte, size, stream`
    Fill = 16,
    /// `to, pitch, byte, width, height, stream`
    FillRows = 17,
    /// `stream, event, flags`
    WaitForEvent = 18,
}

impl Call {
    /// How many bytes it writes where its first argument points.
    pub fn output_size(self) -> usize {
        match self {
            Self::Malloc | Self::CreateHandle => 8,
            Self::Device | Self::DeviceCount => 4,
            _ => 0,
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Request {
    pub call: Call,
    /// One after another, with no padding.
    pub arguments: [u8; 60],
}

/// What [`Kernel::extension`] points to, in a kernel that calls the device runtime.
#[repr(C)]
pub struct Children {
    pub kernels: Slice<Child>,
    /// Zero. A later version may put the address of more fields here.
    pub extension: usize,
}

#[repr(C)]
pub struct Child {
    /// The value of its name in PTX.
    pub address: u64,
    pub kernel: *const Kernel,
}
