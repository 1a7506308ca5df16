/* Measures the driver's own costs. `costs launch` times an empty kernel, and `costs load FILE KERNEL` the first use of
   one kernel `(u64 pointer)` of a module. Without a file it is one of 500 kernels in 30 MB of text. */
#include <assert.h>
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define OK(call) assert((call) == CUDA_SUCCESS)
#define HEADER ".version 8.0\n.target sm_80\n.address_size 64\n"

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static double resident_mib(void) {
    long pages = 0;
    FILE *statistics = fopen("/proc/self/statm", "r");
    assert(fscanf(statistics, "%*s %ld", &pages) == 1 && fclose(statistics) == 0);
    return pages * (double)getpagesize() / (1 << 20);
}

static void time_launches(void) {
    enum { COUNT = 50000 };
    CUmodule module;
    CUfunction empty;
    OK(cuModuleLoadData(&module, HEADER ".entry k() { ret; }"));
    OK(cuModuleGetFunction(&empty, module, "k"));
    OK(cuFuncLoad(empty));
    for (int round = 0; round < 2; round++) {
        int batch = round == 0 ? 1 : COUNT;
        double start = seconds(CLOCK_MONOTONIC);
        for (int launched = 1; launched <= COUNT; launched++) {
            OK(cuLaunchKernel(empty, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL));
            if (launched % batch == 0)
                OK(cuStreamSynchronize(NULL));
        }
        printf("synchronizing every %d: %.2f us a launch\n", batch, (seconds(CLOCK_MONOTONIC) - start) * 1e6 / COUNT);
    }
    usleep(50000);
    double start = seconds(CLOCK_PROCESS_CPUTIME_ID);
    usleep(500000);
    printf("idle for 0.5 s: %.0f us of CPU\n", (seconds(CLOCK_PROCESS_CPUTIME_ID) - start) * 1e6);
}

static char *large_module(void) {
    char *text = malloc(40 << 20), *end = stpcpy(text, HEADER);
    for (int kernel = 0; kernel < 500; kernel++) {
        end += sprintf(end, ".entry k%d(.param .u64 p) {\n.reg .b32 %%r<1501>; .reg .b64 %%p;\n", kernel);
        end += sprintf(end, "ld.param.u64 %%p, [p]; mov.u32 %%r1, %%tid.x;\n");
        for (int line = 1; line < 1500; line++)
            end += sprintf(end, "\tmad.lo.s32 \t%%r%d, %%r%d, %%r%d, %d;\n", line + 1, line, line, line);
        end += sprintf(end, "st.global.u32 [%%p], %%r1500; }\n");
    }
    return text;
}

static void time_load(const char *file, const char *kernel) {
    const char *text = file ? NULL : large_module();
    CUmodule module;
    CUfunction function;
    CUdeviceptr word;
    OK(cuMemAlloc(&word, 4));
    double start = seconds(CLOCK_MONOTONIC), memory = resident_mib();
    OK(file ? cuModuleLoad(&module, file) : cuModuleLoadData(&module, text));
    OK(cuModuleGetFunction(&function, module, kernel));
    OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&word}, NULL));
    OK(cuCtxSynchronize());
    printf("%.3f s, %.1f MiB more\n", seconds(CLOCK_MONOTONIC) - start, resident_mib() - memory);
}

int main(int argc, char **argv) {
    CUcontext context;
    OK(cuInit(0));
    OK(cuCtxCreate(&context, NULL, 0, 0));
    if (argc > 1 && !strcmp(argv[1], "load"))
        time_load(argc > 3 ? argv[2] : NULL, argc > 3 ? argv[3] : "k7");
    else
        time_launches();
}
