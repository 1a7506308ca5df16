//! Memory pools. They count what is allocated from them, and leave keeping freed memory to the host's heap.

use crate::error::Result;
use crate::handles::{Handle, Resource, Table, lock};
use crate::status::Status;
use std::sync::{Arc, Mutex, MutexGuard};

pub struct Pool {
    pub handle: Handle<Pool>,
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
    pub default: Handle<Pool>,
    current: Mutex<Handle<Pool>>,
}

impl Pools {
    pub fn new() -> Self {
        let default = Handle::fresh();
        let pools = Self { table: Table::default(), default, current: Mutex::new(default) };
        pools.create(default, 0);
        pools
    }

    pub fn create(&self, handle: Handle<Pool>, max_size: usize) {
        let state = Mutex::new(State { reuse: [true; 3], ..State::default() });
        self.table.insert(handle, Pool { handle, max_size, state });
    }

    /// The device's pool: the one that was set, for as long as that lives.
    pub fn current(&self) -> Result<Arc<Pool>> {
        self.table.get(*lock(&self.current)).or_else(|_| self.table.get(self.default))
    }

    pub fn set_current(&self, pool: Handle<Pool>) -> Result {
        *lock(&self.current) = self.table.get(pool)?.handle;
        Ok(())
    }
}
