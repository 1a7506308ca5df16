//! Allocating device, managed and host memory.

use super::arguments::Out;
use crate::driver::driver;
use crate::error::{Result, check_flags, invalid, require};
use crate::memory::{ALIGNMENT, Kind};
use crate::observer::observer;
use crate::status::Status;

// `CUmemAttach_flags`
const ATTACH_GLOBAL: u32 = 1;
const ATTACH_HOST: u32 = 2;

/// `CU_MEMHOSTALLOC_DEVICEMAP`, which unified addressing implies.
const MAPPED: u32 = 2;
const HOST_ALLOCATION_FLAGS: u32 = 7;
const HOST_REGISTRATION_FLAGS: u32 = 15;

entry_points!(
    #[export(cuMemGetInfo_v2 = 3020)]
    fn info(available: Out<usize>, total: Out<usize>) -> Result {
        let driver = driver()?;
        driver.current()?;
        available.offer(driver.memory.available());
        total.offer(driver.device.memory);
        Ok(())
    }

    #[export(cuMemAlloc_v2 = 3020)]
    fn allocate_device(address: Out<usize>, size: usize) -> Result {
        allocate(address, size, Kind::Device)
    }

    #[export(cuMemAllocPitch_v2 = 3020)]
    fn allocate_pitched(
        address: Out<usize>,
        pitch: Out<usize>,
        width: usize,
        height: usize,
        element: u32,
    ) -> Result {
        require(matches!(element, 4 | 8 | 16), "an element has 4, 8 or 16 bytes")?;
        let row = width.checked_next_multiple_of(ALIGNMENT).ok_or(Status::OUT_OF_MEMORY)?;
        pitch.set(row)?;
        allocate(address, row.saturating_mul(height), Kind::Device)
    }

    #[export(cuMemAllocManaged = 6000)]
    fn allocate_managed(address: Out<usize>, size: usize, flags: u32) -> Result {
        require(
            matches!(flags, ATTACH_GLOBAL | ATTACH_HOST),
            "managed memory is attached globally or to the host",
        )?;
        allocate(address, size, Kind::Managed)
    }

    #[export(cuMemFree_v2 = 3020)]
    fn free(address: usize) -> Result {
        release(address, Kind::is_allocated_on_device)
    }

    #[export(cuMemAllocHost_v2 = 3020)]
    fn allocate_host(address: Out<usize>, size: usize) -> Result {
        allocate_host_with(address, size, 0)
    }

    #[export(cuMemHostAlloc = 2020)]
    fn allocate_host_with(address: Out<usize>, size: usize, flags: u32) -> Result {
        check_flags(flags, HOST_ALLOCATION_FLAGS)?;
        if size == 0 {
            driver()?.current()?;
            return address.set(0);
        }
        allocate(address, size, Kind::Pinned(flags | MAPPED))
    }

    #[export(cuMemFreeHost = 2000)]
    fn free_host(address: usize) -> Result {
        release(address, |kind| matches!(kind, Kind::Pinned(_)))
    }

    #[export(cuMemHostRegister = 4000, cuMemHostRegister_v2 = 6050)]
    fn register(address: usize, size: usize, flags: u32) -> Result {
        let driver = driver()?;
        let context = driver.current()?;
        check_flags(flags, HOST_REGISTRATION_FLAGS)?;
        let end = address.checked_add(size).filter(|_| address != 0 && size != 0);
        let end = end.ok_or_else(|| invalid("the range is null or empty"))?;
        driver.memory.register(address..end, Kind::Registered(flags | MAPPED), context.handle)
    }

    #[export(cuMemHostUnregister = 4000)]
    fn unregister(address: usize) -> Result {
        let driver = driver()?;
        driver.current()?;
        driver.memory.find(address).ok_or(Status::HOST_MEMORY_NOT_REGISTERED)?;
        driver.free(address, |kind| matches!(kind, Kind::Registered(_)))
    }

    #[export(cuMemHostGetDevicePointer_v2 = 3020)]
    fn device_pointer(device_address: Out<usize>, address: usize, flags: u32) -> Result {
        host_flags(address)?;
        check_flags(flags, 0)?;
        device_address.set(address)
    }

    #[export(cuMemHostGetFlags = 2030)]
    fn flags(flags: Out<u32>, address: usize) -> Result {
        flags.set(host_flags(address)?)
    }

    #[export(cuMemGetAddressRange_v2 = 3020)]
    fn range(start: Out<usize>, size: Out<usize>, address: usize) -> Result {
        let driver = driver()?;
        driver.current()?;
        let allocation = driver.memory.find(address).ok_or(Status::NOT_FOUND)?;
        start.offer(allocation.bytes.start);
        size.offer(allocation.bytes.len());
        Ok(())
    }
);

fn allocate(address: Out<usize>, size: usize, kind: Kind) -> Result {
    let driver = driver()?;
    let context = driver.current()?;
    driver.streams.refuse_unsafe_call()?;
    require(size != 0, "the size is zero")?;
    address.set_with(|| driver.memory.allocate(size, kind, context.handle))
}

fn release(address: usize, may_release: fn(&Kind) -> bool) -> Result {
    let driver = driver()?;
    if address == 0 { Ok(()) } else { observed_free(address, driver.free(address, may_release)) }
}

fn host_flags(address: usize) -> Result<u32> {
    let driver = driver()?;
    driver.current()?;
    match driver.memory.holding(address, 0)?.kind {
        Kind::Pinned(flags) | Kind::Registered(flags) => Ok(flags),
        ref kind if kind.is_host() => Ok(MAPPED),
        _ => Err(invalid("the memory is not the host's")),
    }
}

/// Passes on the `outcome` of a free, and tells the observer if `address` was at fault.
pub(super) fn observed_free(address: usize, outcome: Result) -> Result {
    if let (Err(error), Some(observer)) = (&outcome, observer())
        && error.status == Status::INVALID_VALUE
    {
        observer.refused_free(address);
    }
    outcome
}
