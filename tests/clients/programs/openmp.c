// GCC runs each OpenMP thread on all the lanes of a warp, which must stay in step.
#include <omp.h>
#include <stdio.h>

int main(void)
{
    int on_host = 1;
    long sum = 0;
#pragma omp target teams distribute parallel for simd reduction(+ : sum) reduction(min : on_host)
    for (int i = 0; i < 10000; i++) {
        sum += i;
        on_host = omp_is_initial_device();
    }
    printf("%ld on the %s\n", sum, on_host ? "host" : "device");
}
