// GCC runs each OpenMP thread on all the lanes of a warp, which must stay in step.
#include <omp.h>
#include <stdio.h>

int main(void)
{
    long sum = 0;
#pragma omp target teams distribute parallel for simd reduction(+ : sum)
    for (int i = 0; i < 10000; i++)
        sum += omp_is_initial_device() ? 0 : i;
    printf("%ld on the device\n", sum);
}
