//! Contexts, and each thread's stack of them.

use crate::error::Result;
use crate::handles::{Handle, Resource, Table, lock};
use crate::status::Status;
use ptxaot_runtime::engine::Interrupt;
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, MutexGuard};

/// The index of the stack's size among the [limits](State::limits).
pub const STACK_LIMIT: usize = 0;

pub struct Context {
    pub handle: Handle<Context>,
    state: Mutex<State>,
}

impl Resource for Context {
    const NAME: &str = "context";
    const INVALID: Status = Status::INVALID_CONTEXT;
}

pub struct State {
    /// Only the primary context is ever inactive: before it is retained, and after it is released or reset.
    pub active: bool,
    /// The failure of a kernel, which ends all work in the context.
    pub failure: Option<Status>,
    /// Unique in the process. The primary context has another after each reset.
    pub id: usize,
    pub flags: u32,
    /// By `CUlimit`. All but the stack's are only remembered, like the cache's configuration.
    pub limits: [usize; 7],
    pub cache_config: u32,
    /// Ends its running kernels, which may be waiting for one that has failed.
    pub interrupt: Interrupt,
    /// The uses that `cuCtxAttach` has added.
    pub attachments: u64,
}

impl State {
    fn new(active: bool, flags: u32) -> Self {
        let limits = [1024, 1 << 20, 8 << 20, 2, 2048, 64, 0];
        Self {
            active,
            failure: None,
            id: Handle::<Context>::fresh().number(),
            flags,
            limits,
            cache_config: 0,
            interrupt: Interrupt::default(),
            attachments: 0,
        }
    }
}

impl Context {
    fn new(state: State) -> Arc<Self> {
        Arc::new(Self { handle: Handle::fresh(), state: Mutex::new(state) })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn failure(&self) -> Option<Status> {
        self.state().failure
    }

    /// Ends all its work. The first failure is the result of every later call.
    pub fn fail(&self, status: Status) {
        let mut state = self.state();
        state.failure.get_or_insert(status);
        state.interrupt.raise();
    }

    /// Makes it inactive, and as good as new.
    pub fn reset(&self) {
        *self.state() = State::new(false, 0);
    }

    /// Whether the context can still do work.
    pub fn check(&self) -> Result {
        match *self.state() {
            State { active: false, .. } => Err(Status::CONTEXT_IS_DESTROYED.into()),
            State { failure: Some(status), .. } => Err(status.because("an earlier kernel failed")),
            _ => Ok(()),
        }
    }
}

pub struct Contexts {
    pub table: Table<Context>,
    pub primary: Arc<Context>,
    /// How often the primary context is retained.
    pub retains: Mutex<u64>,
}

impl Contexts {
    pub fn new() -> Self {
        let (table, primary) = (Table::default(), Context::new(State::new(false, 0)));
        table.insert(primary.handle, primary.clone());
        Self { table, primary, retains: Mutex::new(0) }
    }
}

// Neither has a destructor, since a thread's would run before the exit handlers that call the driver.
thread_local! {
    static CURRENT: Cell<Handle<Context>> = const { Cell::new(Handle::NULL) };
    static BENEATH: ManuallyDrop<RefCell<Vec<Handle<Context>>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// The top of this thread's stack, or null.
pub fn current() -> Handle<Context> {
    CURRENT.get()
}

pub fn replace_current(context: Handle<Context>) {
    CURRENT.set(context);
}

pub fn push(context: Handle<Context>) {
    let covered = CURRENT.replace(context);
    if !covered.is_null() {
        BENEATH.with(|stack| stack.borrow_mut().push(covered));
    }
}

pub fn pop() -> Handle<Context> {
    BENEATH.with(|stack| {
        let mut stack = stack.borrow_mut();
        let uncovered = stack.pop().unwrap_or(Handle::NULL);
        stack.shrink_to_fit();
        CURRENT.replace(uncovered)
    })
}

impl Contexts {
    /// The given context, or for null the current one, even if a kernel has failed in it.
    pub fn get(&self, handle: Handle<Context>) -> Result<Arc<Context>> {
        let context = match (handle, current()) {
            (handle, _) if !handle.is_null() => self.table.get(handle)?,
            (_, current) if current.is_null() => {
                return Err(Status::INVALID_CONTEXT.because("this thread has no current context"));
            }
            (_, current) => self.table.find(current).ok_or(Status::CONTEXT_IS_DESTROYED)?,
        };
        let active = context.state().active;
        if active { Ok(context) } else { Err(Status::CONTEXT_IS_DESTROYED.into()) }
    }

    pub fn create(&self, flags: u32) -> Arc<Context> {
        let context = Context::new(State::new(true, flags));
        self.table.insert(context.handle, context.clone());
        context
    }

    pub fn retain_primary(&self) -> Handle<Context> {
        let mut retains = lock(&self.retains);
        *retains += 1;
        self.primary.state().active = true;
        self.primary.handle
    }
}
