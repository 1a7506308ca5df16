//! Virtual memory management.

use super::arguments::{Grant, Location, Out, array, null_pointer};
use crate::driver::driver;
use crate::error::{Result, invalid, require};
use crate::handles::Handle;
use crate::memory::mapping::{GRANULARITY, Physical, Properties};
use crate::status::Status;
use std::ops::Range;

/// `CU_MEM_ALLOCATION_TYPE_PINNED`
const PINNED: u32 = 1;

entry_points!(
    #[export(cuMemGetAllocationGranularity = 10020)]
    fn granularity(granularity: Out<usize>, properties: Option<&Properties>, option: u32) -> Result {
        is_on_host(properties.ok_or_else(null_pointer)?)?;
        require(option <= 1, "a granularity is the least or the recommended one")?;
        granularity.set(GRANULARITY)
    }

    #[export(cuMemAddressReserve = 10020)]
    fn reserve(address: Out<usize>, size: usize, alignment: usize, hint: usize, flags: u64) -> Result {
        require(flags == 0, "there are no flags")?;
        address.set_with(|| driver()?.virtual_memory.reserve(size, alignment, hint))
    }

    #[export(cuMemAddressFree = 10020)]
    fn free(address: usize, size: usize) -> Result {
        driver()?.virtual_memory.free(range(address, size)?)
    }

    #[export(cuMemCreate = 10020)]
    fn create(
        handle: Out<Handle<Physical>>,
        size: usize,
        properties: Option<&Properties>,
        flags: u64,
    ) -> Result {
        let properties @ &[kind, handle_types, ..] = properties.ok_or_else(null_pointer)?;
        require(flags == 0 && kind == PINNED, "the memory must be pinned, with no flags")?;
        if handle_types != 0 {
            return Err(Status::NOT_SUPPORTED.because("memory cannot be shared with another process"));
        }
        handle.set_with(|| driver()?.virtual_memory.create(size, *properties, is_on_host(properties)?))
    }

    #[export(cuMemRelease = 10020)]
    fn release(handle: Handle<Physical>) -> Result {
        driver()?.virtual_memory.release(handle)
    }

    #[export(cuMemRetainAllocationHandle = 11000)]
    fn retain(handle: Out<Handle<Physical>>, address: usize) -> Result {
        handle.set_with(|| driver()?.virtual_memory.retain(address))
    }

    #[export(cuMemGetAllocationPropertiesFromHandle = 10020)]
    fn properties(properties: Out<Properties>, handle: Handle<Physical>) -> Result {
        properties.set(driver()?.virtual_memory.physical(handle)?.properties)
    }

    #[export(cuMemMap = 10020)]
    fn map(address: usize, size: usize, offset: usize, handle: Handle<Physical>, flags: u64) -> Result {
        require(flags == 0, "there are no flags")?;
        driver()?.virtual_memory.map(range(address, size)?, handle, offset)
    }

    #[export(cuMemUnmap = 10020)]
    fn unmap(address: usize, size: usize) -> Result {
        let driver = driver()?;
        driver.wait_for_device()?;
        driver.virtual_memory.unmap(range(address, size)?)
    }

    #[export(cuMemSetAccess = 10020)]
    fn set_access(address: usize, size: usize, grants: *const Grant, count: usize) -> Result {
        let driver = driver()?;
        require(count != 0, "there are no grants")?;
        // SAFETY: the array has that length.
        for grant in unsafe { array(grants, count) }? {
            // Pending work may need the access that is taken away.
            if grant.flags != crate::memory::mapping::READ_WRITE {
                driver.wait_for_device()?;
            }
            driver.virtual_memory.set_access(
                range(address, size)?,
                grant.location.is_device()?,
                grant.flags,
            )?;
        }
        Ok(())
    }

    #[export(cuMemGetAccess = 10020)]
    fn access(flags: Out<u64>, location: Option<&Location>, address: usize) -> Result {
        let is_device = location.ok_or_else(null_pointer)?.is_device()?;
        flags.set(driver()?.virtual_memory.access(address, is_device)?.into())
    }
);

fn range(start: usize, size: usize) -> Result<Range<usize>> {
    Ok(start..start.checked_add(size).ok_or_else(|| invalid("the range is past the end of memory"))?)
}

fn is_on_host(&[_, _, kind, id, ..]: &Properties) -> Result<bool> {
    Ok(!Location::new(kind, id).is_device()?)
}
