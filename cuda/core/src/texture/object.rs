//! Texture and surface objects. Each has a descriptor in the device's memory, where kernels read it.

use super::array::Array;
use super::description::{Format, Sampling, View, narrow};
use super::{Textures, refused};
use crate::device::context::Context;
use crate::device::texture_limits as limits;
use crate::error::{Result, require};
use crate::handles::{Handle, Resource};
use crate::memory::mapping::READ;
use crate::memory::{Kind, Released};
use crate::status::Status;
use ptxaot_runtime::abi::texture::{Descriptor, FACES};
use ptxaot_runtime::texture::{Layout, Sampler};

/// The texels of an object.
#[derive(Clone, Copy)]
pub enum Source {
    Array(Handle<Array>),
    Mipmapped(Handle<Array>),
    Linear(Linear),
    Pitched(Pitched),
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Linear {
    pub address: usize,
    pub format: Format,
    pub bytes: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pitched {
    pub address: usize,
    pub format: Format,
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
}

#[derive(Clone, Copy)]
pub struct Object {
    pub context: Handle<Context>,
    pub source: Source,
    /// `None` for a surface.
    pub sampling: Option<Sampling>,
    pub view: Option<View>,
}

impl Resource for Object {
    const NAME: &str = "texture or surface object";
    const INVALID: Status = Status::INVALID_VALUE;
}

impl Textures {
    pub fn create_object(&self, object: Object) -> Result<Handle<Object>> {
        let descriptor = self.describe(&object)?;
        let address = self.memory.allocate(size_of::<Descriptor>(), Kind::Texture, object.context)?;
        // SAFETY: the allocation has that size, is aligned, and is known to nothing else.
        unsafe { (address as *mut Descriptor).write(descriptor) };
        self.objects.insert(Handle::from_number(address), object);
        Ok(Handle::from_number(address))
    }

    /// Kernels can use the object until the result is dropped.
    pub fn destroy_object(&self, handle: Handle<Object>) -> Result<Released> {
        self.objects.remove(handle)?;
        self.memory.release(handle.number(), |kind| matches!(kind, Kind::Texture))
    }

    fn describe(&self, object: &Object) -> Result<Descriptor> {
        let sampling = object.sampling.unwrap_or_else(Sampling::raw);
        let is_linear = matches!(object.source, Source::Linear(_));
        let mut sampler = if is_linear { sampling.for_linear_memory() } else { sampling }.sampler()?;
        let (address, mut format, mut layout) = self.texels(object.source)?;
        require(
            layout.levels == 0 || sampler.has_normalized_coordinates,
            "a mipmapped array needs normalized coordinates",
        )?;
        if let Some(view) = object.view {
            require(
                matches!(object.source, Source::Array(_) | Source::Mipmapped(_)),
                "only an array has views",
            )?;
            if view.format != 0 {
                format = Format::of_view(view.format)?;
                let texel = format.row(1)?;
                require(texel.texel_bytes() == layout.texel_bytes(), "the view's texels have another size")?;
                layout = Layout { channel: texel.channel, channels: texel.channels, ..layout };
            }
        }
        sampler.has_normalized_values |= format.is_normalized();
        let Some(view) = object.view else {
            return Descriptor::new(address as u64, &layout, &sampler).map_err(refused);
        };
        restrict(address, layout, &sampler, &view)
    }

    fn texels(&self, source: Source) -> Result<(usize, Format, Layout)> {
        let of_array = |handle, is_mipmapped| {
            self.array(handle, is_mipmapped).map(|array| (array.address, array.shape.format, array.layout))
        };
        match source {
            Source::Array(handle) => of_array(handle, false),
            Source::Mipmapped(handle) => of_array(handle, true),
            Source::Linear(Linear { address, format, bytes }) => {
                // Programs give a greater size to mean all that there is.
                let bytes = match self.memory.accessible(address, bytes, READ) {
                    Ok(_) => bytes,
                    Err(_) => bytes.min(self.memory.accessible(address, 1, READ)?.bytes.end - address),
                };
                Ok((address, format, format.row(bytes / format.row(1)?.texel_bytes() as usize)?))
            }
            Source::Pitched(Pitched { address, format, width, height, pitch }) => {
                let layout = Layout { height: narrow(height)?, pitch: narrow(pitch)?, ..format.row(width)? };
                require(height != 0 && pitch != 0, "the height or the pitch is zero")?;
                require(limits::admit(&layout), "the texture is past the device's limits")?;
                layout.check().map_err(refused)?;
                self.memory.accessible(address, layout.bytes() as usize, READ)?;
                Ok((address, format, layout))
            }
        }
    }
}

/// Describes only the levels and the layers of a view.
fn restrict(address: usize, whole: Layout, sampler: &Sampler, view: &View) -> Result<Descriptor> {
    let View { size: [width, height, _], levels: [first_level, last_level], layers: [first, last], .. } =
        *view;
    let is_part = |first, last, count: u32| first <= last && last < count.max(1);
    let has_own_size = (width, height.max(1)) == (whole.width as usize, whole.height.max(1) as usize);
    require(has_own_size, "the view has another size than its array")?;
    require(is_part(first_level, last_level, whole.levels), "the view has levels that its array lacks")?;
    require(is_part(first, last, whole.layers), "the view has layers that its array lacks")?;

    let levels = if whole.levels == 0 { 0 } else { last_level - first_level + 1 };
    let start = address as u64 + whole.level_offset(first_level);
    let mut descriptor =
        Descriptor::new(start, &Layout { levels, ..whole.level(first_level) }, sampler).map_err(refused)?;
    if whole.layers != 0 {
        let faces = if whole.is_cube { FACES } else { 1 };
        (descriptor.layers, descriptor.planes) = (last - first + 1, (last - first + 1) * faces);
        for level in &mut descriptor.levels {
            level.offset += first * faces * level.slice_pitch;
        }
    }
    Ok(descriptor)
}
