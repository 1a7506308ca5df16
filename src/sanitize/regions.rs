//! The global memory that kernels may use. It outlasts launches.

use super::findings::{Doer, Report};
use super::shadow::{Definedness, ShadowMemory};
use crate::demangle::plain_name;
use crate::ptx::{Space, Variables};
use ptxaot_runtime::engine::services;
use std::backtrace::Backtrace;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

/// The freed regions that are remembered.
const MAX_FREED: usize = 1 << 16;
/// The freed bytes of the heap that are kept from being allocated again.
const MAX_HELD: u64 = 256 << 20;
/// The modules that are gone, but whose memory is kept from being allocated again.
const MAX_RETIRED: usize = 16;
/// The unused bytes after each allocation on the heap.
const GAP: u64 = 64;

pub struct Region {
    pub bytes: Range<u64>,
    pub kind: RegionKind,
    /// Counts the regions from 1.
    pub number: u64,
    /// That of the heap is in [`Regions::heap`].
    pub definedness: Definedness,
    allocated: Option<Author>,
    pub freed: Option<Author>,
    /// Who has put its free in a stream. Whichever thread runs the stream then releases it.
    condemned: Option<Author>,
}

pub enum RegionKind {
    Buffer(String),
    Variable {
        name: String,
        space: Space,
    },
    Heap,
    /// What `grid.sync()` counts in.
    Workspace,
}

/// Who has allocated or freed a region.
pub enum Author {
    Known(Box<Doer>),
    /// It takes long to find the names in a backtrace, and few are ever needed.
    Host(Option<Arc<Backtrace>>),
}

impl Author {
    fn doer(&self) -> Doer {
        match self {
            Self::Known(doer) => (**doer).clone(),
            Self::Host(backtrace) => Doer::host(backtrace.as_deref()),
        }
    }
}

impl Region {
    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    pub fn is_heap(&self) -> bool {
        matches!(self.kind, RegionKind::Heap)
    }

    pub fn name(&self) -> String {
        match &self.kind {
            RegionKind::Buffer(name) => format!("buffer `{name}`"),
            RegionKind::Variable { name, space, .. } => variable_name(*space, name),
            RegionKind::Heap => "a heap allocation".into(),
            RegionKind::Workspace => "the cooperative launch's workspace".into(),
        }
    }

    pub fn describe(&self, address: u64) -> String {
        format!("offset {} of {} ({} bytes)", address - self.bytes.start, self.name(), self.size())
    }

    /// Adds which variable it is or who has allocated it, if that is known.
    pub fn tell_origin(&self, report: Report) -> Report {
        if let RegionKind::Variable { name, .. } = &self.kind {
            return report.concerning(name);
        }
        self.allocated.iter().fold(report, |report, author| report.history("allocated", author.doer()))
    }

    /// The same, and who has freed it.
    pub fn tell_life(&self, report: Report) -> Report {
        self.freed
            .iter()
            .fold(self.tell_origin(report), |report, author| report.history("freed", author.doer()))
    }
}

pub fn variable_name(space: Space, name: &str) -> String {
    format!("{space} variable `{}`", plain_name(name))
}

#[derive(Default)]
pub struct Regions {
    /// No two overlap.
    by_start: BTreeMap<u64, Region>,
    modules: Vec<Arc<Variables>>,
    /// Modules that are gone, oldest first.
    retired: VecDeque<Arc<Variables>>,
    /// The starts of freed regions, oldest first.
    freed: VecDeque<u64>,
    /// The bytes of the heap among them.
    held: u64,
    /// The allocations on the heap that have not been freed.
    live_on_heap: usize,
    count: u64,
    pub heap: ShadowMemory,
}

impl Regions {
    fn add(&mut self, kind: RegionKind, bytes: Range<u64>) -> &mut Region {
        // Whatever was there is gone, whether or not that was said.
        let below = self.by_start.range(..bytes.end).rev();
        let gone: Vec<_> =
            below.take_while(|(_, old)| old.bytes.end > bytes.start).map(|(&at, _)| at).collect();
        for start in gone {
            self.remove(start);
        }
        self.count += 1;
        let (start, number, definedness) = (bytes.start, self.count, Definedness::Untracked);
        let region =
            Region { bytes, kind, number, definedness, allocated: None, freed: None, condemned: None };
        self.by_start.entry(start).insert_entry(region).into_mut()
    }

    fn remove(&mut self, start: u64) {
        self.by_start.remove(&start);
    }

    /// All that there have ever been.
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn has_heap(&self) -> bool {
        self.live_on_heap > 0
    }

    pub fn add_workspace(&mut self, bytes: Option<Range<u64>>) {
        if let Some(bytes) = bytes {
            self.add(RegionKind::Workspace, bytes);
        }
    }

    pub fn remove_workspace(&mut self, bytes: Option<Range<u64>>) {
        if let Some(bytes) = bytes {
            self.remove(bytes.start);
        }
    }

    pub fn add_buffer(
        &mut self,
        name: &str,
        bytes: Range<u64>,
        definedness: Definedness,
        by: Option<Backtrace>,
    ) {
        let region = self.add(RegionKind::Buffer(name.into()), bytes);
        (region.definedness, region.allocated) = (definedness, by.map(|by| Author::Host(Some(by.into()))));
    }

    pub fn condemn(&mut self, start: u64, by: Author) {
        if let Some(region) = self.by_start.get_mut(&start) {
            region.condemned = Some(by);
        }
    }

    pub fn release_buffer(&mut self, start: u64, by: Author) {
        if self.at(start).is_some_and(|region| region.freed.is_none() && !region.is_heap()) {
            self.free(start, by);
        }
    }

    /// The region that has all of `bytes`, and their offsets in it.
    fn part(&mut self, bytes: Range<u64>) -> Option<(&mut Region, Range<u64>)> {
        let (&start, region) = self.by_start.range_mut(..=bytes.start).next_back()?;
        (bytes.end <= region.bytes.end).then_some((region, bytes.start - start..bytes.end - start))
    }

    pub fn define(&mut self, bytes: Range<u64>) {
        if let Some((region, offsets)) = self.part(bytes) {
            region.definedness.define(offsets);
        }
    }

    /// Defines the whole of each buffer that one of `pointers` points into, or else of all.
    pub fn define_buffers(&mut self, pointers: Option<Vec<u64>>) {
        let whole = |pointer| self.holding(pointer).map(|region| region.bytes.clone());
        let buffers: Vec<_> = match pointers {
            Some(pointers) => pointers.into_iter().filter_map(whole).collect(),
            None => self.by_start.values().map(|region| region.bytes.clone()).collect(),
        };
        buffers.into_iter().for_each(|bytes| self.define(bytes));
    }

    /// Which bits of a buffer's `bytes` are defined, or `None` if all are.
    pub fn masks(&mut self, bytes: Range<u64>) -> Option<&[u8]> {
        self.part(bytes).and_then(|(region, offsets)| region.definedness.masks(offsets))
    }

    /// Returns whether that is remembered of the memory at `start`.
    pub fn set_masks(&mut self, start: u64, masks: &[u8]) -> bool {
        let Some((region, offsets)) = self.part(start..start + masks.len() as u64) else { return false };
        region.definedness.set_masks(offsets.start, masks, region.size());
        region.definedness.partial().is_some()
    }

    pub fn add_module(&mut self, module: &Arc<Variables>) {
        if self.modules.iter().any(|known| Arc::ptr_eq(known, module)) {
            return;
        }
        self.retire_modules();
        for (name, space, bytes) in stored(module) {
            self.add(RegionKind::Variable { name: name.clone(), space: *space }, bytes.clone());
        }
        self.modules.push(module.clone());
    }

    /// Frees the variables of the modules that nothing else holds any more.
    pub fn retire_modules(&mut self) {
        for gone in Vec::from_iter(self.modules.extract_if(.., |known| Arc::strong_count(known) == 1)) {
            for (.., bytes) in stored(&gone) {
                self.free(bytes.start, Author::Known(Doer::host_acting("with its module").into()));
            }
            self.retired.push_back(gone);
        }
        self.retired.drain(..self.retired.len().saturating_sub(MAX_RETIRED));
    }

    /// Null if there is no memory.
    pub fn allocate(&mut self, size: u64, alignment: u64, by: Doer) -> u64 {
        let start = services::malloc(size.saturating_add(GAP), alignment) as u64;
        if start != 0 {
            self.add(RegionKind::Heap, start..start + size).allocated = Some(Author::Known(by.into()));
            self.live_on_heap += 1;
        }
        start
    }

    pub fn free(&mut self, start: u64, by: Author) {
        let Some(region) = self.by_start.get_mut(&start) else { return };
        (region.freed, region.definedness) = (region.condemned.take().or(Some(by)), Definedness::Untracked);
        if region.is_heap() {
            self.held += region.size();
            self.live_on_heap -= 1;
            self.heap.forget(&region.bytes);
        }
        self.freed.push_back(start);
        while self.freed.len() > MAX_FREED || (self.held > MAX_HELD && self.freed.len() > 1) {
            self.forget_oldest();
        }
    }

    fn forget_oldest(&mut self) {
        let Some(start) = self.freed.pop_front() else { return };
        let Some(region) = self.at(start).filter(|region| region.freed.is_some()) else { return };
        if region.is_heap() {
            self.held -= region.size();
            // SAFETY: `allocate` got it from `malloc`, and with its region gone no kernel can reach it.
            unsafe { services::free(start as _) };
        }
        self.remove(start);
    }

    pub fn at(&self, start: u64) -> Option<&Region> {
        self.by_start.get(&start)
    }

    pub fn holding(&self, address: u64) -> Option<&Region> {
        let below = self.by_start.range(..=address).next_back().map(|(_, region)| region);
        below.filter(|region| region.bytes.contains(&address))
    }

    /// Those that have some of `bytes`, in order.
    pub fn overlapping(&self, bytes: Range<u64>) -> impl Iterator<Item = &Region> {
        let start = self.holding(bytes.start).map_or(bytes.start, |first| first.bytes.start);
        self.by_start.range(start..bytes.end).map(|(_, region)| region).filter(|region| region.size() > 0)
    }

    /// The region that `address` is in, or else the closest.
    pub fn nearest(&self, address: u64) -> Option<&Region> {
        let below = self.by_start.range(..=address).next_back().map(|(_, region)| region);
        below.filter(|region| region.bytes.contains(&address)).or_else(|| {
            let above = self.by_start.range(address..).next().map(|(_, region)| region);
            below.into_iter().chain(above).min_by_key(|region| distance(&region.bytes, address))
        })
    }
}

fn stored(module: &Variables) -> impl Iterator<Item = &(String, Space, Range<u64>)> {
    module.all.iter().filter(|(.., bytes)| !bytes.is_empty())
}

impl Drop for Regions {
    fn drop(&mut self) {
        while !self.freed.is_empty() {
            self.forget_oldest();
        }
    }
}

/// Zero only for an address inside. An overrun is likelier than an underrun, and so counts as closer.
pub fn distance(bytes: &Range<u64>, address: u64) -> u64 {
    if address < bytes.start {
        (bytes.start - address).saturating_mul(4)
    } else {
        address.saturating_add(1).saturating_sub(bytes.end)
    }
}
