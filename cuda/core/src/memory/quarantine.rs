//! Freed memory that the sanitizer keeps from being used again, so that a stale pointer stays invalid.

use super::Allocation;
use super::storage::Storage;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

const MAX_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Quarantine {
    by_start: BTreeMap<usize, Arc<Allocation>>,
    /// Oldest first.
    starts: VecDeque<usize>,
    bytes: usize,
}

impl Quarantine {
    /// Memory that belongs to something else cannot be kept.
    pub fn add(&mut self, allocation: &Arc<Allocation>) {
        let Some(storage) = &allocation.storage else { return };
        self.bytes += storage.extent();
        self.by_start.insert(allocation.bytes.start, allocation.clone());
        self.starts.push_back(allocation.bytes.start);
        while self.bytes > MAX_BYTES
            && let Some(oldest) = self.starts.pop_front().and_then(|start| self.by_start.remove(&start))
        {
            self.bytes -= oldest.storage.as_ref().map_or(0, Storage::extent);
        }
    }

    pub fn holds(&self, address: usize) -> bool {
        self.by_start.range(..=address).next_back().is_some_and(|(_, it)| it.bytes.contains(&address))
    }
}
