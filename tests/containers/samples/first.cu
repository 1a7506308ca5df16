#define UNIT 10
#include "units.cuh"

extern "C" __global__ void first(int *out) { *out = twice(counter); }

void launch_first(int *out) {
    fill<<<1, 1>>>(out, 1);
    count<<<1, 1>>>(out);
}
