// A shared library, for plugin_host.c.
static __device__ int calls;

static __global__ void count() { calls++; }

extern "C" int count_call() {
    int value = -1;
    count<<<1, 1>>>();
    cudaMemcpyFromSymbol(&value, calls, sizeof value);
    return value;
}
