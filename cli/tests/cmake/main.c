#include "_2nd_copy.ptx.h"
#include "linked.ptx.h"
#include "math.ptx.h"
#include <stdio.h>

int main(void)
{
    ptxaot_dim3 one = {1, 1, 1};
    int out[3] = {0};
    math_launch_once(one, one, 0, &out[0]);
    _2nd_copy_launch_once(one, one, 0, &out[1]);
    linked_launch_twice(one, one, 0, &out[2]);
    printf("%d %d %d\n", out[0], out[1], out[2]);
    return 0;
}
