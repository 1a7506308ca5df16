//! The memory of allocation nodes. It has one address and its own bytes for as long as its node or any use lasts, so
//! launches and frees only decide whether the program may use it.

use super::Graph;
use crate::error::{Result, invalid, require};
use crate::handles::{Handle, lock};
use crate::memory::{Kind, Memory};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

/// `CUmemPoolProps`, as the program gave it.
pub type PoolProperties = [u64; 11];

pub struct GraphAllocation {
    pub address: usize,
    pub size: usize,
    pub properties: PoolProperties,
    owner: Handle<Graph>,
    /// The graphs that have a node that frees it.
    freed_by: Mutex<Vec<Handle<Graph>>>,
    heap: Arc<GraphMemory>,
}

impl GraphAllocation {
    pub(super) fn note_free_node(&self, graph: Handle<Graph>) -> Result {
        let mut freed_by = lock(&self.freed_by);
        require(!freed_by.contains(&graph), "the graph frees the allocation already")?;
        let is_exclusive = freed_by.is_empty() || graph != self.owner && !freed_by.contains(&self.owner);
        require(is_exclusive, "an allocation cannot be freed both in its own graph and in another")?;
        freed_by.push(graph);
        Ok(())
    }
}

impl Drop for GraphAllocation {
    fn drop(&mut self) {
        let mut usage = lock(&self.heap.usage);
        usage.all.remove(&self.address);
        usage.bytes -= self.size;
        drop(usage);
        drop(self.heap.memory.release(self.address, |kind| matches!(kind, Kind::Graph)));
    }
}

pub struct GraphMemory {
    memory: Arc<Memory>,
    usage: Mutex<Usage>,
    /// Those that a launch has allocated and nothing has freed, by their addresses.
    live: Mutex<BTreeMap<usize, Arc<GraphAllocation>>>,
}

#[derive(Default)]
struct Usage {
    all: BTreeMap<usize, Weak<GraphAllocation>>,
    bytes: usize,
    most_bytes: usize,
}

impl GraphMemory {
    pub fn new(memory: Arc<Memory>) -> Arc<Self> {
        Arc::new(Self { memory, usage: Mutex::default(), live: Mutex::default() })
    }

    pub fn reserve(
        self: &Arc<Self>,
        owner: Handle<Graph>,
        size: usize,
        properties: PoolProperties,
    ) -> Result<Arc<GraphAllocation>> {
        require(size != 0, "the size is zero")?;
        let (address, heap) = (self.memory.allocate(size, Kind::Graph, Handle::NULL)?, self.clone());
        let allocation =
            Arc::new(GraphAllocation { address, size, properties, owner, freed_by: Mutex::default(), heap });
        let mut usage = lock(&self.usage);
        usage.all.insert(address, Arc::downgrade(&allocation));
        usage.bytes += size;
        usage.most_bytes = usage.most_bytes.max(usage.bytes);
        Ok(allocation)
    }

    pub fn find(&self, address: usize) -> Result<Arc<GraphAllocation>> {
        let found = lock(&self.usage).all.get(&address).and_then(Weak::upgrade);
        found.ok_or_else(|| invalid(format_args!("{address:#x} is not from an allocation node")))
    }

    /// Frees it from outside any graph. Pending work can use it for as long as the result is held.
    pub fn free(&self, address: usize) -> Result<Arc<GraphAllocation>> {
        lock(&self.live)
            .remove(&address)
            .ok_or_else(|| invalid(format_args!("{address:#x} is not allocated")))
    }

    /// Notes what a launch allocates and frees.
    pub(super) fn launch(
        &self,
        allocated: &[Arc<GraphAllocation>],
        freed: &[Arc<GraphAllocation>],
        frees_first: bool,
    ) -> Result {
        let mut live = lock(&self.live);
        let is_live = |allocation: &Arc<GraphAllocation>| live.contains_key(&allocation.address);
        require(
            frees_first || !allocated.iter().any(is_live),
            "an allocation of the last launch has not been freed",
        )?;
        let is_own = |allocation| allocated.iter().any(|own| Arc::ptr_eq(own, allocation));
        require(freed.iter().all(|it| is_live(it) || is_own(it)), "the graph frees what is not allocated")?;
        live.extend(allocated.iter().map(|allocation| (allocation.address, allocation.clone())));
        for allocation in freed {
            live.remove(&allocation.address);
        }
        Ok(())
    }

    /// The bytes that graphs have now, and the most that they have had.
    pub fn usage(&self) -> (usize, usize) {
        let usage = lock(&self.usage);
        (usage.bytes, usage.most_bytes)
    }

    pub fn reset_most(&self) {
        let mut usage = lock(&self.usage);
        usage.most_bytes = usage.bytes;
    }
}
