//! The context that a call works in: the thread's current one, or else the device's primary one.

use crate::driver;
use crate::error::Result;
use crate::lock;
use crate::types::{Context, Device, fetch};
use std::env;
use std::sync::{Mutex, OnceLock};

/// The only device.
pub const DEVICE: Device = 0;

/// The primary context, once the runtime has retained it.
static PRIMARY: Mutex<Option<Context>> = Mutex::new(None);

/// The outcome of starting the driver.
static START: OnceLock<Result> = OnceLock::new();

/// Starts the driver, which is enough for a call that needs no context.
pub fn initialize() -> Result {
    *START.get_or_init(|| driver::cuInit(0))
}

/// Whether the environment hides the device from a runtime that has not started. Asking settles nothing, so the device
/// can be hidden from one client of a process, which asks once, and not from the others.
pub fn is_device_hidden() -> bool {
    START.get().is_none() && env::var_os("CUDA_VISIBLE_DEVICES").is_some_and(|list| list.is_empty())
}

/// Starts the driver, and refuses a device that it lacks.
pub fn check_device(device: Device) -> Result {
    initialize()?;
    fetch(|found| driver::cuDeviceGet(found, device)).map(drop)
}

/// Gives the thread a context, unless the program has made one of its own current.
pub fn enter() -> Result {
    match current()? {
        Current::Nothing => enter_primary(),
        // A reset leaves it current, but in need of being retained again.
        Current::Primary if !primary_state()?.is_active => enter_primary(),
        Current::Primary | Current::Other => Ok(()),
    }
}

pub fn enter_primary() -> Result {
    driver::cuCtxSetCurrent(primary()?)
}

/// The primary context, made active. The runtime holds one reference to it.
pub fn primary() -> Result<Context> {
    let mut held = lock(&PRIMARY);
    let context = fetch(|context| driver::cuDevicePrimaryCtxRetain(context, DEVICE))?;
    if held.replace(context).is_some() {
        driver::cuDevicePrimaryCtxRelease_v2(DEVICE)?;
    }
    Ok(context)
}

/// Destroys all that the primary context holds. The next call that needs it starts it afresh.
pub fn reset() -> Result {
    initialize()?;
    // So that `enter` knows it, even if only the program has used it so far.
    primary()?;
    driver::cuDevicePrimaryCtxReset_v2(DEVICE)
}

/// Fails if a kernel has failed in the current context. It waits for nothing.
pub fn check() -> Result {
    fetch(driver::cuCtxGetCacheConfig).map(drop)
}

/// The flags of the context that the thread would work in.
pub fn flags() -> Result<u32> {
    match current()? {
        Current::Nothing | Current::Primary => Ok(primary_state()?.flags),
        Current::Other => fetch(driver::cuCtxGetFlags),
    }
}

enum Current {
    Nothing,
    Primary,
    Other,
}

fn current() -> Result<Current> {
    initialize()?;
    Ok(match fetch(driver::cuCtxGetCurrent)? {
        Context(0) => Current::Nothing,
        current if Some(current) == *lock(&PRIMARY) => Current::Primary,
        _ => Current::Other,
    })
}

struct State {
    flags: u32,
    is_active: bool,
}

fn primary_state() -> Result<State> {
    let (mut flags, mut is_active) = (0, 0);
    driver::cuDevicePrimaryCtxGetState(DEVICE, &mut flags, &mut is_active)?;
    Ok(State { flags, is_active: is_active != 0 })
}
