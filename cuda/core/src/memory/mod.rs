//! The table of all memory that the device knows. A device pointer is a host pointer.

pub mod mapping;
pub mod pool;
mod quarantine;
mod storage;

pub use storage::ALIGNMENT;

use crate::device::context::Context;
use crate::device::system_memory;
use crate::error::{Result, invalid, require};
use crate::handles::{Handle, lock};
use crate::observer::{Observer, observer};
use crate::status::Status;
use mapping::Mapping;
use pool::{Placement, Pool};
use quarantine::Quarantine;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use storage::Storage;

/// How far the free memory that is reported stays below the system's, so that it need not follow each change.
const MARGIN: usize = 64 << 20;

pub enum Kind {
    /// That of a graph's allocation node.
    Graph,
    /// The value behind a conditional handle.
    Condition,
    Mapped(Mapping),
    Device,
    Pooled(Arc<Pool>),
    Managed,
    /// The texels of a CUDA array.
    Array,
    /// The descriptor of a texture or a surface.
    Texture,
    /// With the flags that it was allocated with.
    Pinned(u32),
    /// The program's own memory, with the flags that it was registered with.
    Registered(u32),
    Variable {
        _owner: Arc<dyn Send + Sync>,
        managed: bool,
    },
}

impl Kind {
    pub fn is_host(&self) -> bool {
        match self {
            Self::Mapped(mapping) => mapping.physical.is_on_host,
            _ => matches!(self, Self::Pinned(_) | Self::Registered(_)) || self.is_pooled(Placement::Host),
        }
    }

    pub fn is_visible_to_host(&self) -> bool {
        self.is_host() || self.is_managed()
    }

    /// Whether `cuMemFree` frees it.
    pub fn is_allocated_on_device(&self) -> bool {
        matches!(self, Self::Device | Self::Pooled(_) | Self::Managed | Self::Graph)
    }

    pub fn is_managed(&self) -> bool {
        matches!(self, Self::Managed | Self::Variable { managed: true, .. })
            || self.is_pooled(Placement::Managed)
    }

    /// The observer learns of variables from their module, and of mappings by their reservations.
    fn observer(&self) -> Option<&'static dyn Observer> {
        observer().filter(|_| !matches!(self, Self::Variable { .. } | Self::Mapped(_)))
    }

    fn is_pooled(&self, placement: Placement) -> bool {
        matches!(self, Self::Pooled(pool) if pool.placement == placement)
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Graph => "graph",
            Self::Condition => "condition",
            Self::Mapped(_) => "mapped",
            Self::Device => "device",
            Self::Pooled(_) => "pooled",
            Self::Managed => "managed",
            Self::Array => "array",
            Self::Texture => "texture object",
            Self::Pinned(_) => "pinned",
            Self::Registered(_) => "registered",
            Self::Variable { .. } => "variable",
        }
    }
}

pub struct Allocation {
    pub bytes: Range<usize>,
    pub kind: Kind,
    /// Null for pooled, mapped and graph memory, which outlives contexts.
    pub context: Handle<Context>,
    /// Counts the allocations from 1.
    pub id: u64,
    pub sync_memops: AtomicBool,
    storage: Option<Storage>,
}

/// A share of the device's memory, which is given back when this is dropped.
struct Charge(Arc<Memory>, usize);

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.used.fetch_sub(self.1, Ordering::Relaxed);
    }
}

/// An allocation that has left the table. Work that is pending can use it until this is dropped.
pub struct Released(Arc<Memory>, Arc<Allocation>);

impl Drop for Released {
    fn drop(&mut self) {
        let Self(memory, allocation) = self;
        let Some(observer) = allocation.kind.observer() else { return };
        observer.released(allocation.bytes.start);
        lock(&memory.state).quarantine.add(allocation);
    }
}

pub struct Memory {
    total: usize,
    used: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By their starts. None overlaps another.
    allocations: BTreeMap<usize, Arc<Allocation>>,
    count: u64,
    /// What those with storage take of the device's memory, by their starts.
    charges: BTreeMap<usize, Charge>,
    /// What is used and what is free together, as last reported.
    capacity: usize,
    quarantine: Quarantine,
}

impl State {
    fn overlapping(&self, bytes: &Range<usize>) -> Option<&Arc<Allocation>> {
        let (_, last) = self.allocations.range(..bytes.end).next_back()?;
        (last.bytes.end > bytes.start).then_some(last)
    }
}

impl Memory {
    pub fn new(total: usize) -> Self {
        let capacity = system_memory::available().saturating_sub(MARGIN);
        Self { total, used: AtomicUsize::new(0), state: Mutex::new(State { capacity, ..State::default() }) }
    }

    /// At most what the system can give. While that is about the same, only allocations change it, and by their
    /// sizes, as programs that look for leaks expect.
    pub fn available(&self) -> usize {
        let (system, used) = (system_memory::available(), self.used.load(Ordering::Relaxed));
        let mut state = lock(&self.state);
        // The system counts only the pages that have been touched, which may be all that are used, or none.
        let most = system.saturating_add(used);
        if state.capacity > most {
            state.capacity = most.saturating_sub(MARGIN);
        } else if state.capacity < system.saturating_sub(4 * MARGIN) {
            state.capacity = system - MARGIN;
        }
        state.capacity.min(self.total).saturating_sub(used)
    }

    fn charge(self: &Arc<Self>, size: usize) -> Result<Charge> {
        let add = |used: usize| used.checked_add(size).filter(|&sum| sum <= self.total);
        self.used.try_update(Ordering::Relaxed, Ordering::Relaxed, add).map_err(|_| exhausted(size))?;
        Ok(Charge(self.clone(), size))
    }

    /// `size` is not zero.
    pub fn allocate(self: &Arc<Self>, size: usize, kind: Kind, context: Handle<Context>) -> Result<usize> {
        // The host's memory is the same memory, so it has the same limit, but it does not count as the device's.
        let charge = Some(self.charge(size)?).filter(|_| !kind.is_host());
        let storage = Storage::new(size).ok_or_else(|| exhausted(size))?;
        let start = storage.start;
        if let Kind::Pooled(pool) = &kind {
            pool.take(size)?;
        }
        self.insert(start..start + size, kind, context, Some(storage))?;
        lock(&self.state).charges.extend(charge.map(|charge| (start, charge)));
        Ok(start)
    }

    /// Makes memory known that belongs to something else.
    pub fn register(&self, bytes: Range<usize>, kind: Kind, context: Handle<Context>) -> Result {
        self.insert(bytes, kind, context, None)
    }

    fn insert(
        &self,
        bytes: Range<usize>,
        kind: Kind,
        context: Handle<Context>,
        storage: Option<Storage>,
    ) -> Result {
        let (observer, name, is_initialized) = (kind.observer(), kind.name(), kind.is_visible_to_host());
        let mut state = lock(&self.state);
        // New storage can overlap only what the program has freed without unregistering it.
        match state.overlapping(&bytes).filter(|_| storage.is_none()).map(|other| &other.kind) {
            Some(Kind::Registered(_)) => return Err(Status::HOST_MEMORY_ALREADY_REGISTERED.into()),
            Some(other) => return Err(invalid(format_args!("the range holds {} memory", other.name()))),
            None => state.count += 1,
        }
        let (id, sync_memops) = (state.count, AtomicBool::new(false));
        let allocation = Allocation { bytes: bytes.clone(), kind, context, id, sync_memops, storage };
        state.allocations.insert(bytes.start, Arc::new(allocation));
        drop(state);
        if let Some(observer) = observer {
            observer.allocated(&format!("{name} allocation {id}"), bytes, is_initialized);
        }
        Ok(())
    }

    /// Frees or forgets what starts at `address`, if its kind is one that the caller may release.
    pub fn release(
        self: &Arc<Self>,
        address: usize,
        may_release: impl Fn(&Kind) -> bool,
    ) -> Result<Released> {
        let mut state = lock(&self.state);
        let allocation = match state.allocations.get(&address) {
            Some(allocation) if may_release(&allocation.kind) => allocation.clone(),
            Some(other) => return Err(invalid(format_args!("{address:#x} is {} memory", other.kind.name()))),
            None => return Err(invalid(format_args!("no allocation starts at {address:#x}"))),
        };
        state.allocations.remove(&address);
        state.charges.remove(&address);
        if let Kind::Pooled(pool) = &allocation.kind {
            pool.give_back(allocation.bytes.len());
        }
        Ok(Released(self.clone(), allocation))
    }

    pub fn release_context(self: &Arc<Self>, context: Handle<Context>) {
        let state = lock(&self.state);
        let owned = state.allocations.values().filter(|allocation| allocation.context == context);
        let addresses = Vec::from_iter(owned.map(|allocation| allocation.bytes.start));
        drop(state);
        for address in addresses {
            // Another thread may have freed it meanwhile.
            let _ = self.release(address, |_| true);
        }
    }

    /// As [`holding`](Self::holding), but the bytes may go on through neighbouring mappings, which must allow `access`.
    pub fn accessible(&self, address: usize, size: usize, access: u32) -> Result<Arc<Allocation>> {
        let first = self.holding(address, 0)?;
        let (mut current, end) = (first.clone(), address.saturating_add(size));
        while let Kind::Mapped(mapping) = &current.kind {
            require(mapping.protection() & access == access, "the mapping does not allow that access")?;
            if end <= current.bytes.end {
                return Ok(first);
            }
            current = self.holding(current.bytes.end, 0)?;
        }
        if end <= first.bytes.end { Ok(first) } else { self.holding(address, size) }
    }

    /// The allocation that `address` points into. Its memory lasts as long as the result does.
    pub fn find(&self, address: usize) -> Option<Arc<Allocation>> {
        lock(&self.state).overlapping(&(address..address.checked_add(1)?)).cloned()
    }

    /// Whether `address` is in memory that has been freed, and so cannot be the program's own. Known only under an observer.
    pub fn is_quarantined(&self, address: usize) -> bool {
        lock(&self.state).quarantine.holds(address)
    }

    /// The allocation that holds all `size` bytes at `address`.
    pub fn holding(&self, address: usize, size: usize) -> Result<Arc<Allocation>> {
        let allocation =
            self.find(address).ok_or_else(|| invalid(format_args!("{address:#x} is in no allocation")))?;
        let Range { start, end } = allocation.bytes;
        if size > end - address {
            let (offset, length) = (address - start, end - start);
            return Err(invalid(format_args!(
                "{size} bytes at offset {offset} do not fit in an allocation of {length} bytes"
            )));
        }
        Ok(allocation)
    }
}

fn exhausted(size: usize) -> crate::error::Error {
    Status::OUT_OF_MEMORY.because(format_args!("cannot allocate {size} bytes"))
}
