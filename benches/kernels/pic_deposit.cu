// Particle-in-cell charge deposition: each particle adds its cloud-in-cell shares to the eight nodes around it on a
// periodic mesh, with float atomics.
struct Mesh {
    int nx, ny, nz;
    float inverse_spacing;
};

struct Stencil {
    int node[2];
    float share[2];

    __device__ Stencil(float position, int size)
    {
        const float cell = floorf(position);
        share[1] = position - cell;
        share[0] = 1.0f - share[1];
        // A particle may have drifted less than a period outside the box.
        node[0] = int(cell) + (cell < 0 ? size : cell >= size ? -size : 0);
        node[1] = node[0] + 1 == size ? 0 : node[0] + 1;
    }
};

extern "C" __global__ void pic_deposit(const float *__restrict__ x, const float *__restrict__ y,
                                       const float *__restrict__ z, const float *__restrict__ charges,
                                       float *__restrict__ density, int n, Mesh mesh)
{
    const int p = blockIdx.x * blockDim.x + threadIdx.x;
    if (p >= n)
        return;
    const Stencil sx(x[p] * mesh.inverse_spacing, mesh.nx), sy(y[p] * mesh.inverse_spacing, mesh.ny),
        sz(z[p] * mesh.inverse_spacing, mesh.nz);
    const float charge = charges[p];
#pragma unroll
    for (int k = 0; k < 2; k++)
#pragma unroll
        for (int j = 0; j < 2; j++)
#pragma unroll
            for (int i = 0; i < 2; i++)
                atomicAdd(&density[(sz.node[k] * mesh.ny + sy.node[j]) * mesh.nx + sx.node[i]],
                          charge * sz.share[k] * sy.share[j] * sx.share[i]);
}
