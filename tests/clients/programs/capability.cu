// Prints the architecture that the host is told of, and the one that the kernel was compiled for.
#include <cstdio>

__global__ void architecture(int *out) {
#ifdef __CUDA_ARCH__
    *out = __CUDA_ARCH__;
#endif
}

int main() {
    cudaDeviceProp device;
    cudaGetDeviceProperties(&device, 0);
    int *out;
    cudaMallocManaged(&out, sizeof *out);
    *out = 0;
    architecture<<<1, 1>>>(out);
    cudaError_t error = cudaGetLastError();
    cudaDeviceSynchronize();
    printf("%d %d %s\n", 100 * device.major + 10 * device.minor, *out, cudaGetErrorName(error));
}
