// Adds the dot product of x and y to *result. `nvcc -arch=compute_80 -ptx dot.cu` makes dot.ptx.
namespace blas {

template <class T> __global__ void dot(int n, const T *x, const T *y, T *result)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    T sum = i < n ? x[i] * y[i] : 0;
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down_sync(0xffffffff, sum, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(result, sum);
}

// With no <<<>>> launch in the file, nvcc emits only the instances that are named.
template __global__ void dot(int, const float *, const float *, float *);
template __global__ void dot(int, const double *, const double *, double *);

} // namespace blas
