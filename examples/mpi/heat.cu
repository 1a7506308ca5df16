// One step of the heat equation. `nvcc -arch=compute_80 -ptx heat.cu` makes heat.ptx.
//
// Both arrays have a border of one cell around the `rows` by `columns` that are updated.
__global__ void step(int rows, int columns, const float *now, float *next)
{
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && column < columns) {
        int pitch = columns + 2, i = (row + 1) * pitch + column + 1;
        next[i] = 0.25f * (now[i - pitch] + now[i + pitch] + now[i - 1] + now[i + 1]);
    }
}
