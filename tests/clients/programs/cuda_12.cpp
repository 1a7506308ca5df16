// What differs in CUDA 12's runtime, compiled against its headers and linked against NVIDIA's library.
#include "../check.cuh"

#include <cstring>

static_assert(CUDART_VERSION / 1000 == 12);

// The call fills the structure, and nothing after it.
template <typename T, typename Call> T filled(Call call) {
    struct {
        T value;
        char after[64];
    } guarded;
    memset(&guarded, 0x5a, sizeof guarded);
    OK(call(&guarded.value));
    for (char byte : guarded.after) EQUAL(byte, 0x5a);
    return guarded.value;
}

static int attribute(cudaDeviceAttr which) {
    return filled<int>([=](int *value) { return cudaDeviceGetAttribute(value, which, 0); });
}

// Its descriptions of resources and views end before CUDA 13's.
static void textures() {
    cudaChannelFormatDesc format = cudaCreateChannelDesc<uchar4>();
    cudaResourceDesc resource = {cudaResourceTypeArray};
    OK(cudaMalloc3DArray(&resource.res.array.array, &format, {4, 2, 3}, cudaArrayLayered));
    cudaTextureDesc sampling = {{cudaAddressModeBorder}, cudaFilterModeLinear, cudaReadModeNormalizedFloat, 1, {1, 2}};
    cudaResourceViewDesc view = {cudaResViewFormatUnsignedChar4, 4, 2, 3, 0, 0, 1, 2};
    cudaTextureObject_t texture;
    OK(cudaCreateTextureObject(&texture, &resource, &sampling, &view));
    auto source = filled<cudaResourceDesc>([=](auto *it) { return cudaGetTextureObjectResourceDesc(it, texture); });
    CHECK(source.resType == resource.resType && source.res.array.array == resource.res.array.array);
    auto modes = filled<cudaTextureDesc>([=](auto *it) { return cudaGetTextureObjectTextureDesc(it, texture); });
    CHECK(!memcmp(&modes, &sampling, sizeof modes));
    view = filled<cudaResourceViewDesc>([=](auto *it) { return cudaGetTextureObjectResourceViewDesc(it, texture); });
    CHECK(view.width == 4 && view.firstLayer == 1 && view.lastLayer == 2);
    OK(cudaDestroyTextureObject(texture));
    OK(cudaFreeArray(resource.res.array.array));
}

int main() {
    EQUAL(filled<int>(cudaRuntimeGetVersion) / 1000, 12);
    auto device = filled<cudaDeviceProp>([](auto *it) { return cudaGetDeviceProperties(it, 0); });
    EQUAL(device.clockRate, attribute(cudaDevAttrClockRate));
    EQUAL(device.major, attribute(cudaDevAttrComputeCapabilityMajor));
    EQUAL(device.deviceOverlap, attribute(cudaDevAttrGpuOverlap));
    EQUAL(device.multiProcessorCount, attribute(cudaDevAttrMultiProcessorCount));
    EQUAL(device.canMapHostMemory, attribute(cudaDevAttrCanMapHostMemory));
    EQUAL(device.concurrentKernels, attribute(cudaDevAttrConcurrentKernels));
    EQUAL(device.memoryClockRate, attribute(cudaDevAttrMemoryClockRate));
    EQUAL(device.l2CacheSize, attribute(cudaDevAttrL2CacheSize));
    EQUAL(device.singleToDoublePrecisionPerfRatio, attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio));
    EQUAL(device.cooperativeLaunch, attribute(cudaDevAttrCooperativeLaunch));
    EQUAL(device.sharedMemPerBlockOptin, attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
    EQUAL(device.memoryPoolsSupported, attribute(cudaDevAttrMemoryPoolsSupported));
    EQUAL(device.clusterLaunch, attribute(cudaDevAttrClusterLaunch));

    int *values = managed<int>(2);
    auto pointer = filled<cudaPointerAttributes>([=](auto *it) { return cudaPointerGetAttributes(it, values); });
    CHECK(pointer.type == cudaMemoryTypeManaged && pointer.hostPointer == values);
    OK(cudaMemPrefetchAsync(values, 8, cudaCpuDeviceId));
    OK(cudaMemAdvise(values, 8, cudaMemAdviseSetPreferredLocation, 0));
    FAILS(cudaErrorInvalidConfiguration, cudaLaunchKernel((void *)attribute, 1, 2048, nullptr, 0, nullptr));

    cudaStream_t stream;
    cudaStreamCaptureStatus status;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t added, from, to;
    const cudaGraphNode_t *frontier;
    size_t count = 0;
    cudaGraphNodeParams fill = {cudaGraphNodeTypeMemset};
    fill.memset = {values + 1, 0, 7, 4, 1, 1};
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMemsetAsync(values, 1, 8, stream));
    OK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &frontier, &count));
    OK(cudaGraphAddNode(&added, graph, frontier, count, &fill));
    OK(cudaStreamUpdateCaptureDependencies(stream, &added, 1, cudaStreamSetCaptureDependencies));
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphGetEdges(graph, &from, &to, &count));
    CHECK(count == 1 && to == added);
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaThreadSynchronize());
    CHECK(values[0] == 0x01010101 && values[1] == 7);
    textures();
    return finish();
}
