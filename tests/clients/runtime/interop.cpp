#include "../check.cuh"

#include <cstring>
#include <cuda.h>

extern "C" void add(int *, char, long long);

static const char source[] = R"(
.version 7.0
.target sm_75
.address_size 64
.visible .global .u32 value = 5;
.visible .entry twice() {
    .reg .u32 %r;
    ld.global.u32 %r, [value];
    add.u32 %r, %r, %r;
    st.global.u32 [value], %r;
    ret;
})";

template <typename Function> static Function *entry_point(const char *name) {
    void *address = nullptr;
    cudaDriverEntryPointQueryResult result;
    OK(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault, &result));
    EQUAL(result, cudaDriverEntryPointSuccess);
    return (Function *)address;
}
#define DRIVER(name) entry_point<decltype(name)>(#name)

static void contexts() {
    CUcontext current, primary, own;
    int device;
    OK(cudaGetDevice(&device));
    OK(DRIVER(cuCtxGetCurrent)(&current));
    EQUAL(current, nullptr);
    int *out = managed<int>(1);
    OK(DRIVER(cuCtxGetCurrent)(&current));
    OK(DRIVER(cuDevicePrimaryCtxRetain)(&primary, 0));
    EQUAL(current, primary);

    char small = 1;
    long long large = 2;
    void *arguments[] = {&out, &small, &large};
    cudaFunction_t function;
    cudaKernel_t kernel;
    OK(cudaGetFuncBySymbol(&function, (const void *)add));
    OK(cudaGetKernel(&kernel, (const void *)add));
    OK(DRIVER(cuLaunchKernel)(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    OK(DRIVER(cuLaunchKernel)((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    OK(cudaLaunchKernel((const void *)function, 1, 1, arguments, 0, nullptr));
    EQUAL(read_back(out), 9);

    // The runtime works in whichever context is current.
    OK(entry_point<CUresult(CUcontext *, void *, int, unsigned, CUdevice)>("cuCtxCreate")(&own, nullptr, 0, 0, 0));
    out = managed<int>(1);
    OK(cudaLaunchKernel((const void *)add, 1, 1, arguments, 0, nullptr));
    EQUAL(read_back(out), 3);
    OK(DRIVER(cuCtxGetCurrent)(&current));
    EQUAL(current, own);
    OK(cudaSetDevice(0));
    OK(DRIVER(cuCtxGetCurrent)(&current));
    EQUAL(current, primary);

    OK(DRIVER(cuDevicePrimaryCtxReset)(0));
    OK(cudaFree(managed<int>(1)));

    void *address = &address;
    cudaDriverEntryPointQueryResult result;
    OK(cudaGetDriverEntryPointByVersion("cuNothing", &address, 12000, cudaEnableDefault, &result));
    EQUAL(address, nullptr);
    EQUAL(result, cudaDriverEntryPointSymbolNotFound);
}

static void libraries() {
    cudaLibrary_t library;
    cudaKernel_t kernel, listed;
    unsigned count;
    int *value;
    size_t size;
    OK(cudaLibraryLoadData(&library, source, nullptr, nullptr, 0, nullptr, nullptr, 0));
    OK(cudaLibraryGetKernel(&kernel, library, "twice"));
    OK(cudaLibraryGetKernelCount(&count, library));
    EQUAL(count, 1);
    OK(cudaLibraryEnumerateKernels(&listed, 1, library));
    EQUAL(listed, kernel);
    OK(cudaKernelSetAttributeForDevice(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10, 0));
    OK(cudaLaunchKernel((const void *)kernel, 1, 1, nullptr, 64 << 10, nullptr));
    OK(cudaLibraryGetGlobal((void **)&value, &size, library, "value"));
    EQUAL(size, 4);
    EQUAL(read_back(value), 10);
    FAILS(cudaErrorSymbolNotFound, cudaLibraryGetKernel(&kernel, library, "thrice"));
    FAILS(cudaErrorSymbolNotFound, cudaLibraryGetManaged((void **)&value, &size, library, "value"));
    OK(cudaLibraryUnload(library));
    FAILS(cudaErrorFileNotFound, cudaLibraryLoadFromFile(&library, "absent", nullptr, nullptr, 0, nullptr, nullptr, 0));
}

void interop() {
    contexts();
    libraries();
}
