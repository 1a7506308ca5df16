//! The global memory that kernels may use. It outlasts launches.

use super::shadow::ShadowMemory;
use crate::demangle::plain_name;
use crate::ptx::{Space, Variables};
use ptxaot_runtime::engine::services;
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
    /// Who freed it, and where.
    pub freed: Option<String>,
}

pub enum RegionKind {
    Buffer(String),
    Variable {
        name: String,
        space: Space,
    },
    /// Who allocated it, and where.
    Heap(String),
    /// What `grid.sync()` counts in.
    Workspace,
}

impl Region {
    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    pub fn is_heap(&self) -> bool {
        matches!(self.kind, RegionKind::Heap(_))
    }

    pub fn name(&self) -> String {
        match &self.kind {
            RegionKind::Buffer(name) => format!("buffer `{name}`"),
            RegionKind::Variable { name, space, .. } => variable_name(*space, name),
            RegionKind::Heap(_) => "a heap allocation".into(),
            RegionKind::Workspace => "the cooperative launch's workspace".into(),
        }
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
    pub heap: ShadowMemory,
}

impl Regions {
    pub fn add(&mut self, kind: RegionKind, bytes: Range<u64>) {
        // Whatever was there is gone, whether or not that was said.
        let below = self.by_start.range(..bytes.end).rev();
        let gone: Vec<_> =
            below.take_while(|(_, old)| old.bytes.end > bytes.start).map(|(&at, _)| at).collect();
        for start in gone {
            self.remove(start);
        }
        self.by_start.insert(bytes.start, Region { bytes, kind, freed: None });
    }

    pub fn remove(&mut self, start: u64) {
        self.by_start.remove(&start);
    }

    pub fn add_buffer(&mut self, name: &str, bytes: Range<u64>) {
        self.add(RegionKind::Buffer(name.into()), bytes);
    }

    pub fn release_buffer(&mut self, start: u64) {
        if self.at(start).is_some_and(|region| region.freed.is_none() && !region.is_heap()) {
            self.free(start, "the host".into());
        }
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
                self.free(bytes.start, "the host, with its module".into());
            }
            self.retired.push_back(gone);
        }
        self.retired.drain(..self.retired.len().saturating_sub(MAX_RETIRED));
    }

    /// Null if there is no memory.
    pub fn allocate(&mut self, size: u64, alignment: u64, by: String) -> u64 {
        let start = services::malloc(size.saturating_add(GAP), alignment) as u64;
        if start != 0 {
            self.add(RegionKind::Heap(by), start..start + size);
        }
        start
    }

    pub fn free(&mut self, start: u64, by: String) {
        let Some(region) = self.by_start.get_mut(&start) else { return };
        region.freed = Some(by);
        if region.is_heap() {
            self.held += region.size();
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
