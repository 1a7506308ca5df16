//! Memory pools and allocation in stream order.

use super::arguments::{Grant, Location, Ordinal, Out, Untyped, Value, array, null_pointer};
use super::memory::observed_free;
use super::stream::usable;
use crate::driver::driver;
use crate::error::{Result, invalid, require};
use crate::graph::allocation::PoolProperties;
use crate::handles::Handle;
use crate::memory::mapping::READ_WRITE;
use crate::memory::pool::{Placement, Pool};
use crate::status::Status;
use crate::stream::Stream;

// `CUmemPool_attribute`
const FIRST_REUSE_POLICY: u32 = 1;
const LAST_REUSE_POLICY: u32 = 3;
const RELEASE_THRESHOLD: u32 = 4;
const RESERVED: u32 = 5;
const MOST_RESERVED: u32 = 6;
const USED: u32 = 7;
const MOST_USED: u32 = 8;
const ALLOCATION_TYPE: u32 = 9;
const HANDLE_TYPES: u32 = 10;
const LOCATION_ID: u32 = 11;
const LOCATION_TYPE: u32 = 12;
const MAX_SIZE: u32 = 13;
const CAN_DECOMPRESS: u32 = 14;

// `CUmemAllocationType`
const PINNED: u32 = 1;
const MANAGED: u32 = 2;

entry_points!(
    #[export(cuMemAllocAsync = 11020, cuMemAllocAsync_ptsz = 11020)]
    fn allocate(address: Out<usize>, size: usize, stream: Handle<Stream>) -> Result {
        allocate_from(address, size, driver()?.pools.current(Placement::Device), stream)
    }

    #[export(cuMemAllocFromPoolAsync = 11020, cuMemAllocFromPoolAsync_ptsz = 11020)]
    fn allocate_from(address: Out<usize>, size: usize, pool: Handle<Pool>, stream: Handle<Stream>) -> Result {
        let driver = driver()?;
        let (stream, pool) = (usable(stream)?, driver.pools.table.get(pool)?);
        address.set_with(|| if size == 0 { Ok(0) } else { driver.allocate_in(&stream, pool, size) })
    }

    #[export(cuMemFreeAsync = 11020, cuMemFreeAsync_ptsz = 11020)]
    fn free(address: usize, stream: Handle<Stream>) -> Result {
        let stream = usable(stream)?;
        if address == 0 { Ok(()) } else { observed_free(address, driver()?.free_in(&stream, address)) }
    }

    #[export(cuMemPoolCreate = 11020)]
    fn create(pool: Out<Handle<Pool>>, properties: Option<&PoolProperties>) -> Result {
        let (driver, properties @ &[_, _, _, max_size, ..]) =
            (driver()?, properties.ok_or_else(null_pointer)?);
        let placement = check_properties(properties)?;
        pool.set_with(|| Ok(Pool::create(&driver.pools.table, placement, max_size as usize)))
    }

    #[export(cuMemPoolDestroy = 11020)]
    fn destroy(pool: Handle<Pool>) -> Result {
        driver()?.pools.destroy(pool)
    }

    #[export(cuDeviceGetDefaultMemPool = 11020)]
    fn default_of_device(pool: Out<Handle<Pool>>, device: Ordinal) -> Result {
        pool.set(device.driver()?.pools.default(Placement::Device))
    }

    #[export(cuDeviceGetMemPool = 11020)]
    fn current_of_device(pool: Out<Handle<Pool>>, device: Ordinal) -> Result {
        pool.set(device.driver()?.pools.current(Placement::Device))
    }

    #[export(cuDeviceSetMemPool = 11020)]
    fn set_for_device(device: Ordinal, pool: Handle<Pool>) -> Result {
        device.driver()?.pools.set_current(Placement::Device, pool)
    }

    #[export(cuMemGetDefaultMemPool = 13000)]
    fn default_at(pool: Out<Handle<Pool>>, location: Option<&Location>, kind: u32) -> Result {
        pool.set(driver()?.pools.default(placement(location, kind)?))
    }

    #[export(cuMemGetMemPool = 13000)]
    fn current_at(pool: Out<Handle<Pool>>, location: Option<&Location>, kind: u32) -> Result {
        pool.set(driver()?.pools.current(placement(location, kind)?))
    }

    #[export(cuMemSetMemPool = 13000)]
    fn set_at(location: Option<&Location>, kind: u32, pool: Handle<Pool>) -> Result {
        driver()?.pools.set_current(placement(location, kind)?, pool)
    }

    /// A pool keeps nothing that is not in use.
    #[export(cuMemPoolTrimTo = 11020)]
    fn trim(pool: Handle<Pool>, _keep: usize) -> Result {
        driver()?.pools.table.get(pool).map(drop)
    }

    #[export(cuMemPoolGetAttribute = 11020)]
    fn attribute(pool: Handle<Pool>, attribute: u32, out: Untyped) -> Result {
        let pool = driver()?.pools.table.get(pool)?;
        let state = pool.state();
        let value = match attribute {
            FIRST_REUSE_POLICY..=LAST_REUSE_POLICY => {
                state.reuse[(attribute - FIRST_REUSE_POLICY) as usize].into()
            }
            RELEASE_THRESHOLD => Value::Bits64(state.release_threshold),
            RESERVED | USED => state.used.into(),
            MOST_RESERVED => state.most_reserved.into(),
            MOST_USED => state.most_used.into(),
            ALLOCATION_TYPE if pool.placement == Placement::Managed => Value::Bits32(MANAGED),
            ALLOCATION_TYPE => Value::Bits32(PINNED),
            HANDLE_TYPES | LOCATION_ID | CAN_DECOMPRESS => Value::Bits32(0),
            LOCATION_TYPE if pool.placement == Placement::Host => Value::Bits32(Location::HOST),
            LOCATION_TYPE => Value::Bits32(Location::DEVICE),
            MAX_SIZE => pool.max_size.into(),
            _ => return Err(invalid(format_args!("there is no pool attribute {attribute}"))),
        };
        // SAFETY: there is room for the attribute's type.
        unsafe { out.set(value) }
    }

    #[export(cuMemPoolSetAttribute = 11020)]
    fn set_attribute(pool: Handle<Pool>, attribute: u32, value: Untyped) -> Result {
        let pool = driver()?.pools.table.get(pool)?;
        let mut state = pool.state();
        // SAFETY: the value has the attribute's type.
        unsafe {
            match attribute {
                FIRST_REUSE_POLICY..=LAST_REUSE_POLICY => {
                    state.reuse[(attribute - FIRST_REUSE_POLICY) as usize] = value.get::<i32>()? != 0;
                }
                RELEASE_THRESHOLD => state.release_threshold = value.get()?,
                MOST_RESERVED if value.get::<u64>()? == 0 => state.most_reserved = state.used,
                MOST_USED if value.get::<u64>()? == 0 => state.most_used = state.used,
                _ => {
                    return Err(invalid(format_args!(
                        "the attribute {attribute} cannot be given that value"
                    )));
                }
            }
        }
        Ok(())
    }

    #[export(cuMemPoolGetAccess = 11020)]
    fn access(flags: Out<u32>, pool: Handle<Pool>, location: Option<&Location>) -> Result {
        let placement = driver()?.pools.table.get(pool)?.placement;
        let has_access = location.ok_or_else(null_pointer)?.is_device()? || placement != Placement::Device;
        flags.set(if has_access { READ_WRITE } else { 0 })
    }

    /// The device has access to every pool from the start, and cannot lose it.
    #[export(cuMemPoolSetAccess = 11020)]
    fn set_access(pool: Handle<Pool>, accesses: *const Grant, count: usize) -> Result {
        driver()?.pools.table.get(pool)?;
        // SAFETY: the array has that length.
        for access in unsafe { array(accesses, count) }? {
            require(access.location.is_device()?, "only a device can be given access")?;
            if access.flags != READ_WRITE {
                return Err(Status::NOT_SUPPORTED.because("access cannot be taken away"));
            }
        }
        Ok(())
    }
);

/// The first word has the type of allocation and the types of handle, and the second a location.
pub fn check_properties(&[types, location, ..]: &PoolProperties) -> Result<Placement> {
    let placement = placement(Some(&Location::new(location as u32, (location >> 32) as u32)), types as u32)?;
    if types >> 32 != 0 {
        return Err(Status::NOT_SUPPORTED.because("a pool cannot be shared with another process"));
    }
    Ok(placement)
}

fn placement(location: Option<&Location>, allocation_type: u32) -> Result<Placement> {
    let location = location.ok_or_else(null_pointer)?;
    match allocation_type {
        PINNED if location.is_device()? => Ok(Placement::Device),
        PINNED => Ok(Placement::Host),
        MANAGED => Ok(Placement::Managed),
        _ => Err(invalid(format_args!("there is no type of allocation {allocation_type}"))),
    }
}
