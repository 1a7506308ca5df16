#include <cstdio>
#define START 10
#include "units.h"

int next_in_library();
void increment_in_library(int *value, cudaStream_t stream);

__constant__ int step;
__managed__ int total = 5;
static __global__ void add(const int *value) { total += step * *value; }

int main() {
    int first = next(), second = next(), other = next_in_library();
    printf("%d %d %d\n", first, second, other);

    int *value, three = 3;
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaMalloc(&value, sizeof *value);
    cudaMemcpy(value, &three, sizeof three, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(step, &three, sizeof three);
    increment_in_library(value, stream);
    add<<<1, 1, 0, stream>>>(value);
    cudaStreamSynchronize(stream);
    printf("%d\n", total);

    cudaDeviceReset();
    second = next();
    printf("%d %d %s\n", second, total, cudaGetErrorName(cudaGetLastError()));
}
