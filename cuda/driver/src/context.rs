//! Contexts, and each thread's stack of them.

use crate::driver::Driver;
use crate::error::Result;
use crate::handles::{Handle, Resource, Table, lock};
use crate::status::Status;
use crate::stream;
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, MutexGuard, RwLock};

/// The index of the stack's size among the [limits](State::limits).
pub const STACK_LIMIT: usize = 0;

pub struct Context {
    pub handle: Handle<Context>,
    /// Work in the legacy default stream holds it alone, and work in other blocking streams shares it.
    pub blocking_work: RwLock<()>,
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
    pub default_stream: stream::Attributes,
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
            default_stream: Arc::default(),
        }
    }
}

impl Context {
    fn new(state: State) -> Arc<Self> {
        Arc::new(Self { handle: Handle::fresh(), blocking_work: RwLock::default(), state: Mutex::new(state) })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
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
    retains: Mutex<u64>,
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

impl Driver {
    /// The given context, or for null the current one, even if a kernel has failed in it.
    pub fn context(&self, handle: Handle<Context>) -> Result<Arc<Context>> {
        let context = match (handle, current()) {
            (handle, _) if !handle.is_null() => self.contexts.table.get(handle)?,
            (_, current) if current.is_null() => {
                return Err(Status::INVALID_CONTEXT.because("this thread has no current context"));
            }
            (_, current) => self.contexts.table.get(current).map_err(|_| Status::CONTEXT_IS_DESTROYED)?,
        };
        let active = context.state().active;
        if active { Ok(context) } else { Err(Status::CONTEXT_IS_DESTROYED.into()) }
    }

    /// The current context, which must be able to do work.
    pub fn current(&self) -> Result<Arc<Context>> {
        let context = self.context(Handle::NULL)?;
        context.check()?;
        Ok(context)
    }

    pub fn create_context(&self, flags: u32) -> Handle<Context> {
        let context = Context::new(State::new(true, flags));
        self.contexts.table.insert(context.handle, context.clone());
        push(context.handle);
        context.handle
    }

    pub fn destroy_context(&self, handle: Handle<Context>) -> Result {
        if handle == self.contexts.primary.handle {
            return Err(Status::INVALID_CONTEXT.because("the primary context is released, not destroyed"));
        }
        self.clear(&*self.contexts.table.remove(handle)?);
        if current() == handle {
            pop();
        }
        Ok(())
    }

    pub fn retain_primary(&self) -> Handle<Context> {
        let mut retains = lock(&self.contexts.retains);
        *retains += 1;
        self.contexts.primary.state().active = true;
        self.contexts.primary.handle
    }

    pub fn release_primary(&self) -> Result {
        let mut retains = lock(&self.contexts.retains);
        *retains = retains
            .checked_sub(1)
            .ok_or_else(|| Status::INVALID_CONTEXT.because("the primary context is not retained"))?;
        if *retains == 0 {
            self.clear(&self.contexts.primary);
        }
        Ok(())
    }

    pub fn reset_primary(&self) {
        let _retains = lock(&self.contexts.retains);
        self.clear(&self.contexts.primary);
    }

    /// Destroys all that the context owns.
    fn clear(&self, context: &Context) {
        *context.state() = State::new(false, 0);
        let handle = context.handle;
        self.streams.remove_where(|stream| stream.context.handle == handle);
        self.events.remove_where(|event| event.context.handle == handle);
        self.linkers.remove_where(|linker| linker.context == handle);
        for module in self.modules.remove_where(|module| module.context.handle == handle) {
            self.forget(&module);
        }
        self.memory.release_context(handle);
    }
}
