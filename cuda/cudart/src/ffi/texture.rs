//! Arrays, and texture and surface objects.

use crate::array::{ChannelFormat, Format, Shape};
use crate::context::{enter, initialize};
use crate::copy::Extent;
use crate::driver;
use crate::error::Result;
use crate::texture::{DriverResource, DriverSampling, DriverView, Resource, Sampling, View};
use crate::types::{Array, Device, Object, Out, Passed, fetch, required};

#[unsafe(no_mangle)]
extern "C" fn cudaCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, kind: u32) -> ChannelFormat {
    ChannelFormat { bits: [x, y, z, w], kind }
}

/// As with other memory, there is no array of no texels, and no error either.
fn allocate(
    array: Out<Array>,
    format: Option<&ChannelFormat>,
    extent: Extent,
    flags: u32,
    create: impl FnOnce(Out<Array>, &Shape) -> Result,
) -> Result {
    enter()?;
    let array = required(array)?;
    *array = Array(0);
    let shape = Shape { extent, format: required(format)?.for_driver()?, flags };
    if extent.width == 0 { Ok(()) } else { create(Some(array), &shape) }
}

fn free(array: Array, destroy: fn(Array) -> Result) -> Result {
    enter()?;
    if array == Array(0) { Ok(()) } else { destroy(array) }
}

calls! {
    fn cudaMallocArray(array: Out<Array>, format: Option<&ChannelFormat>, width: usize, height: usize, flags: u32) {
        allocate(array, format, Extent { width, height, depth: 0 }, flags, driver::cuArray3DCreate_v2)
    }

    fn cudaMalloc3DArray(array: Out<Array>, format: Option<&ChannelFormat>, extent: Extent, flags: u32) {
        allocate(array, format, extent, flags, driver::cuArray3DCreate_v2)
    }

    fn cudaMallocMipmappedArray(
        array: Out<Array>, format: Option<&ChannelFormat>, extent: Extent, levels: u32, flags: u32,
    ) {
        allocate(array, format, extent, flags, |array, shape| driver::cuMipmappedArrayCreate(array, shape, levels))
    }

    fn cudaFreeArray(array: Array) {
        free(array, driver::cuArrayDestroy)
    }

    fn cudaFreeMipmappedArray(array: Array) {
        free(array, driver::cuMipmappedArrayDestroy)
    }

    fn cudaArrayGetInfo(format: Out<ChannelFormat>, extent: Out<Extent>, flags: Out<u32>, array: Array) {
        enter()?;
        let shape = array.shape()?;
        offer(format, shape.format.for_program());
        offer(extent, shape.extent);
        offer(flags, shape.flags);
        Ok(())
    }

    fn cudaGetChannelDesc(format: Out<ChannelFormat>, array: Array) {
        enter()?;
        *required(format)? = array.shape()?.format.for_program();
        Ok(())
    }

    fn cudaDeviceGetTexture1DLinearMaxWidth(width: Passed, format: Option<&ChannelFormat>, device: Device) {
        initialize()?;
        let Format { number, channels } = required(format)?.for_driver()?;
        driver::cuDeviceGetTexture1DLinearMaxWidth(width, number, channels, device)
    }

    fn cudaCreateTextureObject(
        texture: Passed, resource: Option<&Resource>, sampling: Option<&Sampling>, view: Option<&View>,
    ) {
        enter()?;
        let (resource, sampling) = (required(resource)?, required(sampling)?);
        sampling.check_filter(resource, view)?;
        let view = view.map(View::for_driver);
        driver::cuTexObjectCreate(texture, &resource.for_driver()?, &sampling.for_driver(), view.as_ref())
    }

    fn cudaCreateSurfaceObject(surface: Passed, resource: Option<&Resource>) {
        enter()?;
        driver::cuSurfObjectCreate(surface, &required(resource)?.for_driver()?)
    }

    fn cudaGetTextureObjectResourceDesc(resource: Out<Resource>, texture: Object) {
        describe(resource, texture, driver::cuTexObjectGetResourceDesc, DriverResource::for_program)
    }

    fn cudaGetSurfaceObjectResourceDesc(resource: Out<Resource>, surface: Object) {
        describe(resource, surface, driver::cuSurfObjectGetResourceDesc, DriverResource::for_program)
    }

    fn cudaGetTextureObjectTextureDesc(sampling: Out<Sampling>, texture: Object) {
        describe(sampling, texture, driver::cuTexObjectGetTextureDesc, DriverSampling::for_program)
    }

    fn cudaGetTextureObjectResourceViewDesc(view: Out<View>, texture: Object) {
        describe(view, texture, driver::cuTexObjectGetResourceViewDesc, |found: DriverView| found.view)
    }
}

forward! {
    after enter;
    cudaGetMipmappedArrayLevel => cuMipmappedArrayGetLevel(level: Passed, array: Array, index: u32);
    cudaDestroyTextureObject => cuTexObjectDestroy(texture: Object);
    cudaDestroySurfaceObject => cuSurfObjectDestroy(surface: Object);
}

/// For a result that the program need not take.
fn offer<T>(out: Out<T>, value: T) {
    if let Some(out) = out {
        *out = value;
    }
}

fn describe<T, D: Default>(
    out: Out<T>,
    object: Object,
    get: fn(Out<D>, Object) -> Result,
    for_program: fn(D) -> T,
) -> Result {
    enter()?;
    *required(out)? = for_program(fetch(|found| get(found, object))?);
    Ok(())
}
