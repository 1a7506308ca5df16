//! Streams: CUDA's rules for which work comes after which.
//!
//! Work depends on the last in its stream. That in a blocking stream also depends on the last in the legacy stream,
//! and that in the legacy stream on the last in every blocking one. While a stream is captured, the same
//! dependencies become a graph's edges instead.

pub mod capture;

use crate::device::context::Context;
use crate::error::Result;
use crate::event::Event;
use crate::graph::{Graphs, Operation};
use crate::handles::{Handle, Resource, Table, lock};
use crate::scheduler::{self, Ticket};
use crate::status::Status;
use crate::work::Work;
use crate::work::launch::AttributeValue;
use capture::Captures;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Legacy,
    /// A thread's default stream is one of these.
    Blocking,
    NonBlocking,
}

pub struct Stream {
    /// A default stream has one too, as its ID.
    pub handle: Handle<Stream>,
    pub context: Arc<Context>,
    pub role: Role,
    /// Hints, by `CUstreamAttrID`. Those that were never set are zero.
    pub attributes: Mutex<BTreeMap<u32, AttributeValue>>,
    /// Its last work. It changes only while the [`State`] is locked.
    tail: Mutex<Ticket>,
}

impl Resource for Stream {
    const NAME: &str = "stream";
}

impl Stream {
    pub fn new(context: Arc<Context>, role: Role) -> Arc<Self> {
        Arc::new(Self {
            handle: Handle::fresh(),
            context,
            role,
            attributes: Mutex::default(),
            tail: Mutex::default(),
        })
    }
}

/// What the streams of one context share.
#[derive(Default)]
struct Order {
    /// The legacy stream under `None`, and each thread's own under its number.
    default_streams: BTreeMap<Option<u64>, Arc<Stream>>,
    legacy_tail: Ticket,
    /// The last work of each blocking stream that the legacy one does not depend on yet.
    blocking_tails: BTreeMap<Handle<Stream>, Ticket>,
    /// What all work depends on, after `cuCtxWaitEvent`.
    barrier: Ticket,
}

impl Order {
    fn dependencies(&self, stream: &Stream) -> Vec<Ticket> {
        let mut dependencies = vec![self.barrier, *lock(&stream.tail)];
        match stream.role {
            Role::Legacy => dependencies.extend(self.blocking_tails.values()),
            Role::Blocking => dependencies.push(self.legacy_tail),
            Role::NonBlocking => {}
        }
        dependencies
    }

    fn append(&mut self, stream: &Stream, ticket: Ticket) {
        *lock(&stream.tail) = ticket;
        match stream.role {
            Role::Legacy => {
                self.legacy_tail = ticket;
                self.blocking_tails.clear();
            }
            Role::Blocking => _ = self.blocking_tails.insert(stream.handle, ticket),
            Role::NonBlocking => {}
        }
    }
}

#[derive(Default)]
struct State {
    orders: BTreeMap<Handle<Context>, Order>,
    captures: Captures,
}

impl State {
    fn order(&mut self, context: &Context) -> &mut Order {
        self.orders.entry(context.handle).or_default()
    }

    fn append(
        &mut self,
        stream: &Stream,
        submit: impl FnOnce(Vec<Ticket>) -> Result<Ticket>,
    ) -> Result<Ticket> {
        self.captures.refuse_in(stream)?;
        let order = self.order(&stream.context);
        let ticket = submit(order.dependencies(stream))?;
        order.append(stream, ticket);
        Ok(ticket)
    }
}

pub struct Streams {
    /// Those that the program has created.
    pub table: Table<Stream>,
    state: Mutex<State>,
    /// Where captures go. It is locked after the state, if both are.
    graphs: Arc<Mutex<Graphs>>,
}

impl Streams {
    pub fn new(graphs: Arc<Mutex<Graphs>>) -> Self {
        Self { table: Table::default(), state: Mutex::default(), graphs }
    }

    /// The context's legacy stream, or the calling thread's own.
    pub fn default_stream(&self, context: &Arc<Context>, is_per_thread: bool) -> Arc<Stream> {
        let (key, role) =
            if is_per_thread { (Some(this_thread()), Role::Blocking) } else { (None, Role::Legacy) };
        let mut state = lock(&self.state);
        state
            .order(context)
            .default_streams
            .entry(key)
            .or_insert_with(|| Stream::new(context.clone(), role))
            .clone()
    }

    /// Its pending work is still done.
    pub fn destroy(&self, handle: Handle<Stream>) -> Result {
        let stream = self.table.remove(handle)?;
        let mut state = lock(&self.state);
        state.order(&stream.context).blocking_tails.retain(|_, tail| !scheduler::is_settled(*tail));
        state.captures.abandon(&self.graphs, |origin| origin.handle == handle);
        Ok(())
    }

    pub fn destroy_all_of(&self, context: &Context) {
        let is_its = |stream: &Stream| stream.context.handle == context.handle;
        self.table.remove_where(is_its);
        let mut state = lock(&self.state);
        state.orders.remove(&context.handle);
        state.captures.abandon(&self.graphs, is_its);
    }

    /// Has the work done in the stream's order, or captures it. Its ticket is then one that is done.
    pub fn enqueue(&self, stream: &Stream, work: Work) -> Result<Ticket> {
        let mut state = lock(&self.state);
        if let Some(capture) = state.captures.of(stream) {
            return capture.add(&self.graphs, stream, Operation::Work(work)).map(|()| Ticket::default());
        }
        let previous = *lock(&stream.tail);
        let ticket = state.append(stream, |after| Ok(scheduler::submit(&stream.context, after, work)))?;
        drop(state);
        wait_if_full(previous).map(|()| ticket)
    }

    /// For what cannot be captured. `submit` takes the dependencies, and gives the stream's new last work.
    pub fn enqueue_with(
        &self,
        stream: &Stream,
        submit: impl FnOnce(Vec<Ticket>) -> Result<Ticket>,
    ) -> Result<Ticket> {
        let previous = *lock(&stream.tail);
        let ticket = lock(&self.state).append(stream, submit)?;
        wait_if_full(previous).map(|()| ticket)
    }

    /// An `external` record is a node of the capture, and not only a point in it.
    pub fn record(&self, stream: &Stream, event: Arc<Event>, is_external: bool) -> Result {
        event.check_context(&stream.context)?;
        let mut state = lock(&self.state);
        match state.captures.of(stream) {
            Some(capture) if is_external => capture.add(&self.graphs, stream, Operation::Record(event)),
            Some(capture) => capture.record(stream, &event),
            None if is_external => Err(capture::not_capturing()),
            None => state.append(stream, |after| Ok(event.record_after(after))).map(drop),
        }
    }

    pub fn wait_for_event(&self, stream: &Arc<Stream>, event: Arc<Event>, is_external: bool) -> Result {
        let mut state = lock(&self.state);
        if is_external {
            let capture = state.captures.of(stream).ok_or_else(capture::not_capturing)?;
            return capture.add(&self.graphs, stream, Operation::Wait(event));
        }
        if state.captures.join(stream, &event)? {
            return Ok(());
        }
        let submit = |mut after: Vec<Ticket>| {
            after.push(event.ticket()?);
            Ok(scheduler::submit(&stream.context, after, Work::Nothing))
        };
        state.append(stream, submit).map(drop)
    }

    /// What a query or a synchronization of the stream is about.
    pub fn pending_in(&self, stream: &Stream) -> Result<Vec<Ticket>> {
        let mut state = lock(&self.state);
        state.captures.refuse_in(stream)?;
        let is_legacy = stream.role == Role::Legacy;
        Ok(if is_legacy {
            state.order(&stream.context).dependencies(stream)
        } else {
            vec![*lock(&stream.tail)]
        })
    }

    /// The same for an event.
    pub fn pending_before(&self, event: &Event) -> Result<Vec<Ticket>> {
        let ticket = event.ticket().inspect_err(|_| lock(&self.state).captures.invalidate_that_of(event))?;
        Ok(vec![ticket])
    }

    /// The same for a whole context.
    pub fn pending_in_context(&self, context: &Context) -> Result<Vec<Ticket>> {
        lock(&self.state).captures.refuse_in_context(context)?;
        Ok(scheduler::pending(context))
    }

    /// Makes all later work in the context wait for the event.
    pub fn set_barrier(&self, context: &Arc<Context>, event: &Event) -> Result {
        let mut after = self.pending_before(event).map_err(|_| Status::STREAM_CAPTURE_UNSUPPORTED)?;
        let mut state = lock(&self.state);
        state.captures.refuse_in_context(context)?;
        let order = state.order(context);
        after.push(order.barrier);
        order.barrier = scheduler::submit(context, after, Work::Nothing);
        Ok(())
    }
}

/// Keeps a program that never synchronizes from filling its memory with pending work.
fn wait_if_full(previous: Ticket) -> Result {
    if scheduler::is_full() { scheduler::wait(&[previous]) } else { Ok(()) }
}

/// Unlike [`std::thread::current`], this works in exit handlers and leaves no destructor.
fn this_thread() -> u64 {
    static THREADS: AtomicU64 = AtomicU64::new(0);
    thread_local!(static NUMBER: u64 = THREADS.fetch_add(1, Ordering::Relaxed));
    NUMBER.with(|number| *number)
}
