// Particle-in-cell charge deposition: each particle adds its cloud-in-cell shares to the eight nodes around it on a
// periodic mesh, with float atomics.
#pragma OPENCL FP_CONTRACT ON

typedef struct {
    int nx, ny, nz;
    float inverse_spacing;
} Mesh;

typedef struct {
    int node[2];
    float share[2];
} Stencil;

static inline Stencil stencil(float position, int size)
{
    const float cell = floor(position), share = position - cell;
    const int node = (int)cell + (cell < 0 ? size : cell >= size ? -size : 0);
    return (Stencil){{node, node + 1 == size ? 0 : node + 1}, {1.0f - share, share}};
}

static inline void atomic_add_float(volatile __global float *address, float value)
{
    uint old, seen = as_uint(*address);
    do {
        old = seen;
        seen = atomic_cmpxchg((volatile __global uint *)address, old, as_uint(as_float(old) + value));
    } while (seen != old);
}

__kernel void pic_deposit(__global const float *restrict x, __global const float *restrict y,
                          __global const float *restrict z, __global const float *restrict charges,
                          __global float *restrict density, int n, Mesh mesh)
{
    const int p = get_global_id(0);
    if (p >= n)
        return;
    const Stencil sx = stencil(x[p] * mesh.inverse_spacing, mesh.nx), sy = stencil(y[p] * mesh.inverse_spacing, mesh.ny),
                  sz = stencil(z[p] * mesh.inverse_spacing, mesh.nz);
    const float charge = charges[p];
#pragma unroll
    for (int k = 0; k < 2; k++)
#pragma unroll
        for (int j = 0; j < 2; j++)
#pragma unroll
            for (int i = 0; i < 2; i++)
                atomic_add_float(&density[(sz.node[k] * mesh.ny + sy.node[j]) * mesh.nx + sx.node[i]],
                                 charge * sz.share[k] * sy.share[j] * sx.share[i]);
}
