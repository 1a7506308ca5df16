//! Memory pools. They count what is allocated from them, and leave keeping freed memory to the host's heap.

use crate::error::{Result, require};
use crate::handles::{Handle, Resource, Table, lock};
use crate::status::Status;
use std::sync::{Mutex, MutexGuard};

/// What a pool's memory passes for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    Device,
    Host,
    Managed,
}

const PLACEMENTS: [Placement; 3] = [Placement::Device, Placement::Host, Placement::Managed];

pub struct Pool {
    pub handle: Handle<Pool>,
    pub placement: Placement,
    /// Zero for no limit.
    pub max_size: usize,
    state: Mutex<State>,
}

impl Resource for Pool {
    const NAME: &str = "memory pool";
    const INVALID: Status = Status::INVALID_VALUE;
}

#[derive(Default)]
pub struct State {
    pub used: usize,
    /// The greatest `used` so far, twice since programs reset the two apart.
    pub most_used: usize,
    pub most_reserved: usize,
    /// Like the policies of reuse, this is only remembered.
    pub release_threshold: u64,
    pub reuse: [bool; 3],
}

impl Pool {
    pub fn create(table: &Table<Self>, placement: Placement, max_size: usize) -> Handle<Self> {
        let handle = Handle::fresh();
        let state = Mutex::new(State { reuse: [true; 3], ..State::default() });
        table.insert(handle, Self { handle, placement, max_size, state });
        handle
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn take(&self, size: usize) -> Result {
        let mut state = self.state();
        let used = state.used + size;
        if self.max_size != 0 && used > self.max_size {
            return Err(Status::OUT_OF_MEMORY.because(format_args!("the pool holds {} bytes", self.max_size)));
        }
        state.used = used;
        state.most_used = state.most_used.max(used);
        state.most_reserved = state.most_reserved.max(used);
        Ok(())
    }

    pub fn give_back(&self, size: usize) {
        self.state().used -= size;
    }
}

pub struct Pools {
    pub table: Table<Pool>,
    /// One for each placement, like the next.
    defaults: [Handle<Pool>; 3],
    current: Mutex<[Handle<Pool>; 3]>,
}

impl Pools {
    pub fn new() -> Self {
        let table = Table::default();
        let defaults = PLACEMENTS.map(|placement| Pool::create(&table, placement, 0));
        Self { table, defaults, current: Mutex::new(defaults) }
    }

    pub fn default(&self, placement: Placement) -> Handle<Pool> {
        self.defaults[placement as usize]
    }

    /// The pool that was set, for as long as that lives.
    pub fn current(&self, placement: Placement) -> Handle<Pool> {
        let current = lock(&self.current)[placement as usize];
        self.table.get(current).map_or(self.default(placement), |pool| pool.handle)
    }

    pub fn set_current(&self, placement: Placement, pool: Handle<Pool>) -> Result {
        require(self.table.get(pool)?.placement == placement, "the pool has another kind of memory")?;
        lock(&self.current)[placement as usize] = pool;
        Ok(())
    }

    /// What was allocated from it stays valid.
    pub fn destroy(&self, pool: Handle<Pool>) -> Result {
        require(!self.defaults.contains(&pool), "a default pool cannot be destroyed")?;
        self.table.remove(pool).map(drop)
    }
}
