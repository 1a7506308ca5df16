/* Which work waits for which, and which calls wait for work. A gate holds a stream until the host opens it. */
#include "check.h"
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void hold(CUstream stream, volatile uint32_t *gate) {
    OK(cuStreamWaitValue32(stream, (CUdeviceptr)gate, 1, CU_STREAM_WAIT_VALUE_EQ));
}

static void mark(CUstream stream, volatile uint32_t *word) {
    OK(cuStreamWriteValue32(stream, (CUdeviceptr)word, 1, 0));
}

/* Whether work in `later` waits for the work before it in `earlier`. */
static int follows(CUstream later, CUstream earlier) {
    volatile uint32_t *words = pinned(2);
    hold(earlier, &words[0]);
    mark(later, &words[1]);
    for (int tries = 0; tries < 100 && !words[1]; tries++)
        usleep(1000);
    int has_waited = !words[1];
    words[0] = 1;
    OK(cuCtxSynchronize());
    EQUAL(words[1], 1);
    return has_waited;
}

/* It would never return if `other` waited. */
static void overtakes(CUstream other, CUstream held) {
    volatile uint32_t *gate = pinned(1);
    hold(held, gate);
    mark(other, gate);
    OK(cuCtxSynchronize());
}

TEST(the_legacy_stream_and_blocking_streams_wait_for_each_other) {
    CUstream blocking = new_stream(0);
    HOLDS(follows(blocking, blocking)), HOLDS(follows(NULL, blocking)), HOLDS(follows(blocking, NULL));
    HOLDS(follows(CU_STREAM_LEGACY, CU_STREAM_PER_THREAD)), HOLDS(follows(CU_STREAM_PER_THREAD, NULL));
}

TEST(other_streams_do_not) {
    CUstream blocking = new_stream(0), free_running = new_stream(CU_STREAM_NON_BLOCKING);
    overtakes(new_stream(0), blocking), overtakes(CU_STREAM_PER_THREAD, blocking);
    overtakes(NULL, free_running), overtakes(free_running, NULL);
}

TEST(queries_and_events_follow_the_work) {
    CUstream first = new_stream(CU_STREAM_NON_BLOCKING), second = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent start = new_event(), end = new_event();
    volatile uint32_t *words = pinned(2);
    float milliseconds;
    OK(cuEventRecord(start, first));
    hold(first, &words[0]);
    OK(cuEventRecord(end, first));
    OK(cuStreamWaitEvent(second, end, 0));
    mark(second, &words[1]);
    FAILS(cuStreamQuery(first), NOT_READY), FAILS(cuStreamQuery(second), NOT_READY);
    FAILS(cuEventQuery(end), NOT_READY), FAILS(cuEventElapsedTime(&milliseconds, start, end), NOT_READY);
    OK(cuEventSynchronize(start)), OK(cuStreamQuery(NULL));
    /* Neither a new record nor a destruction reaches the wait that was asked for. */
    OK(cuEventRecord(end, NULL)), OK(cuEventSynchronize(end)), OK(cuEventDestroy(end));
    OK(cuStreamDestroy(first));
    EQUAL(words[1], 0);
    words[0] = 1;
    OK(cuStreamSynchronize(second));
    EQUAL(words[1], 1);
}

TEST(a_whole_context_records_and_waits) {
    CUstream held = new_stream(CU_STREAM_NON_BLOCKING), other = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event();
    volatile uint32_t *words = pinned(2);
    hold(held, &words[0]);
    OK(cuCtxRecordEvent(current_context(), event)), OK(cuCtxWaitEvent(current_context(), event));
    mark(other, &words[1]);
    FAILS(cuEventQuery(event), NOT_READY), FAILS(cuStreamQuery(other), NOT_READY);
    words[0] = 1;
    OK(cuStreamSynchronize(other));
}

TEST(kernels_wait_for_each_other_and_for_the_host) {
    enum { STREAMS = 8 };
    CUfunction relay = function_of(RELAY_PTX);
    volatile uint32_t *baton = pinned(1);
    for (unsigned turn = STREAMS; turn > 0; turn--)
        OK(cuLaunchKernel(relay, 1, 1, 1, 1, 1, 1, 0, new_stream(0), (void *[]){&baton, &turn}, NULL));
    *baton = 1;
    /* They run with no further call. */
    while (*baton != STREAMS + 1)
        usleep(100);
    OK(cuCtxSynchronize());
}

TEST(copies_block_as_the_reference_says) {
    CUstream stream = new_stream(0);
    CUdeviceptr first = allocate(4), second = allocate(4);
    volatile uint32_t *words = pinned(3);
    uint32_t pageable = 7;
    hold(stream, &words[0]);
    OK(cuMemcpyHtoDAsync(first, &pageable, 4, stream));
    pageable = 8;
    OK(cuMemcpyDtoHAsync((void *)&words[1], first, 4, stream));
    /* Pinned memory is read only when the stream comes to it. */
    OK(cuMemcpyHtoDAsync(first, (void *)&words[2], 4, stream));
    OK(cuMemsetD32(second, 1, 1)), OK(cuMemcpyDtoD(second, first, 4));
    words[2] = 9, words[0] = 1;
    OK(cuMemcpyDtoHAsync(&pageable, second, 4, stream));
    EQUAL(pageable, 9), EQUAL(words[1], 7);
}

static void note_thread(void *thread) {
    *(pthread_t *)thread = pthread_self();
    FAILS(cuStreamQuery(NULL), NOT_PERMITTED);
}

TEST(a_host_function_runs_on_another_thread) {
    pthread_t thread = pthread_self();
    OK(cuLaunchHostFunc(NULL, note_thread, &thread)), OK(cuCtxSynchronize());
    HOLDS(!pthread_equal(thread, pthread_self()));
}

static void mark_late(void *word) {
    usleep(20000);
    *(volatile int *)word = 1;
}

#define WAITS(call) \
    do { \
        volatile int is_done = 0; \
        OK(cuLaunchHostFunc(new_stream(CU_STREAM_NON_BLOCKING), mark_late, (void *)&is_done)); \
        OK(call), EQUAL(is_done, 1); \
    } while (0)

TEST(what_takes_something_away_waits_for_pending_work) {
    CUdeviceptr device = allocate(4);
    void *host = (void *)pinned(1);
    CUmodule module = load(ADD_PTX);
    WAITS(cuMemFree(device));
    WAITS(cuMemFreeHost(host));
    WAITS(cuModuleUnload(module));
    WAITS(cuDevicePrimaryCtxReset(0));
}

TEST(a_free_in_a_stream_comes_after_the_work_before_it) {
    CUstream stream = new_stream(0);
    CUfunction add = function_of(ADD_PTX);
    CUdeviceptr scratch;
    unsigned char step = 5;
    volatile uint32_t *words = pinned(2);
    hold(stream, &words[0]);
    OK(cuMemAllocAsync(&scratch, 4 << 20, stream)), OK(cuMemsetD32Async(scratch, 1, 1, stream));
    OK(cuLaunchKernel(add, 1, 1, 1, 2, 1, 1, 0, stream, (void *[]){&step, &scratch}, NULL));
    OK(cuMemcpyDtoHAsync((void *)&words[1], scratch, 4, stream)), OK(cuMemFreeAsync(scratch, stream));
    words[0] = 1;
    OK(cuStreamSynchronize(stream));
    EQUAL(words[1], 11);
}

TEST(a_process_exits_though_its_work_never_ends) {
    volatile uint32_t *baton = pinned(1);
    unsigned turn = 1;
    OK(cuLaunchKernel(function_of(RELAY_PTX), 1, 1, 1, 1, 1, 1, 0, new_stream(0), (void *[]){&baton, &turn}, NULL));
    hold(new_stream(0), baton);
}

static CUlibrary late_library;

static void unload_late_library(void) {
    cuLibraryUnload(late_library);
}

/* So does a shared library that is opened after cuInit. */
TEST(a_process_exits_though_a_handler_unloads_a_library) {
    CUmodule module;
    if (!is_ptxaot())
        return;
    atexit(unload_late_library);
    OK(cuLibraryLoadData(&late_library, ADD_PTX, NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetModule(&module, late_library));
    hold(new_stream(0), pinned(1));
}

static volatile uint32_t *last_words;

static void await_last_work(void) {
    last_words[0] = 1;
    if (cuCtxSynchronize() != CUDA_SUCCESS || last_words[1] != 1)
        _exit(1);
}

TEST(an_exit_handler_gets_the_work_that_it_waits_for) {
    CUlibrary library;
    CUstream stream = new_stream(0);
    last_words = pinned(2);
    atexit(await_last_work);
    OK(cuLibraryLoadData(&library, ADD_PTX, NULL, NULL, 0, NULL, NULL, 0));
    hold(stream, &last_words[0]), mark(stream, &last_words[1]);
}

BARE_TEST(a_blocking_launch_ends_before_it_returns) {
    CUcontext context;
    unsigned char step = 1;
    setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
    OK(cuInit(0)), OK(cuCtxCreate(&context, NULL, 0, 0));
    volatile uint32_t *total = pinned(1);
    OK(launch(function_of(ADD_PTX), 100, 100, 0, (void *[]){&step, &total}));
    EQUAL(*total, 10000);
    if (is_ptxaot())
        OK(cuMemsetD32Async((CUdeviceptr)total, 7, 1, NULL)), EQUAL(*total, 7);
}

TEST(a_batch_of_memory_operations_keeps_its_order) {
    volatile uint32_t *words = pinned(2);
    CUstreamBatchMemOpParams batch[] = {
        {.waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, (CUdeviceptr)&words[0], {2}, CU_STREAM_WAIT_VALUE_AND, 0}},
        {.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, (CUdeviceptr)&words[1], {6}, 0, 0}},
    };
    OK(cuStreamBatchMemOp(NULL, 2, batch, 0)), FAILS(cuStreamQuery(NULL), NOT_READY);
    words[0] = 3;
    OK(cuStreamSynchronize(NULL)), EQUAL(words[1], 6);
}
