// Streams, capture, pointer modes, and what goes wrong.

#include "support.h"

#include <atomic>
#include <thread>

static cudaStream_t use_new_stream() {
    cudaStream_t stream, told;
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cublasSetStream(handle, stream));
    REQUIRE(!cublasGetStream(handle, &told) && told == stream);
    return stream;
}

// A scalar of the host's is read by the call, and one of the device's when the stream gets there.
static void scalars(cudaStream_t stream) {
    Scalar x(CUDA_R_32F, 1), on_device(CUDA_R_32F, 100), square(CUDA_R_32F, 0);
    static std::atomic<bool> is_open;
    OK(cudaLaunchHostFunc(stream, [](void *) { while (!is_open) std::this_thread::yield(); }, nullptr));
    float on_host = 2;
    OK(cublasSscal(handle, 1, &on_host, x, 1));
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    OK(cublasSscal(handle, 1, on_device, x, 1));
    OK(cublasSdot(handle, 1, x, 1, x, 1, square));
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
    REQUIRE(x.value() == 1.0);
    on_host = 100, on_device.set(0, 0, 3), is_open = true;
    OK(cublasSasum(handle, 1, square, 1, &on_host));
    REQUIRE(on_host == 36);
}

static void capture(cudaStream_t stream) {
    Scalar x(CUDA_R_32F, 1);
    float three = 3, zero = 0, *scratch;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&scratch, sizeof *scratch, stream));
    OK(cublasSgemm(handle, N, N, 1, 1, 1, &three, x, 1, x, 1, &zero, scratch, 1));
    OK(cublasScopy(handle, 1, scratch, 1, x, 1));
    OK(cudaFreeAsync(scratch, stream));
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphDestroy(graph));
    REQUIRE(!cudaDeviceSynchronize() && x.value() == 1.0);
    for (int i = 0; i < 2; i++) OK(cudaGraphLaunch(executable, stream));
    REQUIRE(!cudaStreamSynchronize(stream) && x.value() == 27.0);
    OK(cudaGraphExecDestroy(executable));
}

static void transfers(cudaStream_t stream) {
    float *memory, host[6] = {1, 2, 3, 4, 5, 6}, back[6] = {}, two = 2;
    OK(cudaMalloc(&memory, sizeof host));
    OK(cublasSetMatrixAsync(2, 2, sizeof(float), host, 3, memory, 2, stream));
    // This thread has no context yet.
    std::thread([&] { OK(cublasSscal(handle, 4, &two, memory, 1)); }).join();
    OK(cudaStreamSynchronize(stream));
    OK(cublasGetVector(3, sizeof(float), memory, 1, back, 2));
    REQUIRE(back[0] == 2 && back[1] == 0 && back[2] == 4 && back[4] == 8);
    OK(cudaFree(memory));
}

void order() {
    cudaStream_t stream = use_new_stream();
    scalars(stream);
    capture(stream);
    transfers(stream);
    OK(cublasSetStream(handle, nullptr));
}

void refusals() {
    Matrix a(CUDA_R_32F, 4, 4, 0);
    View old = snapshot(a);
    float one = 1, on_host[16];
    auto multiply = [&](cublasHandle_t handle, cublasOperation_t operation, int k, const float *b, int ldb) {
        return cublasSgemm(handle, operation, N, 4, 4, k, &one, a, 4, b, ldb, &one, a, 4);
    };
    REQUIRE(multiply(nullptr, N, 4, a, 4) == CUBLAS_STATUS_NOT_INITIALIZED);
    REQUIRE(multiply(handle, cublasOperation_t(3), 4, a, 4) == CUBLAS_STATUS_INVALID_VALUE);
    REQUIRE(multiply(handle, N, -1, a, 4) == CUBLAS_STATUS_INVALID_VALUE);
    REQUIRE(multiply(handle, N, 4, a, 3) == CUBLAS_STATUS_INVALID_VALUE);
    REQUIRE(multiply(handle, N, 4, nullptr, 4) == CUBLAS_STATUS_INVALID_VALUE);
    REQUIRE(multiply(handle, N, 4, on_host, 4) == CUBLAS_STATUS_EXECUTION_FAILED);
    REQUIRE(multiply(handle, N, 4, a, 5) == CUBLAS_STATUS_EXECUTION_FAILED);
    REQUIRE(cublasSscal_64(handle, INT64_MAX, &one, a, INT64_MAX) == CUBLAS_STATUS_EXECUTION_FAILED);
    REQUIRE(cublasSgemmEx(handle, N, N, 2, 2, 2, &one, a, CUDA_R_16F, 2, a, CUDA_R_32F, 2, &one, a, CUDA_R_32F, 2) ==
            CUBLAS_STATUS_NOT_SUPPORTED);
    REQUIRE(cublasSgemmStridedBatched(handle, N, N, 2, 2, 2, &one, a, 2, 0, a, 2, 0, &one, a, 2, 13, 2) ==
            CUBLAS_STATUS_EXECUTION_FAILED);
    REQUIRE(cublasScalEx(handle, 4, Scalar(CUDA_C_32F, {0, 1}), CUDA_C_32F, a, CUDA_R_32F, 1, CUDA_R_32F) ==
            CUBLAS_STATUS_NOT_SUPPORTED);
    REQUIRE(cublasStpmv(handle, LOWER, N, CUBLAS_DIAG_UNIT, 2, a, a, 1) == CUBLAS_STATUS_NOT_SUPPORTED);
    int fault;
    REQUIRE(cublasSgeqrfBatched(handle, 4, 4, nullptr, 3, nullptr, &fault, 1) == CUBLAS_STATUS_INVALID_VALUE);
    REQUIRE(fault == -4 && a.is(old));
}

// As with a kernel's, the process goes on.
void wild_pointer() {
    float **pointers, one = 1;
    OK(cudaMallocManaged(&pointers, sizeof *pointers));
    *pointers = reinterpret_cast<float *>(64);
    OK(cublasSgemmBatched(handle, N, N, 8, 8, 8, &one, pointers, 8, pointers, 8, &one, pointers, 8, 1));
    REQUIRE(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

// For the sanitizer to find: nothing orders the product and the fill.
void race() {
    Scalar x(CUDA_R_32F, 1), y(CUDA_R_32F, 1);
    use_new_stream();
    OK(cublasScopy(handle, 1, x, 1, y, 1));
    OK(cudaMemsetAsync(x.data, 0, sizeof(float)));
}
