// An ordinary CUDA program.
#include <cstdio>

__global__ void sum(int n, int *total) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(total, i + 1);
}

int main() {
    int *total;
    if (cudaMallocManaged(&total, sizeof *total) != cudaSuccess) return 1;
    *total = 0;
    sum<<<4, 256>>>(1000, total);
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    printf("1 + ... + 1000 = %d\n", *total);
}
