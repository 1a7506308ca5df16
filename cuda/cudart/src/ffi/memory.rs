//! Allocations, pools and variables.

use crate::context::{self, enter, initialize};
use crate::copy::{Extent, Pitched};
use crate::error::{Error, Result};
use crate::types::{Address, Device, Out, Passed, Pool, Stream, required};
use crate::{driver, registry};
use std::ffi::c_void;

/// Unlike the driver, the runtime gives null for no bytes.
fn allocate(address: Out<Address>, is_empty: bool, call: impl FnOnce(Out<Address>) -> Result) -> Result {
    enter()?;
    let address = required(address)?;
    *address = 0;
    if is_empty { Ok(()) } else { call(Some(address)) }
}

fn allocate_rows(address: Out<Address>, pitch: &mut usize, width: usize, rows: usize) -> Result {
    /// The least that the driver takes.
    const ELEMENT_SIZE: u32 = 4;
    *pitch = 0;
    allocate(address, width == 0 || rows == 0, |address| {
        driver::cuMemAllocPitch_v2(address, pitch, width, rows, ELEMENT_SIZE)
    })
}

fn free(address: Address, call: fn(Address) -> Result) -> Result {
    enter()?;
    // Programs free null to start the device, or to learn whether it has failed.
    if address == 0 { context::check() } else { call(address) }
}

/// `cudaPointerAttributes`
#[repr(C)]
#[derive(Default)]
struct PointerAttributes {
    /// A `cudaMemoryType`, which is a `CUmemorytype` but for managed memory.
    kind: u32,
    device: Device,
    on_device: Address,
    on_host: Address,
    #[cfg(not(feature = "cuda-12"))]
    locality_domain: i64,
    #[cfg(not(feature = "cuda-12"))]
    reserved: [i64; 7],
}

impl PointerAttributes {
    const UNREGISTERED: u32 = 0;
    const MANAGED: u32 = 3;
    const NO_DEVICE: Device = -2;

    fn of(address: Address) -> Result<Self> {
        let (mut found, mut is_managed) = (Self::default(), 0_u32);
        #[cfg(not(feature = "cuda-12"))]
        {
            found.locality_domain = -1;
        }
        // By `CUpointer_attribute`.
        let attributes = [2, 3, 4, 8, 9];
        let values: [*mut c_void; 5] = [
            (&raw mut found.kind).cast(),
            (&raw mut found.on_device).cast(),
            (&raw mut found.on_host).cast(),
            (&raw mut is_managed).cast(),
            (&raw mut found.device).cast(),
        ];
        // SAFETY: each value has its attribute's type.
        unsafe {
            driver::cuPointerGetAttributes(values.len() as u32, attributes.as_ptr(), values.as_ptr(), address)
        }?;
        Ok(match found.kind {
            Self::UNREGISTERED => Self { device: Self::NO_DEVICE, on_device: 0, on_host: address, ..found },
            _ if is_managed != 0 => Self { kind: Self::MANAGED, ..found },
            _ => found,
        })
    }
}

calls! {
    fn cudaMalloc(address: Out<Address>, size: usize) {
        allocate(address, size == 0, |address| driver::cuMemAlloc_v2(address, size))
    }

    fn cudaMallocManaged(address: Out<Address>, size: usize, flags: u32) {
        allocate(address, size == 0, |address| driver::cuMemAllocManaged(address, size, flags))
    }

    fn cudaMallocHost(address: Out<Address>, size: usize) {
        allocate(address, size == 0, |address| driver::cuMemHostAlloc(address, size, 0))
    }

    fn cudaHostAlloc(address: Out<Address>, size: usize, flags: u32) {
        allocate(address, size == 0, |address| driver::cuMemHostAlloc(address, size, flags))
    }

    fn cudaMallocPitch(address: Out<Address>, pitch: Out<usize>, width: usize, height: usize) {
        allocate_rows(address, required(pitch)?, width, height)
    }

    fn cudaMalloc3D(memory: Out<Pitched>, extent: Extent) {
        let memory = required(memory)?;
        let rows = extent.height.checked_mul(extent.depth).ok_or(Error::MemoryAllocation)?;
        (memory.width, memory.height) = (extent.width, extent.height);
        allocate_rows(Some(&mut memory.address), &mut memory.pitch, extent.width, rows)
    }

    fn cudaFree(address: Address) {
        free(address, driver::cuMemFree_v2)
    }

    fn cudaFreeHost(address: Address) {
        free(address, driver::cuMemFreeHost)
    }

    fn cudaPointerGetAttributes(attributes: Out<PointerAttributes>, address: Address) {
        enter()?;
        *required(attributes)? = PointerAttributes::of(address)?;
        Ok(())
    }

    fn cudaGetSymbolAddress(address: Out<Address>, symbol: Address) {
        *required(address)? = registry::variable(symbol)?.address;
        Ok(())
    }

    fn cudaGetSymbolSize(size: Out<usize>, symbol: Address) {
        *required(size)? = registry::variable(symbol)?.size;
        Ok(())
    }
}

forward! {
    after enter;
    cudaMemGetInfo => cuMemGetInfo_v2(free: Passed, total: Passed);
    cudaHostRegister => cuMemHostRegister_v2(start: Passed, size: usize, flags: u32);
    cudaHostUnregister => cuMemHostUnregister(start: Address);
    cudaHostGetDevicePointer => cuMemHostGetDevicePointer_v2(on_device: Passed, on_host: Address, flags: u32);
    cudaHostGetFlags => cuMemHostGetFlags(flags: Passed, address: Address);

    cudaMallocAsync | cudaMallocAsync_ptsz => cuMemAllocAsync(address: Passed, size: usize, stream: Stream);
    cudaMallocFromPoolAsync | cudaMallocFromPoolAsync_ptsz
        => cuMemAllocFromPoolAsync(address: Passed, size: usize, pool: Pool, stream: Stream);
    cudaFreeAsync | cudaFreeAsync_ptsz => cuMemFreeAsync(address: Address, stream: Stream);
}

forward! {
    after initialize;
    cudaDeviceGetDefaultMemPool => cuDeviceGetDefaultMemPool(pool: Passed, device: Device);
    cudaDeviceGetMemPool => cuDeviceGetMemPool(pool: Passed, device: Device);
    cudaDeviceSetMemPool => cuDeviceSetMemPool(device: Device, pool: Pool);
    cudaMemGetDefaultMemPool => cuMemGetDefaultMemPool(pool: Passed, location: Passed, kind: u32);
    cudaMemGetMemPool => cuMemGetMemPool(pool: Passed, location: Passed, kind: u32);
    cudaMemSetMemPool => cuMemSetMemPool(location: Passed, kind: u32, pool: Pool);
    cudaMemPoolCreate => cuMemPoolCreate(pool: Passed, properties: Passed);
    cudaMemPoolDestroy => cuMemPoolDestroy(pool: Pool);
    cudaMemPoolTrimTo => cuMemPoolTrimTo(pool: Pool, size: usize);
    cudaMemPoolGetAttribute => cuMemPoolGetAttribute(pool: Pool, attribute: u32, value: Passed);
    cudaMemPoolSetAttribute => cuMemPoolSetAttribute(pool: Pool, attribute: u32, value: Passed);
    cudaMemPoolGetAccess => cuMemPoolGetAccess(flags: Passed, pool: Pool, location: Passed);
    cudaMemPoolSetAccess => cuMemPoolSetAccess(pool: Pool, grants: Passed, count: usize);
}
