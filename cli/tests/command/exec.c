/* A CUDA program that ignores errors: `./app FILE [free]` launches the kernel `k(u32 *)` of the file in 32
   threads on a buffer of 16 words, and prints the first word and the result of waiting for the kernel. */
#include <stddef.h>
#include <stdio.h>
#include <string.h>

int cuInit(unsigned), cuCtxCreate_v2(void **, unsigned, int), cuCtxSynchronize(void);
int cuDeviceComputeCapability(int *, int *, int), cuGetExportTable(void **, const void *);
int cuModuleLoad(void **, const char *), cuModuleGetFunction(void **, void *, const char *);
int cuMemAlloc_v2(void **, size_t), cuMemFree_v2(void *), cuMemcpyDtoH_v2(void *, void *, size_t);
int cuLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **);
int cuGLInit(void);

int main(int argc, char **argv) {
    void *context, *module = NULL, *function = NULL, *buffer = NULL, *other;
    int major = 0, minor = 0, word = -1;
    if (cuInit(0))
        return 9;
    if (!strcmp(argv[1], "device")) {
        cuDeviceComputeCapability(&major, &minor, 0);
        printf("%d.%d %d\n", major, minor, cuGLInit());
    } else if (!strcmp(argv[1], "private")) {
        printf("%d %d\n", cuGetExportTable(&other, "0123456789abcdef"), cuGetExportTable(&other, "0123456789abcdef"));
    } else {
        cuCtxCreate_v2(&context, 0, 0);
        cuModuleLoad(&module, argv[1]);
        cuModuleGetFunction(&function, module, "k");
        cuMemAlloc_v2(&buffer, 64);
        if (argc > 2) {
            cuMemFree_v2(buffer);
            cuMemAlloc_v2(&other, 64);
        }
        cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&buffer}, NULL);
        cuMemcpyDtoH_v2(&word, buffer, 4);
        printf("%d %d\n", word, cuCtxSynchronize());
    }
    return 0;
}
