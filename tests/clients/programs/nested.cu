// Launches from the device: a sum by halves, and a launch that is refused.
#include <cstdio>

__global__ void add(int *left, const int *right) { *left += *right; }

// Leaves the sum in the first value.
__global__ void sum(int *values, int count) {
    if (count == 1)
        return;
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    add<<<1, 1, 0, cudaStreamTailLaunch>>>(values, values + count / 2);
    sum<<<1, 1, 0, stream>>>(values, count / 2);
    sum<<<1, 1, 0, cudaStreamFireAndForget>>>(values + count / 2, count - count / 2);
    cudaStreamDestroy(stream);
}

__global__ void overreach(int *values) {
    add<<<1, 2000>>>(values, values);
    printf("%s\n", cudaGetErrorName(cudaGetLastError()));
}

int main() {
    int *values;
    cudaMallocManaged(&values, 100 * sizeof(int));
    for (int i = 0; i < 100; i++)
        values[i] = i + 1;
    sum<<<1, 1>>>(values, 100);
    overreach<<<1, 1>>>(values);
    cudaError_t error = cudaDeviceSynchronize();
    printf("%d\n", values[0]);
    cudaFree(values);
    return error;
}
