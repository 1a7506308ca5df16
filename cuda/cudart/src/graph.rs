//! The descriptions of nodes that differ from the driver's: those of kernels and of copies.

use crate::copy::{BoxCopy, DriverCopy};
use crate::error::{Error, Result};
use crate::registry::{self, Entry};
use crate::types::{Dim3, Function, Passed};

// `cudaGraphNodeType`
const KERNEL: u32 = 0;
const COPY: u32 = 1;
/// Only the driver has this type.
const BATCH_OF_MEMORY_OPERATIONS: u32 = 12;

/// `cudaKernelNodeParams`, which is `CUDA_KERNEL_NODE_PARAMS_v1` once its entry is a function of the driver's.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct KernelNode {
    entry: Entry,
    grid: Dim3,
    block: Dim3,
    shared: u32,
    arguments: Passed,
    extra: Passed,
}

impl KernelNode {
    pub fn for_driver(self) -> Result<Self> {
        Ok(Self { entry: Entry(self.entry.function()?.0), ..self })
    }

    pub fn for_program(self) -> Self {
        Self { entry: registry::entry_of(Function(self.entry.0)), ..self }
    }
}

/// `cudaGraphNodeParams`, and `CUgraphNodeParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct AnyNode {
    kind: u32,
    reserved: [u32; 3],
    union: Union,
    end: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
union Union {
    words: [u64; 29],
    kernel: KernelNode,
    copy: CopyNode<BoxCopy>,
    driver_copy: CopyNode<DriverCopy>,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct CopyNode<T> {
    flags_and_context: [u64; 2],
    copy: T,
}

impl AnyNode {
    pub const EMPTY: Self = Self { kind: 0, reserved: [0; _], union: Union { words: [0; _] }, end: 0 };

    /// Gives the driver's form to `call`. What that writes to any other type of node comes back.
    pub fn lend(&mut self, call: impl FnOnce(&mut Self) -> Result) -> Result {
        let mut union = Self::EMPTY.union;
        match self.kind {
            // SAFETY: the type says which member there is.
            KERNEL => union.kernel = unsafe { self.union.kernel }.for_driver()?,
            // SAFETY: as above.
            COPY => union.driver_copy.copy = unsafe { self.union.copy }.copy.for_driver()?,
            _ => return call(self),
        }
        call(&mut Self { union, ..*self })
    }

    pub fn for_program(self) -> Result<Self> {
        let mut union = Self::EMPTY.union;
        match self.kind {
            // SAFETY: as above.
            KERNEL => union.kernel = unsafe { self.union.kernel }.for_program(),
            // SAFETY: as above.
            COPY => union.copy.copy = unsafe { self.union.driver_copy }.copy.for_program()?,
            BATCH_OF_MEMORY_OPERATIONS => return Err(Error::NotSupported),
            _ => return Ok(self),
        }
        Ok(Self { union, ..self })
    }
}
