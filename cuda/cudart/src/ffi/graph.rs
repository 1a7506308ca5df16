//! Graphs and stream capture. The calls whose arguments differ between versions are in `versions`.

use crate::context::enter;
use crate::copy::{BoxCopy, Direction, DriverCopy, Part, Transfer};
use crate::driver;
use crate::error::Result;
use crate::graph::{AnyNode, KernelNode};
use crate::types::{Address, Device, Event, Executable, Graph, Node, Out, Passed, Stream, required};
use std::mem::MaybeUninit;

/// Exports the three calls that add a node, change it, and change it in an executable. They pass what the body gives
/// to the driver's three.
macro_rules! nodes {
    (
        => $driver_add:ident, $driver_set:ident, $driver_update:ident;
        $(fn $add:ident, $set:ident, $update:ident ($($parameter:ident: $type:ty),*) $body:block)*
    ) => {
        calls! {$(
            fn $add(node: Passed, graph: Graph, after: Passed, count: usize, $($parameter: $type),*) {
                enter()?;
                driver::$driver_add(node, graph, after, count, &$body, Passed::NULL)
            }

            fn $set(node: Node, $($parameter: $type),*) {
                enter()?;
                driver::$driver_set(node, &$body)
            }

            fn $update(executable: Executable, node: Node, $($parameter: $type),*) {
                enter()?;
                driver::$driver_update(executable, node, &$body, Passed::NULL)
            }
        )*}
    };
}

nodes! {
    => cuGraphAddMemcpyNode, cuGraphMemcpyNodeSetParams, cuGraphExecMemcpyNodeSetParams;

    fn cudaGraphAddMemcpyNode, cudaGraphMemcpyNodeSetParams, cudaGraphExecMemcpyNodeSetParams(copy: Option<&BoxCopy>) {
        required(copy)?.for_driver()?
    }

    fn cudaGraphAddMemcpyNode1D, cudaGraphMemcpyNodeSetParams1D, cudaGraphExecMemcpyNodeSetParams1D(
        to: Address, from: Address, size: usize, direction: Direction
    ) {
        Transfer::Bytes { to, from, size }.for_driver(direction)?
    }

    fn cudaGraphAddMemcpyNodeToSymbol, cudaGraphMemcpyNodeSetParamsToSymbol, cudaGraphExecMemcpyNodeSetParamsToSymbol(
        symbol: Address, from: Address, size: usize, offset: usize, direction: Direction
    ) {
        Transfer::ToSymbol { to: Part { symbol, offset, size }, from }.for_driver(direction)?
    }

    fn cudaGraphAddMemcpyNodeFromSymbol, cudaGraphMemcpyNodeSetParamsFromSymbol,
    cudaGraphExecMemcpyNodeSetParamsFromSymbol(
        to: Address, symbol: Address, size: usize, offset: usize, direction: Direction
    ) {
        Transfer::FromSymbol { to, from: Part { symbol, offset, size } }.for_driver(direction)?
    }
}

/// The description that `call` writes.
fn described<T>(call: impl FnOnce(&mut MaybeUninit<T>) -> Result) -> Result<T> {
    enter()?;
    let mut description = MaybeUninit::uninit();
    call(&mut description)?;
    // SAFETY: each caller passes on a function of the driver's that writes all of it when it succeeds.
    Ok(unsafe { description.assume_init() })
}

calls! {
    fn cudaGraphAddKernelNode(node: Passed, graph: Graph, after: Passed, count: usize, kernel: Option<&KernelNode>) {
        driver::cuGraphAddKernelNode(node, graph, after, count, &required(kernel)?.for_driver()?)
    }

    fn cudaGraphKernelNodeSetParams(node: Node, kernel: Option<&KernelNode>) {
        driver::cuGraphKernelNodeSetParams(node, &required(kernel)?.for_driver()?)
    }

    fn cudaGraphExecKernelNodeSetParams(executable: Executable, node: Node, kernel: Option<&KernelNode>) {
        driver::cuGraphExecKernelNodeSetParams(executable, node, &required(kernel)?.for_driver()?)
    }

    fn cudaGraphKernelNodeGetParams(node: Node, kernel: Out<KernelNode>) {
        *required(kernel)? = described(|found| driver::cuGraphKernelNodeGetParams(node, found))?.for_program();
        Ok(())
    }

    fn cudaGraphMemcpyNodeGetParams(node: Node, copy: Out<BoxCopy>) {
        let found: DriverCopy = described(|found| driver::cuGraphMemcpyNodeGetParams(node, found))?;
        *required(copy)? = found.for_program()?;
        Ok(())
    }

    fn cudaGraphAddMemsetNode(node: Passed, graph: Graph, after: Passed, count: usize, fill: Passed) {
        enter()?;
        driver::cuGraphAddMemsetNode(node, graph, after, count, fill, Passed::NULL)
    }

    fn cudaGraphExecMemsetNodeSetParams(executable: Executable, node: Node, fill: Passed) {
        enter()?;
        driver::cuGraphExecMemsetNodeSetParams(executable, node, fill, Passed::NULL)
    }

    fn cudaGraphConditionalHandleCreate(handle: Passed, graph: Graph, default: u32, flags: u32) {
        enter()?;
        driver::cuGraphConditionalHandleCreate(handle, graph, Passed::NULL, default, flags)
    }

    fn cudaGraphConditionalHandleCreate_v2(handle: Passed, graph: Graph, context: Passed, default: u32, flags: u32) {
        enter()?;
        driver::cuGraphConditionalHandleCreate(handle, graph, context, default, flags)
    }

    fn cudaGraphNodeGetParams(node: Node, any: Out<AnyNode>) {
        *required(any)? = described(|found| driver::cuGraphNodeGetParams(node, found))?.for_program()?;
        Ok(())
    }

    fn cudaGraphNodeSetParams(node: Node, any: Option<&mut AnyNode>) {
        enter()?;
        required(any)?.lend(|any| driver::cuGraphNodeSetParams(node, any))
    }

    fn cudaGraphExecNodeSetParams(executable: Executable, node: Node, any: Option<&mut AnyNode>) {
        enter()?;
        required(any)?.lend(|any| driver::cuGraphExecNodeSetParams(executable, node, any))
    }
}

pub fn add_node(
    node: Passed,
    graph: Graph,
    after: Passed,
    data: Passed,
    count: usize,
    any: Out<AnyNode>,
) -> Result {
    enter()?;
    required(any)?.lend(|any| driver::cuGraphAddNode_v2(node, graph, after, data, count, any))
}

forward! {
    after enter;
    cudaStreamBeginCapture | cudaStreamBeginCapture_ptsz => cuStreamBeginCapture_v2(
        stream: Stream, mode: u32,
    );
    cudaStreamBeginCaptureToGraph | cudaStreamBeginCaptureToGraph_ptsz => cuStreamBeginCaptureToGraph(
        stream: Stream, graph: Graph, after: Passed, data: Passed, count: usize, mode: u32,
    );
    cudaStreamEndCapture | cudaStreamEndCapture_ptsz => cuStreamEndCapture(stream: Stream, graph: Passed);
    cudaStreamIsCapturing | cudaStreamIsCapturing_ptsz => cuStreamIsCapturing(
        stream: Stream, status: Passed,
    );
    cudaThreadExchangeStreamCaptureMode => cuThreadExchangeStreamCaptureMode(mode: Passed);

    cudaGraphCreate => cuGraphCreate(graph: Passed, flags: u32);
    cudaGraphDestroy => cuGraphDestroy(graph: Graph);
    cudaGraphClone => cuGraphClone(clone: Passed, original: Graph);
    cudaGraphGetId => cuGraphGetId(graph: Graph, id: Passed);
    cudaGraphDebugDotPrint => cuGraphDebugDotPrint(graph: Graph, path: Passed, flags: u32);
    cudaGraphGetNodes => cuGraphGetNodes(graph: Graph, nodes: Passed, count: Passed);
    cudaGraphGetRootNodes => cuGraphGetRootNodes(graph: Graph, nodes: Passed, count: Passed);
    cudaGraphDestroyNode => cuGraphDestroyNode(node: Node);
    cudaGraphNodeFindInClone => cuGraphNodeFindInClone(found: Passed, node: Node, clone: Graph);
    cudaGraphNodeGetType => cuGraphNodeGetType(node: Node, kind: Passed);
    cudaGraphNodeGetContainingGraph => cuGraphNodeGetContainingGraph(node: Node, graph: Passed);
    cudaGraphNodeGetLocalId => cuGraphNodeGetLocalId(node: Node, id: Passed);
    cudaGraphNodeGetToolsId => cuGraphNodeGetToolsId(node: Node, id: Passed);

    cudaGraphAddEmptyNode => cuGraphAddEmptyNode(node: Passed, graph: Graph, after: Passed, count: usize);
    cudaGraphAddHostNode => cuGraphAddHostNode(
        node: Passed, graph: Graph, after: Passed, count: usize, host: Passed,
    );
    cudaGraphAddChildGraphNode => cuGraphAddChildGraphNode(
        node: Passed, graph: Graph, after: Passed, count: usize, child: Graph,
    );
    cudaGraphAddEventRecordNode => cuGraphAddEventRecordNode(
        node: Passed, graph: Graph, after: Passed, count: usize, event: Event,
    );
    cudaGraphAddEventWaitNode => cuGraphAddEventWaitNode(
        node: Passed, graph: Graph, after: Passed, count: usize, event: Event,
    );
    cudaGraphAddMemAllocNode => cuGraphAddMemAllocNode(
        node: Passed, graph: Graph, after: Passed, count: usize, allocation: Passed,
    );
    cudaGraphAddMemFreeNode => cuGraphAddMemFreeNode(
        node: Passed, graph: Graph, after: Passed, count: usize, address: Address,
    );
    cudaGraphHostNodeGetParams => cuGraphHostNodeGetParams(node: Node, host: Passed);
    cudaGraphHostNodeSetParams => cuGraphHostNodeSetParams(node: Node, host: Passed);
    cudaGraphMemsetNodeGetParams => cuGraphMemsetNodeGetParams(node: Node, fill: Passed);
    cudaGraphMemsetNodeSetParams => cuGraphMemsetNodeSetParams(node: Node, fill: Passed);
    cudaGraphChildGraphNodeGetGraph => cuGraphChildGraphNodeGetGraph(node: Node, child: Passed);
    cudaGraphEventRecordNodeGetEvent => cuGraphEventRecordNodeGetEvent(node: Node, event: Passed);
    cudaGraphEventRecordNodeSetEvent => cuGraphEventRecordNodeSetEvent(node: Node, event: Event);
    cudaGraphEventWaitNodeGetEvent => cuGraphEventWaitNodeGetEvent(node: Node, event: Passed);
    cudaGraphEventWaitNodeSetEvent => cuGraphEventWaitNodeSetEvent(node: Node, event: Event);
    cudaGraphMemAllocNodeGetParams => cuGraphMemAllocNodeGetParams(node: Node, allocation: Passed);
    cudaGraphMemFreeNodeGetParams => cuGraphMemFreeNodeGetParams(node: Node, address: Passed);
    cudaGraphKernelNodeGetAttribute => cuGraphKernelNodeGetAttribute(
        node: Node, attribute: u32, value: Passed,
    );
    cudaGraphKernelNodeSetAttribute => cuGraphKernelNodeSetAttribute(
        node: Node, attribute: u32, value: Passed,
    );
    cudaGraphKernelNodeCopyAttributes => cuGraphKernelNodeCopyAttributes(to: Node, from: Node);

    cudaGraphInstantiate | cudaGraphInstantiateWithFlags => cuGraphInstantiateWithFlags(
        executable: Passed, graph: Graph, flags: u64,
    );
    cudaGraphInstantiateWithParams | cudaGraphInstantiateWithParams_ptsz => cuGraphInstantiateWithParams(
        executable: Passed, graph: Graph, params: Passed,
    );
    cudaGraphLaunch | cudaGraphLaunch_ptsz => cuGraphLaunch(executable: Executable, stream: Stream);
    cudaGraphUpload | cudaGraphUpload_ptsz => cuGraphUpload(executable: Executable, stream: Stream);
    cudaGraphExecDestroy => cuGraphExecDestroy(executable: Executable);
    cudaGraphExecGetFlags => cuGraphExecGetFlags(executable: Executable, flags: Passed);
    cudaGraphExecGetId => cuGraphExecGetId(executable: Executable, id: Passed);
    cudaGraphExecUpdate => cuGraphExecUpdate_v2(executable: Executable, graph: Graph, info: Passed);
    cudaGraphExecHostNodeSetParams => cuGraphExecHostNodeSetParams(
        executable: Executable, node: Node, host: Passed,
    );
    cudaGraphExecChildGraphNodeSetParams => cuGraphExecChildGraphNodeSetParams(
        executable: Executable, node: Node, child: Graph,
    );
    cudaGraphExecEventRecordNodeSetEvent => cuGraphExecEventRecordNodeSetEvent(
        executable: Executable, node: Node, event: Event,
    );
    cudaGraphExecEventWaitNodeSetEvent => cuGraphExecEventWaitNodeSetEvent(
        executable: Executable, node: Node, event: Event,
    );
    cudaGraphNodeSetEnabled => cuGraphNodeSetEnabled(executable: Executable, node: Node, is_enabled: u32);
    cudaGraphNodeGetEnabled => cuGraphNodeGetEnabled(executable: Executable, node: Node, is_enabled: Passed);

    cudaDeviceGraphMemTrim => cuDeviceGraphMemTrim(device: Device);
    cudaDeviceGetGraphMemAttribute => cuDeviceGetGraphMemAttribute(
        device: Device, attribute: u32, value: Passed,
    );
    cudaDeviceSetGraphMemAttribute => cuDeviceSetGraphMemAttribute(
        device: Device, attribute: u32, value: Passed,
    );
    cudaUserObjectCreate => cuUserObjectCreate(
        object: Passed, data: Passed, destructor: Passed, count: u32, flags: u32,
    );
    cudaUserObjectRetain => cuUserObjectRetain(object: Passed, count: u32);
    cudaUserObjectRelease => cuUserObjectRelease(object: Passed, count: u32);
    cudaGraphRetainUserObject => cuGraphRetainUserObject(
        graph: Graph, object: Passed, count: u32, flags: u32,
    );
    cudaGraphReleaseUserObject => cuGraphReleaseUserObject(graph: Graph, object: Passed, count: u32);
}
