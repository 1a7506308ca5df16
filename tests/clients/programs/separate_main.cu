// With separate_part.cu, a program for `nvcc -rdc=true`.
#include "../check.cuh"

extern __device__ int scale;
extern __managed__ int result;
__device__ int scaled(int value);
void add_own_bias();

static __device__ int bias = 1;

__global__ void compute(int value) { result = scaled(value) + bias; }

int main() {
    int three = 3;
    OK(cudaMemcpyToSymbol(scale, &three, sizeof three));
    LAUNCH(cudaSuccess, compute<<<1, 1>>>(10));
    LAUNCH(cudaSuccess, add_own_bias());
    OK(cudaDeviceSynchronize());
    EQUAL(result, 131);
    return finish();
}
