// Uses what version 2 added to the contract for loops: pauses in a grid-stride loop, and matrix products that are joined
// with each other and with their loads. `nvcc -arch=compute_80 -ptx kernels.cu` makes kernels.ptx.
#include <mma.h>

using namespace nvcuda::wmma;

extern "C" __global__ void count_up(int *cells, int n)
{
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        cells[i] += i;
}

// One warp multiplies 16 by `depth` small integers with `depth` by 16.
template <typename Stored, typename Element, int STEP> __device__ void multiply(float *out, int depth)
{
    __shared__ __align__(32) Stored left[16 * 64], right[64 * 16];
    for (int i = threadIdx.x; i < 16 * 64; i += 32)
        left[i] = i % 7, right[i] = i % 5;
    __syncthreads();
    fragment<matrix_a, 16, 16, STEP, Element, row_major> a;
    fragment<matrix_b, 16, 16, STEP, Element, row_major> b;
    fragment<accumulator, 16, 16, STEP, float> c;
    fill_fragment(c, 1.0f);
    for (int k = 0; k < depth; k += STEP) {
        load_matrix_sync(a, left + k, 64);
        load_matrix_sync(b, right + 16 * k, 16);
        mma_sync(c, a, b, c);
    }
    store_matrix_sync(out, c, 16, mem_row_major);
}

extern "C" __global__ void multiply_halves(float *out, int depth) { multiply<half, half, 16>(out, depth); }

extern "C" __global__ void multiply_tf32(float *out, int depth) { multiply<float, precision::tf32, 8>(out, depth); }

// The same product of halves, by `ldmatrix` and two `mma.sync` for each step.
extern "C" __global__ void multiply_tiles(float *out, int depth)
{
    __shared__ __align__(16) half left[16 * 64], right[64 * 16];
    const int lane = threadIdx.x;
    for (int i = lane; i < 16 * 64; i += 32)
        left[i] = i % 7, right[i] = i % 5;
    __syncthreads();
    float c[2][4] = {{1, 1, 1, 1}, {1, 1, 1, 1}};
    for (int k = 0; k < depth; k += 16) {
        unsigned a[4], b[4];
        const unsigned a_row = __cvta_generic_to_shared(left + lane % 16 * 64 + k + lane / 16 * 8);
        const unsigned b_row = __cvta_generic_to_shared(right + (k + lane % 16) * 16 + lane / 16 * 8);
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
                     : "r"(a_row));
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                     : "r"(b_row));
        for (int n = 0; n < 2; n++)
            asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
                         "{%0, %1, %2, %3};"
                         : "+f"(c[n][0]), "+f"(c[n][1]), "+f"(c[n][2]), "+f"(c[n][3])
                         : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * n]), "r"(b[2 * n + 1]));
    }
    for (int n = 0; n < 2; n++)
        for (int i = 0; i < 4; i++)
            out[(lane / 4 + i / 2 * 8) * 16 + n * 8 + lane % 4 * 2 + i % 2] = c[n][i];
}
