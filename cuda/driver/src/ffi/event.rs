//! Events.

use super::arguments::Out;
use crate::context::Context;
use crate::driver::driver;
use crate::error::{Result, check_flags, require};
use crate::handles::Handle;
use crate::status::Status;
use crate::stream::{Event, Stream};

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
        event.set_with(|| Ok(driver.events.add(Event::new(context, is_timed))))
    }

    #[export(cuEventDestroy = 2000, cuEventDestroy_v2 = 4000)]
    fn destroy(event: Handle<Event>) -> Result {
        driver()?.events.remove(event).map(drop)
    }

    #[export(cuEventRecord = 2000, cuEventRecord_ptsz = 7000)]
    fn record(event: Handle<Event>, stream: Handle<Stream>) -> Result {
        let driver = driver()?;
        let event = driver.events.get(event)?;
        driver.in_order(stream, |context| event.record(context))
    }

    #[export(cuEventRecordWithFlags = 11010, cuEventRecordWithFlags_ptsz = 11010)]
    fn record_with(event: Handle<Event>, stream: Handle<Stream>, flags: u32) -> Result {
        check_not_external(flags)?;
        record(event, stream)
    }

    #[export(cuCtxRecordEvent = 12050)]
    fn record_context(context: Handle<Context>, event: Handle<Event>) -> Result {
        let driver = driver()?;
        driver.events.get(event)?.record(&*driver.context(context)?)
    }

    #[export(cuEventQuery = 2000, cuEventSynchronize = 2000)]
    fn synchronize(event: Handle<Event>) -> Result {
        driver()?.events.get(event)?.context.check()
    }

    #[export(cuStreamWaitEvent = 3020, cuStreamWaitEvent_ptsz = 7000)]
    fn wait_in_stream(stream: Handle<Stream>, event: Handle<Event>, flags: u32) -> Result {
        driver()?.context_of(stream)?;
        check_not_external(flags)?;
        synchronize(event)
    }

    #[export(cuCtxWaitEvent = 12050)]
    fn wait_in_context(context: Handle<Context>, event: Handle<Event>) -> Result {
        driver()?.context(context)?.check()?;
        synchronize(event)
    }

    #[export(cuEventElapsedTime = 2000, cuEventElapsedTime_v2 = 12080)]
    fn elapsed(milliseconds: Out<f32>, start: Handle<Event>, end: Handle<Event>) -> Result {
        let events = &driver()?.events;
        milliseconds.set(events.get(start)?.milliseconds_until(&*events.get(end)?)?)
    }
);

fn check_not_external(flags: u32) -> Result {
    check_flags(flags, EXTERNAL)?;
    if flags == 0 { Ok(()) } else { Err(Status::ILLEGAL_STATE.because("the stream is not capturing")) }
}
