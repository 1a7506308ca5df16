//! Copies of linear memory, and of boxes in that and in arrays.

use super::arguments::{Out, array, null_pointer};
use super::stream::usable;
use crate::device::context::Context;
use crate::driver::driver;
use crate::error::{Result, invalid, require};
use crate::handles::Handle;
use crate::stream::Stream;
use crate::work::copy::Space::{Device, Host, Unified};
use crate::work::copy::{Copy, Endpoint, Extent, Form, Space};
use std::ffi::c_void;

/// The `CUmemorytype` that is no [`Space`].
const ARRAY: u32 = 3;

/// The stream of a call that takes one.
pub type Queue = Option<Handle<Stream>>;

/// The fields of a copy's description that say which memory one side is in.
#[repr(C)]
#[derive(Clone, Copy)]
struct Base {
    memory_type: u32,
    host: usize,
    device: usize,
    array: usize,
}

#[repr(C)]
struct Side2D {
    x: usize,
    y: usize,
    base: Base,
    pitch: usize,
}

/// `CUDA_MEMCPY2D`
#[repr(C)]
struct Copy2D {
    from: Side2D,
    to: Side2D,
    width: usize,
    height: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Side3D {
    origin: [usize; 3],
    level_of_detail: usize,
    base: Base,
    context: Handle<Context>,
    pitch: usize,
    height: usize,
}

/// `CUDA_MEMCPY3D` and `CUDA_MEMCPY3D_PEER`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Copy3D {
    from: Side3D,
    to: Side3D,
    extent: Extent,
}

impl Base {
    fn endpoint(&self, origin: [usize; 3], pitch: usize, height: usize, extent: Extent) -> Result<Endpoint> {
        if self.memory_type == ARRAY {
            return driver()?.textures.endpoint(Handle::from_number(self.array), origin, extent);
        }
        let space = [Host, Device, Unified].into_iter().find(|&space| space as u32 == self.memory_type);
        let space =
            space.ok_or_else(|| invalid(format_args!("there is no memory type {}", self.memory_type)))?;
        let base = if space == Host { self.host } else { self.device };
        Ok(Endpoint { space, base, array: 0, origin, pitch, height })
    }
}

impl Copy2D {
    fn check(&self) -> Result<Copy> {
        let extent = Extent { width: self.width, height: self.height, depth: 1 };
        let endpoint = |side: &Side2D| side.base.endpoint([side.x, side.y, 0], side.pitch, 0, extent);
        checked(endpoint(&self.to)?, endpoint(&self.from)?, extent)
    }
}

impl Copy3D {
    pub fn check(&self) -> Result<Copy> {
        let endpoint = |side: &Side3D| side.base.endpoint(side.origin, side.pitch, side.height, self.extent);
        checked(endpoint(&self.to)?, endpoint(&self.from)?, self.extent)
    }

    pub fn of(copy: &Copy) -> Self {
        let side = |Endpoint { space, base, array, origin, pitch, height }| {
            let (host, device) = if space == Host { (base, 0) } else { (0, base) };
            let (base, pitch, height) = match array {
                0 => (Base { memory_type: space as u32, host, device, array }, pitch, height),
                _ => (Base { memory_type: ARRAY, host: 0, device: 0, array }, 0, 0),
            };
            Side3D { origin, level_of_detail: 0, base, context: Handle::NULL, pitch, height }
        };
        Self { from: side(copy.from), to: side(copy.to), extent: copy.extent }
    }
}

entry_points!(
    #[export(cuMemcpy = 4000, cuMemcpy_ptds = 7000)]
    fn unified(to: usize, from: usize, size: usize) -> Result {
        linear((Unified, to), (Unified, from), size, None)
    }

    #[export(cuMemcpyAsync = 4000, cuMemcpyAsync_ptsz = 7000)]
    fn unified_in(to: usize, from: usize, size: usize, stream: Handle<Stream>) -> Result {
        linear((Unified, to), (Unified, from), size, Some(stream))
    }

    #[export(cuMemcpyHtoD_v2 = 3020, cuMemcpyHtoD_v2_ptds = 7000)]
    fn upload(to: usize, from: usize, size: usize) -> Result {
        linear((Device, to), (Host, from), size, None)
    }

    #[export(cuMemcpyHtoDAsync_v2 = 3020, cuMemcpyHtoDAsync_v2_ptsz = 7000)]
    fn upload_in(to: usize, from: usize, size: usize, stream: Handle<Stream>) -> Result {
        linear((Device, to), (Host, from), size, Some(stream))
    }

    #[export(cuMemcpyDtoH_v2 = 3020, cuMemcpyDtoH_v2_ptds = 7000)]
    fn download(to: usize, from: usize, size: usize) -> Result {
        linear((Host, to), (Device, from), size, None)
    }

    #[export(cuMemcpyDtoHAsync_v2 = 3020, cuMemcpyDtoHAsync_v2_ptsz = 7000)]
    fn download_in(to: usize, from: usize, size: usize, stream: Handle<Stream>) -> Result {
        linear((Host, to), (Device, from), size, Some(stream))
    }

    #[export(cuMemcpyDtoD_v2 = 3020, cuMemcpyDtoD_v2_ptds = 7000)]
    fn on_device(to: usize, from: usize, size: usize) -> Result {
        linear((Device, to), (Device, from), size, None)
    }

    #[export(cuMemcpyDtoDAsync_v2 = 3020, cuMemcpyDtoDAsync_v2_ptsz = 7000)]
    fn on_device_in(to: usize, from: usize, size: usize, stream: Handle<Stream>) -> Result {
        linear((Device, to), (Device, from), size, Some(stream))
    }

    #[export(cuMemcpyPeer = 4000, cuMemcpyPeer_ptds = 7000)]
    fn peer(
        to: usize,
        to_context: Handle<Context>,
        from: usize,
        from_context: Handle<Context>,
        size: usize,
    ) -> Result {
        driver()?.contexts.get(to_context).and(driver()?.contexts.get(from_context))?;
        on_device(to, from, size)
    }

    #[export(cuMemcpyPeerAsync = 4000, cuMemcpyPeerAsync_ptsz = 7000)]
    fn peer_in(
        to: usize,
        to_context: Handle<Context>,
        from: usize,
        from_context: Handle<Context>,
        size: usize,
        stream: Handle<Stream>,
    ) -> Result {
        driver()?.contexts.get(to_context)?;
        driver()?.contexts.get(from_context)?;
        on_device_in(to, from, size, stream)
    }

    /// The attributes only allow a copy to be late, or hint at where its operands are.
    #[export(cuMemcpyWithAttributesAsync = 13020, cuMemcpyWithAttributesAsync_ptsz = 13020)]
    fn with_attributes(
        to: usize,
        from: usize,
        size: usize,
        _attributes: *const c_void,
        stream: Handle<Stream>,
    ) -> Result {
        unified_in(to, from, size, stream)
    }

    #[export(cuMemcpyBatchAsync = 12080, cuMemcpyBatchAsync_ptsz = 12080)]
    fn batch_with_index(
        targets: *const usize,
        sources: *const usize,
        sizes: *const usize,
        count: usize,
        attributes: *const c_void,
        attribute_indices: *const usize,
        attribute_count: usize,
        failed: Out<usize>,
        stream: Handle<Stream>,
    ) -> Result {
        // This says that a failure is of no copy in particular.
        failed.offer(usize::MAX);
        batch(targets, sources, sizes, count, attributes, attribute_indices, attribute_count, stream)
    }

    #[export(cuMemcpyBatchAsync_v2 = 13000, cuMemcpyBatchAsync_v2_ptsz = 13000)]
    fn batch(
        targets: *const usize,
        sources: *const usize,
        sizes: *const usize,
        count: usize,
        _attributes: *const c_void,
        _attribute_indices: *const usize,
        _attribute_count: usize,
        stream: Handle<Stream>,
    ) -> Result {
        require(count != 0, "the batch is empty")?;
        // SAFETY: the arrays have that length.
        let [targets, sources, sizes] = [targets, sources, sizes].map(|start| unsafe { array(start, count) });
        let mut copies = targets?.iter().zip(sources?).zip(sizes?);
        copies.try_for_each(|((&to, &from), &size)| unified_in(to, from, size, stream))
    }

    #[export(
        cuMemcpy2D_v2 = 3020,
        cuMemcpy2D_v2_ptds = 7000,
        cuMemcpy2DUnaligned_v2 = 3020,
        cuMemcpy2DUnaligned_v2_ptds = 7000
    )]
    fn rectangle(description: Option<&Copy2D>) -> Result {
        enqueue(None, || description.ok_or_else(null_pointer)?.check())
    }

    #[export(cuMemcpy2DAsync_v2 = 3020, cuMemcpy2DAsync_v2_ptsz = 7000)]
    fn rectangle_in(description: Option<&Copy2D>, stream: Handle<Stream>) -> Result {
        enqueue(Some(stream), || description.ok_or_else(null_pointer)?.check())
    }

    #[export(
        cuMemcpy3D_v2 = 3020,
        cuMemcpy3D_v2_ptds = 7000,
        cuMemcpy3DPeer = 4000,
        cuMemcpy3DPeer_ptds = 7000
    )]
    fn cuboid(description: Option<&Copy3D>) -> Result {
        enqueue(None, || description.ok_or_else(null_pointer)?.check())
    }

    #[export(
        cuMemcpy3DAsync_v2 = 3020,
        cuMemcpy3DAsync_v2_ptsz = 7000,
        cuMemcpy3DPeerAsync = 4000,
        cuMemcpy3DPeerAsync_ptsz = 7000
    )]
    fn cuboid_in(description: Option<&Copy3D>, stream: Handle<Stream>) -> Result {
        enqueue(Some(stream), || description.ok_or_else(null_pointer)?.check())
    }
);

fn linear(to: (Space, usize), from: (Space, usize), size: usize, queue: Queue) -> Result {
    enqueue(queue, || {
        checked(Endpoint::linear(to.0, to.1), Endpoint::linear(from.0, from.1), Extent::linear(size))
    })
}

pub fn checked(to: Endpoint, from: Endpoint, extent: Extent) -> Result<Copy> {
    // SAFETY: the caller of the driver vouches for its own memory.
    unsafe { Copy::new(&driver()?.memory, to, from, extent) }
}

pub fn enqueue(queue: Queue, copy: impl FnOnce() -> Result<Copy>) -> Result {
    driver()?.copy(&*usable(queue.unwrap_or_default())?, copy()?, form(queue))
}

pub fn form(queue: Queue) -> Form {
    if queue.is_some() { Form::Async } else { Form::Plain }
}
