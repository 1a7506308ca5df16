#include "../check.cuh"

#include <thread>
#include <vector>

static void properties() {
    int least, greatest, value = -1;
    unsigned flags = 0;
    unsigned long long first_id, second_id;
    cudaStream_t first, second;
    OK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    OK(cudaStreamCreateWithPriority(&first, cudaStreamNonBlocking, greatest - 10));
    OK(cudaStreamCreateWithFlags(&second, cudaStreamDefault));
    OK(cudaStreamGetPriority(first, &value));
    EQUAL(value, greatest);
    OK(cudaStreamGetFlags(first, &flags));
    EQUAL(flags, cudaStreamNonBlocking);
    OK(cudaStreamGetDevice(first, &value));
    EQUAL(value, 0);
    OK(cudaStreamGetId(first, &first_id));
    OK(cudaStreamGetId(second, &second_id));
    CHECK(first_id != second_id);
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusActive;
    OK(cudaStreamIsCapturing(first, &capture));
    EQUAL(capture, cudaStreamCaptureStatusNone);
    capture = cudaStreamCaptureStatusActive;
    OK(cudaStreamGetCaptureInfo(first, &capture));
    EQUAL(capture, cudaStreamCaptureStatusNone);
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    OK(cudaThreadExchangeStreamCaptureMode(&mode));
    EQUAL(mode, cudaStreamCaptureModeGlobal);
    OK(cudaStreamDestroy(first));
    OK(cudaStreamDestroy(second));
    FAILS(cudaErrorInvalidValue, cudaStreamCreateWithFlags(&first, 64));
    FAILS(cudaErrorInvalidResourceHandle, cudaStreamDestroy(nullptr));
    for (cudaStream_t standing : {(cudaStream_t) nullptr, cudaStreamLegacy, cudaStreamPerThread}) {
        OK(cudaStreamSynchronize(standing));
        OK(cudaStreamQuery(standing));
    }
}

static void events() {
    cudaEvent_t start, end, untimed;
    float milliseconds = -1;
    OK(cudaEventCreate(&start));
    OK(cudaEventCreate(&end));
    OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    OK(cudaEventQuery(start));
    FAILS(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&milliseconds, start, end));
    OK(cudaEventRecord(start));
    OK(cudaEventRecord(untimed));
    OK(cudaStreamWaitEvent(cudaStreamPerThread, untimed));
    OK(cudaEventRecordWithFlags(end, cudaStreamPerThread));
    OK(cudaEventSynchronize(end));
    OK(cudaEventElapsedTime(&milliseconds, start, end));
    CHECK(milliseconds >= 0);
    FAILS(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&milliseconds, start, untimed));
    FAILS(cudaErrorInvalidResourceHandle, cudaEventRecord(nullptr));
    FAILS(cudaErrorInvalidValue, cudaEventCreateWithFlags(&start, 64));
    for (cudaEvent_t event : {start, end, untimed}) OK(cudaEventDestroy(event));
}

static void callbacks() {
    static cudaStream_t stream;
    std::vector<int> order;
    OK(cudaStreamCreate(&stream));
    OK(cudaLaunchHostFunc(stream, [](void *order) { ((std::vector<int> *)order)->push_back(1); }, &order));
    auto callback = [](cudaStream_t given, cudaError_t status, void *order) {
        ((std::vector<int> *)order)->push_back(given == stream && status == cudaSuccess ? 2 : -1);
    };
    OK(cudaStreamAddCallback(stream, callback, &order, 0));
    OK(cudaStreamSynchronize(stream));
    stream = nullptr;
    OK(cudaStreamAddCallback(stream, callback, &order, 0));
    OK(cudaStreamSynchronize(stream));
    CHECK(order == std::vector<int>{1, 2, 2});
}

// A thread needs no call of its own to start using the device.
static void threads() {
    int *values = managed<int>(4);
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++) threads.emplace_back([=] { OK(cudaMemset(values + i, i, 1)); });
    for (auto &thread : threads) thread.join();
    OK(cudaDeviceSynchronize());
    for (int i = 0; i < 4; i++) EQUAL(values[i], i);
}

void streams() {
    properties();
    events();
    callbacks();
    threads();
}
