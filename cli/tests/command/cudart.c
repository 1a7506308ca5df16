/* Does by hand what nvcc's host code does, with the fatbin that its argument names. */
#include <stdio.h>

typedef struct { unsigned x, y, z; } dim3;

void *__cudaRegisterFatBinary(void *wrapper);
void __cudaRegisterFunction(void *binary, void *stand_in, const char *, const char *name);
void __cudaUnregisterFatBinary(void *binary);
int cudaMalloc(float **address, size_t size);
int cudaMemcpy(void *to, const void *from, size_t size, int direction);
int cudaLaunchKernel(void *stand_in, dim3 grid, dim3 block, void **arguments, size_t shared, void *stream);
int cudaIpcCloseMemHandle(void *address);
int cudaGetLastError(void);
const char *cudaGetErrorName(int error);

enum { TO_DEVICE = 1, TO_HOST = 2 };

static long long fatbin[1024];
static char stand_in;

static void show_last_error(void) { puts(cudaGetErrorName(cudaGetLastError())); }

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file || fread(fatbin, 1, sizeof fatbin, file) == 0) return 1;
    struct { int magic, version; void *fatbin, *unused; } wrapper = {0x466243B1, 1, fatbin, NULL};
    void *binary = __cudaRegisterFatBinary(&wrapper);
    __cudaRegisterFunction(binary, &stand_in, "saxpy", "saxpy");

    int count = 2;
    float scale = 10, values[] = {1, 2}, *device;
    void *arguments[] = {&count, &scale, &device, &device};
    dim3 one = {1, 1, 1}, warp = {32, 1, 1};
    cudaMalloc(&device, sizeof values);
    cudaMemcpy(device, values, sizeof values, TO_DEVICE);
    cudaLaunchKernel(&stand_in, one, warp, arguments, 0, NULL);
    cudaMemcpy(values, device, sizeof values, TO_HOST);
    printf("%g %g\n", values[0], values[1]);
    show_last_error();

    cudaIpcCloseMemHandle(NULL);
    show_last_error();
    __cudaUnregisterFatBinary(binary);
    return cudaLaunchKernel(&stand_in, one, warp, arguments, 0, NULL) == 0;
}
