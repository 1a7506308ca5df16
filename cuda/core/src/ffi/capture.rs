//! Stream capture.

use super::arguments::{Out, null_pointer};
use super::graph::dependencies;
use super::stream::{find, usable};
use crate::driver::driver;
use crate::error::{Result, check_flags, invalid, require};
use crate::graph::{EdgeData, Graph, Node};
use crate::handles::Handle;
use crate::status::Status;
use crate::stream::Stream;
use crate::stream::capture::{Mode, THREAD_MODE};
use std::ptr;

// `CUstreamCaptureStatus`
const NOT_CAPTURING: u32 = 0;
const ACTIVE: u32 = 1;
const INVALIDATED: u32 = 2;

const SET_DEPENDENCIES: u32 = 1;

entry_points!(
    #[export(cuStreamBeginCapture = 10000, cuStreamBeginCapture_ptsz = 10000)]
    fn begin(stream: Handle<Stream>) -> Result {
        begin_in_mode(stream, Mode::Relaxed as u32)
    }

    #[export(cuStreamBeginCapture_v2 = 10010, cuStreamBeginCapture_v2_ptsz = 10010)]
    fn begin_in_mode(stream: Handle<Stream>, mode: u32) -> Result {
        driver()?.streams.begin_capture(usable(stream)?, known(mode)?, None)
    }

    #[export(cuStreamBeginCaptureToGraph = 12030, cuStreamBeginCaptureToGraph_ptsz = 12030)]
    fn begin_into(
        stream: Handle<Stream>,
        graph: Handle<Graph>,
        nodes: *const Handle<Node>,
        data: *const EdgeData,
        count: usize,
        mode: u32,
    ) -> Result {
        // SAFETY: the arrays have that length.
        let after = unsafe { dependencies(nodes, data, count) }?;
        driver()?.streams.begin_capture(usable(stream)?, known(mode)?, Some((graph, after)))
    }

    #[export(cuStreamEndCapture = 10000, cuStreamEndCapture_ptsz = 10000)]
    fn end(stream: Handle<Stream>, graph: Out<Handle<Graph>>) -> Result {
        graph.offer(Handle::NULL);
        graph.offer(driver()?.streams.end_capture(&*find(stream)?)?);
        Ok(())
    }

    #[export(cuStreamIsCapturing = 10000, cuStreamIsCapturing_ptsz = 10000)]
    fn status(stream: Handle<Stream>, status: Out<u32>) -> Result {
        status_and_id(stream, status, Out::NULL)
    }

    #[export(cuStreamGetCaptureInfo = 10010, cuStreamGetCaptureInfo_ptsz = 10010)]
    fn status_and_id(stream: Handle<Stream>, status: Out<u32>, id: Out<u64>) -> Result {
        info(stream, status, id, Out::NULL, Out::NULL, Out::NULL)
    }

    #[export(cuStreamGetCaptureInfo_v2 = 11030, cuStreamGetCaptureInfo_v2_ptsz = 11030)]
    fn info(
        stream: Handle<Stream>,
        status: Out<u32>,
        id: Out<u64>,
        graph: Out<Handle<Graph>>,
        nodes: Out<*const Handle<Node>>,
        count: Out<usize>,
    ) -> Result {
        info_with_data(stream, status, id, graph, nodes, Out::NULL, count)
    }

    #[export(cuStreamGetCaptureInfo_v3 = 12030, cuStreamGetCaptureInfo_v3_ptsz = 12030)]
    fn info_with_data(
        stream: Handle<Stream>,
        status: Out<u32>,
        id: Out<u64>,
        graph: Out<Handle<Graph>>,
        nodes: Out<*const Handle<Node>>,
        data: Out<*const EdgeData>,
        count: Out<usize>,
    ) -> Result {
        require(data.is_null() || !nodes.is_null(), "edge data comes only with its nodes")?;
        let answer = driver()?.streams.inspect_capture(&*find(stream)?, |capture, frontier| {
            if !capture.is_valid {
                return Ok(INVALIDATED);
            }
            if !nodes.is_null() && data.is_null() && frontier.data.iter().any(|it| *it != EdgeData::default())
            {
                return Err(Status::LOSSY_QUERY);
            }
            id.offer(capture.id);
            graph.offer(capture.graph);
            nodes.offer(frontier.nodes.as_ptr());
            data.offer(frontier.data.as_ptr());
            count.offer(frontier.nodes.len());
            Ok(ACTIVE)
        })?;
        status.set(answer.unwrap_or(Ok(NOT_CAPTURING))?)
    }

    #[export(cuStreamUpdateCaptureDependencies = 11030, cuStreamUpdateCaptureDependencies_ptsz = 11030)]
    fn update(stream: Handle<Stream>, nodes: *const Handle<Node>, count: usize, flags: u32) -> Result {
        update_with_data(stream, nodes, ptr::null(), count, flags)
    }

    #[export(cuStreamUpdateCaptureDependencies_v2 = 12030, cuStreamUpdateCaptureDependencies_v2_ptsz = 12030)]
    fn update_with_data(
        stream: Handle<Stream>,
        nodes: *const Handle<Node>,
        data: *const EdgeData,
        count: usize,
        flags: u32,
    ) -> Result {
        check_flags(flags, SET_DEPENDENCIES)?;
        // SAFETY: the arrays have that length.
        let edges = unsafe { dependencies(nodes, data, count) }?;
        driver()?.streams.update_frontier(&*find(stream)?, edges, flags == SET_DEPENDENCIES)
    }

    #[export(cuThreadExchangeStreamCaptureMode = 10010)]
    fn exchange_mode(mode: Option<&mut u32>) -> Result {
        driver()?;
        let mode = mode.ok_or_else(null_pointer)?;
        *mode = THREAD_MODE.replace(known(*mode)?) as u32;
        Ok(())
    }
);

fn known(mode: u32) -> Result<Mode> {
    let modes = [Mode::Global, Mode::ThreadLocal, Mode::Relaxed];
    modes.get(mode as usize).copied().ok_or_else(|| invalid("there is no such mode"))
}
