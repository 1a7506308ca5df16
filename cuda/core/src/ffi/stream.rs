//! Streams, and the work in them that is neither a kernel nor a copy.

use super::arguments::{Ordinal, Out, array, null_pointer};
use crate::device::PRIORITIES;
use crate::device::context::Context;
use crate::driver::{self, driver};
use crate::error::{Result, check_flags, require};
use crate::handles::{Handle, lock};
use crate::scheduler;
use crate::status::Status;
use crate::stream::{Role, Stream};
use crate::work::launch::AttributeValue;
use crate::work::value::{Batch, Operation, WAIT_32, WAIT_64, WRITE_32, WRITE_64};
use crate::work::{HostFunction, Work};
use std::cell::Cell;
use std::sync::Arc;

// The handles of the default streams. Null is one of the two.
const LEGACY: usize = 1;
const PER_THREAD: usize = 2;

const NON_BLOCKING: u32 = 1;

// `CUstreamAttrID`: an access policy, a policy of waiting, the priority, and two for memory domains.
const ATTRIBUTES: [u32; 5] = [1, 3, PRIORITY, 9, 10];
const PRIORITY: u32 = 8;

type Callback = extern "C" fn(Handle<Stream>, Status, usize);

thread_local! {
    /// Whether the null stream is the thread's own in the call that it is making, and not the legacy one.
    static NULL_IS_PER_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Notes which default stream the exported function of this name has.
#[inline]
pub fn enter_call(name: &str) {
    NULL_IS_PER_THREAD.set(name.ends_with("_ptsz") || name.ends_with("_ptds"));
}

/// The stream, even if a kernel has failed in its context. A default stream is the current context's.
pub fn find(handle: Handle<Stream>) -> Result<Arc<Stream>> {
    let driver = driver()?;
    scheduler::refuse_in_host_code()?;
    let is_per_thread = match handle.number() {
        0 => NULL_IS_PER_THREAD.get(),
        LEGACY => false,
        PER_THREAD => true,
        _ => return driver.streams.table.get(handle),
    };
    Ok(driver.streams.default_stream(&driver.contexts.get(Handle::NULL)?, is_per_thread))
}

/// The stream, whose context must be able to do work.
pub fn usable(handle: Handle<Stream>) -> Result<Arc<Stream>> {
    let stream = find(handle)?;
    stream.context.check()?;
    Ok(stream)
}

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
        let created =
            Stream::new(context, if flags == NON_BLOCKING { Role::NonBlocking } else { Role::Blocking });
        let mut value = AttributeValue::default();
        value[0] = priority.clamp(PRIORITIES.0, PRIORITIES.1) as u32;
        lock(&created.attributes).insert(PRIORITY, value);
        stream.set(created.handle)?;
        driver.streams.table.insert(created.handle, created);
        Ok(())
    }

    #[export(cuStreamDestroy = 2000, cuStreamDestroy_v2 = 4000)]
    fn destroy(stream: Handle<Stream>) -> Result {
        driver()?.streams.destroy(stream)
    }

    #[export(cuStreamQuery = 2000, cuStreamQuery_ptsz = 7000)]
    fn query(stream: Handle<Stream>) -> Result {
        let stream = find(stream)?;
        driver::query(&stream.context, &driver()?.streams.pending_in(&stream)?)
    }

    #[export(cuStreamSynchronize = 2000, cuStreamSynchronize_ptsz = 7000)]
    fn synchronize(stream: Handle<Stream>) -> Result {
        let stream = find(stream)?;
        driver::synchronize(&stream.context, &driver()?.streams.pending_in(&stream)?)
    }

    #[export(cuStreamGetPriority = 5050, cuStreamGetPriority_ptsz = 7000)]
    fn priority(stream: Handle<Stream>, priority: Out<i32>) -> Result {
        priority.set(attribute_of(stream, PRIORITY)?[0] as i32)
    }

    #[export(cuStreamGetFlags = 5050, cuStreamGetFlags_ptsz = 7000)]
    fn flags(stream: Handle<Stream>, flags: Out<u32>) -> Result {
        flags.set(if find(stream)?.role == Role::NonBlocking { NON_BLOCKING } else { 0 })
    }

    #[export(cuStreamGetId = 12000, cuStreamGetId_ptsz = 12000)]
    fn id(stream: Handle<Stream>, id: Out<usize>) -> Result {
        id.set(find(stream)?.handle.number())
    }

    #[export(cuStreamGetDevice = 12080, cuStreamGetDevice_ptsz = 12080)]
    fn device(stream: Handle<Stream>, device: Out<Ordinal>) -> Result {
        find(stream)?;
        device.set(Ordinal::ONLY)
    }

    #[export(cuStreamGetCtx = 9020, cuStreamGetCtx_ptsz = 9020)]
    fn context(stream: Handle<Stream>, context: Out<Handle<Context>>) -> Result {
        context.set(find(stream)?.context.handle)
    }

    #[export(cuStreamGetCtx_v2 = 12050, cuStreamGetCtx_v2_ptsz = 12050)]
    fn contexts(stream: Handle<Stream>, context: Out<Handle<Context>>, green: Out<usize>) -> Result {
        context.offer(find(stream)?.context.handle);
        green.offer(0);
        Ok(())
    }

    #[export(cuStreamGetGreenCtx = 12040)]
    fn green_context(stream: Handle<Stream>, green: Out<usize>) -> Result {
        find(stream)?;
        green.set(0)
    }

    #[export(cuStreamGetAttribute = 11000, cuStreamGetAttribute_ptsz = 11000)]
    fn attribute(stream: Handle<Stream>, attribute: u32, value: Out<AttributeValue>) -> Result {
        value.set(attribute_of(stream, known(attribute)?)?)
    }

    #[export(cuStreamSetAttribute = 11000, cuStreamSetAttribute_ptsz = 11000)]
    fn set_attribute(stream: Handle<Stream>, attribute: u32, value: Option<&AttributeValue>) -> Result {
        lock(&find(stream)?.attributes).insert(known(attribute)?, *value.ok_or_else(null_pointer)?);
        Ok(())
    }

    #[export(cuStreamCopyAttributes = 11000, cuStreamCopyAttributes_ptsz = 11000)]
    fn copy_attributes(to: Handle<Stream>, from: Handle<Stream>) -> Result {
        let attributes = lock(&find(from)?.attributes).clone();
        *lock(&find(to)?.attributes) = attributes;
        Ok(())
    }

    #[export(cuLaunchHostFunc = 10000, cuLaunchHostFunc_ptsz = 10000)]
    fn call_host(stream: Handle<Stream>, function: Option<extern "C" fn(usize)>, data: usize) -> Result {
        enqueue(stream, || {
            Ok(Work::Host(HostFunction { function: function.ok_or_else(null_pointer)?, data }))
        })
    }

    #[export(cuLaunchHostFunc_v2 = 13010, cuLaunchHostFunc_v2_ptsz = 13010)]
    fn call_host_with(
        stream: Handle<Stream>,
        function: Option<extern "C" fn(usize)>,
        data: usize,
        _wait: u32,
    ) -> Result {
        call_host(stream, function, data)
    }

    /// Unlike a host function, a callback runs after a failed kernel, and is told of it.
    #[export(cuStreamAddCallback = 5000, cuStreamAddCallback_ptsz = 7000)]
    fn add_callback(stream: Handle<Stream>, callback: Option<Callback>, data: usize, flags: u32) -> Result {
        let (found, callback) = (find(stream)?, callback.ok_or_else(null_pointer)?);
        check_flags(flags, 0)?;
        let work = Work::Callback(Arc::new(move |status| callback(stream, status, data)));
        driver()?
            .streams
            .enqueue_with(&found, |after| Ok(scheduler::submit(&found.context, after, work)))
            .map(drop)
    }

    #[export(
        cuStreamWriteValue32 = 8000,
        cuStreamWriteValue32_ptsz = 8000,
        cuStreamWriteValue32_v2 = 11070,
        cuStreamWriteValue32_v2_ptsz = 11070
    )]
    fn write_32(stream: Handle<Stream>, address: usize, value: u32, flags: u32) -> Result {
        operate(stream, &[Operation::new(WRITE_32, address, value.into(), flags)])
    }

    #[export(
        cuStreamWriteValue64 = 9000,
        cuStreamWriteValue64_ptsz = 9000,
        cuStreamWriteValue64_v2 = 11070,
        cuStreamWriteValue64_v2_ptsz = 11070
    )]
    fn write_64(stream: Handle<Stream>, address: usize, value: u64, flags: u32) -> Result {
        operate(stream, &[Operation::new(WRITE_64, address, value, flags)])
    }

    #[export(
        cuStreamWaitValue32 = 8000,
        cuStreamWaitValue32_ptsz = 8000,
        cuStreamWaitValue32_v2 = 11070,
        cuStreamWaitValue32_v2_ptsz = 11070
    )]
    fn wait_32(stream: Handle<Stream>, address: usize, value: u32, condition: u32) -> Result {
        operate(stream, &[Operation::new(WAIT_32, address, value.into(), condition)])
    }

    #[export(
        cuStreamWaitValue64 = 9000,
        cuStreamWaitValue64_ptsz = 9000,
        cuStreamWaitValue64_v2 = 11070,
        cuStreamWaitValue64_v2_ptsz = 11070
    )]
    fn wait_64(stream: Handle<Stream>, address: usize, value: u64, condition: u32) -> Result {
        operate(stream, &[Operation::new(WAIT_64, address, value, condition)])
    }

    #[export(
        cuStreamBatchMemOp = 8000,
        cuStreamBatchMemOp_ptsz = 8000,
        cuStreamBatchMemOp_v2 = 11070,
        cuStreamBatchMemOp_v2_ptsz = 11070
    )]
    fn batch(stream: Handle<Stream>, count: u32, operations: *const Operation, flags: u32) -> Result {
        check_flags(flags, 0)?;
        require((1..256).contains(&count), "a batch has from 1 to 255 operations")?;
        // SAFETY: the array has that length.
        operate(stream, unsafe { array(operations, count as usize) }?)
    }
);

fn known(attribute: u32) -> Result<u32> {
    require(ATTRIBUTES.contains(&attribute), "there is no such stream attribute").map(|()| attribute)
}

fn attribute_of(stream: Handle<Stream>, attribute: u32) -> Result<AttributeValue> {
    Ok(lock(&find(stream)?.attributes).get(&attribute).copied().unwrap_or_default())
}

fn enqueue(stream: Handle<Stream>, work: impl FnOnce() -> Result<Work>) -> Result {
    driver()?.streams.enqueue(&*usable(stream)?, work()?).map(drop)
}

fn operate(stream: Handle<Stream>, operations: &[Operation]) -> Result {
    enqueue(stream, || Ok(Work::Values(Batch::new(&driver()?.memory, operations)?.into())))
}
