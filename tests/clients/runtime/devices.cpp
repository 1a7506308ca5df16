#include "../check.cuh"

#include <cstring>
#include <thread>

// Declared in a header that the runtime's package lacks.
extern "C" cudaError_t cudaProfilerStart(), cudaProfilerStop();

static int attribute(cudaDeviceAttr name) {
    int value = -1;
    OK(cudaDeviceGetAttribute(&value, name, 0));
    return value;
}

static_assert(sizeof(cudaDeviceProp) == 1008 && sizeof(cudaFuncAttributes) == 144, "the sizes that the library fills");

static void properties() {
    struct {
        cudaDeviceProp p;
        int guard;
    } filled;
    memset(&filled, 0x55, sizeof filled);
    cudaDeviceProp &p = filled.p;
    OK(cudaGetDeviceProperties(&p, 0));
    EQUAL(filled.guard, 0x55555555);
    CHECK(strlen(p.name) > 0 && strlen(p.name) < 256);
    size_t free = 0, total = 0;
    OK(cudaMemGetInfo(&free, &total));
    CHECK(free > 0 && free <= total);
    EQUAL(p.totalGlobalMem, total);
    EQUAL(p.warpSize, 32);
    EQUAL(p.maxThreadsPerBlock, 1024);
    EQUAL(p.maxThreadsDim[2], 64);
    EQUAL(p.maxGridSize[0], 0x7fffffff);
    EQUAL(p.maxGridSize[1], 65535);
    EQUAL(p.sharedMemPerBlock, 48 << 10);
    EQUAL(p.totalConstMem, 64 << 10);

#define SAME(field, name) EQUAL(p.field, attribute(cudaDevAttr##name))
    SAME(regsPerBlock, MaxRegistersPerBlock);
    SAME(memPitch, MaxPitch);
    SAME(major, ComputeCapabilityMajor);
    SAME(minor, ComputeCapabilityMinor);
    SAME(textureAlignment, TextureAlignment);
    SAME(texturePitchAlignment, TexturePitchAlignment);
    SAME(multiProcessorCount, MultiProcessorCount);
    SAME(integrated, Integrated);
    SAME(canMapHostMemory, CanMapHostMemory);
    SAME(maxTexture3DAlt[2], MaxTexture3DDepthAlt);
    SAME(maxSurfaceCubemapLayered[1], MaxSurfaceCubemapLayeredLayers);
    SAME(surfaceAlignment, SurfaceAlignment);
    SAME(concurrentKernels, ConcurrentKernels);
    SAME(pciBusID, PciBusId);
    SAME(asyncEngineCount, AsyncEngineCount);
    SAME(unifiedAddressing, UnifiedAddressing);
    SAME(memoryBusWidth, GlobalMemoryBusWidth);
    SAME(l2CacheSize, L2CacheSize);
    SAME(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor);
    SAME(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor);
    SAME(regsPerMultiprocessor, MaxRegistersPerMultiprocessor);
    SAME(managedMemory, ManagedMemory);
    SAME(pageableMemoryAccess, PageableMemoryAccess);
    SAME(concurrentManagedAccess, ConcurrentManagedAccess);
    SAME(cooperativeLaunch, CooperativeLaunch);
    SAME(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
    SAME(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor);
    SAME(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock);
    SAME(hostRegisterSupported, HostRegisterSupported);
    SAME(memoryPoolsSupported, MemoryPoolsSupported);
    SAME(clusterLaunch, ClusterLaunch);
    SAME(deviceNumaId, NumaId);
    SAME(hostNumaId, HostNumaId);
    SAME(hostNumaMultinodeIpcSupported, HostNumaMultinodeIpcSupported);

    int device = -1;
    OK(cudaChooseDevice(&device, &p));
    EQUAL(device, 0);
    FAILS(cudaErrorInvalidDevice, cudaGetDeviceProperties(&p, 1));
    FAILS(cudaErrorInvalidValue, cudaGetDeviceProperties(nullptr, 0));
    FAILS(cudaErrorInvalidDevice, cudaDeviceGetAttribute(&device, cudaDevAttrWarpSize, 1));
    FAILS(cudaErrorInvalidValue, cudaDeviceGetAttribute(&device, (cudaDeviceAttr)0, 0));
}

static void selection() {
    int value = -1;
    OK(cudaGetDeviceCount(&value));
    EQUAL(value, 1);
    FAILS(cudaErrorInvalidValue, cudaGetDeviceCount(nullptr));
    OK(cudaGetDevice(&value));
    EQUAL(value, 0);
    OK(cudaSetValidDevices(&value, 1));
    value = 1;
    FAILS(cudaErrorInvalidDevice, cudaSetValidDevices(&value, 1));

    unsigned flags = 99;
    OK(cudaGetDeviceFlags(&flags));
    EQUAL(flags, cudaDeviceMapHost);
    OK(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync | cudaDeviceMapHost));
    OK(cudaSetDevice(0));
    OK(cudaGetDeviceFlags(&flags));
    EQUAL(flags, cudaDeviceScheduleBlockingSync | cudaDeviceMapHost);
    OK(cudaInitDevice(0, cudaDeviceScheduleYield, cudaInitDeviceFlagsAreValid));
    OK(cudaGetDeviceFlags(&flags));
    EQUAL(flags, cudaDeviceScheduleYield | cudaDeviceMapHost);
    FAILS(cudaErrorInvalidValue, cudaSetDeviceFlags(1 << 20));
    FAILS(cudaErrorInvalidDevice, cudaSetDevice(1));
    FAILS(cudaErrorInvalidDevice, cudaSetDevice(-1));
    FAILS(cudaErrorInvalidDevice, cudaInitDevice(1, 0, 0));

    OK(cudaDeviceCanAccessPeer(&value, 0, 0));
    EQUAL(value, 0);
    FAILS(cudaErrorInvalidDevice, cudaDeviceCanAccessPeer(&value, 0, 1));
    FAILS(cudaErrorInvalidDevice, cudaDeviceEnablePeerAccess(1, 0));
    FAILS(cudaErrorPeerAccessUnsupported, cudaDeviceEnablePeerAccess(0, 0));
    FAILS(cudaErrorInvalidDevice, cudaDeviceDisablePeerAccess(1));
    FAILS(cudaErrorInvalidDevice, cudaDeviceGetP2PAttribute(&value, cudaDevP2PAttrAccessSupported, 0, 1));

    char bus[32];
    OK(cudaDeviceGetPCIBusId(bus, sizeof bus, 0));
    value = -1;
    OK(cudaDeviceGetByPCIBusId(&value, bus));
    EQUAL(value, 0);
}

static void settings() {
    size_t limit = 0;
    OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 20));
    OK(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize));
    EQUAL(limit, 64 << 20);
    cudaFuncCache cache;
    OK(cudaDeviceSetCacheConfig(cudaFuncCachePreferShared));
    OK(cudaDeviceGetCacheConfig(&cache));
    EQUAL(cache, cudaFuncCachePreferShared);
    int version = 0;
    OK(cudaRuntimeGetVersion(&version));
    EQUAL(version / 1000, 13);
    OK(cudaDriverGetVersion(&version));
    EQUAL(version / 1000, 13);
    OK(cudaProfilerStart());
    OK(cudaProfilerStop());
    cudaChannelFormatDesc channels = cudaCreateChannelDesc<short2>();
    CHECK(channels.x == 16 && channels.y == 16 && channels.w == 0 && channels.f == cudaChannelFormatKindSigned);
}

static void last_error() {
    EQUAL(cudaSetDevice(7), cudaErrorInvalidDevice);
    OK(cudaDeviceSynchronize());
    std::thread([] { OK(cudaPeekAtLastError()); }).join();
    EQUAL(cudaPeekAtLastError(), cudaErrorInvalidDevice);
    EQUAL(cudaGetDeviceCount(nullptr), cudaErrorInvalidValue);
    EQUAL(cudaGetLastError(), cudaErrorInvalidValue);
    OK(cudaGetLastError());

    CHECK(strcmp(cudaGetErrorString(cudaSuccess), "no error") == 0);
    CHECK(strcmp(cudaGetErrorString(cudaErrorInvalidValue), "invalid argument") == 0);
    CHECK(strcmp(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory") == 0);
    CHECK(strcmp(cudaGetErrorName((cudaError_t)4321), "unrecognized error code") == 0);
    CHECK(strcmp(cudaGetErrorString((cudaError_t)4321), "unrecognized error code") == 0);
}

void devices() {
    selection();
    properties();
    settings();
    last_error();
}
