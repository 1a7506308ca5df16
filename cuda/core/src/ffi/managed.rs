//! Hints about managed memory. Nothing migrates, so they are checked and need nothing done.

use super::arguments::{Location, Ordinal};
use super::stream::usable;
use crate::driver::driver;
use crate::error::{Result, check_flags, require};
use crate::handles::Handle;
use crate::stream::Stream;
use std::ops::RangeInclusive;

// `CUmem_advise`
const ADVICE: RangeInclusive<u32> = 1..=6;
const SET_PREFERRED_LOCATION: u32 = 3;
const SET_ACCESSED_BY: u32 = 5;
const UNSET_ACCESSED_BY: u32 = 6;

entry_points!(
    #[export(cuMemPrefetchAsync = 8000, cuMemPrefetchAsync_ptsz = 8000)]
    fn prefetch_to_device(address: usize, size: usize, device: Ordinal, stream: Handle<Stream>) -> Result {
        prefetch(address, size, Location::of(device), 0, stream)
    }

    #[export(cuMemPrefetchAsync_v2 = 12020, cuMemPrefetchAsync_v2_ptsz = 12020)]
    fn prefetch(address: usize, size: usize, to: Location, flags: u32, stream: Handle<Stream>) -> Result {
        usable(stream)?;
        check_flags(flags, 0)?;
        to.is_device()?;
        check_managed(address, size)
    }

    #[export(cuMemAdvise = 8000)]
    fn advise_for_device(address: usize, size: usize, advice: u32, device: Ordinal) -> Result {
        advise(address, size, advice, Location::of(device))
    }

    #[export(cuMemAdvise_v2 = 12020)]
    fn advise(address: usize, size: usize, advice: u32, location: Location) -> Result {
        check_managed(address, size)?;
        if matches!(advice, SET_PREFERRED_LOCATION | SET_ACCESSED_BY | UNSET_ACCESSED_BY) {
            location.is_device()?;
        }
        require(ADVICE.contains(&advice), "there is no such advice")
    }

    #[export(cuStreamAttachMemAsync = 6000, cuStreamAttachMemAsync_ptsz = 7000)]
    fn attach(stream: Handle<Stream>, address: usize, size: usize, flags: u32) -> Result {
        usable(stream)?;
        require(matches!(flags, 1 | 2 | 4), "memory is attached globally, to the host or to the stream")?;
        // Zero stands for the whole allocation.
        check_managed(address, size.max(1))
    }
);

fn check_managed(address: usize, size: usize) -> Result {
    let allocation = driver()?.memory.holding(address, size)?;
    require(size != 0, "the size is zero")?;
    require(allocation.kind.is_managed(), "the memory is not managed")
}
