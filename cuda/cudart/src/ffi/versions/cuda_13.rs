//! CUDA 13 gave the plain names to the newest forms.

use crate::context::enter;
use crate::ffi::device::describe;
use crate::ffi::graph::add_node;
use crate::graph::AnyNode;
use crate::properties::DeviceProperties;
use crate::types::{Address, Device, Graph, Location, Node, Out, Passed, Stream};

calls! {
    fn cudaGetDeviceProperties(properties: Out<DeviceProperties>, device: Device) {
        describe(properties, device)
    }

    fn cudaGraphAddNode(node: Passed, graph: Graph, after: Passed, data: Passed, count: usize, any: Out<AnyNode>) {
        add_node(node, graph, after, data, count, any)
    }
}

forward! {
    after enter;
    cudaStreamGetCaptureInfo | cudaStreamGetCaptureInfo_ptsz => cuStreamGetCaptureInfo_v3(
        stream: Stream, status: Passed, id: Passed, graph: Passed, nodes: Passed, data: Passed, count: Passed,
    );
    cudaStreamUpdateCaptureDependencies | cudaStreamUpdateCaptureDependencies_ptsz
        => cuStreamUpdateCaptureDependencies_v2(
            stream: Stream, nodes: Passed, data: Passed, count: usize, flags: u32,
        );
    cudaGraphGetEdges => cuGraphGetEdges_v2(
        graph: Graph, from: Passed, to: Passed, data: Passed, count: Passed,
    );
    cudaGraphNodeGetDependencies => cuGraphNodeGetDependencies_v2(
        node: Node, nodes: Passed, data: Passed, count: Passed,
    );
    cudaGraphNodeGetDependentNodes => cuGraphNodeGetDependentNodes_v2(
        node: Node, nodes: Passed, data: Passed, count: Passed,
    );
    cudaGraphAddDependencies => cuGraphAddDependencies_v2(
        graph: Graph, from: Passed, to: Passed, data: Passed, count: usize,
    );
    cudaGraphRemoveDependencies => cuGraphRemoveDependencies_v2(
        graph: Graph, from: Passed, to: Passed, data: Passed, count: usize,
    );
    cudaMemAdvise => cuMemAdvise_v2(start: Address, size: usize, advice: u32, location: Location);
    cudaMemPrefetchAsync | cudaMemPrefetchAsync_ptsz => cuMemPrefetchAsync_v2(
        start: Address, size: usize, location: Location, flags: u32, stream: Stream,
    );
    cudaMemcpyBatchAsync | cudaMemcpyBatchAsync_ptsz => cuMemcpyBatchAsync_v2(
        targets: Passed, sources: Passed, sizes: Passed, count: usize, attributes: Passed, starts: Passed, attribute_count: usize, stream: Stream,
    );
}
