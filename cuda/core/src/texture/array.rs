//! CUDA arrays. Here they are rows of texels like any others, which only have no address that programs may know.

use super::description::{Format, narrow};
use super::{Textures, refused};
use crate::device::context::Context;
use crate::device::texture_limits as limits;
use crate::error::{Result, check_flags, invalid, require};
use crate::handles::{Handle, Resource};
use crate::memory::Kind;
use crate::status::Status;
use crate::work::copy::{Endpoint, Extent, Space};
use ptxaot_runtime::abi::texture::FACES;
use ptxaot_runtime::texture::Layout;
use std::sync::Arc;

/// That of a surface's widest access.
const ROW_ALIGNMENT: u32 = 16;

/// `CUDA_ARRAY3D_DESCRIPTOR`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Shape {
    pub width: usize,
    pub height: usize,
    /// The slices of a volume, or else all layers and faces.
    pub depth: usize,
    pub format: Format,
    pub flags: u32,
}

impl Shape {
    const LAYERED: u32 = 1;
    const CUBE: u32 = 4;
    /// Surfaces, gathers and colour attachments, which any array allows.
    const USES: u32 = 2 | 8 | 0x20;
    /// Depth textures, sparse arrays, deferred mapping and video.
    const UNSUPPORTED: u32 = 0x10 | 0x40 | 0x80 | 0x100;

    fn layout(&self) -> Result<Layout> {
        if self.flags & Self::UNSUPPORTED != 0 {
            return Err(
                Status::NOT_SUPPORTED.because("the array is sparse, mapped later, or for depth or video")
            );
        }
        check_flags(self.flags, Self::LAYERED | Self::CUBE | Self::USES)?;
        let (is_layered, is_cube) = (self.flags & Self::LAYERED != 0, self.flags & Self::CUBE != 0);
        let (height, slices) = (narrow(self.height)?, narrow(self.depth)?);
        let (depth, layers) = match (is_layered, is_cube) {
            (false, false) => (slices, 0),
            (false, true) if slices == FACES => (0, 0),
            (true, false) if slices != 0 => (0, slices),
            (true, true) if slices != 0 && slices.is_multiple_of(FACES) => (0, slices / FACES),
            _ => return Err(invalid("the depth does not count whole layers or cubes")),
        };
        let layout = Layout { height, depth, layers, is_cube, ..self.format.row(self.width)? };
        require(limits::admit(&layout), "the array is past the device's limits")?;
        Ok(Layout { pitch: (layout.row_bytes() as u32).next_multiple_of(ROW_ALIGNMENT), ..layout })
    }
}

pub struct Array {
    pub context: Handle<Context>,
    pub address: usize,
    pub shape: Shape,
    pub layout: Layout,
    /// Empty unless it is mipmapped.
    pub levels: Vec<Handle<Array>>,
    /// It is a part of a mipmapped one.
    pub is_level: bool,
}

impl Resource for Array {
    const NAME: &str = "array";
}

impl Array {
    fn level(&self, index: u32) -> Self {
        let layout = self.layout.level(index);
        let depth = if layout.depth == 0 { self.shape.depth } else { layout.depth as usize };
        let shape =
            Shape { width: layout.width as usize, height: layout.height as usize, depth, ..self.shape };
        let address = self.address + self.layout.level_offset(index) as usize;
        Self { context: self.context, address, shape, layout, levels: Vec::new(), is_level: true }
    }
}

impl Textures {
    /// With a number of levels, it is mipmapped.
    pub fn create_array(
        &self,
        context: Handle<Context>,
        shape: Shape,
        levels: Option<u32>,
    ) -> Result<Handle<Array>> {
        let mut layout = shape.layout()?;
        layout.levels = levels.map_or(0, |levels| levels.clamp(1, layout.most_levels()));
        if layout.bytes() > Layout::MAX_BYTES {
            return Err(Status::OUT_OF_MEMORY.reporting("error: arrays of more than 4 GiB are not supported"));
        }
        layout.check().map_err(refused)?;
        let address = self.memory.allocate(layout.bytes() as usize, Kind::Array, context)?;
        let mut array = Array { context, address, shape, layout, levels: Vec::new(), is_level: false };
        array.levels = (0..layout.levels).map(|index| self.arrays.add(array.level(index))).collect();
        Ok(self.arrays.add(array))
    }

    /// Refuses an array of the other kind.
    pub fn array(&self, handle: Handle<Array>, is_mipmapped: bool) -> Result<Arc<Array>> {
        let array = self.arrays.find(handle).filter(|array| array.levels.is_empty() != is_mipmapped);
        array.ok_or_else(|| handle.stale())
    }

    /// `free` is given the address of its memory.
    pub fn destroy_array(
        &self,
        handle: Handle<Array>,
        is_mipmapped: bool,
        free: impl FnOnce(usize) -> Result,
    ) -> Result {
        let array = self.array(handle, is_mipmapped)?;
        require(!array.is_level, "a level is destroyed with its mipmapped array")?;
        free(array.address)?;
        array.levels.iter().chain([&handle]).try_for_each(|&part| self.arrays.remove(part).map(drop))
    }

    /// A box of an array, as one side of a copy.
    pub fn endpoint(&self, handle: Handle<Array>, origin: [usize; 3], extent: Extent) -> Result<Endpoint> {
        let Array { address, layout, .. } = *self.array(handle, false)?;
        let height = layout.height.max(1) as usize;
        let ends = [layout.row_bytes() as usize, height, layout.slices() as usize];
        let sizes = [extent.width, extent.height, extent.depth];
        let fits = (0..3).all(|axis| origin[axis].saturating_add(sizes[axis]) <= ends[axis]);
        require(fits, "the copy is past the edge of the array")?;
        let pitch = layout.pitch as usize;
        Ok(Endpoint { space: Space::Device, base: address, array: handle.number(), origin, pitch, height })
    }
}
