#include "check.h"
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

BARE_TEST(little_works_before_initialization) {
    int number;
    const char *text = "";
    CUcontext context;
    CUdeviceptr address;
    OK(cuDriverGetVersion(&number));
    FAILS(cuDriverGetVersion(NULL), INVALID_VALUE);
    OK(cuGetErrorName(CUDA_ERROR_INVALID_PTX, &text));
    EQUAL(strcmp(text, "CUDA_ERROR_INVALID_PTX"), 0);
    FAILS(cuGetErrorString((CUresult)12345, &text), INVALID_VALUE);
    EQUAL(text, NULL);
    FAILS(cuDeviceGetCount(&number), NOT_INITIALIZED);
    FAILS(cuCtxGetCurrent(&context), NOT_INITIALIZED);
    FAILS(cuMemAlloc(&address, 4), NOT_INITIALIZED);
    FAILS(cuInit(1), INVALID_VALUE);
    OK(cuInit(0));
    OK(cuInit(0));
    OK(cuDeviceGetCount(&number));
    EQUAL(number, 1);
}

BARE_TEST(functions_are_found_by_version_and_flags) {
    void *found, *other;
    CUdriverProcAddressQueryResult why;
    OK(cuGetProcAddress("cuMemAlloc", &found, 12000, 0, &why));
    EQUAL(why, CU_GET_PROC_ADDRESS_SUCCESS);
    OK(cuGetProcAddress("cuMemAlloc", &other, 3000, 0, NULL));
    HOLDS(found && other && found != other);
    OK(cuGetProcAddress("cuMemAlloc", &other, 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL));
    EQUAL(other, found);
    OK(cuGetProcAddress("cuMemcpy", &found, 12000, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL));
    OK(cuGetProcAddress("cuMemcpy", &other, 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL));
    HOLDS(found && other && found != other);
    OK(cuGetProcAddress("cuMemcpy", &other, 6000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, &why));
    EQUAL(why, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    OK(cuGetProcAddress("cuMemAllocAsync", &found, 11000, 0, &why));
    EQUAL(why, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    EQUAL(found, NULL);
    OK(cuGetProcAddress("cuNothing", &found, 12000, 0, &why));
    EQUAL(why, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    OK(cuGetProcAddress("cuMemAlloc_v2", &found, 12000, 0, &why));
    EQUAL(why, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    FAILS(cuGetProcAddress("cuMemAlloc", &found, 99000, 0, &why), INVALID_VALUE);
    FAILS(cuGetProcAddress("cuMemAlloc", &found, 12000, 64, &why), INVALID_VALUE);
    OK(cuInit(0));
    if (is_ptxaot())
        FAILS(cuGetProcAddress(NULL, &found, 12000, 0, &why), INVALID_VALUE);
}

TEST(the_device_has_the_limits_of_a_gpu) {
#define IS(name, value) EQUAL(device_attribute(CU_DEVICE_ATTRIBUTE_##name), value)
    IS(MAX_THREADS_PER_BLOCK, 1024), IS(MAX_BLOCK_DIM_X, 1024), IS(MAX_BLOCK_DIM_Y, 1024), IS(MAX_BLOCK_DIM_Z, 64);
    IS(MAX_GRID_DIM_X, INT32_MAX), IS(MAX_GRID_DIM_Y, 65535), IS(MAX_GRID_DIM_Z, 65535), IS(WARP_SIZE, 32);
    IS(MAX_SHARED_MEMORY_PER_BLOCK, 49152), IS(TOTAL_CONSTANT_MEMORY, 65536), IS(MAX_PITCH, INT32_MAX);
    IS(MAX_REGISTERS_PER_BLOCK, 65536), IS(MAX_REGISTERS_PER_MULTIPROCESSOR, 65536), IS(COMPUTE_MODE, 0);
    IS(MAX_THREADS_PER_MULTIPROCESSOR, 2048), IS(MAX_BLOCKS_PER_MULTIPROCESSOR, 32), IS(INTEGRATED, 0);
    IS(TEXTURE_ALIGNMENT, 512), IS(SURFACE_ALIGNMENT, 512), IS(TEXTURE_PITCH_ALIGNMENT, 32);
    IS(UNIFIED_ADDRESSING, 1), IS(CAN_MAP_HOST_MEMORY, 1), IS(MANAGED_MEMORY, 1), IS(COOPERATIVE_LAUNCH, 1);
    IS(CONCURRENT_MANAGED_ACCESS, 1), IS(HOST_REGISTER_SUPPORTED, 1), IS(MEMORY_POOLS_SUPPORTED, 1);
    IS(STREAM_PRIORITIES_SUPPORTED, 1), IS(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1);
    IS(CAN_USE_64_BIT_STREAM_MEM_OPS, 1), IS(CAN_USE_STREAM_WAIT_VALUE_NOR, 1);
    /* These are of an H100. */
    IS(COMPUTE_CAPABILITY_MAJOR, 9), IS(COMPUTE_CAPABILITY_MINOR, 0), IS(CLUSTER_LAUNCH, 1);
    IS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 232448), IS(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 233472);
    IS(RESERVED_SHARED_MEMORY_PER_BLOCK, 1024), IS(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 2);
    IS(TENSOR_MAP_ACCESS_SUPPORTED, 1);
    int value;
    FAILS(cuDeviceGetAttribute(&value, 0, 0), INVALID_VALUE);
    FAILS(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_MAX, 0), INVALID_VALUE);
    FAILS(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 1), INVALID_DEVICE);
    if (is_ptxaot()) {
        IS(MULTIPROCESSOR_COUNT, atoi(getenv("PTXAOT_THREADS")));
        device_attribute(CU_DEVICE_ATTRIBUTE_MAX - 1);
    }

    CUdevice device;
    CUdevprop properties;
    char name[4] = "xxx", bus[32];
    FAILS(cuDeviceGet(&device, 1), INVALID_DEVICE);
    OK(cuDeviceGetName(name, 3, 0));
    EQUAL(strlen(name), 2);
    OK(cuDeviceGetProperties(&properties, 0));
    EQUAL(properties.maxGridSize[1], 65535), EQUAL(properties.SIMDWidth, 32), EQUAL(properties.textureAlign, 512);
    OK(cuDeviceGetPCIBusId(bus, sizeof bus, 0));
    OK(cuDeviceGetByPCIBusId(&device, bus));
    OK(cuDeviceCanAccessPeer(&value, 0, 0));
    EQUAL(value, 0);
}

BARE_TEST(work_needs_a_context) {
    CUdeviceptr address;
    CUdevice device;
    CUmodule module;
    CUstream stream;
    CUevent event;
    CUcontext context;
    CUlibrary library;
    OK(cuInit(0));
    EQUAL(current_context(), NULL);
    FAILS(cuMemAlloc(&address, 4), INVALID_CONTEXT);
    FAILS(cuCtxGetDevice(&device), INVALID_CONTEXT);
    FAILS(cuCtxSynchronize(), INVALID_CONTEXT);
    FAILS(cuModuleLoadData(&module, ADD_PTX), INVALID_CONTEXT);
    FAILS(cuStreamCreate(&stream, 0), INVALID_CONTEXT);
    FAILS(cuStreamSynchronize(NULL), INVALID_CONTEXT);
    FAILS(cuEventCreate(&event, 0), INVALID_CONTEXT);
    FAILS(cuCtxPopCurrent(&context), INVALID_CONTEXT);
    FAILS(cuCtxPushCurrent(NULL), INVALID_VALUE);
    FAILS(cuCtxDestroy(NULL), INVALID_VALUE);
    FAILS(cuDevicePrimaryCtxRelease(0), INVALID_CONTEXT);
    OK(cuCtxSetCurrent(NULL));
    OK(cuLibraryLoadData(&library, ADD_PTX, NULL, NULL, 0, NULL, NULL, 0));
}

static void *has_no_context(void *unused) {
    EQUAL(current_context(), NULL);
    return unused;
}

TEST(each_thread_has_a_stack_of_contexts) {
    CUcontext primary = current_context(), created, popped;
    unsigned flags;
    pthread_t thread;
    FAILS(cuCtxCreate(&created, NULL, 0x1000, 0), INVALID_VALUE);
    OK(cuCtxCreate(&created, NULL, CU_CTX_SCHED_YIELD, 0));
    EQUAL(current_context(), created);
    OK(cuCtxGetFlags(&flags));
    EQUAL(flags & CU_CTX_SCHED_MASK, CU_CTX_SCHED_YIELD);
    pthread_create(&thread, NULL, has_no_context, NULL);
    pthread_join(thread, NULL);
    OK(cuCtxPopCurrent(&popped));
    EQUAL(popped, created), EQUAL(current_context(), primary);
    OK(cuCtxPushCurrent(created));
    OK(cuCtxSetCurrent(NULL));
    EQUAL(current_context(), primary);
    OK(cuCtxPushCurrent(created));
    CUdeviceptr address = allocate(4);
    FAILS(cuCtxEnablePeerAccess(primary, 0), PEER_ACCESS_UNSUPPORTED);
    OK(cuCtxDestroy(created));
    EQUAL(current_context(), primary);
    FAILS(cuMemFree(address), INVALID_VALUE);
    FAILS(cuCtxDestroy(primary), INVALID_CONTEXT);
}

TEST(the_primary_context_is_counted_and_can_be_reset) {
    CUcontext primary = current_context(), again;
    CUdeviceptr address = allocate(4);
    unsigned long long id, next_id;
    unsigned flags;
    int active;
    OK(cuCtxGetId(primary, &id));
    OK(cuDevicePrimaryCtxRetain(&again, 0));
    EQUAL(again, primary);
    OK(cuDevicePrimaryCtxRelease(0));
    EQUAL(read_word(address), 0);
    OK(cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_BLOCKING_SYNC));
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    EQUAL(flags, CU_CTX_SCHED_BLOCKING_SYNC), EQUAL(active, 1);

    OK(cuDevicePrimaryCtxReset(0));
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    EQUAL(flags, 0), EQUAL(active, 0), EQUAL(current_context(), primary);
    FAILS(cuCtxSynchronize(), CONTEXT_IS_DESTROYED);
    OK(cuDevicePrimaryCtxRetain(&again, 0));
    EQUAL(again, primary);
    FAILS(cuMemFree(address), INVALID_VALUE);
    OK(cuCtxGetId(primary, &next_id));
    HOLDS(next_id != id);
    OK(cuDevicePrimaryCtxRelease(0));
    OK(cuCtxSynchronize());
    OK(cuDevicePrimaryCtxRelease(0));
    FAILS(cuCtxSynchronize(), CONTEXT_IS_DESTROYED);
}

TEST(a_context_remembers_its_settings) {
    size_t value;
    unsigned version;
    int least, greatest;
    CUfunc_cache cache;
    OK(cuCtxGetLimit(&value, CU_LIMIT_STACK_SIZE));
    EQUAL(value, 1024);
    OK(cuCtxGetLimit(&value, CU_LIMIT_MALLOC_HEAP_SIZE));
    EQUAL(value, 8 << 20);
    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096));
    OK(cuCtxGetLimit(&value, CU_LIMIT_STACK_SIZE));
    EQUAL(value, 4096);
    FAILS(cuCtxGetLimit(&value, 99), INVALID_VALUE);
    OK(cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_L1));
    OK(cuCtxGetCacheConfig(&cache));
    EQUAL(cache, CU_FUNC_CACHE_PREFER_L1);
    FAILS(cuCtxSetCacheConfig(9), INVALID_VALUE);
    OK(cuCtxGetApiVersion(NULL, &version));
    EQUAL(version, 3020);
    OK(cuCtxGetStreamPriorityRange(&least, &greatest));
    EQUAL(least, 0), EQUAL(greatest, -5);
}

TEST(a_forked_child_has_no_driver) {
    int status;
    if (fork() == 0) {
        CUdeviceptr address;
        _exit(cuMemAlloc(&address, 4));
    }
    wait(&status);
    EQUAL(WEXITSTATUS(status), CUDA_ERROR_NOT_INITIALIZED);
}
