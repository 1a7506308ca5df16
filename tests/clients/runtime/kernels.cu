#include "../check.cuh"

#include <cassert>
#include <cstring>

__constant__ int table[4] = {1, 2, 3, 4};
__device__ int counter = 10;
__managed__ int total = 100;
static int not_a_symbol;

extern "C" __global__ void add(int *out, char small, long long large) { *out += small + large; }
__global__ void use_symbols() { total += counter += table[3]; }
__global__ void __launch_bounds__(64) bounded() {}
__global__ void fail(bool by_trap) {
    if (by_trap) __trap();
    assert(threadIdx.x != 1);
}

__global__ void stage(int *out, int last) {
    __shared__ int fixed[100];
    extern __shared__ int sized[];
    fixed[threadIdx.x] = 1;
    sized[last - threadIdx.x] = 2;
    __syncthreads();
    if (threadIdx.x == 0) *out = fixed[last % 2] + sized[last - 1];
}

void symbols() {
    int value = 40, *address;
    size_t size;
    EQUAL(total, 100);
    OK(cudaMemcpyToSymbol(table, &value, 4, 12));
    LAUNCH(cudaSuccess, use_symbols<<<1, 1>>>());
    OK(cudaMemcpyFromSymbol(&value, counter, 4));
    EQUAL(value, 50);
    EQUAL(total, 150);
    OK(cudaGetSymbolSize(&size, table));
    EQUAL(size, 16);
    OK(cudaGetSymbolAddress((void **)&address, table));
    EQUAL(read_back(address + 1), 2);
    FAILS(cudaErrorInvalidValue, cudaFree(address));
    OK(cudaMemcpyToSymbolAsync(counter, address + 2, 4, 0, cudaMemcpyDeviceToDevice));
    OK(cudaMemcpyFromSymbolAsync(&value, counter, 4, 0, cudaMemcpyDefault));
    OK(cudaDeviceSynchronize());
    EQUAL(value, 3);
    OK(cudaMemcpyToSymbol(total, &value, 4));
    OK(cudaDeviceSynchronize());
    EQUAL(total, 3);
    OK(cudaGetSymbolAddress((void **)&address, total));
    EQUAL(address, &total);
    cudaPointerAttributes attributes;
    OK(cudaPointerGetAttributes(&attributes, &total));
    EQUAL(attributes.type, cudaMemoryTypeManaged);

    FAILS(cudaErrorInvalidValue, cudaMemcpyToSymbol(table, &value, 4, 13));
    FAILS(cudaErrorInvalidValue, cudaMemcpyFromSymbol(&value, table, 4, (size_t)-2));
    FAILS(cudaErrorInvalidMemcpyDirection, cudaMemcpyToSymbol(table, &value, 4, 0, cudaMemcpyDeviceToHost));
    FAILS(cudaErrorInvalidMemcpyDirection, cudaMemcpyFromSymbol(&value, table, 4, 0, cudaMemcpyHostToDevice));
    FAILS(cudaErrorInvalidSymbol, cudaMemcpyToSymbol(not_a_symbol, &value, 4));
    FAILS(cudaErrorInvalidSymbol, cudaGetSymbolSize(&size, "table"));
    OK(cudaMemcpyToSymbol(not_a_symbol, &value, 0));
}

static int launched_within(int *out) {
    add<<<1, 1>>>(out, 1, 0);
    return 2;
}

static void forms(int *out) {
    char small = 1;
    long long large = 10;
    void *arguments[] = {&out, &small, &large};
    cudaKernel_t kernel;
    OK(cudaGetKernel(&kernel, add));
    OK(cudaLaunchKernel(add, 1, 1, arguments));
    OK(cudaLaunchKernel((const void *)kernel, 1, 1, arguments, 0, nullptr));
    OK(cudaLaunchCooperativeKernel(add, 1, 1, arguments));
    cudaLaunchAttribute cooperative{cudaLaunchAttributeCooperative};
    cooperative.val.cooperative = 1;
    cudaLaunchConfig_t config{1, 1, 0, nullptr, &cooperative, 1};
    OK(cudaLaunchKernelEx(&config, add, out, small, large));
    LAUNCH(cudaSuccess, add<<<1, 1>>>(out, launched_within(out), 0));
    EQUAL(read_back(out), 47);

    FAILS(cudaErrorInvalidResourceHandle, cudaLaunchKernel(launched_within, 1, 1, arguments));
    FAILS(cudaErrorInvalidDeviceFunction, cudaLaunchKernel((const void *)nullptr, 1, 1, arguments, 0, nullptr));
    FAILS(cudaErrorInvalidDeviceFunction, cudaGetKernel(&kernel, launched_within));
    FAILS(cudaErrorInvalidValue, cudaLaunchKernel(add, 1, 1, nullptr));
    FAILS(cudaErrorCooperativeLaunchTooLarge, cudaLaunchCooperativeKernel(add, 1 << 20, 1024, arguments));
    config.blockDim = 2048;
    FAILS(cudaErrorInvalidValue, cudaLaunchKernelEx(&config, add, out, small, large));
}

static void limits(int *out) {
    LAUNCH(cudaErrorInvalidValue, add<<<0, 1>>>(out, 0, 0));
    LAUNCH(cudaErrorInvalidValue, add<<<1, 0>>>(out, 0, 0));
    LAUNCH(cudaErrorInvalidValue, add<<<1, 1025>>>(out, 0, 0));
    LAUNCH(cudaErrorInvalidValue, add<<<1, dim3(1, 1, 65)>>>(out, 0, 0));
    LAUNCH(cudaErrorInvalidValue, add<<<dim3(1, 65536), 1>>>(out, 0, 0));
    LAUNCH(cudaErrorInvalidValue, add<<<1, 1, size_t(1) << 32>>>(out, 0, 0));
    LAUNCH(cudaErrorInvalidValue, bounded<<<1, 65>>>());
    LAUNCH(cudaErrorInvalidValue, stage<<<1, 2, 64 << 10>>>(out, 16383));
    OK(cudaFuncSetAttribute(stage, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10));
    LAUNCH(cudaSuccess, stage<<<1, 2, 64 << 10>>>(out, 16383));
    EQUAL(read_back(out), 3);
    FAILS(cudaErrorInvalidValue, cudaFuncSetAttribute(stage, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
}

static void reflection() {
    cudaFuncAttributes attributes;
    OK(cudaFuncSetAttribute(stage, cudaFuncAttributePreferredSharedMemoryCarveout, 50));
    OK(cudaFuncSetCacheConfig(stage, cudaFuncCachePreferL1));
    OK(cudaFuncGetAttributes(&attributes, stage));
    EQUAL(attributes.sharedSizeBytes, 400);
    EQUAL(attributes.localSizeBytes, 0);
    EQUAL(attributes.maxThreadsPerBlock, 1024);
    EQUAL(attributes.ptxVersion, 75);
    EQUAL(attributes.maxDynamicSharedSizeBytes, 64 << 10);
    EQUAL(attributes.preferredShmemCarveout, 50);
    CHECK(attributes.numRegs > 0 && attributes.binaryVersion >= 75);
    OK(cudaFuncGetAttributes(&attributes, bounded));
    EQUAL(attributes.maxThreadsPerBlock, 64);
    FAILS(cudaErrorInvalidResourceHandle, cudaFuncGetAttributes(&attributes, launched_within));

    const char *name = "";
    size_t offset, size;
    OK(cudaFuncGetName(&name, (const void *)add));
    CHECK(strcmp(name, "add") == 0);
    OK(cudaFuncGetParamInfo((const void *)add, 2, &offset, &size));
    CHECK(offset == 16 && size == 8);
    FAILS(cudaErrorInvalidValue, cudaFuncGetParamInfo((const void *)add, 3, &offset, &size));

    int blocks = 0, grid = 0, block = 0;
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 256, 0));
    CHECK(blocks > 0);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 256, 1 << 20));
    EQUAL(blocks, 0);
    OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, bounded));
    CHECK(grid > 0 && block == 64);
    OK(cudaOccupancyAvailableDynamicSMemPerBlock(&size, add, 1, 32));
    EQUAL(size, 48 << 10);
}

void launches() {
    int *out = managed<int>(1);
    forms(out);
    limits(out);
    reflection();
}

void reset() {
    int value = 0, *memory;
    OK(cudaDeviceReset());
    OK(cudaMalloc(&memory, 4));
    LAUNCH(cudaSuccess, use_symbols<<<1, 1>>>());
    OK(cudaDeviceSynchronize());
    EQUAL(total, 114);
    OK(cudaDeviceReset());
    FAILS(cudaErrorInvalidValue, cudaFree(memory));
    OK(cudaMemcpyFromSymbol(&value, counter, 4));
    EQUAL(value, 10);
    total = 5;
    LAUNCH(cudaSuccess, use_symbols<<<1, 1>>>());
    OK(cudaDeviceSynchronize());
    EQUAL(total, 19);
}

// A kernel's failure shows at the next wait, and then in every call that needs the context.
static void fails_for_good(bool by_trap, cudaError_t error) {
    int *memory, value;
    LAUNCH(cudaSuccess, fail<<<1, 2>>>(by_trap));
    FAILS(error, cudaDeviceSynchronize());
    OK(cudaPeekAtLastError());
    FAILS(error, cudaMalloc(&memory, 4));
    FAILS(error, cudaStreamSynchronize(nullptr));
    FAILS(error, cudaMemcpyFromSymbol(&value, counter, 4));
    LAUNCH(error, bounded<<<1, 1>>>());
    FAILS(error, cudaFree(nullptr));
    OK(cudaSetDevice(0));
    OK(cudaGetDevice(&value));
    OK(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 0));
    OK(cudaDeviceReset());
}

void trap() { fails_for_good(true, cudaErrorLaunchFailure); }
void assertion() { fails_for_good(false, cudaErrorAssert); }
