//! Copies and fills, in the driver's terms.

use crate::error::{Error, Result};
use crate::types::{Address, Array, Stream};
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
    Array = 3,
    Either = 4,
}

impl Direction {
    pub const WITHIN_DEVICE: Self = Self(3);
    const INFERRED: Self = Self(4);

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
    array: Array,
    corner: Extent,
    memory: Pitched,
}

impl Side {
    pub fn rows(address: Address, pitch: usize) -> Self {
        Self {
            array: Array(0),
            corner: Extent::default(),
            memory: Pitched { address, pitch, width: 0, height: 0 },
        }
    }

    /// From byte `x` of row `y` on.
    pub fn in_array(array: Array, x: usize, y: usize) -> Result<Self> {
        let corner = Extent { width: x, height: y, depth: 0 };
        if array == Array(0) {
            Err(Error::InvalidResourceHandle)
        } else {
            Ok(Self { array, corner, ..Self::rows(0, 0) })
        }
    }

    fn array(self) -> Option<Array> {
        Some(self.array).filter(|&array| array != Array(0))
    }

    fn for_driver(self, space: Space, extent: Extent) -> Result<DriverSide> {
        let Self { array, corner, memory: Pitched { address, pitch, height, .. } } = self;
        let has_layers = extent.depth > 1;
        let has_rows = extent.height > 1 || has_layers;
        let space = match self.array() {
            Some(_) if address != 0 => return Err(Error::InvalidValue),
            Some(_) if space == Space::Host => return Err(Error::InvalidMemcpyDirection),
            Some(_) => Space::Array,
            None if has_rows && extent.width > pitch || has_layers && extent.height > height => {
                return Err(Error::InvalidPitchValue);
            }
            None => space,
        };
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
#[derive(Clone, Copy)]
struct DriverSide {
    corner: Extent,
    level: usize,
    space: Space,
    host: Address,
    device: Address,
    array: Array,
    reserved: usize,
    pitch: usize,
    height: usize,
}

/// `CUDA_MEMCPY3D`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct DriverCopy {
    from: DriverSide,
    to: DriverSide,
    extent: Extent,
}

impl DriverCopy {
    pub fn for_program(self) -> Result<BoxCopy> {
        let side = |DriverSide { corner, space, host, device, array, pitch, height, .. }| {
            let address = if space == Space::Host { host } else { device };
            Side { array, corner, memory: Pitched { address, pitch, width: self.extent.width, height } }
        };
        let mut directions = (0..Direction::INFERRED.0).map(Direction);
        let spaces =
            [self.to.space, self.from.space].map(|it| if it == Space::Array { Space::Device } else { it });
        let direction = directions.find(|direction| direction.spaces() == Ok(spaces.into()));
        let direction = direction.unwrap_or(Direction::INFERRED);
        let in_bytes = BoxCopy { from: side(self.from), to: side(self.to), extent: self.extent, direction };
        in_bytes.rescaled(|bytes, texel| bytes / texel)
    }
}

/// `cudaMemcpy3DParms`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct BoxCopy {
    pub from: Side,
    pub to: Side,
    pub extent: Extent,
    pub direction: Direction,
}

impl BoxCopy {
    pub fn for_driver(self) -> Result<DriverCopy> {
        self.transfer()?.for_driver(self.direction)
    }

    pub fn transfer(self) -> Result<Transfer> {
        let Self { to, from, extent, .. } = self.rescaled(usize::saturating_mul)?;
        Ok(Transfer::Box { to, from, extent })
    }

    /// Programs count an array's columns in texels, and then the width too. `scale` is given the size of one.
    fn rescaled(mut self, scale: fn(usize, usize) -> usize) -> Result<Self> {
        let mut common = None;
        for side in [&mut self.to, &mut self.from] {
            let Some(array) = side.array() else { continue };
            let texel = array.texel_bytes()?;
            if *common.get_or_insert(texel) != texel {
                return Err(Error::InvalidValue);
            }
            side.corner.width = scale(side.corner.width, texel);
        }
        self.extent.width = scale(self.extent.width, common.unwrap_or(1));
        Ok(self)
    }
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

    pub fn for_driver(self, direction: Direction) -> Result<DriverCopy> {
        let (target, source) = direction.spaces()?;
        let row =
            |to, from, width| (Side::rows(to, 0), Side::rows(from, 0), Extent { width, height: 1, depth: 1 });
        let (to, from, extent) = match self {
            Self::Bytes { to, from, size } => row(to, from, size),
            Self::ToSymbol { to, from } => row(to.address(target)?, from, to.size),
            Self::FromSymbol { to, from } => row(to, from.address(source)?, from.size),
            Self::Box { to, from, extent } => (to, from, extent),
        };
        Ok(DriverCopy { from: from.for_driver(source, extent)?, to: to.for_driver(target, extent)?, extent })
    }

    /// Makes the copy by the driver's asynchronous call if there is a stream, and else by its plain one.
    ///
    /// # Safety
    ///
    /// A side that is in the program's own memory is valid for the whole copy.
    pub unsafe fn run(self, direction: Direction, stream: Option<Stream>) -> Result {
        context::enter()?;
        if self.is_empty() {
            return Ok(());
        }
        let copy = self.for_driver(direction)?;
        // SAFETY: the caller's promise.
        unsafe {
            match stream {
                Some(stream) => driver::cuMemcpy3DAsync_v2(&copy, stream),
                None => driver::cuMemcpy3D_v2(&copy),
            }
        }
    }
}

/// Copies bytes that go on in the next row where one of an array ends.
///
/// # Safety
///
/// As for [`Transfer::run`].
pub unsafe fn run_through_rows(
    mut sides: [Side; 2],
    mut size: usize,
    direction: Direction,
    stream: Option<Stream>,
) -> Result {
    context::enter()?;
    let row_bytes = |array: Array| Ok(array.shape()?.extent.width * array.texel_bytes()?);
    let [to, from] = sides.map(|side| side.array().map(row_bytes).transpose());
    let rows = [to?, from?];
    while size > 0 {
        let room =
            sides.iter().zip(rows).filter_map(|(side, row)| Some(row?.saturating_sub(side.corner.width)));
        let width = room.fold(size, usize::min);
        if width == 0 {
            return Err(Error::InvalidValue);
        }
        let height = if rows.iter().flatten().all(|&row| row == width) { size / width } else { 1 };
        let [to, from] = sides.map(|side| Side { memory: Pitched { pitch: width, ..side.memory }, ..side });
        // SAFETY: the caller's promise.
        unsafe { Transfer::rectangle(to, from, width, height).run(direction, stream) }?;
        for (side, row) in sides.iter_mut().zip(rows) {
            let end = side.corner.width + width * height;
            match row {
                Some(row) => {
                    side.corner =
                        Extent { width: end % row, height: side.corner.height + end / row, depth: 0 }
                }
                None => side.memory.address += end,
            }
        }
        size -= width * height;
    }
    Ok(())
}

/// Sets bytes to the low byte of `value`.
pub fn fill(to: Address, value: i32, size: usize, stream: Option<Stream>) -> Result {
    context::enter()?;
    match stream {
        Some(stream) => driver::cuMemsetD8Async(to, value as u8, size, stream),
        None => driver::cuMemsetD8_v2(to, value as u8, size),
    }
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
    context::enter()?;
    if extent.is_empty() {
        return Ok(());
    }
    if extent.depth > 1 && extent.height > to.height {
        return Err(Error::InvalidValue);
    }
    let (Extent { width, height, depth }, value) = (extent, value as u8);
    for layer in 0..depth {
        let start = to.address.saturating_add(layer.saturating_mul(to.height).saturating_mul(to.pitch));
        match stream {
            Some(stream) => driver::cuMemsetD2D8Async(start, to.pitch, value, width, height, stream)?,
            None => driver::cuMemsetD2D8_v2(start, to.pitch, value, width, height)?,
        }
    }
    Ok(())
}
