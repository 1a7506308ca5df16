// Each of two translation units has a kernel and a variable of its own, under the same names.
#include <cuda_runtime.h>

static __device__ int counter = START;
static __global__ void count(int *out) { *out = ++counter; }

template <class T> __global__ void twice(T *value) { *value *= 2; }

// Returns twice the counter's next value.
static int next() {
    int *value, result = -1;
    cudaMalloc(&value, sizeof *value);
    count<<<1, 1>>>(value);
    twice<<<1, 1>>>(value);
    cudaMemcpy(&result, value, sizeof result, cudaMemcpyDeviceToHost);
    cudaFree(value);
    return result;
}
