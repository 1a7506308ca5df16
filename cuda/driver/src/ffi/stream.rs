//! Streams, and the work in them that is neither a kernel nor a copy.

use super::arguments::{Ordinal, Out, null_pointer};
use crate::context::Context;
use crate::device::PRIORITIES;
use crate::driver::driver;
use crate::error::{Result, check_flags, invalid, require};
use crate::handles::{Handle, lock};
use crate::status::Status;
use crate::stream::{AttributeValue, NON_BLOCKING, PRIORITY, Stream};
use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

// `CUstreamAttrID`: an access policy, a policy of waiting, the priority, and two for memory domains.
const ATTRIBUTES: [u32; 5] = [1, 3, PRIORITY, 9, 10];

// `CUstreamWaitValue_flags`
const AT_LEAST: u32 = 0;
const EQUAL: u32 = 1;
const AND: u32 = 2;
const NOR: u32 = 3;

type HostFunction = unsafe extern "C" fn(*mut c_void);
type Callback = unsafe extern "C" fn(Handle<Stream>, Status, *mut c_void);

entry_points!(
    #[export(cuStreamCreate = 2000)]
    fn create(stream: Out<Handle<Stream>>, flags: u32) -> Result {
        create_with_priority(stream, flags, 0)
    }

    #[export(cuStreamCreateWithPriority = 5050)]
    fn create_with_priority(stream: Out<Handle<Stream>>, flags: u32, priority: i32) -> Result {
        let driver = driver()?;
        let context = driver.current()?;
        check_flags(flags, NON_BLOCKING)?;
        let priority = priority.clamp(PRIORITIES.0, PRIORITIES.1);
        stream.set_with(|| Ok(driver.streams.add(Stream::new(context, flags, priority))))
    }

    #[export(cuStreamDestroy = 2000, cuStreamDestroy_v2 = 4000)]
    fn destroy(stream: Handle<Stream>) -> Result {
        driver()?.streams.remove(stream).map(drop)
    }

    #[export(cuStreamQuery = 2000, cuStreamQuery_ptsz = 7000)]
    fn query(stream: Handle<Stream>) -> Result {
        driver()?.check_idle(stream)
    }

    #[export(cuStreamSynchronize = 2000, cuStreamSynchronize_ptsz = 7000)]
    fn synchronize(stream: Handle<Stream>) -> Result {
        driver()?.wait_for_stream(stream)
    }

    #[export(cuStreamGetPriority = 5050, cuStreamGetPriority_ptsz = 7000)]
    fn priority(stream: Handle<Stream>, priority: Out<i32>) -> Result {
        priority.set(driver()?.stream(stream)?.attribute(PRIORITY)[0] as i32)
    }

    #[export(cuStreamGetFlags = 5050, cuStreamGetFlags_ptsz = 7000)]
    fn flags(stream: Handle<Stream>, flags: Out<u32>) -> Result {
        flags.set(driver()?.stream(stream)?.flags)
    }

    #[export(cuStreamGetId = 12000, cuStreamGetId_ptsz = 12000)]
    fn id(stream: Handle<Stream>, id: Out<usize>) -> Result {
        driver()?.stream(stream)?;
        id.set(stream.number().max(1))
    }

    #[export(cuStreamGetDevice = 12080, cuStreamGetDevice_ptsz = 12080)]
    fn device(stream: Handle<Stream>, device: Out<Ordinal>) -> Result {
        driver()?.stream(stream)?;
        device.set(Ordinal::ONLY)
    }

    #[export(cuStreamGetCtx = 9020, cuStreamGetCtx_ptsz = 9020)]
    fn context(stream: Handle<Stream>, context: Out<Handle<Context>>) -> Result {
        context.set(driver()?.stream(stream)?.context.handle)
    }

    #[export(cuStreamGetCtx_v2 = 12050, cuStreamGetCtx_v2_ptsz = 12050)]
    fn contexts(stream: Handle<Stream>, context: Out<Handle<Context>>, green: Out<usize>) -> Result {
        context.offer(driver()?.stream(stream)?.context.handle);
        green.offer(0);
        Ok(())
    }

    #[export(cuStreamGetGreenCtx = 12040)]
    fn green_context(stream: Handle<Stream>, green: Out<usize>) -> Result {
        driver()?.stream(stream)?;
        green.set(0)
    }

    #[export(cuStreamGetAttribute = 11000, cuStreamGetAttribute_ptsz = 11000)]
    fn attribute(stream: Handle<Stream>, attribute: u32, value: Out<AttributeValue>) -> Result {
        value.set(driver()?.stream(stream)?.attribute(known(attribute)?))
    }

    #[export(cuStreamSetAttribute = 11000, cuStreamSetAttribute_ptsz = 11000)]
    fn set_attribute(stream: Handle<Stream>, attribute: u32, value: Option<&AttributeValue>) -> Result {
        lock(&driver()?.stream(stream)?.attributes)
            .insert(known(attribute)?, *value.ok_or_else(null_pointer)?);
        Ok(())
    }

    #[export(cuStreamCopyAttributes = 11000, cuStreamCopyAttributes_ptsz = 11000)]
    fn copy_attributes(to: Handle<Stream>, from: Handle<Stream>) -> Result {
        let attributes = lock(&driver()?.stream(from)?.attributes).clone();
        *lock(&driver()?.stream(to)?.attributes) = attributes;
        Ok(())
    }

    #[export(cuLaunchHostFunc = 10000, cuLaunchHostFunc_ptsz = 10000)]
    fn call_host(stream: Handle<Stream>, function: Option<HostFunction>, data: *mut c_void) -> Result {
        driver()?.in_order(stream, |_| {
            // SAFETY: the function takes this data.
            unsafe { function.ok_or_else(null_pointer)?(data) };
            Ok(())
        })
    }

    #[export(cuLaunchHostFunc_v2 = 13010, cuLaunchHostFunc_v2_ptsz = 13010)]
    fn call_host_with(
        stream: Handle<Stream>,
        function: Option<HostFunction>,
        data: *mut c_void,
        _wait: u32,
    ) -> Result {
        call_host(stream, function, data)
    }

    /// Unlike a host function, a callback runs after a failed kernel, and is told of it.
    #[export(cuStreamAddCallback = 5000, cuStreamAddCallback_ptsz = 7000)]
    fn add_callback(
        stream: Handle<Stream>,
        callback: Option<Callback>,
        data: *mut c_void,
        flags: u32,
    ) -> Result {
        driver()?.in_turn(stream, |context| {
            check_flags(flags, 0)?;
            let status = context.state().failure.unwrap_or(Status::SUCCESS);
            // SAFETY: the callback takes this data.
            unsafe { callback.ok_or_else(null_pointer)?(stream, status, data) };
            Ok(())
        })
    }

    #[export(
        cuStreamWriteValue32 = 8000,
        cuStreamWriteValue32_ptsz = 8000,
        cuStreamWriteValue32_v2 = 11070,
        cuStreamWriteValue32_v2_ptsz = 11070
    )]
    fn write_32(stream: Handle<Stream>, address: usize, value: u32, flags: u32) -> Result {
        check_flags(flags, 1)?;
        with_word(stream, address, |word: &AtomicU32| word.store(value, Ordering::SeqCst))
    }

    #[export(
        cuStreamWriteValue64 = 9000,
        cuStreamWriteValue64_ptsz = 9000,
        cuStreamWriteValue64_v2 = 11070,
        cuStreamWriteValue64_v2_ptsz = 11070
    )]
    fn write_64(stream: Handle<Stream>, address: usize, value: u64, flags: u32) -> Result {
        check_flags(flags, 1)?;
        with_word(stream, address, |word: &AtomicU64| word.store(value, Ordering::SeqCst))
    }

    #[export(
        cuStreamWaitValue32 = 8000,
        cuStreamWaitValue32_ptsz = 8000,
        cuStreamWaitValue32_v2 = 11070,
        cuStreamWaitValue32_v2_ptsz = 11070
    )]
    fn wait_32(stream: Handle<Stream>, address: usize, value: u32, condition: u32) -> Result {
        let found = with_word(stream, address, |word: &AtomicU32| word.load(Ordering::SeqCst))?;
        // Each condition holds for a number twice over just when it holds for the number.
        let twice = |half: u32| u64::from(half) << 32 | u64::from(half);
        wait(twice(found), twice(value), condition)
    }

    #[export(
        cuStreamWaitValue64 = 9000,
        cuStreamWaitValue64_ptsz = 9000,
        cuStreamWaitValue64_v2 = 11070,
        cuStreamWaitValue64_v2_ptsz = 11070
    )]
    fn wait_64(stream: Handle<Stream>, address: usize, value: u64, condition: u32) -> Result {
        wait(with_word(stream, address, |word: &AtomicU64| word.load(Ordering::SeqCst))?, value, condition)
    }
);

fn known(attribute: u32) -> Result<u32> {
    require(ATTRIBUTES.contains(&attribute), "there is no such stream attribute").map(|()| attribute)
}

/// `Word` is an atomic integer.
fn with_word<Word, T>(stream: Handle<Stream>, address: usize, action: impl FnOnce(&Word) -> T) -> Result<T> {
    let driver = driver()?;
    driver.in_order(stream, |_| {
        let _allocation = driver.memory.holding(address, size_of::<Word>())?;
        require(address.is_multiple_of(size_of::<Word>()), "the address is misaligned")?;
        // SAFETY: the word is aligned, and in an allocation that is held.
        Ok(action(unsafe { &*(address as *const Word) }))
    })
}

/// To wait would stop the thread that might be about to write the value.
fn wait(found: u64, value: u64, condition: u32) -> Result {
    let holds = match condition {
        AT_LEAST => found.wrapping_sub(value) as i64 >= 0,
        EQUAL => found == value,
        AND => found & value != 0,
        NOR => !(found | value) != 0,
        _ => return Err(invalid(format_args!("there is no condition {condition:#x}"))),
    };
    let refusal =
        "error: a stream does its work at once, so it cannot wait for a value that is not there yet";
    if holds { Ok(()) } else { Err(Status::NOT_SUPPORTED.reporting(refusal)) }
}
