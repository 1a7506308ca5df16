// `nvcc -ptx -arch=sm_80` makes optimized.ptx with -lineinfo and plain.ptx with -G, less the folders in `.file`.
__device__ float smooth(const float *tile, int at) {
    float left = tile[(at + 63) % 64];
    return left + tile[at];
}

__global__ void blur(int n, int rounds, const float *in, float *out, float *total) {
    __shared__ float tile[64];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    tile[threadIdx.x] = i < n ? in[i] : 0;
    __syncthreads();
    float value = smooth(tile, threadIdx.x);
    for (int round = 0; round < rounds; round++)
        value = value * 0.5f + in[round % n];
    if (i >= n)
        return;
    out[i] = value;
    if (i == 70)
        atomicAdd(total, value);
}
