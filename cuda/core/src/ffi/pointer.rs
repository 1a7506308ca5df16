//! What a pointer points to.

use super::arguments::{Untyped, Value, array};
use crate::driver::driver;
use crate::error::{Result, invalid, require};
use crate::memory::mapping::READ_WRITE;
use crate::memory::{Allocation, Kind};
use crate::status::Status;
use crate::work::copy::Space;
use std::ops::Range;
use std::sync::atomic::Ordering;

// `CUpointer_attribute`
const CONTEXT: u32 = 1;
const MEMORY_TYPE: u32 = 2;
const DEVICE_POINTER: u32 = 3;
const HOST_POINTER: u32 = 4;
const PEER_TOKENS: u32 = 5;
const SYNC_MEMOPS: u32 = 6;
const BUFFER_ID: u32 = 7;
const IS_MANAGED: u32 = 8;
const DEVICE_ORDINAL: u32 = 9;
const IS_IPC_CAPABLE: u32 = 10;
const RANGE_START: u32 = 11;
const RANGE_SIZE: u32 = 12;
const IS_MAPPED: u32 = 13;
const HANDLE_TYPES: u32 = 14;
const IS_RDMA_CAPABLE: u32 = 15;
const ACCESS_FLAGS: u32 = 16;
const POOL: u32 = 17;
const MAPPING_SIZE: u32 = 18;
const MAPPING_START: u32 = 19;
const BLOCK_ID: u32 = 20;
const CAN_DECOMPRESS: u32 = 21;
const LOCALITY_DOMAIN: u32 = 22;

/// `CU_DEVICE_INVALID`
const NO_DEVICE: i32 = -2;

entry_points!(
    #[export(cuPointerGetAttribute = 4000)]
    fn attribute(out: Untyped, attribute: u32, address: usize) -> Result {
        let allocation = driver()?.memory.holding(address, 0)?;
        require(attribute != HOST_POINTER || is_visible_to_host(&allocation), "it has no host pointer")?;
        // SAFETY: there is room for the attribute's type.
        unsafe { out.set(value(attribute, address, Some(&allocation))?) }
    }

    /// Unlike the last, this answers for memory that the driver does not know.
    #[export(cuPointerGetAttributes = 7000)]
    fn attributes(count: u32, attributes: *const u32, outs: *const Untyped, address: usize) -> Result {
        let allocation = driver()?.memory.find(address);
        require(count != 0, "there are no attributes")?;
        // SAFETY: both arrays have that length, and each pointer has room for its attribute's type.
        unsafe {
            let mut pairs = array(attributes, count as usize)?.iter().zip(array(outs, count as usize)?);
            pairs.try_for_each(|(&attribute, out)| out.set(value(attribute, address, allocation.as_deref())?))
        }
    }

    #[export(cuPointerSetAttribute = 6000)]
    fn set_attribute(value: Untyped, attribute: u32, address: usize) -> Result {
        let allocation = driver()?.memory.holding(address, 0)?;
        require(attribute == SYNC_MEMOPS, "the attribute cannot be set")?;
        // SAFETY: this attribute is an integer.
        allocation.sync_memops.store(unsafe { value.get::<u32>() }? != 0, Ordering::Relaxed);
        Ok(())
    }
);

fn is_visible_to_host(allocation: &Allocation) -> bool {
    allocation.kind.is_visible_to_host()
}

/// A mapping's whole reservation, or any other allocation itself.
fn range(allocation: &Allocation) -> &Range<usize> {
    if let Kind::Mapped(mapping) = &allocation.kind { &mapping.reservation } else { &allocation.bytes }
}

fn device_access(allocation: &Allocation) -> u32 {
    if let Kind::Mapped(mapping) = &allocation.kind { mapping.access(true) } else { READ_WRITE }
}

fn value(attribute: u32, address: usize, allocation: Option<&Allocation>) -> Result<Value> {
    let number = |of: fn(&Allocation) -> usize| Value::from(allocation.map_or(0, of));
    let flag = |of: fn(&Allocation) -> bool| Value::from(allocation.is_some_and(of));
    Ok(match attribute {
        CONTEXT => number(|it| it.context.number()),
        MEMORY_TYPE => Value::Bits32(allocation.map_or(0, |it| match it.kind.is_host() {
            true => Space::Host as u32,
            false => Space::Device as u32,
        })),
        DEVICE_POINTER => allocation.map_or(0, |_| address).into(),
        HOST_POINTER => if allocation.is_none_or(is_visible_to_host) { address } else { 0 }.into(),
        SYNC_MEMOPS => flag(|it| it.sync_memops.load(Ordering::Relaxed)),
        BUFFER_ID | BLOCK_ID => number(|it| it.id as usize),
        IS_MANAGED => flag(|it| it.kind.is_managed()),
        DEVICE_ORDINAL => Value::Bits32(allocation.map_or(NO_DEVICE, |_| 0) as u32),
        RANGE_START => number(|it| range(it).start),
        RANGE_SIZE => number(|it| range(it).len()),
        MAPPING_START => number(|it| it.bytes.start),
        MAPPING_SIZE => number(|it| it.bytes.len()),
        IS_MAPPED => flag(|_| true),
        IS_IPC_CAPABLE | IS_RDMA_CAPABLE | CAN_DECOMPRESS => false.into(),
        HANDLE_TYPES => Value::Bits64(0),
        ACCESS_FLAGS => Value::Bits32(allocation.map_or(0, device_access)),
        POOL => number(|it| if let Kind::Pooled(pool) = &it.kind { pool.handle.number() } else { 0 }),
        PEER_TOKENS | LOCALITY_DOMAIN => return Err(Status::NOT_SUPPORTED.into()),
        _ => return Err(invalid(format_args!("there is no pointer attribute {attribute}"))),
    })
}
