//! Launches, and the configurations that `<<<...>>>` leaves for them.

use crate::driver;
use crate::error::{Error, Result};
use crate::registry::Entry;
use crate::types::{Dim3, Passed, Stream};
use std::cell::RefCell;
use std::mem::ManuallyDrop;

/// `cudaLaunchConfig_t`
#[repr(C)]
pub struct Configuration {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared: usize,
    pub stream: Stream,
    /// Laid out and numbered as the driver's are.
    attributes: Passed,
    attribute_count: u32,
}

/// `CUlaunchConfig`
#[repr(C)]
pub struct DriverConfiguration {
    grid: Dim3,
    block: Dim3,
    shared: u32,
    stream: Stream,
    attributes: Passed,
    attribute_count: u32,
}

thread_local! {
    /// A stack, since computing one launch's arguments may make another launch.
    static PENDING: ManuallyDrop<RefCell<Vec<Configuration>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

impl Configuration {
    pub fn new(grid: Dim3, block: Dim3, shared: usize, stream: Stream) -> Self {
        Self { grid, block, shared, stream, attributes: Passed::NULL, attribute_count: 0 }
    }

    pub fn push(self) {
        PENDING.with(|pending| pending.borrow_mut().push(self));
    }

    pub fn pop() -> Result<Self> {
        PENDING.with(|pending| {
            let mut pending = pending.borrow_mut();
            let top = pending.pop();
            // No destructor frees it when the thread ends.
            pending.shrink_to_fit();
            top.ok_or(Error::MissingConfiguration)
        })
    }

    pub fn for_driver(&self) -> Result<DriverConfiguration> {
        let Self { grid, block, shared, stream, attributes, attribute_count } = *self;
        let shared = shared.try_into().map_err(|_| Error::InvalidValue)?;
        Ok(DriverConfiguration { grid, block, shared, stream, attributes, attribute_count })
    }

    /// CUDA 12 has an error of its own for a shape that no device takes. CUDA 13 gives the driver's.
    fn check_shape(&self) -> Result {
        let Self { grid, block, .. } = *self;
        let fits = |size: Dim3, limits: [u32; 3]| {
            [size.x, size.y, size.z].iter().zip(limits).all(|(length, limit)| (1..=limit).contains(length))
        };
        let is_valid = fits(grid, [i32::MAX as u32, 65535, 65535])
            && fits(block, [1024, 1024, 64])
            && block.x * block.y * block.z <= 1024;
        if is_valid || !cfg!(feature = "cuda-12") { Ok(()) } else { Err(Error::InvalidConfiguration) }
    }

    pub fn launch(&self, entry: Entry, arguments: Passed) -> Result {
        self.check_shape()?;
        driver::cuLaunchKernelEx(&self.for_driver()?, entry.function()?, arguments, Passed::NULL)
    }

    pub fn launch_cooperatively(&self, entry: Entry, arguments: Passed) -> Result {
        self.check_shape()?;
        let DriverConfiguration { grid: g, block: b, shared, stream, .. } = self.for_driver()?;
        let function = entry.function()?;
        driver::cuLaunchCooperativeKernel(function, g.x, g.y, g.z, b.x, b.y, b.z, shared, stream, arguments)
    }
}
