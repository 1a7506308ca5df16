//! Virtual memory management: addresses and physical memory, which a program makes apart and then joins.

use super::storage::{HUGE_PAGE, Pages};
use super::{Allocation, Charge, Kind, Memory};
use crate::device::system_memory::page_size;
use crate::error::{Result, invalid, require};
use crate::handles::{Handle, lock};
use crate::observer::observer;
use crate::status::Status;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

/// What sizes, offsets and addresses of mappings are multiples of.
pub const GRANULARITY: usize = HUGE_PAGE;

// `CUmemAccess_flags`, which are also the system's bits for reading and writing.
pub const READ: u32 = 1;
pub const READ_WRITE: u32 = 3;

/// `CUmemAllocationProp`, as the program gave it.
pub type Properties = [u32; 8];

pub struct Physical {
    pub handle: Handle<Physical>,
    pub properties: Properties,
    pub is_on_host: bool,
    size: usize,
    pages: Pages,
    _charge: Charge,
}

pub struct Mapping {
    pub physical: Arc<Physical>,
    pub reservation: Range<usize>,
    /// What the device and the host have been granted. The one address space allows both what either has.
    access: [AtomicU32; 2],
}

impl Mapping {
    pub fn access(&self, is_device: bool) -> u32 {
        self.access[usize::from(is_device)].load(Ordering::Relaxed)
    }

    pub fn protection(&self) -> u32 {
        self.access(true) | self.access(false)
    }
}

struct Reservation {
    bytes: Range<usize>,
    pages: Pages,
}

/// With the number of references that the program holds.
type Held = (Arc<Physical>, u64);

pub struct VirtualMemory {
    memory: Arc<Memory>,
    /// By their starts.
    reservations: Mutex<BTreeMap<usize, Reservation>>,
    physical: Mutex<BTreeMap<Handle<Physical>, Held>>,
}

impl VirtualMemory {
    pub fn new(memory: Arc<Memory>) -> Self {
        Self { memory, reservations: Mutex::default(), physical: Mutex::default() }
    }

    pub fn reserve(&self, size: usize, alignment: usize, hint: usize) -> Result<usize> {
        let is_paged = |number: usize| number.is_multiple_of(page_size());
        require(
            size != 0 && is_paged(size) && is_paged(hint),
            "the size and the address must be whole pages",
        )?;
        require(alignment == 0 || alignment.is_power_of_two(), "the alignment is no power of two")?;
        let alignment = alignment.max(GRANULARITY);
        // Programs grow a range by asking for the addresses after it, so a hint gets no padding.
        let at_hint = || Pages::reserve(hint, size).filter(|pages| pages.start() == hint);
        let pages = (hint != 0 && hint.is_multiple_of(alignment)).then(at_hint).flatten();
        let pages =
            pages.or_else(|| Pages::reserve(0, size.checked_add(alignment)?)).ok_or(Status::OUT_OF_MEMORY)?;
        let start = pages.start().next_multiple_of(alignment);
        if let Some(observer) = observer() {
            observer.allocated("reserved range", start..start + size, true);
        }
        lock(&self.reservations).insert(start, Reservation { bytes: start..start + size, pages });
        Ok(start)
    }

    pub fn free(&self, bytes: Range<usize>) -> Result {
        let mut reservations = lock(&self.reservations);
        let is_whole = reservations.get(&bytes.start).is_some_and(|reservation| reservation.bytes == bytes);
        require(is_whole, "the range is not one reservation")?;
        require(lock(&self.memory.state).overlapping(&bytes).is_none(), "the range is still mapped")?;
        if let Some(observer) = observer() {
            observer.released(bytes.start);
        }
        reservations.remove(&bytes.start);
        Ok(())
    }

    pub fn create(&self, size: usize, properties: Properties, is_on_host: bool) -> Result<Handle<Physical>> {
        require(size != 0 && size.is_multiple_of(GRANULARITY), "the size is no multiple of the granularity")?;
        let _charge = self.memory.charge(if is_on_host { 0 } else { size })?;
        let (handle, pages) = (Handle::fresh(), Pages::shared(size).ok_or(Status::OUT_OF_MEMORY)?);
        let physical = Physical { handle, properties, is_on_host, size, pages, _charge };
        lock(&self.physical).insert(handle, (physical.into(), 1));
        Ok(handle)
    }

    pub fn physical(&self, handle: Handle<Physical>) -> Result<Arc<Physical>> {
        let found = lock(&self.physical).get(&handle).map(|(physical, _)| physical.clone());
        found.ok_or_else(|| invalid(format_args!("{handle} is not a live allocation handle")))
    }

    /// Takes another reference to what is mapped at `address`.
    pub fn retain(&self, address: usize) -> Result<Handle<Physical>> {
        let physical = mapping(&*self.memory.holding(address, 0)?)?.physical.clone();
        let handle = physical.handle;
        lock(&self.physical).entry(handle).or_insert((physical, 0)).1 += 1;
        Ok(handle)
    }

    /// The memory lasts until it is also unmapped.
    pub fn release(&self, handle: Handle<Physical>) -> Result {
        let mut all = lock(&self.physical);
        match all.get_mut(&handle) {
            Some((_, 1)) => _ = all.remove(&handle),
            Some((_, references)) => *references -= 1,
            None => return Err(invalid(format_args!("{handle} is not a live allocation handle"))),
        }
        Ok(())
    }

    pub fn map(&self, bytes: Range<usize>, handle: Handle<Physical>, offset: usize) -> Result {
        let physical = self.physical(handle)?;
        let is_granular = [bytes.start, bytes.end, offset].iter().all(|it| it.is_multiple_of(GRANULARITY));
        require(is_granular && !bytes.is_empty(), "the range is no multiple of the granularity")?;
        require(offset.saturating_add(bytes.len()) <= physical.size, "the allocation is too small")?;
        let reservations = lock(&self.reservations);
        let pieces = pieces(&reservations, &bytes)?;
        let reservation = pieces[0].0.bytes.clone();
        let kind =
            Kind::Mapped(Mapping { physical: physical.clone(), reservation, access: Default::default() });
        self.memory.register(bytes.clone(), kind, Handle::NULL)?;
        for (reservation, part) in pieces {
            if !reservation.pages.show(part.clone(), &physical.pages, offset + part.start - bytes.start) {
                self.memory.release(bytes.start, |_| true)?;
                return Err(Status::OUT_OF_MEMORY.because("the system cannot map the pages"));
            }
        }
        Ok(())
    }

    pub fn unmap(&self, bytes: Range<usize>) -> Result {
        let reservations = lock(&self.reservations);
        for allocation in self.whole_mappings(&bytes)? {
            self.memory.release(allocation.bytes.start, |_| true)?;
        }
        let is_done = pieces(&reservations, &bytes)?.into_iter().all(|(it, part)| it.pages.clear(part));
        if is_done { Ok(()) } else { Err(Status::UNMAP_FAILED.into()) }
    }

    pub fn set_access(&self, bytes: Range<usize>, is_device: bool, access: u32) -> Result {
        require(matches!(access, 0 | READ | READ_WRITE), "there is no such access")?;
        let reservations = lock(&self.reservations);
        for allocation in self.whole_mappings(&bytes)? {
            let mapping = mapping(&allocation)?;
            require(
                is_device || mapping.physical.is_on_host,
                "the host cannot be given the device's memory",
            )?;
            mapping.access[usize::from(is_device)].store(access, Ordering::Relaxed);
            for (reservation, part) in pieces(&reservations, &allocation.bytes)? {
                if !reservation.pages.protect(part, mapping.protection() as i32) {
                    return Err(Status::OUT_OF_MEMORY.because("the system cannot protect the pages"));
                }
            }
        }
        Ok(())
    }

    pub fn access(&self, address: usize, is_device: bool) -> Result<u32> {
        Ok(mapping(&*self.memory.holding(address, 0)?)?.access(is_device))
    }

    /// The mappings that make up the range.
    fn whole_mappings(&self, bytes: &Range<usize>) -> Result<Vec<Arc<Allocation>>> {
        let (mut found, mut next) = (Vec::new(), bytes.start);
        while next < bytes.end || found.is_empty() {
            let allocation = self.memory.holding(next, 0)?;
            mapping(&allocation)?;
            let is_whole = allocation.bytes.start == next && allocation.bytes.end <= bytes.end;
            require(is_whole, "the range has only a part of a mapping")?;
            next = allocation.bytes.end;
            found.push(allocation);
        }
        Ok(found)
    }
}

fn mapping(allocation: &Allocation) -> Result<&Mapping> {
    if let Kind::Mapped(mapping) = &allocation.kind {
        Ok(mapping)
    } else {
        Err(invalid("it is not a mapping"))
    }
}

/// Splits a range among the neighbouring reservations that it lies in.
fn pieces<'a>(
    reservations: &'a BTreeMap<usize, Reservation>,
    bytes: &Range<usize>,
) -> Result<Vec<(&'a Reservation, Range<usize>)>> {
    let (mut pieces, mut next) = (Vec::new(), bytes.start);
    while next < bytes.end {
        let holder = reservations.range(..=next).next_back().filter(|(_, it)| it.bytes.contains(&next));
        let (_, reservation) = holder.ok_or_else(|| invalid(format_args!("{next:#x} is not reserved")))?;
        let end = reservation.bytes.end.min(bytes.end);
        pieces.push((reservation, next..end));
        next = end;
    }
    Ok(pieces)
}
