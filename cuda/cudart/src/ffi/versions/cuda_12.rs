//! CUDA 12 has the old forms under the plain names, and the new ones under numbered names.

use crate::context::enter;
use crate::error::Error;
use crate::ffi::device::describe;
use crate::ffi::device::reset;
use crate::ffi::graph::add_node;
use crate::graph::AnyNode;
use crate::properties::DeviceProperties;
use crate::types::{Address, Device, Event, Graph, Location, Node, Out, Passed, Stream, required};
use std::mem::MaybeUninit;

calls! {
    fn cudaGetDeviceProperties_v2(properties: Out<DeviceProperties>, device: Device) {
        describe(properties, device)
    }

    /// Programs find this name at run time, and may have room only for the fields of CUDA 11.
    fn cudaGetDeviceProperties(properties: Out<[MaybeUninit<u8>; DeviceProperties::SIZE_IN_CUDA_11]>, device: Device) {
        let properties = required(properties)?;
        crate::context::check_device(device)?;
        *properties = DeviceProperties::of(device)?.as_in_cuda_11();
        Ok(())
    }

    fn cudaGraphAddNode(node: Passed, graph: Graph, after: Passed, count: usize, any: Out<AnyNode>) {
        add_node(node, graph, after, Passed::NULL, count, any)
    }

    fn cudaGraphAddNode_v2(node: Passed, graph: Graph, after: Passed, data: Passed, count: usize, any: Out<AnyNode>) {
        add_node(node, graph, after, data, count, any)
    }

    fn cudaThreadExit() {
        reset()
    }

    /// They convert for devices that have no doubles.
    fn cudaSetDoubleForDevice | cudaSetDoubleForHost(_value: Passed) {
        Ok(())
    }

    fn cudaLaunchCooperativeKernelMultiDevice | cudaSignalExternalSemaphoresAsync_v2
        | cudaSignalExternalSemaphoresAsync_v2_ptsz | cudaWaitExternalSemaphoresAsync_v2
        | cudaWaitExternalSemaphoresAsync_v2_ptsz()
    {
        Err(Error::NotSupported)
    }
}

forward! {
    after enter;
    cudaStreamGetCaptureInfo | cudaStreamGetCaptureInfo_ptsz => cuStreamGetCaptureInfo(
        stream: Stream, status: Passed, id: Passed,
    );
    cudaStreamGetCaptureInfo_v2 | cudaStreamGetCaptureInfo_v2_ptsz => cuStreamGetCaptureInfo_v2(
        stream: Stream, status: Passed, id: Passed, graph: Passed, nodes: Passed, count: Passed,
    );
    cudaStreamGetCaptureInfo_v3 | cudaStreamGetCaptureInfo_v3_ptsz => cuStreamGetCaptureInfo_v3(
        stream: Stream, status: Passed, id: Passed, graph: Passed, nodes: Passed, data: Passed, count: Passed,
    );
    cudaStreamUpdateCaptureDependencies | cudaStreamUpdateCaptureDependencies_ptsz
        => cuStreamUpdateCaptureDependencies(
            stream: Stream, nodes: Passed, count: usize, flags: u32,
        );
    cudaStreamUpdateCaptureDependencies_v2 | cudaStreamUpdateCaptureDependencies_v2_ptsz
        => cuStreamUpdateCaptureDependencies_v2(
            stream: Stream, nodes: Passed, data: Passed, count: usize, flags: u32,
        );
    cudaGraphGetEdges => cuGraphGetEdges(graph: Graph, from: Passed, to: Passed, count: Passed);
    cudaGraphGetEdges_v2 => cuGraphGetEdges_v2(
        graph: Graph, from: Passed, to: Passed, data: Passed, count: Passed,
    );
    cudaGraphNodeGetDependencies => cuGraphNodeGetDependencies(node: Node, nodes: Passed, count: Passed);
    cudaGraphNodeGetDependencies_v2 => cuGraphNodeGetDependencies_v2(
        node: Node, nodes: Passed, data: Passed, count: Passed,
    );
    cudaGraphNodeGetDependentNodes => cuGraphNodeGetDependentNodes(node: Node, nodes: Passed, count: Passed);
    cudaGraphNodeGetDependentNodes_v2 => cuGraphNodeGetDependentNodes_v2(
        node: Node, nodes: Passed, data: Passed, count: Passed,
    );
    cudaGraphAddDependencies => cuGraphAddDependencies(graph: Graph, from: Passed, to: Passed, count: usize);
    cudaGraphAddDependencies_v2 => cuGraphAddDependencies_v2(
        graph: Graph, from: Passed, to: Passed, data: Passed, count: usize,
    );
    cudaGraphRemoveDependencies => cuGraphRemoveDependencies(
        graph: Graph, from: Passed, to: Passed, count: usize,
    );
    cudaGraphRemoveDependencies_v2 => cuGraphRemoveDependencies_v2(
        graph: Graph, from: Passed, to: Passed, data: Passed, count: usize,
    );

    cudaMemAdvise => cuMemAdvise(start: Address, size: usize, advice: u32, device: Device);
    cudaMemAdvise_v2 => cuMemAdvise_v2(start: Address, size: usize, advice: u32, location: Location);
    cudaMemPrefetchAsync | cudaMemPrefetchAsync_ptsz => cuMemPrefetchAsync(
        start: Address, size: usize, device: Device, stream: Stream,
    );
    cudaMemPrefetchAsync_v2 | cudaMemPrefetchAsync_v2_ptsz => cuMemPrefetchAsync_v2(
        start: Address, size: usize, location: Location, flags: u32, stream: Stream,
    );
    cudaMemcpyBatchAsync | cudaMemcpyBatchAsync_ptsz => cuMemcpyBatchAsync(
        targets: Passed, sources: Passed, sizes: Passed, count: usize, attributes: Passed, starts: Passed, attribute_count: usize, failed: Passed, stream: Stream,
    );
    cudaEventElapsedTime_v2 => cuEventElapsedTime_v2(milliseconds: Passed, start: Event, end: Event);

    cudaThreadSynchronize => cuCtxSynchronize();
    cudaThreadGetLimit => cuCtxGetLimit(value: Passed, limit: u32);
    cudaThreadSetLimit => cuCtxSetLimit(limit: u32, value: usize);
    cudaThreadGetCacheConfig => cuCtxGetCacheConfig(config: Passed);
    cudaThreadSetCacheConfig => cuCtxSetCacheConfig(config: u32);
}
