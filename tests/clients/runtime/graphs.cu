#include "../check.cuh"

__device__ int offset;

__global__ void scale(int *values, int factor) { values[threadIdx.x] = values[threadIdx.x] * factor + offset; }

static void run(cudaGraphExec_t executable) {
    OK(cudaGraphLaunch(executable, cudaStreamPerThread));
    OK(cudaStreamSynchronize(cudaStreamPerThread));
}

static cudaGraph_t captured(int *values, int factor) {
    cudaStream_t stream;
    cudaGraph_t graph = nullptr;
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMemsetAsync(values, 1, 1, stream));
    scale<<<1, 2, 0, stream>>>(values, factor);
    OK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static void capture_and_update() {
    int *values = managed<int>(2);
    cudaGraph_t graph = captured(values, 5);
    cudaGraphExec_t executable;
    cudaGraphExecUpdateResultInfo info;
    cudaGraphNode_t nodes[2];
    cudaKernelNodeParams kernel;
    size_t count = 2;
    OK(cudaGraphInstantiate(&executable, graph, 0));
    run(executable);
    EQUAL(values[0], 5);
    OK(cudaGraphExecUpdate(executable, captured(values, 7), &info));
    run(executable);
    EQUAL(values[0], 7);
    OK(cudaGraphGetNodes(graph, nodes, &count));
    OK(cudaGraphKernelNodeGetParams(nodes[1], &kernel));
    CHECK(kernel.func == (void *)scale && *(int *)kernel.kernelParams[1] == 5);
    *(int *)(kernel.kernelParams = new void *[2]{&values, new int})[1] = 9;
    OK(cudaGraphExecKernelNodeSetParams(executable, nodes[1], &kernel));
    run(executable);
    EQUAL(values[0], 9);
}

static void construct() {
    int *values, factor = 2, start[] = {10, 20}, result[2], added = 3;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t inputs[2], kernel, download;
    cudaMemcpy3DParms copy;
    void *args[] = {&values, &factor};
    cudaGraphNodeParams any = {cudaGraphNodeTypeKernel};
    any.kernel.func = (void *)scale, any.kernel.gridDim = 1, any.kernel.blockDim = 2, any.kernel.kernelParams = args;
    OK(cudaMalloc(&values, sizeof start));
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddMemcpyNode1D(&inputs[0], graph, nullptr, 0, values, start, sizeof start, cudaMemcpyHostToDevice));
    OK(cudaGraphAddMemcpyNodeToSymbol(&inputs[1], graph, nullptr, 0, offset, &added, 4, 0, cudaMemcpyHostToDevice));
    OK(cudaGraphAddNode(&kernel, graph, inputs, nullptr, 2, &any));
    OK(cudaGraphAddMemcpyNode1D(&download, graph, &kernel, 1, result, values, sizeof result, cudaMemcpyDeviceToHost));
    OK(cudaGraphMemcpyNodeGetParams(download, &copy));
    CHECK(copy.kind == cudaMemcpyDeviceToHost && copy.dstPtr.ptr == result && copy.extent.width == sizeof result);
    OK(cudaGraphInstantiate(&executable, graph, 0));
    start[1] = 30;
    run(executable);
    CHECK(result[0] == 23 && result[1] == 63);
}

__global__ void double_up_to(int *value, int limit, cudaGraphConditionalHandle goes_on) {
    cudaGraphSetConditional(goes_on, (*value *= 2) < limit);
}

static void loop() {
    int *value = managed<int>(1);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    cudaGraphNodeParams any = {cudaGraphNodeTypeConditional};
    any.conditional.type = cudaGraphCondTypeWhile, any.conditional.size = 1;
    OK(cudaStreamCreate(&stream));
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphConditionalHandleCreate(&any.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
    OK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &any));
    cudaGraph_t body = any.conditional.phGraph_out[0];
    OK(cudaStreamBeginCaptureToGraph(stream, body, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
    double_up_to<<<1, 1, 0, stream>>>(value, 100, any.conditional.handle);
    OK(cudaStreamEndCapture(stream, nullptr));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    *value = 3;
    run(executable);
    EQUAL(*value, 192);
}

void graphs() {
    capture_and_update();
    construct();
    loop();
}
