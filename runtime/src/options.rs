//! The shape of a launch.

use std::fmt;

use crate::engine::Interrupt;
use crate::engine::device_runtime::DeviceRuntime;

/// The size of a grid or a block, or an index into one.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim3 {
    pub x: u32,
    pub y: u32,
    pub z: u32,
}

impl Dim3 {
    pub const fn new(x: u32, y: u32, z: u32) -> Self {
        Self { x, y, z }
    }

    /// The number of elements, or `u64::MAX` if there are more.
    #[doc(hidden)]
    pub fn volume(self) -> u64 {
        (u64::from(self.x) * u64::from(self.y)).saturating_mul(self.z.into())
    }

    /// The index of element `n`, counted along `x` first.
    #[doc(hidden)]
    pub fn index_of(self, n: u64) -> Self {
        let (x, y) = (u64::from(self.x), u64::from(self.y));
        Self::new((n % x) as u32, (n / x % y) as u32, (n / x / y) as u32)
    }

    /// The index that follows `index`, counted along `x` first.
    pub(crate) fn index_after(self, index: Self) -> Self {
        if index.x + 1 < self.x {
            Self { x: index.x + 1, ..index }
        } else if index.y + 1 < self.y {
            Self::new(0, index.y + 1, index.z)
        } else {
            Self::new(0, 0, index.z + 1)
        }
    }
}

impl From<u32> for Dim3 {
    fn from(x: u32) -> Self {
        Self::new(x, 1, 1)
    }
}

impl From<[u32; 2]> for Dim3 {
    fn from([x, y]: [u32; 2]) -> Self {
        Self::new(x, y, 1)
    }
}

impl From<[u32; 3]> for Dim3 {
    fn from([x, y, z]: [u32; 3]) -> Self {
        Self::new(x, y, z)
    }
}

impl From<Dim3> for [u32; 3] {
    fn from(Dim3 { x, y, z }: Dim3) -> Self {
        [x, y, z]
    }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {}, {})", self.x, self.y, self.z)
    }
}

/// How to launch a kernel.
///
/// ```
/// let options = ptxaot_runtime::LaunchOptions::new(64, [16, 16]).dynamic_shared(4096);
/// assert_eq!(options.block.y, 16);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaunchOptions {
    /// The blocks in the grid.
    pub grid: Dim3,
    /// The threads in each block.
    pub block: Dim3,
    /// The bytes of `.extern .shared` memory for each block.
    pub dynamic_shared: usize,
    /// Whether all blocks are resident at once, so that they can use `grid.sync()`.
    pub cooperative: bool,
    /// The blocks in each cluster, for a kernel whose PTX does not say.
    pub cluster: Option<Dim3>,
    /// The bytes of stack that each thread's recursion and `alloca` need on a GPU, as for `cudaLimitStackSize`:
    /// at most 512 KiB. Anything up to 8 KiB is the same as zero.
    pub stack_size: usize,
    #[doc(hidden)]
    pub interrupt: Option<Interrupt>,
    /// Set for each grid of a kernel that calls it.
    #[doc(hidden)]
    pub device_runtime: Option<DeviceRuntime>,
}

impl LaunchOptions {
    /// An ordinary launch with no dynamic shared memory.
    pub fn new(grid: impl Into<Dim3>, block: impl Into<Dim3>) -> Self {
        Self {
            grid: grid.into(),
            block: block.into(),
            dynamic_shared: 0,
            cooperative: false,
            cluster: None,
            stack_size: 0,
            interrupt: None,
            device_runtime: None,
        }
    }

    #[must_use]
    pub fn dynamic_shared(self, bytes: usize) -> Self {
        Self { dynamic_shared: bytes, ..self }
    }

    #[must_use]
    pub fn cooperative(self, cooperative: bool) -> Self {
        Self { cooperative, ..self }
    }

    #[must_use]
    pub fn cluster(self, shape: impl Into<Dim3>) -> Self {
        Self { cluster: Some(shape.into()), ..self }
    }

    #[must_use]
    pub fn stack_size(self, bytes: usize) -> Self {
        Self { stack_size: bytes, ..self }
    }

    /// Whether the grid should start no more blocks, and drop those that poll.
    #[doc(hidden)]
    #[inline]
    pub fn is_interrupted(&self) -> bool {
        self.interrupt.as_ref().is_some_and(Interrupt::is_raised)
            || self.device_runtime.as_ref().is_some_and(DeviceRuntime::has_failed)
    }
}
