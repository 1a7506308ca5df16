#define UNIT 20
#include "units.cuh"

extern "C" __global__ void second(int *out) { *out = twice(counter); }

void launch_second(int *out) {
    fill<<<1, 1>>>(out, 2);
    count<<<1, 1>>>(out);
}
