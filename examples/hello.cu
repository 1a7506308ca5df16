// Each warp sums its threads' numbers with shuffles. `nvcc -arch=compute_80 -ptx hello.cu` makes hello.ptx.
#include <cstdio>

extern "C" __global__ void hello()
{
    int sum = threadIdx.x;
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down_sync(0xffffffff, sum, distance);
    if (threadIdx.x % 32 == 0)
        printf("Hello from warp %d, whose threads add up to %d\n", threadIdx.x / 32, sum);
}
