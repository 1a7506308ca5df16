//! Events.

use super::arguments::Out;
use super::stream::usable;
use crate::device::context::Context;
use crate::driver::{self, driver};
use crate::error::{Result, check_flags, require};
use crate::event::Event;
use crate::handles::Handle;
use crate::scheduler;
use crate::stream::Stream;

// `CUevent_flags`
const BLOCKING_SYNC: u32 = 1;
const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;

/// The flag of recording and of waiting, which has a meaning only during a capture.
const EXTERNAL: u32 = 1;

entry_points!(
    #[export(cuEventCreate = 2000)]
    fn create(event: Out<Handle<Event>>, flags: u32) -> Result {
        let driver = driver()?;
        let context = driver.current()?;
        check_flags(flags, BLOCKING_SYNC | DISABLE_TIMING | INTERPROCESS)?;
        let is_timed = flags & DISABLE_TIMING == 0;
        require(!is_timed || flags & INTERPROCESS == 0, "an interprocess event cannot be timed")?;
        let created = Event::new(context, is_timed);
        event.set(created.handle)?;
        driver.events.insert(created.handle, created);
        Ok(())
    }

    #[export(cuEventDestroy = 2000, cuEventDestroy_v2 = 4000)]
    fn destroy(event: Handle<Event>) -> Result {
        driver()?.events.remove(event).map(drop)
    }

    #[export(cuEventRecord = 2000, cuEventRecord_ptsz = 7000)]
    fn record(event: Handle<Event>, stream: Handle<Stream>) -> Result {
        record_with(event, stream, 0)
    }

    #[export(cuEventRecordWithFlags = 11010, cuEventRecordWithFlags_ptsz = 11010)]
    fn record_with(event: Handle<Event>, stream: Handle<Stream>, flags: u32) -> Result {
        let driver = driver()?;
        check_flags(flags, EXTERNAL)?;
        driver.streams.record(&*usable(stream)?, driver.events.get(event)?, flags == EXTERNAL)
    }

    #[export(cuCtxRecordEvent = 12050)]
    fn record_context(context: Handle<Context>, event: Handle<Event>) -> Result {
        let driver = driver()?;
        let (context, event) = (driver.contexts.get(context)?, driver.events.get(event)?);
        event.check_context(&context)?;
        event.record_after(driver.streams.pending_in_context(&context)?);
        Ok(())
    }

    #[export(cuEventQuery = 2000)]
    fn query(event: Handle<Event>) -> Result {
        let event = driver()?.events.get(event)?;
        driver::query(&event.context, &driver()?.streams.pending_before(&event)?)
    }

    #[export(cuEventSynchronize = 2000)]
    fn synchronize(event: Handle<Event>) -> Result {
        let event = driver()?.events.get(event)?;
        driver::synchronize(&event.context, &driver()?.streams.pending_before(&event)?)
    }

    #[export(cuStreamWaitEvent = 3020, cuStreamWaitEvent_ptsz = 7000)]
    fn wait_in_stream(stream: Handle<Stream>, event: Handle<Event>, flags: u32) -> Result {
        let driver = driver()?;
        check_flags(flags, EXTERNAL)?;
        driver.streams.wait_for_event(&usable(stream)?, driver.events.get(event)?, flags == EXTERNAL)
    }

    #[export(cuCtxWaitEvent = 12050)]
    fn wait_in_context(context: Handle<Context>, event: Handle<Event>) -> Result {
        let driver = driver()?;
        let context = driver.contexts.get(context)?;
        context.check()?;
        driver.streams.set_barrier(&context, &*driver.events.get(event)?)
    }

    #[export(cuEventElapsedTime = 2000, cuEventElapsedTime_v2 = 12080)]
    fn elapsed(milliseconds: Out<f32>, start: Handle<Event>, end: Handle<Event>) -> Result {
        let events = &driver()?.events;
        let (start, end) = (events.get(start)?, events.get(end)?);
        milliseconds.set(start.milliseconds_until(&end)?)?;
        scheduler::note_awaited(&[start.ticket()?, end.ticket()?]);
        Ok(())
    }
);
