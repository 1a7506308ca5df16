// SHA-256 of each leaf of a Merkle tree, one thread to a leaf. A leaf is a whole number of 64-byte blocks.
#include <stdint.h>

__constant__ uint32_t ROUND_CONSTANTS[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

__device__ __forceinline__ uint32_t rotr(uint32_t x, int by) { return __funnelshift_r(x, x, by); }
__device__ __forceinline__ uint32_t swap_bytes(uint32_t x) { return __byte_perm(x, 0, 0x0123); }

__device__ __forceinline__ void compress(uint32_t (&state)[8], uint32_t (&w)[16])
{
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
    uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
#pragma unroll
    for (int t = 0; t < 64; t++) {
        if (t >= 16) {
            const uint32_t x = w[(t - 15) % 16], y = w[(t - 2) % 16];
            w[t % 16] += (rotr(x, 7) ^ rotr(x, 18) ^ x >> 3) + w[(t - 7) % 16] + (rotr(y, 17) ^ rotr(y, 19) ^ y >> 10);
        }
        const uint32_t t1 =
            h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + (g ^ (e & (f ^ g))) + ROUND_CONSTANTS[t] + w[t % 16];
        const uint32_t t2 = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) | (c & (a | b)));
        h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

extern "C" __global__ void __launch_bounds__(128)
    sha256(const uint4 *__restrict__ leaves, uint4 *__restrict__ digests, int count, int blocks_per_leaf)
{
    const int leaf = blockIdx.x * blockDim.x + threadIdx.x;
    if (leaf >= count)
        return;
    const uint4 *source = leaves + size_t(leaf) * blocks_per_leaf * 4;
    uint32_t state[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};

#pragma unroll 1
    for (int block = 0; block <= blocks_per_leaf; block++) {
        uint32_t w[16] = {0x80000000};
        w[15] = blocks_per_leaf * 512;
        if (block < blocks_per_leaf) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const uint4 words = source[block * 4 + i];
                w[4 * i] = swap_bytes(words.x), w[4 * i + 1] = swap_bytes(words.y);
                w[4 * i + 2] = swap_bytes(words.z), w[4 * i + 3] = swap_bytes(words.w);
            }
        }
        compress(state, w);
    }
#pragma unroll
    for (int i = 0; i < 2; i++)
        digests[2 * leaf + i] = make_uint4(swap_bytes(state[4 * i]), swap_bytes(state[4 * i + 1]),
                                           swap_bytes(state[4 * i + 2]), swap_bytes(state[4 * i + 3]));
}
