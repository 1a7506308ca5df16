/* Runs blur through the driver. Like nvcc's host code, it has a stub at the kernel's lines. */
#include <stddef.h>

int cuInit(unsigned), cuCtxCreate_v2(void **, unsigned, int), cuCtxSynchronize(void);
int cuModuleLoad(void **, const char *), cuModuleGetFunction(void **, void *, const char *);
int cuLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **);

static int stub(void *kernel, void **args);

int main(void) {
    static float data[100];
    int n = 100, rounds = 0;
    void *context, *module, *kernel, *pointer = data;
    return cuInit(0) || cuCtxCreate_v2(&context, 0, 0) || cuModuleLoad(&module, "optimized.ptx") ||
           cuModuleGetFunction(&kernel, module, "_Z4bluriiPKfPfS1_") ||
           stub(kernel, (void *[]){&n, &rounds, &pointer, &pointer, &pointer}) || cuCtxSynchronize();
}

#line 11 "kernel.cu"
static int stub(void *kernel, void **args) {
    return cuLaunchKernel(kernel, 2, 1, 1, 64, 1, 1, 0, NULL, args, NULL);
}
