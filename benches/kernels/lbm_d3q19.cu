// One lattice Boltzmann step on D3Q19: pull from periodic neighbours, bounce back from solid cells, then BGK collision
// with a body force along x. Populations are [direction][z][y][x].
#include <stdint.h>

constexpr int Q = 19;

struct Direction {
    int x, y, z;
};

// Opposite directions are neighbours in this table.
__device__ constexpr Direction direction(int q)
{
    constexpr Direction table[Q] = {
        {0, 0, 0}, {1, 0, 0}, {-1, 0, 0}, {0, 1, 0}, {0, -1, 0}, {0, 0, 1}, {0, 0, -1},
        {1, 1, 0}, {-1, -1, 0}, {1, -1, 0}, {-1, 1, 0}, {1, 0, 1}, {-1, 0, -1},
        {1, 0, -1}, {-1, 0, 1}, {0, 1, 1}, {0, -1, -1}, {0, 1, -1}, {0, -1, 1},
    };
    return table[q];
}

__device__ constexpr int opposite(int q) { return q == 0 ? 0 : q % 2 ? q + 1 : q - 1; }
__device__ constexpr float weight(int q) { return q == 0 ? 1.0f / 3 : q < 7 ? 1.0f / 18 : 1.0f / 36; }

__device__ __forceinline__ float plus(float sum, int sign, float x)
{
    return sign > 0 ? sum + x : sign < 0 ? sum - x : sum;
}

extern "C" __global__ void __launch_bounds__(64)
    lbm_d3q19(const float *__restrict__ source, float *__restrict__ target, const uint8_t *__restrict__ solid, int nx,
              int ny, int nz, float omega, float force)
{
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, z = blockIdx.z;
    if (x >= nx)
        return;
    const size_t cells = size_t(nx) * ny * nz;
    const int cell = (z * ny + y) * nx + x;
    if (solid[cell])
        return;
    const int xs[3] = {x == 0 ? nx - 1 : x - 1, x, x == nx - 1 ? 0 : x + 1};
    const int ys[3] = {y == 0 ? ny - 1 : y - 1, y, y == ny - 1 ? 0 : y + 1};
    const int zs[3] = {z == 0 ? nz - 1 : z - 1, z, z == nz - 1 ? 0 : z + 1};

    float f[Q], density = 0.0f, ux = 0.0f, uy = 0.0f, uz = 0.0f;
#pragma unroll
    for (int q = 0; q < Q; q++) {
        const Direction c = direction(q);
        const int from = (zs[1 - c.z] * ny + ys[1 - c.y]) * nx + xs[1 - c.x];
        f[q] = solid[from] ? source[opposite(q) * cells + cell] : source[q * cells + from];
        density += f[q];
        ux = plus(ux, c.x, f[q]), uy = plus(uy, c.y, f[q]), uz = plus(uz, c.z, f[q]);
    }
    const float inverse = 1.0f / density;
    ux = (ux + force) * inverse, uy *= inverse, uz *= inverse;
    const float base = 1.0f - 1.5f * (ux * ux + uy * uy + uz * uz);

#pragma unroll
    for (int q = 0; q < Q; q++) {
        const Direction c = direction(q);
        const float along = plus(plus(plus(-0.0f, c.x, ux), c.y, uy), c.z, uz);
        const float equilibrium = weight(q) * density * (base + along * (3.0f + 4.5f * along));
        target[q * cells + cell] = f[q] + omega * (equilibrium - f[q]);
    }
}
