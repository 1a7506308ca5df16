//! Contexts.

use super::arguments::{Ordinal, Out};
use crate::device::PRIORITIES;
use crate::device::context::{self, Context, STACK_LIMIT};
use crate::driver::{self, driver};
use crate::error::{Result, check_flags, invalid, require};
use crate::handles::Handle;
use crate::status::Status;
use ptxaot_runtime::engine::MAX_STACK;
use std::ffi::c_void;

const FLAGS: u32 = 0xff;
const SCHEDULING_FLAGS: u32 = 7;
/// One more than the last `CUlimit`.
const LIMITS: u32 = 11;
/// The version of the interface that has 64-bit device pointers.
const API_VERSION: u32 = 3020;

/// `CUctxCreateParams`
#[repr(C)]
struct CreateParams {
    affinities: *const c_void,
    affinity_count: i32,
    graphics: *const c_void,
}

entry_points!(
    #[export(cuDevicePrimaryCtxRetain = 7000)]
    fn retain_primary(context: Out<Handle<Context>>, device: Ordinal) -> Result {
        let driver = device.driver()?;
        context.set_with(|| Ok(driver.contexts.retain_primary()))
    }

    #[export(cuDevicePrimaryCtxRelease = 7000, cuDevicePrimaryCtxRelease_v2 = 11000)]
    fn release_primary(device: Ordinal) -> Result {
        device.driver()?.release_primary()
    }

    #[export(cuDevicePrimaryCtxReset = 7000, cuDevicePrimaryCtxReset_v2 = 11000)]
    fn reset_primary(device: Ordinal) -> Result {
        device.driver()?.reset_primary()
    }

    #[export(cuDevicePrimaryCtxSetFlags = 7000, cuDevicePrimaryCtxSetFlags_v2 = 11000)]
    fn set_primary_flags(device: Ordinal, flags: u32) -> Result {
        device.driver()?.contexts.primary.state().flags = context_flags(flags)?;
        Ok(())
    }

    #[export(cuDevicePrimaryCtxGetState = 7000)]
    fn primary_state(device: Ordinal, flags: Out<u32>, active: Out<i32>) -> Result {
        let state = device.driver()?.contexts.primary.state();
        flags.set(state.flags)?;
        active.set(state.active.into())
    }

    #[export(cuCtxCreate_v2 = 3020)]
    fn create(context: Out<Handle<Context>>, flags: u32, device: Ordinal) -> Result {
        let driver = device.driver()?;
        context.set_with(|| {
            let created = driver.contexts.create(context_flags(flags)?).handle;
            context::push(created);
            Ok(created)
        })
    }

    #[export(cuCtxCreate_v3 = 11040)]
    fn create_with_affinity(
        context: Out<Handle<Context>>,
        affinities: *const c_void,
        count: i32,
        flags: u32,
        device: Ordinal,
    ) -> Result {
        if !affinities.is_null() && count != 0 {
            return Err(Status::UNSUPPORTED_EXEC_AFFINITY.into());
        }
        create(context, flags, device)
    }

    #[export(cuCtxCreate_v4 = 12050)]
    fn create_with(
        context: Out<Handle<Context>>,
        params: Option<&CreateParams>,
        flags: u32,
        device: Ordinal,
    ) -> Result {
        match params {
            None => create(context, flags, device),
            Some(params) if params.graphics.is_null() => {
                create_with_affinity(context, params.affinities, params.affinity_count, flags, device)
            }
            Some(_) => Err(Status::NOT_SUPPORTED.because("a context cannot be shared with graphics")),
        }
    }

    #[export(cuCtxDestroy = 2000, cuCtxDestroy_v2 = 4000)]
    fn destroy(context: Handle<Context>) -> Result {
        driver()?.destroy_context(not_null(context)?)
    }

    #[export(cuCtxAttach = 2000)]
    fn attach(attached: Out<Handle<Context>>, flags: u32) -> Result {
        check_flags(flags, 0)?;
        let context = driver()?.contexts.get(Handle::NULL)?;
        attached.set(context.handle)?;
        context.state().attachments += 1;
        Ok(())
    }

    #[export(cuCtxDetach = 2000)]
    fn detach(handle: Handle<Context>) -> Result {
        let context = driver()?.contexts.get(not_null(handle)?)?;
        if handle != context::current() {
            return Err(Status::INVALID_CONTEXT.because("the context is not current"));
        }
        let mut state = context.state();
        if state.attachments > 0 {
            state.attachments -= 1;
            return Ok(());
        }
        drop(state);
        destroy(handle)
    }

    #[export(cuCtxPushCurrent = 2000, cuCtxPushCurrent_v2 = 4000)]
    fn push(context: Handle<Context>) -> Result {
        context::push(driver()?.contexts.table.get(not_null(context)?)?.handle);
        Ok(())
    }

    #[export(cuCtxPopCurrent = 2000, cuCtxPopCurrent_v2 = 4000)]
    fn pop(popped: Out<Handle<Context>>) -> Result {
        driver()?;
        let context = context::pop();
        popped.offer(context);
        if context.is_null() { Err(Status::INVALID_CONTEXT.because("the stack is empty")) } else { Ok(()) }
    }

    #[export(cuCtxSetCurrent = 4000)]
    fn set_current(context: Handle<Context>) -> Result {
        let driver = driver()?;
        if context.is_null() {
            context::pop();
        } else {
            context::replace_current(driver.contexts.table.get(context)?.handle);
        }
        Ok(())
    }

    #[export(cuCtxGetCurrent = 4000)]
    fn current(context: Out<Handle<Context>>) -> Result {
        driver()?;
        context.set(context::current())
    }

    #[export(cuCtxGetDevice = 2000)]
    fn current_device(device: Out<Ordinal>) -> Result {
        device_of(device, Handle::NULL)
    }

    #[export(cuCtxGetDevice_v2 = 13000)]
    fn device_of(device: Out<Ordinal>, context: Handle<Context>) -> Result {
        driver()?.contexts.get(context)?;
        device.set(Ordinal::ONLY)
    }

    #[export(cuCtxGetId = 12000)]
    fn id(context: Handle<Context>, id: Out<usize>) -> Result {
        id.set(driver()?.contexts.get(context)?.state().id)
    }

    #[export(cuCtxGetApiVersion = 3020)]
    fn api_version(context: Handle<Context>, version: Out<u32>) -> Result {
        driver()?.contexts.get(context)?;
        version.set(API_VERSION)
    }

    #[export(cuCtxGetFlags = 7000)]
    fn flags(flags: Out<u32>) -> Result {
        flags.set(driver()?.contexts.get(Handle::NULL)?.state().flags)
    }

    #[export(cuCtxSetFlags = 12010)]
    fn set_flags(flags: u32) -> Result {
        driver()?.current()?.state().flags = context_flags(flags)?;
        Ok(())
    }

    /// Starting and stopping a profiler do nothing when none is attached, and no line persists in a cache.
    #[export(cuProfilerStart = 4000, cuProfilerStop = 4000, cuCtxResetPersistingL2Cache = 11000)]
    fn check_current() -> Result {
        driver()?.current().map(drop)
    }

    #[export(cuCtxSynchronize = 2000)]
    fn synchronize_current() -> Result {
        synchronize(Handle::NULL)
    }

    #[export(cuCtxSynchronize_v2 = 13000)]
    fn synchronize(context: Handle<Context>) -> Result {
        let driver = driver()?;
        let context = driver.contexts.get(context)?;
        driver::synchronize(&context, &driver.streams.pending_in_context(&context)?)
    }

    #[export(cuCtxGetLimit = 3010)]
    fn limit(value: Out<usize>, limit: u32) -> Result {
        with_limit(limit, |limit| value.set(*limit))?
    }

    #[export(cuCtxSetLimit = 3010)]
    fn set_limit(limit: u32, value: usize) -> Result {
        if limit as usize == STACK_LIMIT && value > MAX_STACK {
            return Err(invalid(format_args!("a thread's stack has at most {MAX_STACK} bytes")));
        }
        with_limit(limit, |limit| *limit = value)
    }

    #[export(cuCtxGetCacheConfig = 3020)]
    fn cache_config(config: Out<u32>) -> Result {
        config.set(driver()?.current()?.state().cache_config)
    }

    #[export(cuCtxSetCacheConfig = 3020)]
    fn set_cache_config(config: u32) -> Result {
        driver()?.current()?.state().cache_config = known_cache_config(config)?;
        Ok(())
    }

    #[export(cuCtxGetSharedMemConfig = 4020)]
    fn shared_config(config: Out<u32>) -> Result {
        const FOUR_BYTE_BANKS: u32 = 1;
        driver()?.current()?;
        config.set(FOUR_BYTE_BANKS)
    }

    /// Banks have a fixed size on every GPU since Maxwell, where this does nothing either.
    #[export(cuCtxSetSharedMemConfig = 4020)]
    fn set_shared_config(config: u32) -> Result {
        driver()?.current()?;
        require(config <= 2, "there is no such size of bank")
    }

    #[export(cuCtxGetStreamPriorityRange = 5050)]
    fn priority_range(least: Out<i32>, greatest: Out<i32>) -> Result {
        driver()?.current()?;
        greatest.offer(PRIORITIES.0);
        least.offer(PRIORITIES.1);
        Ok(())
    }

    #[export(cuCtxEnablePeerAccess = 4000)]
    fn enable_peer_access(peer: Handle<Context>, _flags: u32) -> Result {
        driver()?.contexts.table.get(peer)?;
        Err(Status::PEER_ACCESS_UNSUPPORTED.because("there is one device"))
    }

    #[export(cuCtxDisablePeerAccess = 4000)]
    fn disable_peer_access(peer: Handle<Context>) -> Result {
        driver()?.contexts.table.get(peer)?;
        Err(Status::PEER_ACCESS_NOT_ENABLED.into())
    }
);

fn not_null(context: Handle<Context>) -> Result<Handle<Context>> {
    require(!context.is_null(), "the context is null").map(|()| context)
}

fn context_flags(flags: u32) -> Result<u32> {
    check_flags(flags, FLAGS)?;
    require((flags & SCHEDULING_FLAGS).count_ones() <= 1, "there are two ways of scheduling")?;
    Ok(flags)
}

/// `CUfunc_cache`, a hint.
pub fn known_cache_config(config: u32) -> Result<u32> {
    require(config <= 3, "there is no such cache configuration").map(|()| config)
}

fn with_limit<T>(limit: u32, action: impl FnOnce(&mut usize) -> T) -> Result<T> {
    match driver()?.current()?.state().limits.get_mut(limit as usize) {
        Some(value) => Ok(action(value)),
        None if limit < LIMITS => Err(Status::UNSUPPORTED_LIMIT.into()),
        None => Err(invalid(format_args!("there is no limit {limit}"))),
    }
}
