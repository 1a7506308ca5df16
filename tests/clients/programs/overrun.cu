// A planted bug: the last thread writes one element too far. The program ignores errors.
#include <cstdio>

__global__ void number(int *values, int count) {
    if (threadIdx.x <= count) values[threadIdx.x] = threadIdx.x;
}

int main() {
    int *values;
    cudaMalloc(&values, 10 * sizeof(int));
    number<<<1, 32>>>(values, 10);
    puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
