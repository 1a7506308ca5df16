//! The context that a call works in: the thread's current one, or else the device's primary one.

use crate::driver;
use crate::error::Result;
use crate::lock;
use crate::types::{Context, Device, fetch};
use std::sync::{LazyLock, Mutex};

/// The only device.
pub const DEVICE: Device = 0;

/// The primary context, once the runtime has retained it.
static PRIMARY: Mutex<Option<Context>> = Mutex::new(None);

/// Starts the driver, which is enough for a call that needs no context.
pub fn initialize() -> Result {
    static OUTCOME: LazyLock<Result> = LazyLock::new(|| driver::cuInit(0));
    *OUTCOME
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
