//! All that the driver knows from `cuInit` on, and the operations that take several layers.

use crate::code::Loader;
use crate::code::linker::Linker;
use crate::code::module::{Module, Registry};
use crate::device::context::{self, Context, Contexts};
use crate::device::{Device, capability};
use crate::environment::Settings;
use crate::error::Result;
use crate::event::Event;
use crate::graph::allocation::GraphMemory;
use crate::graph::executable::Executable;
use crate::graph::user_object::UserObjects;
use crate::graph::{Graphs, Operation};
use crate::handles::{Handle, Table, lock};
use crate::memory::mapping::VirtualMemory;
use crate::memory::pool::{Pool, Pools};
use crate::memory::{Kind, Memory};
use crate::observer::{self, Transfer};
use crate::scheduler::{self, Ticket};
use crate::status::Status;
use crate::stream::{Stream, Streams};
use crate::texture::Textures;
use crate::work::Work;
use crate::work::copy::{Copy, Fill, Form};
use crate::work::launch::Launch;
use crate::work::routine::Routine;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

/// The version of CUDA whose interface this is.
pub const VERSION: i32 = 13050;

/// How long pending work may hold up the process's exit. A GPU would not wait at all, but would be done sooner.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);
/// The sanitizer is slow, and a finding must not be lost.
const SANITIZED_EXIT_PATIENCE: Duration = Duration::from_secs(60);

type MakeLoader = fn(&Settings) -> std::result::Result<Box<dyn Loader>, String>;

pub struct Driver {
    pub settings: Settings,
    pub device: Device,
    pub contexts: Contexts,
    pub memory: Arc<Memory>,
    pub pools: Pools,
    pub virtual_memory: VirtualMemory,
    pub textures: Textures,
    pub loader: Box<dyn Loader>,
    pub code: Registry,
    pub linkers: Table<Linker>,
    pub events: Table<Event>,
    pub graphs: Arc<Mutex<Graphs>>,
    pub graph_memory: Arc<GraphMemory>,
    pub executables: Table<Executable>,
    pub user_objects: Arc<UserObjects>,
    pub streams: Streams,
}

static MAKE_LOADER: OnceLock<MakeLoader> = OnceLock::new();

/// Never dropped, since programs call the driver from their own exit handlers.
static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();

/// Whether this process was forked after `cuInit`. Threads that it lacks may have held the driver's locks.
static FORKED: AtomicBool = AtomicBool::new(false);

static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Says how `cuInit` is to make the loader.
pub fn provide(make_loader: MakeLoader) {
    MAKE_LOADER.get_or_init(|| make_loader);
}

/// The driver, if it has been initialized.
pub fn driver() -> Result<&'static Driver> {
    if FORKED.load(Ordering::Relaxed) {
        return Err(Status::NOT_INITIALIZED.because("CUDA cannot be used in a process forked after cuInit"));
    }
    DRIVER.get().and_then(|driver| driver.as_ref().ok()).ok_or_else(|| Status::NOT_INITIALIZED.into())
}

pub fn initialize() -> Result<&'static Driver> {
    DRIVER.get_or_init(Driver::new).as_ref().map_err(Clone::clone)?;
    driver()
}

extern "C" fn forked() {
    FORKED.store(true, Ordering::Relaxed);
}

/// Lets the exit handlers that exist so far unload their code without waiting for work that may never end. Each shared
/// library with kernels has one, which it made before its code was loaded.
pub fn foresee_exit() {
    extern "C" fn mark() {
        IS_EXITING.store(true, Ordering::Relaxed);
    }
    // SAFETY: the handler only stores to an atomic, and this library is never unloaded.
    unsafe { libc::atexit(mark) };
}

extern "C" fn exiting() {
    if let Ok(driver) = driver() {
        scheduler::drain(if driver.settings.sanitize.is_some() {
            SANITIZED_EXIT_PATIENCE
        } else {
            EXIT_PATIENCE
        });
    }
}

impl Driver {
    fn new() -> Result<Self> {
        // SAFETY: the handler only stores to an atomic, and the library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(forked)) };

        let unusable = |why| Status::INVALID_VALUE.reporting(format_args!("error: {why}"));
        let settings = Settings::read().map_err(unusable)?;
        if settings.hides_device {
            return Err(Status::NO_DEVICE.reporting("error: CUDA_VISIBLE_DEVICES hides every device"));
        }
        if let Some(capability) = settings.capability {
            capability::impose(capability);
        }
        let device = Device::new().map_err(unusable)?;
        // SAFETY: as above. This comes after the runtime has made its own handler, so it runs before that one.
        unsafe { libc::atexit(exiting) };

        let loader = MAKE_LOADER.get().ok_or(Status::JIT_COMPILER_NOT_FOUND)?(&settings).map_err(unusable)?;
        if let Some(observer) = loader.observer() {
            observer::install(observer);
        }
        let memory = Arc::new(Memory::new(device.memory));
        let (contexts, graphs) = (Contexts::new(), Arc::<Mutex<Graphs>>::default());
        Ok(Self {
            pools: Pools::new(),
            virtual_memory: VirtualMemory::new(memory.clone()),
            textures: Textures::new(memory.clone()),
            code: Registry::new(memory.clone()),
            linkers: Table::default(),
            events: Table::default(),
            graph_memory: GraphMemory::new(memory.clone()),
            executables: Table::default(),
            user_objects: UserObjects::new(contexts.create(0)),
            streams: Streams::new(graphs.clone()),
            settings,
            device,
            contexts,
            memory,
            loader,
            graphs,
        })
    }

    /// The current context, which must be able to do work.
    pub fn current(&self) -> Result<Arc<Context>> {
        let context = self.contexts.get(Handle::NULL)?;
        context.check()?;
        Ok(context)
    }

    pub fn destroy_context(&self, handle: Handle<Context>) -> Result {
        if handle == self.contexts.primary.handle {
            return Err(Status::INVALID_CONTEXT.because("the primary context is released, not destroyed"));
        }
        self.clear(&*self.contexts.table.get(handle)?)?;
        self.contexts.table.remove(handle)?;
        if context::current() == handle {
            context::pop();
        }
        Ok(())
    }

    pub fn release_primary(&self) -> Result {
        let mut retains = lock(&self.contexts.retains);
        match *retains {
            0 => return Err(Status::INVALID_CONTEXT.because("the primary context is not retained")),
            1 => self.clear(&self.contexts.primary)?,
            _ => {}
        }
        *retains -= 1;
        Ok(())
    }

    pub fn reset_primary(&self) -> Result {
        let _retains = lock(&self.contexts.retains);
        self.clear(&self.contexts.primary)
    }

    /// Destroys all that the context owns, once its work is done.
    fn clear(&self, context: &Context) -> Result {
        scheduler::wait(&scheduler::pending(context))?;
        context.reset();
        let handle = context.handle;
        self.streams.destroy_all_of(context);
        self.events.remove_where(|event| event.context.handle == handle);
        self.textures.forget_all_of(handle);
        self.linkers.remove_where(|linker| linker.context == handle);
        for module in self.code.modules.find_all(|module| module.context.handle == handle) {
            self.code.unload_module(&module);
        }
        self.memory.release_context(handle);
        Ok(())
    }

    /// Waits for the work in the module's context first, as that may use its variables. At exit the module stays.
    pub fn unload_module(&self, module: &Module) -> Result {
        if IS_EXITING.load(Ordering::Relaxed) {
            return Ok(());
        }
        scheduler::wait(&scheduler::pending(&module.context))?;
        self.textures.forget_references_of(module.handle);
        self.code.unload_module(module);
        Ok(())
    }

    pub fn launch(&self, stream: &Stream, launch: Launch) -> Result {
        if launch.function.module.context.handle != stream.context.handle {
            return Err(Status::INVALID_HANDLE.because("the function belongs to another context"));
        }
        let ticket = self.streams.enqueue(stream, Work::Launch(launch.into()))?;
        self.wait_if_blocking(stream, ticket)
    }

    pub fn launch_routine(&self, stream: &Stream, routine: Routine) -> Result {
        let ticket = self.streams.enqueue(stream, Work::Routine(routine.into()))?;
        self.wait_if_blocking(stream, ticket)
    }

    pub fn launch_graph(&self, stream: &Stream, graph: &Executable) -> Result {
        let ticket = self
            .streams
            .enqueue_with(stream, |after| graph.launch(&self.graph_memory, &stream.context, after))?;
        self.wait_if_blocking(stream, ticket)
    }

    fn wait_if_blocking(&self, stream: &Stream, work: Ticket) -> Result {
        if self.settings.launch_blocking { synchronize(&stream.context, &[work]) } else { Ok(()) }
    }

    pub fn copy(&self, stream: &Stream, mut copy: Copy, form: Form) -> Result {
        let is_captured = form == Form::Async && self.streams.is_capturing(stream);
        let blocks = !is_captured && copy.settle(form);
        self.transfer(stream, Work::Copy(copy.into()), form, blocks)
    }

    pub fn fill(&self, stream: &Stream, fill: Fill, form: Form) -> Result {
        let blocks = fill.blocks(form);
        self.transfer(stream, Work::Fill(fill.into()), form, blocks)
    }

    fn transfer(&self, stream: &Stream, work: Work, form: Form, blocks: bool) -> Result {
        let ticket = match form {
            Form::Async => self.streams.enqueue(stream, work)?,
            Form::Plain => self
                .streams
                .enqueue_with(stream, |after| Ok(scheduler::submit(&stream.context, after, work)))?,
        };
        if blocks { synchronize(&stream.context, &[ticket]) } else { self.wait_if_blocking(stream, ticket) }
    }

    /// All pending work, of every context. Any of it may use any memory.
    fn all_pending(&self) -> Vec<Ticket> {
        let contexts = self.contexts.table.find_all(|_| true);
        contexts.iter().flat_map(|context| scheduler::pending(context)).collect()
    }

    /// For a change to mappings, which belong to no context.
    pub fn wait_for_device(&self) -> Result {
        scheduler::wait(&self.all_pending())
    }

    /// Frees memory after the work that may use it, and waits for that unless the memory is ordered by streams.
    /// A thread with no context may do so, as finalizers do.
    pub fn free(&self, address: usize, may_release: fn(&Kind) -> bool) -> Result {
        self.streams.refuse_unsafe_call()?;
        let allocation =
            self.memory.find(address).filter(|it| it.bytes.start == address && may_release(&it.kind));
        let Some(allocation) = allocation else { return self.memory.release(address, may_release).map(drop) };
        if let Some(owner) = self.contexts.table.find(allocation.context) {
            let user = self.contexts.table.find(context::current()).filter(|it| it.handle != owner.handle);
            scheduler::wait(&user.map(|user| scheduler::pending(&user)).unwrap_or_default())?;
            synchronize(&owner, &scheduler::pending(&owner))?;
            return self.memory.release(address, may_release).map(drop);
        }
        // On a GPU nothing but the program's own waits comes before this free.
        if observer::observer().is_some() {
            scheduler::submit(&self.contexts.primary, Vec::new(), Work::Mark).report(Transfer::Free(address));
        }
        self.after_pending_work(self.release_later(address)?);
        Ok(())
    }

    /// Drops a [release](Work::release) once all work that is pending now is done.
    pub fn after_pending_work(&self, release: Work) {
        let pending = self.all_pending();
        if !pending.is_empty() {
            scheduler::submit(&self.contexts.primary, pending, release);
        }
    }

    /// Takes device memory out of the table. Its bytes last until the result is done or dropped.
    fn release_later(&self, address: usize) -> Result<Work> {
        if self.memory.find(address).is_some_and(|allocation| matches!(allocation.kind, Kind::Graph)) {
            return self.graph_memory.free(address).map(Work::release);
        }
        self.memory.release(address, Kind::is_allocated_on_device).map(Work::release)
    }

    /// The memory can be used at once, which is no later than the stream's order asks for.
    pub fn allocate_in(&self, stream: &Stream, pool: Arc<Pool>, size: usize) -> Result<usize> {
        if !self.streams.is_capturing(stream) {
            self.streams.pending_in(stream)?;
            let address = self.memory.allocate(size, Kind::Pooled(pool), Handle::NULL)?;
            return self.mark_allocation(stream, address).map(|()| address);
        }
        // The first two fields of `CUmemPoolProps` that are not zero: pinned memory, on a device.
        let properties = [1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0];
        let mut address = 0;
        self.streams.capture(stream, |graph| {
            let allocation = self.graph_memory.reserve(graph, size, properties)?;
            address = allocation.address;
            Ok(Operation::Allocate(allocation))
        })?;
        Ok(address)
    }

    pub fn free_in(&self, stream: &Stream, address: usize) -> Result {
        if self.streams.is_capturing(stream) {
            return self.streams.capture(stream, |_| self.graph_memory.find(address).map(Operation::Free));
        }
        let submit = |mut after| {
            let release = self.release_later(address)?;
            if observer::observer().is_some() {
                after = vec![scheduler::submit(&stream.context, after, Work::Free(address))];
            }
            Ok(scheduler::submit(&stream.context, after, release))
        };
        self.streams.enqueue_with(stream, submit).map(drop)
    }

    /// Gives the observer, if there is one, the place of an allocation in its stream.
    fn mark_allocation(&self, stream: &Stream, address: usize) -> Result {
        if observer::observer().is_some() {
            let submit = |after| Ok(scheduler::submit(&stream.context, after, Work::Mark));
            self.streams.enqueue_with(stream, submit)?.report(Transfer::Allocation(address));
        }
        Ok(())
    }
}

/// Waits for work, and returns any failure in its context.
pub fn synchronize(context: &Context, work: &[Ticket]) -> Result {
    scheduler::wait(work)?;
    context.check()
}

pub fn query(context: &Context, work: &[Ticket]) -> Result {
    let is_done = work.iter().all(|&ticket| scheduler::is_done(ticket));
    context.check()?;
    if !is_done {
        return Err(Status::NOT_READY.into());
    }
    scheduler::note_awaited(work);
    Ok(())
}
