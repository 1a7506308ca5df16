// Arrays, their copies, and texture and surface objects.
#include "../check.cuh"

#include <cstring>
#include <numeric>
#include <vector>

namespace {

__global__ void sample(cudaTextureObject_t texture, float x, float y, int layer, float level, float *out) {
    *out = tex2DLayeredLod<float>(texture, x, y, layer, level);
}

__global__ void fetch(cudaTextureObject_t texture, int index, float *out) {
    *out = tex1Dfetch<float2>(texture, index).y;
}

__global__ void number(cudaSurfaceObject_t surface, int first) {
    int x = threadIdx.x, y = threadIdx.y, layer = blockIdx.x;
    surf2DLayeredwrite(float(first + 100 * layer + 10 * y + x), surface, 4 * x, y, layer);
}

cudaResourceDesc resource_of(cudaArray_t array) {
    cudaResourceDesc resource = {};
    resource.res.array.array = array;
    return resource;
}

void copies_of_arrays() {
    std::vector<short> numbers(30), found(30);
    std::iota(numbers.begin(), numbers.end(), 0);
    cudaChannelFormatDesc format = cudaCreateChannelDesc<short>(), known;
    cudaArray_t volume, plane;
    OK(cudaMalloc3DArray(&volume, &format, {5, 3, 2}));
    OK(cudaMallocArray(&plane, &format, 3, 4));
    cudaExtent extent;
    OK(cudaArrayGetInfo(&known, &extent, nullptr, plane));
    CHECK(!memcmp(&known, &format, sizeof known) && extent.width == 3 && extent.height == 4 && extent.depth == 0);

    // With an array, widths and its own columns count texels.
    cudaMemcpy3DParms in = {}, out = {};
    in.srcPtr = {numbers.data(), 10, 5, 3}, in.dstArray = volume, in.extent = {5, 3, 2};
    in.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&in));
    out.srcArray = volume, out.srcPos = {2, 1, 1}, out.dstArray = plane, out.extent = {3, 2, 1};
    out.kind = cudaMemcpyDeviceToDevice;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddMemcpyNode(&node, graph, nullptr, 0, &out));
    OK(cudaGraphMemcpyNodeGetParams(node, &in));
    CHECK(in.srcArray == volume && in.srcPos.x == 2 && in.extent.width == 3 && in.kind == out.kind);
    OK(cudaMemcpy3DAsync(&out));

    // The older copies go on from row to row.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    OK(cudaMemcpyToArray(plane, 4, 1, numbers.data(), 12, cudaMemcpyHostToDevice));
    OK(cudaMemcpy2DFromArray(found.data(), 6, plane, 0, 0, 6, 4, cudaMemcpyDeviceToHost));
    const short expected[] = {22, 23, 24, 27, 28, 0, 1, 2, 3, 4, 5};
    CHECK(!memcmp(found.data(), expected, sizeof expected));

    FAILS(cudaErrorInvalidValue, cudaMemcpy2DToArray(plane, 2, 0, found.data(), 6, 6, 1, cudaMemcpyDefault));
    FAILS(cudaErrorInvalidMemcpyDirection,
          cudaMemcpy2DToArray(plane, 0, 0, found.data(), 6, 6, 1, cudaMemcpyDeviceToHost));
    cudaResourceDesc resource = resource_of(plane);
    cudaTextureDesc sampling = {};
    sampling.filterMode = cudaFilterModeLinear;
    cudaTextureObject_t texture;
    FAILS(cudaErrorInvalidFilterSetting, cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    OK(cudaFreeArray(volume));
    OK(cudaFreeArray(plane));
    OK(cudaFreeArray(nullptr));
    format = cudaCreateChannelDesc(8, 8, 8, 0, cudaChannelFormatKindUnsigned);
    FAILS(cudaErrorInvalidChannelDescriptor, cudaMallocArray(&plane, &format, 1, 1));
    format = cudaCreateChannelDesc(8, 0, 0, 0, cudaChannelFormatKindUnsignedNormalized8X4);
    FAILS(cudaErrorInvalidChannelDescriptor, cudaMallocArray(&plane, &format, 1, 1));
}

void mipmaps(float *out) {
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypeMipmappedArray;
    OK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, {4, 4, 3}, 3, cudaArrayLayered));
    for (int index = 0; index < 3; index++) {
        cudaArray_t level;
        OK(cudaGetMipmappedArrayLevel(&level, resource.res.mipmap.mipmap, index));
        cudaResourceDesc part = resource_of(level);
        cudaSurfaceObject_t surface;
        OK(cudaCreateSurfaceObject(&surface, &part));
        number<<<3, dim3(4 >> index, 4 >> index)>>>(surface, 1000 * index);
        // The launch may still be pending.
        OK(cudaDestroySurfaceObject(surface));
    }
    cudaTextureDesc sampling = {}, known;
    sampling.normalizedCoords = 1, sampling.mipmapFilterMode = cudaFilterModeLinear;
    sampling.maxMipmapLevelClamp = 2;
    cudaResourceViewDesc view = {cudaResViewFormatFloat1, 4, 4, 3, 1, 2, 1, 2};
    cudaTextureObject_t whole, part;
    OK(cudaCreateTextureObject(&whole, &resource, &sampling, nullptr));
    OK(cudaCreateTextureObject(&part, &resource, &sampling, &view));
    OK(cudaGetTextureObjectTextureDesc(&known, part));
    CHECK(!memcmp(&known, &sampling, sizeof known));
    sample<<<1, 1>>>(whole, 1.875f, 0.125f, 2, 0.5f, out);
    EQUAL(read_back(out), (203 + 1201) / 2);
    sample<<<1, 1>>>(part, 0.75f, 0.75f, 0, 0, out);
    EQUAL(read_back(out), 1111);
    OK(cudaDestroyTextureObject(whole));
    OK(cudaDestroyTextureObject(part));
    OK(cudaFreeMipmappedArray(resource.res.mipmap.mipmap));
}

void linear_memory(float *out) {
    unsigned char *bytes = managed<unsigned char>(8);
    bytes[3] = bytes[5] = 255;
    cudaResourceDesc resource = {}, known;
    resource.resType = cudaResourceTypeLinear;
    resource.res.linear = {bytes, cudaCreateChannelDesc<uchar2>(), 4};
    cudaTextureDesc sampling = {};
    sampling.readMode = cudaReadModeNormalizedFloat;
    cudaTextureObject_t texture;
    OK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    OK(cudaGetTextureObjectResourceDesc(&known, texture));
    CHECK(known.res.linear.devPtr == bytes && known.res.linear.desc.y == 8 && known.res.linear.sizeInBytes == 4);
    for (int index : {1, 2}) {
        fetch<<<1, 1>>>(texture, index, out);
        EQUAL(read_back(out), index == 1);
    }
    OK(cudaDestroyTextureObject(texture));
}

} // namespace

void textures() {
    float *out = managed<float>(1);
    copies_of_arrays();
    mipmaps(out);
    linear_memory(out);
}
