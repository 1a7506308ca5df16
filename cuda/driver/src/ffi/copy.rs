//! Copies of linear memory.

use super::arguments::{array, null_pointer};
use crate::context::Context;
use crate::copy::{self, Extent, Place, Space};
use crate::driver::driver;
use crate::error::{Result, invalid, require};
use crate::handles::Handle;
use crate::status::Status;
use crate::stream::Stream;
use std::ffi::c_void;

// `CUmemorytype`
pub const HOST: u32 = 1;
pub const DEVICE: u32 = 2;
const ARRAY: u32 = 3;
const UNIFIED: u32 = 4;

/// The fields of a copy's description that say which memory one side is in.
#[repr(C)]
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
struct Copy3D {
    from: Side3D,
    to: Side3D,
    size: [usize; 3],
}

impl Base {
    /// Where a box lies that starts at an origin, in layers of `height` rows.
    fn place(&self, extent: Extent, [x, y, z]: [usize; 3], pitch: usize, height: usize) -> Result<Place> {
        require(extent.height <= 1 || extent.width.saturating_add(x) <= pitch, "a row is past its pitch")?;
        require(
            extent.depth <= 1 || extent.height.saturating_add(y) <= height,
            "a layer is past its height",
        )?;
        let (space, start) = match self.memory_type {
            HOST => (Space::Any, self.host),
            DEVICE => (Space::Device, self.device),
            UNIFIED => (Space::Any, self.device),
            ARRAY => return Err(Status::NOT_SUPPORTED.because("there are no CUDA arrays")),
            other => return Err(invalid(format_args!("there is no memory type {other}"))),
        };
        let place = || {
            let layer = pitch.checked_mul(height)?;
            let offset = layer.checked_mul(z)?.checked_add(pitch.checked_mul(y)?)?.checked_add(x)?;
            let address = if start == 0 { 0 } else { start.checked_add(offset)? };
            Some(Place { space, address, pitch, layer })
        };
        place().ok_or_else(|| invalid("the offset is past the end of memory"))
    }
}

entry_points!(
    #[export(cuMemcpy = 4000, cuMemcpy_ptds = 7000)]
    fn unified(to: usize, from: usize, size: usize) -> Result {
        unified_in(to, from, size, Handle::NULL)
    }

    #[export(cuMemcpyAsync = 4000, cuMemcpyAsync_ptsz = 7000)]
    fn unified_in(to: usize, from: usize, size: usize, stream: Handle<Stream>) -> Result {
        linear((Space::Any, to), (Space::Any, from), size, stream)
    }

    #[export(cuMemcpyHtoD_v2 = 3020, cuMemcpyHtoD_v2_ptds = 7000)]
    fn upload(to: usize, from: usize, size: usize) -> Result {
        upload_in(to, from, size, Handle::NULL)
    }

    #[export(cuMemcpyHtoDAsync_v2 = 3020, cuMemcpyHtoDAsync_v2_ptsz = 7000)]
    fn upload_in(to: usize, from: usize, size: usize, stream: Handle<Stream>) -> Result {
        linear((Space::Device, to), (Space::Any, from), size, stream)
    }

    #[export(cuMemcpyDtoH_v2 = 3020, cuMemcpyDtoH_v2_ptds = 7000)]
    fn download(to: usize, from: usize, size: usize) -> Result {
        download_in(to, from, size, Handle::NULL)
    }

    #[export(cuMemcpyDtoHAsync_v2 = 3020, cuMemcpyDtoHAsync_v2_ptsz = 7000)]
    fn download_in(to: usize, from: usize, size: usize, stream: Handle<Stream>) -> Result {
        linear((Space::Any, to), (Space::Device, from), size, stream)
    }

    #[export(cuMemcpyDtoD_v2 = 3020, cuMemcpyDtoD_v2_ptds = 7000)]
    fn on_device(to: usize, from: usize, size: usize) -> Result {
        on_device_in(to, from, size, Handle::NULL)
    }

    #[export(cuMemcpyDtoDAsync_v2 = 3020, cuMemcpyDtoDAsync_v2_ptsz = 7000)]
    fn on_device_in(to: usize, from: usize, size: usize, stream: Handle<Stream>) -> Result {
        linear((Space::Device, to), (Space::Device, from), size, stream)
    }

    #[export(cuMemcpyPeer = 4000, cuMemcpyPeer_ptds = 7000)]
    fn peer(
        to: usize,
        to_context: Handle<Context>,
        from: usize,
        from_context: Handle<Context>,
        size: usize,
    ) -> Result {
        peer_in(to, to_context, from, from_context, size, Handle::NULL)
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
        driver()?.context(to_context)?;
        driver()?.context(from_context)?;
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
        rectangle_in(description, Handle::NULL)
    }

    #[export(cuMemcpy2DAsync_v2 = 3020, cuMemcpy2DAsync_v2_ptsz = 7000)]
    fn rectangle_in(description: Option<&Copy2D>, stream: Handle<Stream>) -> Result {
        let &Copy2D { ref from, ref to, width, height } = description.ok_or_else(null_pointer)?;
        let extent = Extent { width, height, depth: 1 };
        let place = |side: &Side2D| side.base.place(extent, [side.x, side.y, 0], side.pitch, 0);
        perform(place(to)?, place(from)?, extent, stream)
    }

    #[export(
        cuMemcpy3D_v2 = 3020,
        cuMemcpy3D_v2_ptds = 7000,
        cuMemcpy3DPeer = 4000,
        cuMemcpy3DPeer_ptds = 7000
    )]
    fn cuboid(description: Option<&Copy3D>) -> Result {
        cuboid_in(description, Handle::NULL)
    }

    #[export(
        cuMemcpy3DAsync_v2 = 3020,
        cuMemcpy3DAsync_v2_ptsz = 7000,
        cuMemcpy3DPeerAsync = 4000,
        cuMemcpy3DPeerAsync_ptsz = 7000
    )]
    fn cuboid_in(description: Option<&Copy3D>, stream: Handle<Stream>) -> Result {
        let &Copy3D { ref from, ref to, size: [width, height, depth] } =
            description.ok_or_else(null_pointer)?;
        let extent = Extent { width, height, depth };
        let place = |side: &Side3D| side.base.place(extent, side.origin, side.pitch, side.height);
        perform(place(to)?, place(from)?, extent, stream)
    }
);

fn linear(to: (Space, usize), from: (Space, usize), size: usize, stream: Handle<Stream>) -> Result {
    perform(Place::linear(to.0, to.1), Place::linear(from.0, from.1), Extent::linear(size), stream)
}

fn perform(to: Place, from: Place, extent: Extent, stream: Handle<Stream>) -> Result {
    let driver = driver()?;
    // SAFETY: the caller of the driver vouches for its own memory.
    driver.in_order(stream, |_| unsafe { copy::copy(&driver.memory, to, from, extent) })
}
