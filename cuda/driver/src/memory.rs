//! The table of all memory that the device knows. A device pointer is a host pointer.

use crate::context::Context;
use crate::error::{Result, invalid};
use crate::handles::{Handle, lock};
use crate::module::Module;
use crate::pool::{Placement, Pool};
use crate::status::Status;
use crate::system_memory;
use ptxaot_compiler::Sanitizer;
use std::alloc::{self, Layout};
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

/// Of every allocation, and of the rows of a pitched one, as on a GPU.
pub const ALIGNMENT: usize = 512;

/// How much freed memory the sanitizer keeps from being used again, so that a stale pointer stays invalid.
const QUARANTINE: usize = 256 << 20;

/// How far the free memory that is reported stays below the system's, so that it need not follow each change.
const MARGIN: usize = 64 << 20;

pub enum Kind {
    Device,
    Pooled(Arc<Pool>),
    Managed,
    /// With the flags that it was allocated with.
    Pinned(u32),
    /// The program's own memory, with the flags that it was registered with.
    Registered(u32),
    Variable {
        _module: Arc<Module>,
        managed: bool,
    },
}

impl Kind {
    pub fn is_host(&self) -> bool {
        matches!(self, Self::Pinned(_) | Self::Registered(_)) || self.is_pooled(Placement::Host)
    }

    /// Whether `cuMemFree` frees it.
    pub fn is_allocated_on_device(&self) -> bool {
        matches!(self, Self::Device | Self::Pooled(_) | Self::Managed)
    }

    pub fn is_managed(&self) -> bool {
        matches!(self, Self::Managed | Self::Variable { managed: true, .. })
            || self.is_pooled(Placement::Managed)
    }

    fn is_pooled(&self, placement: Placement) -> bool {
        matches!(self, Self::Pooled(pool) if pool.placement == placement)
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Device => "device",
            Self::Pooled(_) => "pooled",
            Self::Managed => "managed",
            Self::Pinned(_) => "pinned",
            Self::Registered(_) => "registered",
            Self::Variable { .. } => "variable",
        }
    }
}

pub struct Allocation {
    pub bytes: Range<usize>,
    pub kind: Kind,
    /// Null for pooled memory, which outlives contexts.
    pub context: Handle<Context>,
    /// Counts the allocations from 1.
    pub id: u64,
    pub sync_memops: AtomicBool,
    storage: Option<Storage>,
}

impl Allocation {
    /// What it takes of the device's memory.
    fn footprint(&self) -> usize {
        if self.storage.is_some() && !self.kind.is_host() { self.bytes.len() } else { 0 }
    }
}

/// Zeroed memory with slack at both ends: on a GPU a small overrun harms nothing, and programs have them.
struct Storage {
    address: usize,
    layout: Layout,
    alignment: usize,
}

impl Storage {
    fn new(size: usize) -> Option<Self> {
        // CUDA does not promise that a large allocation starts a page, but programs count on it.
        let page = system_memory::page_size();
        let alignment = if size >= page { page } else { ALIGNMENT };
        // With no alignment of its own this is `calloc`, which touches no page of a large block.
        let layout = Layout::array::<u8>(size.checked_add(alignment + 2 * ALIGNMENT)?).ok()?;
        // SAFETY: the layout is not empty.
        let address = unsafe { alloc::alloc_zeroed(layout) } as usize;
        (address != 0).then(|| Self { address, layout, alignment })
    }

    fn start(&self) -> usize {
        (self.address + ALIGNMENT).next_multiple_of(self.alignment)
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.address as *mut u8, self.layout) };
    }
}

pub struct Memory {
    total: usize,
    sanitizer: Option<Sanitizer>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By their starts. None overlaps another.
    allocations: BTreeMap<usize, Arc<Allocation>>,
    count: u64,
    used: usize,
    /// What is used and what is free together, as last reported.
    capacity: usize,
    quarantine: VecDeque<Arc<Allocation>>,
    quarantined: usize,
}

impl State {
    fn overlapping(&self, bytes: &Range<usize>) -> Option<&Arc<Allocation>> {
        let (_, last) = self.allocations.range(..bytes.end).next_back()?;
        (last.bytes.end > bytes.start).then_some(last)
    }
}

impl Memory {
    pub fn new(total: usize, sanitizer: Option<Sanitizer>) -> Self {
        let capacity = system_memory::available().saturating_sub(MARGIN);
        Self { total, sanitizer, state: Mutex::new(State { capacity, ..State::default() }) }
    }

    /// At most what the system can give. While that is about the same, only allocations change it, and by their
    /// sizes, as programs that look for leaks expect.
    pub fn available(&self) -> usize {
        let system = system_memory::available();
        let mut state = lock(&self.state);
        // The system counts only the pages that have been touched, which may be all that are used, or none.
        let most = system.saturating_add(state.used);
        if state.capacity > most {
            state.capacity = most.saturating_sub(MARGIN);
        } else if state.capacity < system.saturating_sub(4 * MARGIN) {
            state.capacity = system - MARGIN;
        }
        state.capacity.min(self.total).saturating_sub(state.used)
    }

    fn unallocated(&self) -> usize {
        self.total.saturating_sub(lock(&self.state).used)
    }

    /// `size` is not zero.
    pub fn allocate(&self, size: usize, kind: Kind, context: Handle<Context>) -> Result<usize> {
        let exhausted = || Status::OUT_OF_MEMORY.because(format_args!("cannot allocate {size} bytes"));
        let storage =
            (size <= self.unallocated()).then(|| Storage::new(size)).flatten().ok_or_else(exhausted)?;
        let start = storage.start();
        if let Kind::Pooled(pool) = &kind {
            pool.take(size)?;
        }
        self.insert(&mut lock(&self.state), start..start + size, kind, context, Some(storage));
        Ok(start)
    }

    /// Makes memory known that belongs to something else.
    pub fn register(&self, bytes: Range<usize>, kind: Kind, context: Handle<Context>) -> Result {
        let mut state = lock(&self.state);
        match state.overlapping(&bytes).map(|other| &other.kind) {
            Some(Kind::Registered(_)) => return Err(Status::HOST_MEMORY_ALREADY_REGISTERED.into()),
            Some(other) => return Err(invalid(format_args!("the range holds {} memory", other.name()))),
            None => self.insert(&mut state, bytes, kind, context, None),
        }
        Ok(())
    }

    fn insert(
        &self,
        state: &mut State,
        bytes: Range<usize>,
        kind: Kind,
        context: Handle<Context>,
        storage: Option<Storage>,
    ) {
        state.count += 1;
        let (id, sync_memops) = (state.count, AtomicBool::new(false));
        let allocation = Allocation { bytes: bytes.clone(), kind, context, id, sync_memops, storage };
        if let Some(sanitizer) = self.sanitizer_of(&allocation) {
            sanitizer.allocated(&format!("{} allocation {id}", allocation.kind.name()), bytes.clone());
        }
        state.used += allocation.footprint();
        state.allocations.insert(bytes.start, Arc::new(allocation));
    }

    /// Frees or forgets what starts at `address`, if its kind is one that the caller may release.
    pub fn release(&self, address: usize, may_release: impl Fn(&Kind) -> bool) -> Result {
        let mut state = lock(&self.state);
        match state.allocations.get(&address).map(|allocation| &allocation.kind) {
            Some(kind) if may_release(kind) => self.remove(&mut state, address),
            Some(kind) => return Err(invalid(format_args!("{address:#x} is {} memory", kind.name()))),
            None => return Err(invalid(format_args!("no allocation starts at {address:#x}"))),
        }
        Ok(())
    }

    pub fn release_context(&self, context: Handle<Context>) {
        let mut state = lock(&self.state);
        let owned = state.allocations.values().filter(|allocation| allocation.context == context);
        for address in Vec::from_iter(owned.map(|allocation| allocation.bytes.start)) {
            self.remove(&mut state, address);
        }
    }

    fn remove(&self, state: &mut State, address: usize) {
        let Some(allocation) = state.allocations.remove(&address) else { return };
        state.used -= allocation.footprint();
        if let Kind::Pooled(pool) = &allocation.kind {
            pool.give_back(allocation.bytes.len());
        }
        let Some(sanitizer) = self.sanitizer_of(&allocation) else { return };
        sanitizer.released(address);
        let weight = |allocation: &Allocation| allocation.storage.as_ref().map_or(0, |it| it.layout.size());
        if allocation.storage.is_some() {
            state.quarantined += weight(&allocation);
            state.quarantine.push_back(allocation);
        }
        while state.quarantined > QUARANTINE
            && let Some(oldest) = state.quarantine.pop_front()
        {
            state.quarantined -= weight(&oldest);
        }
    }

    /// The sanitizer learns of variables from their module.
    fn sanitizer_of(&self, allocation: &Allocation) -> Option<&Sanitizer> {
        self.sanitizer.as_ref().filter(|_| !matches!(allocation.kind, Kind::Variable { .. }))
    }

    /// The allocation that `address` points into. Its memory lasts as long as the result does.
    pub fn find(&self, address: usize) -> Option<Arc<Allocation>> {
        lock(&self.state).overlapping(&(address..address.checked_add(1)?)).cloned()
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
