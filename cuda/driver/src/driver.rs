//! All that the driver knows, from `cuInit` on.

use crate::cache::DiskCache;
use crate::capability;
use crate::context::Contexts;
use crate::device::Device;
use crate::embedded_ptx;
use crate::environment::Settings;
use crate::error::Result;
use crate::function::{Function, Kernel};
use crate::handles::Table;
use crate::linker::Linker;
use crate::memory::Memory;
use crate::module::{Library, Module};
use crate::pool::Pools;
use crate::status::Status;
use crate::stream::{Event, Stream};
use ptxaot_compiler::{Engine, Loader, Options, Sanitizer};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

/// The version of CUDA whose interface this is.
pub const VERSION: i32 = 13050;

pub struct Driver {
    pub settings: Settings,
    pub device: Device,
    pub loader: Loader,
    pub memory: Memory,
    pub contexts: Contexts,
    pub pools: Pools,
    pub modules: Table<Module>,
    pub functions: Table<Function>,
    pub libraries: Table<Library>,
    pub kernels: Table<Kernel>,
    pub linkers: Table<Linker>,
    pub streams: Table<Stream>,
    pub events: Table<Event>,
}

/// Never dropped, since programs call the driver from their own exit handlers.
static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();

/// Whether this process was forked after `cuInit`. Threads that it lacks may have held the driver's locks.
static FORKED: AtomicBool = AtomicBool::new(false);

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

fn loader(settings: &Settings, sanitizer: Option<&Sanitizer>) -> Loader {
    let options = Options::new().cpu("native").debug_info(settings.debug_info);
    let mut loader = Loader::new(Engine::Native, &options).on_demand(true);
    if let Some(cache) = DiskCache::for_user(settings.cache_bytes) {
        loader = loader.cache(Arc::new(cache));
    }
    if let Some(sanitizer) = sanitizer {
        loader = loader.sanitizer(sanitizer);
    }
    loader
}

impl Driver {
    fn new() -> Result<Self> {
        extern "C" fn forked() {
            FORKED.store(true, Ordering::Relaxed);
        }
        // SAFETY: the handler only stores to an atomic, and the library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(forked)) };

        let unusable = |why| Status::INVALID_VALUE.reporting(format_args!("error: {why}"));
        let settings = Settings::read().map_err(unusable)?;
        if settings.hides_device {
            return Err(Status::NO_DEVICE.reporting("error: CUDA_VISIBLE_DEVICES hides every device"));
        }
        if let Some(capability) = settings.capability {
            capability::impose(capability);
        } else if let Some(target) = embedded_ptx::oldest_target() {
            capability::raise_to(target);
        }
        let device = Device::new().map_err(unusable)?;
        let sanitizer = settings.sanitize.map(Sanitizer::new);
        Ok(Self {
            loader: loader(&settings, sanitizer.as_ref()),
            memory: Memory::new(device.memory, sanitizer),
            settings,
            device,
            contexts: Contexts::new(),
            pools: Pools::new(),
            modules: Table::default(),
            functions: Table::default(),
            libraries: Table::default(),
            kernels: Table::default(),
            linkers: Table::default(),
            streams: Table::default(),
            events: Table::default(),
        })
    }
}
