#include "check.h"
#include <unistd.h>

TEST(streams_remember_what_they_were_made_with) {
    CUstream stream;
    CUcontext context;
    CUstreamCaptureStatus capture;
    CUstreamAttrValue value = {.syncPolicy = CU_SYNC_POLICY_YIELD};
    unsigned flags;
    int priority;
    FAILS(cuStreamCreate(&stream, 64), INVALID_VALUE);
    OK(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, -100));
    OK(cuStreamGetPriority(stream, &priority));
    OK(cuStreamGetFlags(stream, &flags));
    OK(cuStreamGetCtx(stream, &context));
    OK(cuStreamIsCapturing(stream, &capture));
    EQUAL(priority, -5), EQUAL(flags, CU_STREAM_NON_BLOCKING), EQUAL(context, current_context());
    EQUAL(capture, CU_STREAM_CAPTURE_STATUS_NONE);
    OK(cuStreamSetAttribute(stream, CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value));
    value.syncPolicy = CU_SYNC_POLICY_AUTO;
    OK(cuStreamGetAttribute(stream, CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value));
    EQUAL(value.syncPolicy, CU_SYNC_POLICY_YIELD);
    OK(cuStreamSynchronize(CU_STREAM_LEGACY));
    OK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
    FAILS(cuStreamDestroy(NULL), INVALID_HANDLE);
    OK(cuCtxSetCurrent(NULL));
    OK(cuStreamQuery(stream));
    OK(cuStreamDestroy(stream));
}

TEST(events_measure_time) {
    CUevent start, end, untimed;
    CUcontext other;
    float milliseconds;
    FAILS(cuEventCreate(&start, CU_EVENT_INTERPROCESS), INVALID_VALUE);
    OK(cuEventCreate(&start, 0));
    OK(cuEventCreate(&end, CU_EVENT_BLOCKING_SYNC));
    OK(cuEventCreate(&untimed, CU_EVENT_DISABLE_TIMING));
    OK(cuEventQuery(start));
    OK(cuStreamWaitEvent(NULL, start, 0));
    FAILS(cuStreamWaitEvent(NULL, start, CU_EVENT_WAIT_EXTERNAL), ILLEGAL_STATE);
    FAILS(cuEventRecordWithFlags(start, NULL, CU_EVENT_RECORD_EXTERNAL), ILLEGAL_STATE);
    FAILS(cuEventElapsedTime(&milliseconds, start, end), INVALID_HANDLE);
    OK(cuEventRecord(start, NULL));
    OK(cuEventSynchronize(start));
    usleep(2000);
    OK(cuEventRecord(untimed, NULL));
    OK(cuEventRecord(end, NULL));
    OK(cuEventSynchronize(end));
    OK(cuEventElapsedTime(&milliseconds, start, end));
    HOLDS(milliseconds >= 1);
    OK(cuEventElapsedTime(&milliseconds, end, start));
    HOLDS(milliseconds <= -1);
    FAILS(cuEventElapsedTime(&milliseconds, start, untimed), INVALID_HANDLE);
    FAILS(cuEventQuery(NULL), INVALID_HANDLE);
    OK(cuCtxCreate(&other, NULL, 0, 0));
    FAILS(cuEventRecord(start, NULL), INVALID_HANDLE);
    OK(cuEventDestroy(start));
}

static void double_word(void *word) {
    *(uint32_t *)word *= 2;
}

static void add_one(CUstream stream, CUresult status, void *word) {
    HOLDS(stream), OK(status);
    *(uint32_t *)word += 1;
}

TEST(a_stream_keeps_its_order) {
    CUstream stream;
    uint32_t *word;
    unsigned char step = 1;
    OK(cuStreamCreate(&stream, 0));
    OK(cuMemAllocHost((void **)&word, 16));
    CUdeviceptr address = (CUdeviceptr)word;
    OK(cuMemsetD32Async(address, 3, 4, stream));
    OK(cuStreamWriteValue32(stream, address, 5, 0));
    OK(cuStreamWaitValue32(stream, address, 4, CU_STREAM_WAIT_VALUE_GEQ));
    OK(cuStreamWaitValue64(stream, address, 0x300000005, CU_STREAM_WAIT_VALUE_EQ));
    OK(cuLaunchHostFunc(stream, double_word, word));
    OK(cuLaunchKernel(function_of(ADD_PTX), 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&step, &address}, NULL));
    OK(cuLaunchHostFunc(stream, double_word, word));
    OK(cuStreamAddCallback(stream, add_one, word, 0));
    OK(cuStreamSynchronize(stream));
    EQUAL(*word, 23);
    FAILS(cuLaunchHostFunc(stream, NULL, NULL), INVALID_VALUE);
    FAILS(cuStreamWriteValue32(stream, address + 1, 5, 0), INVALID_VALUE);
}
