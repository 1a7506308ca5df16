//! Arrays, and the copies that reach into a row of one.

use super::arguments::{Ordinal, Out, null_pointer};
use super::copy::{Queue, checked, enqueue};
use crate::driver::driver;
use crate::error::{Result, invalid, require};
use crate::handles::Handle;
use crate::memory::Kind;
use crate::stream::Stream;
use crate::texture::array::{Array, Shape};
use crate::texture::description::Format;
use crate::work::copy::{Endpoint, Extent, Space};

/// `CUDA_ARRAY_DESCRIPTOR`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FlatShape {
    pub width: usize,
    pub height: usize,
    pub format: Format,
}

/// One side of a copy of bytes.
#[derive(Clone, Copy)]
enum Place {
    Memory(Space, usize),
    /// With an offset in its first row.
    Row(Handle<Array>, usize),
}

entry_points!(
    #[export(cuArrayCreate_v2 = 3020)]
    fn create_flat(array: Out<Handle<Array>>, shape: Option<&FlatShape>) -> Result {
        let FlatShape { width, height, format } = *shape.ok_or_else(null_pointer)?;
        make(array, Some(&Shape { width, height, depth: 0, format, flags: 0 }), None)
    }

    #[export(cuArray3DCreate_v2 = 3020)]
    fn create(array: Out<Handle<Array>>, shape: Option<&Shape>) -> Result {
        make(array, shape, None)
    }

    #[export(cuMipmappedArrayCreate = 5000)]
    fn create_mipmapped(array: Out<Handle<Array>>, shape: Option<&Shape>, levels: u32) -> Result {
        make(array, shape, Some(levels))
    }

    #[export(cuArrayDestroy = 2000)]
    fn destroy(array: Handle<Array>) -> Result {
        free(array, false)
    }

    #[export(cuMipmappedArrayDestroy = 5000)]
    fn destroy_mipmapped(array: Handle<Array>) -> Result {
        free(array, true)
    }

    #[export(cuArrayGetDescriptor_v2 = 3020)]
    fn flat_shape(shape: Out<FlatShape>, array: Handle<Array>) -> Result {
        let Shape { width, height, depth, format, .. } = driver()?.textures.array(array, false)?.shape;
        require(depth == 0, "the array has three dimensions")?;
        shape.set(FlatShape { width, height, format })
    }

    #[export(cuArray3DGetDescriptor_v2 = 3020)]
    fn shape(shape: Out<Shape>, array: Handle<Array>) -> Result {
        shape.set(driver()?.textures.array(array, false)?.shape)
    }

    #[export(cuMipmappedArrayGetLevel = 5000)]
    fn level(level: Out<Handle<Array>>, array: Handle<Array>, index: u32) -> Result {
        let levels = &driver()?.textures.array(array, true)?.levels;
        level.set(*levels.get(index as usize).ok_or_else(|| invalid("the array has no such level"))?)
    }

    #[export(cuDeviceGetTexture1DLinearMaxWidth = 11010)]
    fn linear_width(width: Out<usize>, number: u32, channels: u32, device: Ordinal) -> Result {
        device.driver()?;
        Format { number, channels }.row(1)?;
        width.set(crate::device::texture_limits::LINEAR as usize)
    }

    #[export(cuMemcpyHtoA_v2 = 3020, cuMemcpyHtoA_v2_ptds = 7000)]
    fn upload(to: Handle<Array>, offset: usize, from: usize, size: usize) -> Result {
        copy(Place::Row(to, offset), Place::Memory(Space::Host, from), size, None)
    }

    #[export(cuMemcpyHtoAAsync_v2 = 3020, cuMemcpyHtoAAsync_v2_ptsz = 7000)]
    fn upload_in(
        to: Handle<Array>,
        offset: usize,
        from: usize,
        size: usize,
        stream: Handle<Stream>,
    ) -> Result {
        copy(Place::Row(to, offset), Place::Memory(Space::Host, from), size, Some(stream))
    }

    #[export(cuMemcpyAtoH_v2 = 3020, cuMemcpyAtoH_v2_ptds = 7000)]
    fn download(to: usize, from: Handle<Array>, offset: usize, size: usize) -> Result {
        copy(Place::Memory(Space::Host, to), Place::Row(from, offset), size, None)
    }

    #[export(cuMemcpyAtoHAsync_v2 = 3020, cuMemcpyAtoHAsync_v2_ptsz = 7000)]
    fn download_in(
        to: usize,
        from: Handle<Array>,
        offset: usize,
        size: usize,
        stream: Handle<Stream>,
    ) -> Result {
        copy(Place::Memory(Space::Host, to), Place::Row(from, offset), size, Some(stream))
    }

    #[export(cuMemcpyDtoA_v2 = 3020, cuMemcpyDtoA_v2_ptds = 7000)]
    fn from_device(to: Handle<Array>, offset: usize, from: usize, size: usize) -> Result {
        copy(Place::Row(to, offset), Place::Memory(Space::Device, from), size, None)
    }

    #[export(cuMemcpyAtoD_v2 = 3020, cuMemcpyAtoD_v2_ptds = 7000)]
    fn to_device(to: usize, from: Handle<Array>, offset: usize, size: usize) -> Result {
        copy(Place::Memory(Space::Device, to), Place::Row(from, offset), size, None)
    }

    #[export(cuMemcpyAtoA_v2 = 3020, cuMemcpyAtoA_v2_ptds = 7000)]
    fn between(
        to: Handle<Array>,
        to_offset: usize,
        from: Handle<Array>,
        from_offset: usize,
        size: usize,
    ) -> Result {
        copy(Place::Row(to, to_offset), Place::Row(from, from_offset), size, None)
    }
);

fn make(array: Out<Handle<Array>>, shape: Option<&Shape>, levels: Option<u32>) -> Result {
    let driver = driver()?;
    let context = driver.current()?;
    driver.streams.refuse_unsafe_call()?;
    array.set_with(|| driver.textures.create_array(context.handle, *shape.ok_or_else(null_pointer)?, levels))
}

fn free(array: Handle<Array>, is_mipmapped: bool) -> Result {
    let driver = driver()?;
    let free = |address| driver.free(address, |kind| matches!(kind, Kind::Array));
    driver.textures.destroy_array(array, is_mipmapped, free)
}

fn copy(to: Place, from: Place, size: usize, queue: Queue) -> Result {
    let extent = Extent::linear(size);
    let endpoint = |place| match place {
        Place::Memory(space, address) => Ok(Endpoint::linear(space, address)),
        Place::Row(array, offset) => driver()?.textures.endpoint(array, [offset, 0, 0], extent),
    };
    enqueue(queue, || checked(endpoint(to)?, endpoint(from)?, extent))
}
