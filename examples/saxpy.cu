// y = a * x + y, one element per thread. `nvcc -arch=compute_80 -ptx saxpy.cu` makes saxpy.ptx.
extern "C" __global__ void saxpy(int n, float a, const float *x, float *y)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = a * x[i] + y[i];
}
