//! Streams and events. Work is done when it is given, so they hold none.

use crate::context::Context;
use crate::driver::Driver;
use crate::error::Result;
use crate::handles::{Handle, Resource, lock};
use crate::status::Status;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, RwLock};
use std::time::Instant;

/// The null stream, `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD` have the handles up to this one.
const LAST_DEFAULT_STREAM: usize = 2;

/// The flag of a stream that does not wait for the legacy default one.
pub const NON_BLOCKING: u32 = 1;

/// The attribute that holds a stream's priority.
pub const PRIORITY: u32 = 8;

/// `CUlaunchAttributeValue`, a union.
pub type AttributeValue = [u32; 16];

/// Hints, by `CUstreamAttrID`. Those that were never set are zero.
pub type Attributes = Arc<Mutex<BTreeMap<u32, AttributeValue>>>;

#[derive(Clone)]
pub struct Stream {
    pub context: Arc<Context>,
    pub flags: u32,
    pub attributes: Attributes,
    /// Written by the thread that is working in it, and read by those that wait. A default stream needs none.
    pub turn: Option<Arc<RwLock<()>>>,
}

impl Resource for Stream {
    const NAME: &str = "stream";
}

impl Stream {
    pub fn new(context: Arc<Context>, flags: u32, priority: i32) -> Self {
        let mut value = AttributeValue::default();
        value[0] = priority as u32;
        Self {
            context,
            flags,
            attributes: Arc::new(Mutex::new([(PRIORITY, value)].into())),
            turn: Some(Arc::default()),
        }
    }

    pub fn attribute(&self, attribute: u32) -> AttributeValue {
        lock(&self.attributes).get(&attribute).copied().unwrap_or_default()
    }
}

pub struct Event {
    pub context: Arc<Context>,
    pub is_timed: bool,
    recorded: Mutex<Option<Instant>>,
}

impl Resource for Event {
    const NAME: &str = "event";
}

impl Event {
    pub fn new(context: Arc<Context>, is_timed: bool) -> Self {
        Self { context, is_timed, recorded: Mutex::new(None) }
    }

    pub fn record(&self, context: &Context) -> Result {
        if context.handle != self.context.handle {
            return Err(Status::INVALID_HANDLE.because("the event belongs to another context"));
        }
        *lock(&self.recorded) = Some(Instant::now());
        Ok(())
    }

    /// Negative if `end` was recorded first.
    pub fn milliseconds_until(&self, end: &Self) -> Result<f32> {
        let (start, end) = (self.time()?, end.time()?);
        Ok(1e3 * (end.duration_since(start).as_secs_f32() - start.duration_since(end).as_secs_f32()))
    }

    fn time(&self) -> Result<Instant> {
        self.context.check()?;
        let time = lock(&self.recorded).filter(|_| self.is_timed);
        time.ok_or_else(|| Status::INVALID_HANDLE.because("the event has recorded no time"))
    }
}

impl Driver {
    /// The stream, even if a kernel has failed in its context. A default stream is the current context's.
    pub fn stream(&self, handle: Handle<Stream>) -> Result<Stream> {
        if handle.number() > LAST_DEFAULT_STREAM {
            return self.streams.get(handle).map(Arc::unwrap_or_clone);
        }
        let context = self.context(Handle::NULL)?;
        let attributes = context.state().default_stream.clone();
        Ok(Stream { context, flags: 0, attributes, turn: None })
    }

    /// The context in which a stream's work is done, which must be able to do it.
    pub fn context_of(&self, stream: Handle<Stream>) -> Result<Arc<Context>> {
        let context = self.stream(stream)?.context;
        context.check()?;
        Ok(context)
    }
}
