#include "check.h"
#include <pthread.h>

static CUstream capturing(CUstreamCaptureMode mode) {
    CUstream stream = new_stream(0);
    OK(cuStreamBeginCapture(stream, mode));
    return stream;
}
#define CAPTURING(mode) capturing(CU_STREAM_CAPTURE_MODE_##mode)

static CUstreamCaptureStatus status_of(CUstream stream) {
    CUstreamCaptureStatus status = 99;
    OK(cuStreamIsCapturing(stream, &status));
    return status;
}

static CUevent recorded_in(CUstream stream) {
    CUevent event = new_event();
    OK(cuEventRecord(event, stream));
    return event;
}

/* The capture has been invalidated, and the stream is of use again once that has ended. */
static void ends_invalid(CUstream stream, CUdeviceptr word) {
    CUgraph graph = (CUgraph)1;
    EQUAL(status_of(stream), CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    FAILS(cuMemsetD32Async(word, 1, 1, stream), STREAM_CAPTURE_INVALIDATED);
    FAILS(cuStreamEndCapture(stream, &graph), STREAM_CAPTURE_INVALIDATED);
    EQUAL(graph, NULL), EQUAL(status_of(stream), CU_STREAM_CAPTURE_STATUS_NONE);
}

TEST(a_capture_forks_and_joins) {
    CUfunction add = function_of(ADD_PTX);
    CUdeviceptr total = allocate(4);
    volatile uint32_t *result = pinned(1);
    CUstream side = new_stream(0), origin = CAPTURING(GLOBAL);
    CUgraph graph;
    size_t nodes, edges;
    unsigned char step = 1;
    OK(cuMemsetD32Async(total, 100, 1, origin));
    OK(cuStreamWaitEvent(side, recorded_in(origin), 0));
    EQUAL(status_of(side), CU_STREAM_CAPTURE_STATUS_ACTIVE);
    OK(cuLaunchKernel(add, 1, 1, 1, 3, 1, 1, 0, origin, (void *[]){&step, &total}, NULL));
    step = 10;
    OK(cuLaunchKernel(add, 1, 1, 1, 2, 1, 1, 0, side, (void *[]){&step, &total}, NULL));
    OK(cuStreamWaitEvent(origin, recorded_in(side), 0));
    OK(cuMemcpyDtoHAsync((void *)result, total, 4, origin));
    OK(cuStreamEndCapture(origin, &graph));
    EQUAL(status_of(side), CU_STREAM_CAPTURE_STATUS_NONE), EQUAL(read_word(total), 0);
    OK(cuGraphGetNodes(graph, NULL, &nodes)), OK(cuGraphGetEdges(graph, NULL, NULL, NULL, &edges));
    EQUAL(nodes, 4), EQUAL(edges, 4);
    run_graph(instantiate(graph));
    EQUAL(*result, 123);
}

TEST(a_capture_begins_and_ends_in_one_stream) {
    CUdeviceptr word = allocate(4);
    CUstream side = new_stream(0), origin = new_stream(0);
    CUgraph graph;
    FAILS(cuStreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL), STREAM_CAPTURE_UNSUPPORTED);
    FAILS(cuStreamBeginCapture(origin, 3), INVALID_VALUE), FAILS(cuStreamEndCapture(origin, &graph), ILLEGAL_STATE);
    OK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
    FAILS(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL), ILLEGAL_STATE);
    OK(cuStreamWaitEvent(side, recorded_in(origin), 0)), OK(cuMemsetD32Async(word, 1, 1, side));
    FAILS(cuStreamEndCapture(origin, &graph), STREAM_CAPTURE_UNJOINED);
    OK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL)), OK(cuStreamWaitEvent(side, recorded_in(origin), 0));
    FAILS(cuStreamEndCapture(side, &graph), STREAM_CAPTURE_UNMATCHED);
}

static void never_called(CUstream stream, CUresult status, void *data) {
    HOLDS(!stream && status && data);
}

#define INVALIDATES(call, error) \
    do { \
        CUstream stream = CAPTURING(GLOBAL); \
        FAILS(call, error), ends_invalid(stream, word); \
    } while (0)

TEST(what_cannot_be_captured_invalidates_the_capture) {
    CUdeviceptr word = allocate(4), other;
    CUevent outside = recorded_in(NULL);
    INVALIDATES(cuStreamSynchronize(stream), STREAM_CAPTURE_UNSUPPORTED);
    INVALIDATES(cuStreamQuery(stream), STREAM_CAPTURE_UNSUPPORTED);
    INVALIDATES(cuCtxSynchronize(), STREAM_CAPTURE_UNSUPPORTED);
    INVALIDATES(cuStreamAddCallback(stream, never_called, NULL, 0), STREAM_CAPTURE_UNSUPPORTED);
    INVALIDATES(cuMemAlloc(&other, 4), STREAM_CAPTURE_UNSUPPORTED);
    INVALIDATES(cuMemFree(word), STREAM_CAPTURE_UNSUPPORTED);
    INVALIDATES(cuMemsetD32Async(word, 1, 1, NULL), STREAM_CAPTURE_IMPLICIT);
    INVALIDATES(cuEventQuery(recorded_in(stream)), CAPTURED_EVENT);
    INVALIDATES(cuStreamWaitEvent(stream, outside, 0), STREAM_CAPTURE_ISOLATION);
    INVALIDATES(cuStreamWaitEvent(stream, recorded_in(CAPTURING(RELAXED)), 0), STREAM_CAPTURE_MERGE);
}

TEST(the_legacy_stream_can_be_used_beside_a_non_blocking_capture) {
    CUdeviceptr word = allocate(4);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUstreamCaptureStatus status;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuMemsetD32Async(word, 1, 1, NULL)), EQUAL(status_of(NULL), CU_STREAM_CAPTURE_STATUS_NONE);
    stream = CAPTURING(RELAXED);
    FAILS(cuStreamIsCapturing(NULL, &status), STREAM_CAPTURE_IMPLICIT);
    EQUAL(status_of(stream), CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

static CUcontext shared_context;

static void *allocate_or_end(void *stream) {
    CUdeviceptr address;
    CUgraph graph;
    OK(cuCtxSetCurrent(shared_context));
    return (void *)(uintptr_t)(stream ? cuStreamEndCapture(stream, &graph) : cuMemAlloc(&address, 4));
}

static CUresult in_another_thread(CUstream to_end) {
    pthread_t thread;
    void *result;
    shared_context = current_context();
    pthread_create(&thread, NULL, allocate_or_end, to_end), pthread_join(thread, &result);
    return (uintptr_t)result;
}

TEST(the_mode_says_which_threads_are_restricted) {
    CUdeviceptr address;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUstream stream = CAPTURING(RELAXED);
    OK(cuMemAlloc(&address, 4)), OK(in_another_thread(stream));
    stream = CAPTURING(THREAD_LOCAL);
    OK(in_another_thread(NULL)), FAILS(in_another_thread(stream), STREAM_CAPTURE_WRONG_THREAD);
    CAPTURING(GLOBAL);
    OK(cuThreadExchangeStreamCaptureMode(&mode)), OK(cuMemAlloc(&address, 4));
    FAILS(in_another_thread(NULL), STREAM_CAPTURE_UNSUPPORTED);
}

TEST(a_program_can_add_its_own_nodes_to_a_capture) {
    CUdeviceptr word = allocate(4);
    CUevent external = new_event();
    CUstream stream = CAPTURING(GLOBAL);
    CUstreamCaptureStatus status;
    CUgraph graph, ended;
    CUgraphNode added;
    const CUgraphNode *frontier;
    size_t count;
    OK(cuMemsetD32Async(word, 1, 1, stream));
    OK(cuStreamGetCaptureInfo(stream, &status, NULL, &graph, &frontier, NULL, &count)), EQUAL(count, 1);
    CUDA_MEMSET_NODE_PARAMS fill = {.dst = word, .value = 2, .elementSize = 4, .width = 1, .height = 1};
    OK(cuGraphAddMemsetNode(&added, graph, frontier, count, &fill, current_context()));
    OK(cuStreamUpdateCaptureDependencies(stream, &added, NULL, 1, CU_STREAM_SET_CAPTURE_DEPENDENCIES));
    OK(cuEventRecordWithFlags(external, stream, CU_EVENT_RECORD_EXTERNAL));
    OK(cuStreamEndCapture(stream, &ended)), EQUAL(ended, graph);
    FAILS(cuStreamUpdateCaptureDependencies(stream, &added, NULL, 1, 0), ILLEGAL_STATE);
    OK(cuStreamBeginCaptureToGraph(stream, graph, &added, NULL, 1, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemsetD8Async(word + 1, 3, 1, stream)), OK(cuStreamEndCapture(stream, &ended));
    run_graph(instantiate(graph)), OK(cuEventQuery(external));
    EQUAL(read_word(word), 0x302);
}

TEST(a_captured_allocation_belongs_to_the_graph) {
    CUdeviceptr word = allocate(4), scratch;
    CUstream stream = CAPTURING(GLOBAL);
    CUgraph graph;
    OK(cuMemAllocAsync(&scratch, 4, stream)), OK(cuMemsetD32Async(scratch, 5, 1, stream));
    OK(cuMemcpyDtoDAsync(word, scratch, 4, stream)), OK(cuMemFreeAsync(scratch, stream));
    OK(cuStreamEndCapture(stream, &graph));
    CUgraphExec executable = instantiate(graph);
    OK(cuGraphDestroy(graph));
    run_graph(executable), run_graph(executable);
    EQUAL(read_word(word), 5), FAILS(cuMemFree(scratch), INVALID_VALUE);
}
