//! Copies and fills, in the driver's terms.

use crate::error::{Error, Result};
use crate::types::{Address, Stream};
use crate::{context, driver, registry};

/// `cudaMemcpyKind`
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Direction(u32);

/// `CUmemorytype`
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
enum Space {
    Host = 1,
    Device = 2,
    Either = 4,
}

impl Direction {
    pub const WITHIN_DEVICE: Self = Self(3);

    /// The target's and the source's.
    fn spaces(self) -> Result<(Space, Space)> {
        match self.0 {
            0 => Ok((Space::Host, Space::Host)),
            1 => Ok((Space::Device, Space::Host)),
            2 => Ok((Space::Host, Space::Device)),
            3 => Ok((Space::Device, Space::Device)),
            4 => Ok((Space::Either, Space::Either)),
            _ => Err(Error::InvalidMemcpyDirection),
        }
    }
}

/// `cudaExtent`, or `cudaPos`: bytes, rows and layers.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

impl Extent {
    pub fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0 || self.depth == 0
    }
}

/// `cudaPitchedPtr`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pitched {
    pub address: Address,
    pub pitch: usize,
    pub width: usize,
    /// The rows in a layer.
    pub height: usize,
}

/// One side of a `cudaMemcpy3DParms`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Side {
    array: usize,
    corner: Extent,
    memory: Pitched,
}

impl Side {
    pub fn rows(address: Address, pitch: usize) -> Self {
        Self { array: 0, corner: Extent::default(), memory: Pitched { address, pitch, width: 0, height: 0 } }
    }

    fn for_driver(self, space: Space, extent: Extent) -> Result<DriverSide> {
        let Self { array, corner, memory: Pitched { address, pitch, height, .. } } = self;
        if array != 0 {
            return Err(Error::NotSupported);
        }
        let has_layers = extent.depth > 1;
        let has_rows = extent.height > 1 || has_layers;
        if has_rows && extent.width > pitch || has_layers && extent.height > height {
            return Err(Error::InvalidPitchValue);
        }
        // A step that is never taken may be left as zero here, but not in the driver's structure.
        let pitch = if pitch == 0 { corner.width.saturating_add(extent.width) } else { pitch };
        let height = if height == 0 { corner.height.saturating_add(extent.height) } else { height };
        Ok(DriverSide {
            corner,
            level: 0,
            space,
            host: address,
            device: address,
            array,
            reserved: 0,
            pitch,
            height,
        })
    }
}

#[repr(C)]
struct DriverSide {
    corner: Extent,
    level: usize,
    space: Space,
    host: Address,
    device: Address,
    array: usize,
    reserved: usize,
    pitch: usize,
    height: usize,
}

/// `CUDA_MEMCPY3D`
#[repr(C)]
pub struct DriverCopy {
    from: DriverSide,
    to: DriverSide,
    extent: Extent,
}

/// A copy that is ready to be made.
pub enum Transfer {
    Bytes { to: Address, from: Address, size: usize },
    Box { to: Side, from: Side, extent: Extent },
    ToSymbol { to: Part, from: Address },
    FromSymbol { to: Address, from: Part },
}

/// Some bytes of a variable.
pub struct Part {
    pub symbol: Address,
    pub offset: usize,
    pub size: usize,
}

impl Part {
    /// Its address, for a copy whose direction puts it in `space`.
    fn address(&self, space: Space) -> Result<Address> {
        let variable = registry::variable(self.symbol)?;
        if self.offset.checked_add(self.size).is_none_or(|end| end > variable.size) {
            return Err(Error::InvalidValue);
        }
        if space == Space::Host {
            Err(Error::InvalidMemcpyDirection)
        } else {
            Ok(variable.address + self.offset)
        }
    }
}

impl Transfer {
    pub fn rectangle(to: Side, from: Side, width: usize, height: usize) -> Self {
        Self::Box { to, from, extent: Extent { width, height, depth: 1 } }
    }

    fn is_empty(&self) -> bool {
        match self {
            Self::Bytes { size, .. } => *size == 0,
            Self::Box { extent, .. } => extent.is_empty(),
            Self::ToSymbol { to: part, .. } | Self::FromSymbol { from: part, .. } => part.size == 0,
        }
    }

    /// Makes the copy in a stream, or with none before returning.
    ///
    /// # Safety
    ///
    /// A side that is in the program's own memory is valid for the whole copy.
    pub unsafe fn run(self, direction: Direction, stream: Option<Stream>) -> Result {
        in_stream(stream, |stream| {
            if self.is_empty() {
                return Ok(());
            }
            let (target, source) = direction.spaces()?;
            let (to, from, size) = match self {
                Self::Bytes { to, from, size } => (to, from, size),
                Self::ToSymbol { to, from } => (to.address(target)?, from, to.size),
                Self::FromSymbol { to, from } => (to, from.address(source)?, from.size),
                Self::Box { to, from, extent } => {
                    let (from, to) = (from.for_driver(source, extent)?, to.for_driver(target, extent)?);
                    // SAFETY: the caller's promise.
                    return unsafe { driver::cuMemcpy3DAsync_v2(&DriverCopy { from, to, extent }, stream) };
                }
            };
            let copy = match (source, target) {
                (Space::Host, Space::Device) => driver::cuMemcpyHtoDAsync_v2,
                (Space::Device, Space::Host) => driver::cuMemcpyDtoHAsync_v2,
                (Space::Device, Space::Device) => driver::cuMemcpyDtoDAsync_v2,
                _ => driver::cuMemcpyAsync,
            };
            // SAFETY: the caller's promise.
            unsafe { copy(to, from, size, stream) }
        })
    }
}

/// Sets bytes to the low byte of `value`.
pub fn fill(to: Address, value: i32, size: usize, stream: Option<Stream>) -> Result {
    in_stream(stream, |stream| driver::cuMemsetD8Async(to, value as u8, size, stream))
}

pub fn fill_rectangle(
    to: Address,
    pitch: usize,
    value: i32,
    size: (usize, usize),
    stream: Option<Stream>,
) -> Result {
    let (width, height) = size;
    fill_box(Pitched { address: to, pitch, width, height }, value, Extent { width, height, depth: 1 }, stream)
}

pub fn fill_box(to: Pitched, value: i32, extent: Extent, stream: Option<Stream>) -> Result {
    in_stream(stream, |stream| {
        if extent.is_empty() {
            return Ok(());
        }
        if extent.depth > 1 && extent.height > to.height {
            return Err(Error::InvalidValue);
        }
        (0..extent.depth).try_for_each(|layer| {
            let start = to.address.saturating_add(layer.saturating_mul(to.height).saturating_mul(to.pitch));
            driver::cuMemsetD2D8Async(start, to.pitch, value as u8, extent.width, extent.height, stream)
        })
    })
}

/// Gives work to a stream. With none, gives it to the default stream and waits.
fn in_stream(stream: Option<Stream>, work: impl FnOnce(Stream) -> Result) -> Result {
    context::enter()?;
    match stream {
        Some(stream) => work(stream),
        None => work(Stream::default()).and_then(|()| driver::cuStreamSynchronize(Stream::default())),
    }
}
