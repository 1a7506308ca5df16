// Uses each part of the contract between an object and the runtime. Every kernel runs in blocks of 64 threads.
// `nvcc -arch=compute_80 -ptx kernels.cu` makes kernels.ptx.
#include <cassert>
#include <cstdio>
#include <mma.h>

constexpr unsigned ALL = 0xffffffff;

__constant__ int weights[4] = {1, 10, 100, 1000};
__device__ int total = 5;
__device__ int *total_address = &total;

// Adds each thread's weighted index to `total`.
extern "C" __global__ void reduce()
{
    extern __shared__ int partial[];
    int sum = (blockIdx.x * blockDim.x + threadIdx.x) * weights[threadIdx.x % 4];
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down_sync(ALL, sum, distance);
    if (threadIdx.x % 32 == 0)
        partial[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x == 0)
        atomicAdd(total_address, partial[0] + partial[1]);
}

// Thread 37 prints what it gets from each kind of collective.
extern "C" __global__ void collectives()
{
    __shared__ int mirror[64];
    int t = threadIdx.x;
    mirror[63 - t] = t;
    int count = __syncthreads_count(t % 3 == 0), all = __syncthreads_and(t < 63), any = __syncthreads_or(t == 1);
    int up = __shfl_up_sync(ALL, t, 2), across = __shfl_xor_sync(ALL, t, 6), picked = __shfl_sync(ALL, t, 9);
    unsigned ballot = __ballot_sync(ALL, t % 4 == 1), same = __match_any_sync(ALL, t / 4);
    int sum = __reduce_add_sync(ALL, t), least = __reduce_min_sync(ALL, 40 - t), odd = 0;
    if (t % 2)
        odd = __shfl_down_sync(0xaaaaaaaa, t, 4);
    if (t == 37) {
        printf("barriers %d %d %d %d\n", mirror[t], count, all, any);
        printf("shuffles %d %d %d %d\n", up, across, picked, odd);
        printf("votes %#x %#x %d %d\n", ballot, same, sum, least);
    }
}

// Passes values through local memory and the heap.
extern "C" __global__ void memory(char step, double scale, double *out)
{
    int squares[40];
    for (int i = 0; i < 40; i++)
        squares[i * step % 40] = i * i;
    volatile double *cell = (double *)malloc(sizeof(double));
    *cell = scale * squares[threadIdx.x % 40];
    __syncthreads();
    out[threadIdx.x] = *cell;
    free((double *)cell);
}

// The first warp squares a matrix of 16 by 16 small integers.
extern "C" __global__ void square(float *out)
{
    using namespace nvcuda::wmma;
    __shared__ __align__(32) half matrix[256];
    for (int i = threadIdx.x; i < 256; i += 64)
        matrix[i] = i % 7;
    __syncthreads();
    if (threadIdx.x >= 32)
        return;
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, row_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    load_matrix_sync(a, matrix, 16);
    load_matrix_sync(b, matrix, 16);
    fill_fragment(c, 0.0f);
    mma_sync(c, a, b, c);
    store_matrix_sync(out, c, 16, mem_row_major);
}

extern "C" __global__ void fail(unsigned trapping, unsigned asserting)
{
    if (threadIdx.x == trapping)
        __trap();
    assert(threadIdx.x != asserting);
}
