#include "check.h"
#include <stddef.h>

static int function_attribute(CUfunction function, CUfunction_attribute attribute) {
    int value = -99;
    OK(cuFuncGetAttribute(&value, attribute, function));
    return value;
}
#define ATTRIBUTE(function, name) function_attribute(function, CU_FUNC_ATTRIBUTE_##name)

TEST(arguments_come_as_pointers_or_packed) {
    CUfunction add = function_of(ADD_PTX);
    struct arguments {
        unsigned char step;
        CUdeviceptr total;
    } packed = {3, allocate(4)};
    size_t size = sizeof packed, offset, bytes;
    void *args[] = {&packed.step, &packed.total};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    OK(cuFuncGetParamInfo(add, 1, &offset, &bytes));
    EQUAL(offset, offsetof(struct arguments, total)), EQUAL(bytes, 8);
    FAILS(cuFuncGetParamInfo(add, 2, &offset, &bytes), INVALID_VALUE);
    OK(cuLaunchKernel(add, 2, 3, 4, 5, 2, 3, 0, NULL, args, NULL));
    EQUAL(read_word(packed.total), 3 * 720);
    OK(cuLaunchKernel(add, 1, 1, 1, 80, 1, 1, 0, NULL, NULL, extra));
    EQUAL(read_word(packed.total), 3 * 800);
    FAILS(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, args, extra), INVALID_VALUE);
    FAILS(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL), INVALID_VALUE);
    FAILS(launch(NULL, 1, 1, 0, args), INVALID_HANDLE);
    FAILS(launch(add, 0, 1, 0, args), INVALID_VALUE);
    FAILS(launch(add, 1, 1025, 0, args), INVALID_VALUE);
    FAILS(cuLaunchKernel(add, 1, 65536, 1, 1, 1, 1, 0, NULL, args, NULL), INVALID_VALUE);
    FAILS(cuLaunchCooperativeKernel(add, 100000, 1, 1, 32, 1, 1, 0, NULL, args), COOPERATIVE_LAUNCH_TOO_LARGE);
    EQUAL(read_word(packed.total), 3 * 800);
}

TEST(attributes_bound_a_launch) {
    CUfunction bounded = function_of(PTX_HEADER
        ".visible .entry k() .maxntid 128 {\n"
        "  .shared .align 4 .b8 tile[1024]; st.volatile.shared.u32 [tile], 1;\n"
        "}\n");
    CUfunction exact = function_of(PTX_HEADER ".visible .entry k() .reqntid 32, 2 { ret; }\n");
    EQUAL(ATTRIBUTE(bounded, MAX_THREADS_PER_BLOCK), 128), EQUAL(ATTRIBUTE(exact, MAX_THREADS_PER_BLOCK), 1024);
    EQUAL(ATTRIBUTE(bounded, SHARED_SIZE_BYTES), 1024), EQUAL(ATTRIBUTE(bounded, LOCAL_SIZE_BYTES), 0);
    EQUAL(ATTRIBUTE(bounded, PTX_VERSION), 80), EQUAL(ATTRIBUTE(bounded, BINARY_VERSION), 90);
    EQUAL(ATTRIBUTE(bounded, MAX_DYNAMIC_SHARED_SIZE_BYTES), 48128);
    EQUAL(ATTRIBUTE(bounded, PREFERRED_SHARED_MEMORY_CARVEOUT), -1);
    FAILS(launch(bounded, 1, 129, 0, NULL), INVALID_VALUE);
    FAILS(launch(exact, 1, 64, 0, NULL), INVALID_VALUE);
    OK(launch(bounded, 1, 128, 48128, NULL));
    FAILS(launch(bounded, 1, 128, 48129, NULL), INVALID_VALUE);
    FAILS(cuFuncSetAttribute(bounded, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 231425), INVALID_VALUE);
    FAILS(cuFuncSetAttribute(bounded, CU_FUNC_ATTRIBUTE_NUM_REGS, 16), INVALID_VALUE);
    FAILS(cuFuncSetAttribute(bounded, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 101), INVALID_VALUE);
    OK(cuFuncSetAttribute(bounded, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 231424));
    OK(launch(bounded, 1, 128, 231424, NULL));
    OK(cuFuncSetAttribute(bounded, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 16));
    FAILS(launch(bounded, 1, 128, 17, NULL), INVALID_VALUE);
    OK(cuCtxSynchronize());
}

static int resident(CUfunction function, int threads, size_t shared) {
    int blocks = -99;
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, threads, shared));
    return blocks;
}

static size_t shared_for(int threads) {
    return threads * 256;
}

TEST(occupancy_follows_threads_and_shared_memory) {
    CUfunction add = function_of(ADD_PTX);
    int grid, block, multiprocessors = device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    size_t shared;
    EQUAL(resident(add, 32, 0), 32), EQUAL(resident(add, 256, 0), 8), EQUAL(resident(add, 257, 0), 7);
    EQUAL(resident(add, 32, 40000), 5), EQUAL(resident(add, 32, 50000), 0), EQUAL(resident(add, 2048, 0), 0);
    FAILS(cuOccupancyMaxActiveBlocksPerMultiprocessor(&grid, add, 0, 0), INVALID_VALUE);
    OK(cuOccupancyMaxPotentialBlockSize(&grid, &block, add, NULL, 0, 0));
    EQUAL(block, 1024), EQUAL(grid, 2 * multiprocessors);
    OK(cuOccupancyMaxPotentialBlockSize(&grid, &block, add, NULL, 0, 200));
    EQUAL(block, 128), EQUAL(grid, 16 * multiprocessors);
    OK(cuOccupancyMaxPotentialBlockSize(&grid, &block, add, shared_for, 0, 0));
    EQUAL(block, 96), EQUAL(grid, 9 * multiprocessors);
    OK(cuOccupancyAvailableDynamicSMemPerBlock(&shared, add, 8, 256));
    /* NVIDIA's answer does not leave room for the 1 KiB that each block reserves. */
    EQUAL(shared, is_ptxaot() ? 28160 : 29184);
}

#define CLUSTER_PTX(directives) \
    ".version 8.0\n.target sm_90\n.address_size 64\n" \
    ".visible .entry k(.param .u64 total) " directives " {\n" \
    "  .reg .u32 %rank; .reg .u64 %total;\n" \
    "  mov.u32 %rank, %cluster_ctarank; ld.param.u64 %total, [total]; red.global.add.u32 [%total], %rank;\n" \
    "}\n"

TEST(clusters_come_from_the_launch_or_the_ptx) {
    CUfunction any = function_of(CLUSTER_PTX("")), pair = function_of(CLUSTER_PTX(".reqnctapercluster 2"));
    CUdeviceptr total = allocate(4);
    void *args[] = {&total};
    int blocks;
    CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value.clusterDim = {4, 1, 1}};
    CUlaunchConfig config = {16, 1, 1, 1, 1, 1, 0, NULL, &attribute, 1};
    OK(cuLaunchKernelEx(&config, any, args, NULL));
    EQUAL(read_word(total), 24);
    OK(launch(pair, 16, 1, 0, args));
    EQUAL(read_word(total), 32), EQUAL(ATTRIBUTE(pair, REQUIRED_CLUSTER_WIDTH), 2);
    FAILS(cuLaunchKernelEx(&config, pair, args, NULL), INVALID_CLUSTER_SIZE);
    FAILS(launch(pair, 3, 1, 0, args), INVALID_CLUSTER_SIZE);
    OK(cuOccupancyMaxActiveClusters(&blocks, any, &config));
    HOLDS(blocks > 0);
    OK(cuOccupancyMaxPotentialClusterSize(&blocks, any, &config));
    EQUAL(blocks, 8);
    attribute.value.clusterDim.x = 16;
    FAILS(cuLaunchKernelEx(&config, any, args, NULL), INVALID_CLUSTER_SIZE);
    OK(cuFuncSetAttribute(any, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
    OK(cuLaunchKernelEx(&config, any, args, NULL));
    EQUAL(read_word(total), 152);
    attribute.id = 999;
    FAILS(cuLaunchKernelEx(&config, any, args, NULL), INVALID_VALUE);
}

TEST(the_blocks_of_a_cooperative_launch_wait_for_each_other) {
    CUfunction meet = function_of(PTX_HEADER
        ".visible .entry k(.param .u64 count) {\n"
        "  .reg .u32 %seen, %all; .reg .u64 %count; .reg .pred %early;\n"
        "  ld.param.u64 %count, [count]; red.global.add.u32 [%count], 1; mov.u32 %all, %nctaid.x;\n"
        "wait:\n"
        "  ld.volatile.global.u32 %seen, [%count]; setp.lt.u32 %early, %seen, %all; @%early bra wait;\n"
        "}\n");
    CUdeviceptr first = allocate(4), second = allocate(4);
    CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    OK(cuLaunchCooperativeKernel(meet, 40, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&first}));
    OK(cuLaunchKernelEx(&(CUlaunchConfig){50, 1, 1, 1, 1, 1, 0, NULL, &attribute, 1}, meet, (void *[]){&second}, NULL));
    EQUAL(read_word(first), 40), EQUAL(read_word(second), 50);
}

TEST(a_failed_kernel_ends_the_work_of_its_context) {
    CUfunction trap = function_of(PTX_HEADER ".visible .entry k() { trap; }\n");
    CUdeviceptr address = allocate(4), other;
    CUcontext context;
    CUdevice device;
    CUevent event;
    CUmodule module;
    uint32_t word;
    OK(cuEventCreate(&event, 0));
    OK(launch(trap, 1, 1, 0, NULL));
    FAILS(cuCtxSynchronize(), LAUNCH_FAILED);
    FAILS(cuCtxSynchronize(), LAUNCH_FAILED);
    FAILS(cuStreamQuery(NULL), LAUNCH_FAILED);
    FAILS(cuEventRecord(event, NULL), LAUNCH_FAILED);
    FAILS(cuMemcpyDtoH(&word, address, 4), LAUNCH_FAILED);
    FAILS(cuMemAlloc(&other, 4), LAUNCH_FAILED);
    FAILS(cuMemFree(address), LAUNCH_FAILED);
    FAILS(cuModuleLoadData(&module, ADD_PTX), LAUNCH_FAILED);
    FAILS(launch(trap, 1, 1, 0, NULL), LAUNCH_FAILED);
    OK(cuCtxGetDevice(&device));
    OK(cuDevicePrimaryCtxReset(0));
    if (is_ptxaot()) {
        OK(cuDevicePrimaryCtxRetain(&context, 0));
        EQUAL(read_word(allocate(4)), 0);
    }
}

TEST(a_launch_can_be_set_up_in_several_calls) {
    CUcontext context, same;
    OK(cuCtxCreate(&context, NULL, 0, 0)), OK(cuCtxAttach(&same, 0)), OK(cuCtxDetach(same));
    CUfunction add = function_of(ADD_PTX);
    CUdeviceptr total = allocate(4);
    OK(cuFuncSetBlockShape(add, 2, 3, 1)), OK(cuFuncSetSharedSize(add, 16));
    OK(cuParamSeti(add, 0, 5)), OK(cuParamSetv(add, 8, &total, 8)), OK(cuParamSetSize(add, 16));
    OK(cuLaunchGrid(add, 2, 2)), OK(cuLaunch(add));
    EQUAL(read_word(total), 150);
    OK(cuCtxDetach(context)), HOLDS(current_context() != context);
}
