/* Calls the launchers of names.ptx. It is both C and C++. */
#include "k.h"
#include <stdbool.h>
#include <stdio.h>

#define HAS_TYPES(name, ...) int (*name##_)(ptxaot_dim3, ptxaot_dim3, size_t, __VA_ARGS__) = k_launch_##name

HAS_TYPES(scalars, bool, char, signed char, unsigned short, int, uint64_t, float, double, uint32_t);
HAS_TYPES(pointers, const float *, const int *, const void *, void *, void *, double *);
HAS_TYPES(others, const void *, uint64_t, uint64_t, int);
HAS_TYPES(wrong, uint32_t, uint32_t, float, uint32_t);
HAS_TYPES(fewer, uint32_t, uint32_t);
HAS_TYPES(pack_long_float, const void *, uint64_t);
HAS_TYPES(_Z1fPi, const void *);
HAS_TYPES(_ZN4blas4copyIxEEvT_PS1_, const void *, const void *);

int main(void)
{
    ptxaot_dim3 one = {1, 1, 1};
    int out[10] = {0};
    long long copy = 0;
    k_launch_static(one, one, 0, &out[0]);
    k_launch__fn(one, one, 0, &out[1]);
    k_launch__fn_(one, one, 0, &out[2]);
    k_launch_module(one, one, 0, &out[3]);
    k_launch_f_int(one, one, 0, &out[4]);
    k_launch_f_unsigned_int(one, one, 0, (unsigned *)&out[5]);
    k_launch_f(one, one, 0, &out[6]);
    k_launch_unsafe_loop_1(one, one, 0, &out[7]);
    k_launch_kernels_add(one, one, 0, &out[8]);
    k_launch_y_x(one, one, 0, &out[9]);
    k_launch_blas_copy_long_long(one, one, 0, -5, &copy);
    for (int i = 0; i < 10; i++)
        printf("%d ", out[i]);
    printf("%lld\n", copy);
    return 0;
}
