//! Stream capture. What breaks its rules *invalidates* a capture: all that follows fails, until it is ended.

use super::{Role, Stream, Streams, this_thread};
use crate::device::context::Context;
use crate::error::{Error, Result, invalid};
use crate::event::{Event, Record};
use crate::graph::{Edge, EdgeData, Graph, Graphs, Node, Operation};
use crate::handles::{Handle, lock};
use crate::status::Status;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// `CUstreamCaptureMode`: which threads may not make calls that a graph would not repeat.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Global = 0,
    ThreadLocal = 1,
    Relaxed = 2,
}

thread_local!(pub static THREAD_MODE: Cell<Mode> = const { Cell::new(Mode::Global) });

/// What a stream's next node depends on. A program may be given pointers to both arrays.
#[derive(Clone, Default)]
pub struct Frontier {
    pub nodes: Vec<Handle<Node>>,
    pub data: Vec<EdgeData>,
}

impl Frontier {
    fn edges(&self) -> impl Iterator<Item = Edge> {
        self.nodes.iter().zip(&self.data).map(|(&from, &data)| Edge { from, data })
    }

    fn extend(&mut self, edges: impl IntoIterator<Item = Edge>) {
        for Edge { from, data } in edges {
            if !self.nodes.contains(&from) {
                self.nodes.push(from);
                self.data.push(data);
            }
        }
    }
}

pub struct Capture {
    pub id: u64,
    pub graph: Handle<Graph>,
    pub is_valid: bool,
    /// False if the program gave the graph.
    owns_graph: bool,
    origin: Arc<Stream>,
    mode: Mode,
    thread: u64,
    members: BTreeMap<Handle<Stream>, (Arc<Stream>, Frontier)>,
    /// The points at which events were recorded.
    marks: BTreeMap<Handle<Event>, Frontier>,
    /// These must all lead to the origin's frontier by the end, or to what the program has dropped from a frontier.
    captured: Vec<Handle<Node>>,
    dropped: Vec<Handle<Node>>,
}

impl Capture {
    fn frontier(&mut self, stream: &Stream) -> Result<&mut Frontier> {
        if !self.is_valid {
            return Err(Status::STREAM_CAPTURE_INVALIDATED.into());
        }
        Ok(&mut self.members.get_mut(&stream.handle).expect("the capture was found by this stream").1)
    }

    pub(super) fn add(&mut self, graphs: &Mutex<Graphs>, stream: &Stream, operation: Operation) -> Result {
        let dependencies = self.frontier(stream)?.edges().collect();
        let node =
            lock(graphs).add(self.graph, dependencies, operation).inspect_err(|_| self.is_valid = false)?;
        *self.frontier(stream)? = Frontier { nodes: vec![node], data: vec![EdgeData::default()] };
        self.captured.push(node);
        Ok(())
    }

    pub(super) fn record(&mut self, stream: &Stream, event: &Event) -> Result {
        let frontier = self.frontier(stream)?.clone();
        self.marks.insert(event.handle, frontier);
        event.record_in_capture(self.id);
        Ok(())
    }

    fn is_joined(&self, graphs: &Graphs) -> bool {
        let (_, frontier) = &self.members[&self.origin.handle];
        let joined = graphs.ancestry([&frontier.nodes[..], &self.dropped].concat());
        self.captured.iter().all(|node| joined.contains(node) || graphs.node(*node).is_err())
    }

    fn finish(self, graphs: &mut Graphs, keeps_graph: bool) {
        // One that belongs to a node may have gone with that.
        if let Ok(graph) = graphs.graph_mut(self.graph) {
            graph.is_being_captured = false;
        }
        if self.owns_graph && !keeps_graph {
            // It stays if the program has made it a child.
            let _ = graphs.destroy(self.graph);
        }
    }

    /// Whether the legacy stream of the context would depend on it.
    fn blocks_legacy_stream_of(&self, context: &Context) -> bool {
        self.streams_in(context).any(|stream| stream.role == Role::Blocking)
    }

    fn streams_in(&self, context: &Context) -> impl Iterator<Item = &Stream> {
        self.members
            .values()
            .map(|(stream, _)| &**stream)
            .filter(|stream| stream.context.handle == context.handle)
    }
}

/// Those that have begun and not ended.
#[derive(Default)]
pub(super) struct Captures {
    all: Vec<Capture>,
    last_id: u64,
}

impl Captures {
    pub fn of(&mut self, stream: &Stream) -> Option<&mut Capture> {
        self.all.iter_mut().find(|capture| capture.members.contains_key(&stream.handle))
    }

    /// Invalidates each capture that a call conflicts with, and fails if there is any.
    fn refuse(&mut self, conflicts: impl Fn(&Capture) -> bool, status: Status, why: &str) -> Result {
        let mut outcome = Ok(());
        for capture in self.all.iter_mut().filter(|capture| conflicts(capture)) {
            capture.is_valid = false;
            outcome = Err(status.because(why));
        }
        outcome
    }

    /// For a use of the stream that cannot be captured.
    pub fn refuse_in(&mut self, stream: &Stream) -> Result {
        if stream.role == Role::Legacy {
            let conflicts = |capture: &Capture| capture.blocks_legacy_stream_of(&stream.context);
            return self.refuse(conflicts, Status::STREAM_CAPTURE_IMPLICIT, "a blocking stream is capturing");
        }
        let Some(capture) = self.of(stream) else { return Ok(()) };
        capture.frontier(stream)?;
        capture.is_valid = false;
        Err(Status::STREAM_CAPTURE_UNSUPPORTED.because("the stream is capturing"))
    }

    pub fn refuse_in_context(&mut self, context: &Context) -> Result {
        let conflicts = |capture: &Capture| capture.streams_in(context).next().is_some();
        self.refuse(conflicts, Status::STREAM_CAPTURE_UNSUPPORTED, "a stream of the context is capturing")
    }

    pub fn invalidate_that_of(&mut self, event: &Event) {
        if let Record::Captured(id) = event.last_record()
            && let Some(capture) = self.all.iter_mut().find(|capture| capture.id == id)
        {
            capture.is_valid = false;
        }
    }

    /// Makes the stream wait for the event, if either is in a capture, and returns whether one was.
    pub fn join(&mut self, stream: &Arc<Stream>, event: &Event) -> Result<bool> {
        let (id, own) = match (event.last_record(), self.of(stream).map(|capture| capture.id)) {
            (Record::Captured(id), own) => (id, own),
            (_, None) => return Ok(false),
            (Record::Never, Some(_)) => return Ok(true),
            (Record::Work(..), Some(own)) => {
                let why = "the event was recorded outside the capture";
                return self.refuse(|it| it.id == own, Status::STREAM_CAPTURE_ISOLATION, why).map(|()| true);
            }
        };
        let index = self.all.iter().position(|capture| capture.id == id);
        let index = index.ok_or_else(|| invalid("the event was recorded in a capture that has ended"))?;
        if let Some(own) = own.filter(|&own| own != id) {
            self.refuse(
                |it| it.id == id || it.id == own,
                Status::STREAM_CAPTURE_MERGE,
                "the event is in another capture",
            )?;
        }
        if stream.role == Role::Legacy {
            self.refuse(
                |it| it.id == id,
                Status::STREAM_CAPTURE_IMPLICIT,
                "the legacy stream cannot be captured",
            )?;
        }
        let capture = &mut self.all[index];
        let mark = capture.marks[&event.handle].clone();
        capture.members.entry(stream.handle).or_insert_with(|| (stream.clone(), Frontier::default()));
        capture.frontier(stream)?.extend(mark.edges());
        Ok(true)
    }

    /// Ends those whose first stream is gone.
    pub fn abandon(&mut self, graphs: &Mutex<Graphs>, is_gone: impl Fn(&Stream) -> bool) {
        for capture in self.all.extract_if(.., |capture| is_gone(&capture.origin)) {
            capture.finish(&mut lock(graphs), false);
        }
    }
}

pub(super) fn not_capturing() -> Error {
    Status::ILLEGAL_STATE.because("the stream is not capturing")
}

impl Streams {
    /// Captures into a new graph, or into the given one after some of its nodes.
    pub fn begin_capture(
        &self,
        stream: Arc<Stream>,
        mode: Mode,
        into: Option<(Handle<Graph>, Vec<Edge>)>,
    ) -> Result {
        if stream.role == Role::Legacy {
            return Err(Status::STREAM_CAPTURE_UNSUPPORTED.because("the legacy stream cannot be captured"));
        }
        let captures = &mut lock(&self.state).captures;
        let mut graphs = lock(&self.graphs);
        let owns_graph = into.is_none();
        if captures.of(&stream).is_some() {
            return Err(Status::ILLEGAL_STATE.because("the stream is capturing already"));
        }
        let (graph, dependencies) = into.unwrap_or_else(|| (graphs.create(), Vec::new()));
        graphs.check_dependencies(graph, &dependencies)?;
        if std::mem::replace(&mut graphs.graph_mut(graph)?.is_being_captured, true) {
            return Err(Status::ILLEGAL_STATE.because("the graph is being captured already"));
        }
        let mut frontier = Frontier::default();
        frontier.extend(dependencies);
        captures.last_id += 1;
        captures.all.push(Capture {
            id: captures.last_id,
            graph,
            is_valid: true,
            owns_graph,
            members: [(stream.handle, (stream.clone(), frontier))].into(),
            origin: stream,
            mode,
            thread: this_thread(),
            marks: BTreeMap::new(),
            captured: Vec::new(),
            dropped: Vec::new(),
        });
        Ok(())
    }

    pub fn end_capture(&self, stream: &Stream) -> Result<Handle<Graph>> {
        let captures = &mut lock(&self.state).captures.all;
        let index = captures.iter().position(|capture| capture.members.contains_key(&stream.handle));
        let index = index.ok_or_else(not_capturing)?;
        if captures[index].origin.handle != stream.handle {
            captures[index].is_valid = false;
            return Err(Status::STREAM_CAPTURE_UNMATCHED.into());
        }
        let (capture, mut graphs) = (captures.remove(index), lock(&self.graphs));
        let outcome = if capture.mode != Mode::Relaxed && capture.thread != this_thread() {
            Err(Status::STREAM_CAPTURE_WRONG_THREAD)
        } else if !capture.is_valid {
            Err(Status::STREAM_CAPTURE_INVALIDATED)
        } else if !capture.is_joined(&graphs) {
            Err(Status::STREAM_CAPTURE_UNJOINED)
        } else {
            Ok(capture.graph)
        };
        capture.finish(&mut graphs, outcome.is_ok());
        Ok(outcome?)
    }

    /// Shows the stream's capture and its frontier, if it has one.
    pub fn inspect_capture<T>(
        &self,
        stream: &Stream,
        look: impl FnOnce(&Capture, &Frontier) -> T,
    ) -> Result<Option<T>> {
        let captures = &mut lock(&self.state).captures;
        if stream.role == Role::Legacy
            && captures.all.iter().any(|it| it.blocks_legacy_stream_of(&stream.context))
        {
            return Err(Status::STREAM_CAPTURE_IMPLICIT.because("a blocking stream is capturing"));
        }
        Ok(captures.of(stream).map(|capture| look(capture, &capture.members[&stream.handle].1)))
    }

    pub fn is_capturing(&self, stream: &Stream) -> bool {
        lock(&self.state).captures.of(stream).is_some()
    }

    /// Adds a node for what is no piece of work. `operation` takes the capture's graph.
    pub fn capture(
        &self,
        stream: &Stream,
        operation: impl FnOnce(Handle<Graph>) -> Result<Operation>,
    ) -> Result {
        let mut state = lock(&self.state);
        let capture = state.captures.of(stream).ok_or_else(not_capturing)?;
        capture.add(&self.graphs, stream, operation(capture.graph)?)
    }

    pub fn update_frontier(&self, stream: &Stream, edges: Vec<Edge>, replaces: bool) -> Result {
        let mut state = lock(&self.state);
        let capture = state.captures.of(stream).ok_or_else(not_capturing)?;
        lock(&self.graphs).check_dependencies(capture.graph, &edges)?;
        if replaces {
            let old = std::mem::take(capture.frontier(stream)?);
            capture.dropped.extend(old.nodes);
        }
        capture.frontier(stream)?.extend(edges);
        Ok(())
    }

    /// For a call such as `cuMemAlloc`, which no graph would repeat.
    pub fn refuse_unsafe_call(&self) -> Result {
        let (own_mode, thread) = (THREAD_MODE.get(), this_thread());
        let conflicts = |capture: &Capture| match (own_mode, capture.mode) {
            (Mode::Relaxed, _) | (_, Mode::Relaxed) => false,
            (Mode::Global, Mode::Global) => true,
            _ => capture.thread == thread,
        };
        lock(&self.state).captures.refuse(
            conflicts,
            Status::STREAM_CAPTURE_UNSUPPORTED,
            "a stream is capturing",
        )
    }
}
