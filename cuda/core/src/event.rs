//! Events.

use crate::device::context::Context;
use crate::error::Result;
use crate::handles::{Handle, Resource, lock};
use crate::scheduler::{self, Ticket};
use crate::status::Status;
use crate::work::Work;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

pub struct Event {
    pub handle: Handle<Event>,
    pub context: Arc<Context>,
    is_timed: bool,
    record: Mutex<Record>,
}

impl Resource for Event {
    const NAME: &str = "event";
}

/// What an event was last recorded as.
#[derive(Clone)]
pub enum Record {
    Never,
    /// With the time at which it was reached.
    Work(Ticket, Arc<OnceLock<Instant>>),
    /// A point in the capture of this number, which knows the nodes.
    Captured(u64),
}

impl Event {
    pub fn new(context: Arc<Context>, is_timed: bool) -> Self {
        Self { handle: Handle::fresh(), context, is_timed, record: Mutex::new(Record::Never) }
    }

    pub fn last_record(&self) -> Record {
        lock(&self.record).clone()
    }

    /// The work that it stands for. That of a capture is in no stream.
    pub fn ticket(&self) -> Result<Ticket> {
        match *lock(&self.record) {
            Record::Never => Ok(Ticket::default()),
            Record::Work(ticket, _) => Ok(ticket),
            Record::Captured(_) => Err(Status::CAPTURED_EVENT.into()),
        }
    }

    pub fn check_context(&self, context: &Context) -> Result {
        if context.handle != self.context.handle {
            return Err(Status::INVALID_HANDLE.because("the event belongs to another context"));
        }
        Ok(())
    }

    pub fn record_after(&self, dependencies: Vec<Ticket>) -> Ticket {
        let time = Arc::new(OnceLock::new());
        let ticket = scheduler::submit(&self.context, dependencies, Work::Stamp(time.clone()));
        *lock(&self.record) = Record::Work(ticket, time);
        ticket
    }

    pub fn record_in_capture(&self, capture: u64) {
        *lock(&self.record) = Record::Captured(capture);
    }

    /// Negative if `end` was reached first.
    pub fn milliseconds_until(&self, end: &Self) -> Result<f32> {
        let (start, end) = self.time()?.zip(end.time()?).ok_or(Status::NOT_READY)?;
        Ok(1e3 * (end.duration_since(start).as_secs_f32() - start.duration_since(end).as_secs_f32()))
    }

    fn time(&self) -> Result<Option<Instant>> {
        self.context.check()?;
        match self.last_record() {
            Record::Work(_, time) if self.is_timed => Ok(time.get().copied()),
            Record::Captured(_) => Err(Status::CAPTURED_EVENT.into()),
            _ => Err(Status::INVALID_HANDLE.because("the event has recorded no time")),
        }
    }
}
