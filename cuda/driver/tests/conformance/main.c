/* Runs each test, or those whose names contain the argument. */
#include "check.h"
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static struct test {
    const char *name;
    void (*run)(void);
    int with_context;
} tests[128];
static int test_count, failed_checks;

void add_test(const char *name, void (*run)(void), int with_context) {
    tests[test_count++] = (struct test){name, run, with_context};
}

void compare(const char *file, int line, const char *what, long long found, long long expected) {
    if (found != expected) {
        printf("%s:%d: %s is %lld, not %lld\n", file, line, what, found, expected);
        failed_checks++;
    }
}

const char ADD_PTX[] = PTX_HEADER ".visible .entry k(.param .u8 step, .param .u64 total) {\n"
                                  "  .reg .u32 %step; .reg .u64 %total;\n"
                                  "  ld.param.u8 %step, [step]; ld.param.u64 %total, [total];\n"
                                  "  red.global.add.u32 [%total], %step;\n"
                                  "}\n";

const char RELAY_PTX[] = PTX_HEADER ".visible .entry k(.param .u64 baton, .param .u32 turn) {\n"
                                    "  .reg .u32 %turn, %seen; .reg .u64 %baton; .reg .pred %early;\n"
                                    "  ld.param.u64 %baton, [baton]; ld.param.u32 %turn, [turn];\n"
                                    "wait:\n"
                                    "  ld.volatile.u32 %seen, [%baton]; setp.ne.u32 %early, %seen, %turn;\n"
                                    "  @%early bra wait; add.u32 %turn, %turn, 1; st.volatile.u32 [%baton], %turn;\n"
                                    "}\n";

int is_ptxaot(void) {
    char name[64] = "";
    OK(cuDeviceGetName(name, sizeof name, 0));
    return strstr(name, "ptxaot") != NULL;
}

int device_attribute(CUdevice_attribute attribute) {
    int value = -99;
    OK(cuDeviceGetAttribute(&value, attribute, 0));
    return value;
}

CUcontext current_context(void) {
    CUcontext context = NULL;
    OK(cuCtxGetCurrent(&context));
    return context;
}

CUdeviceptr allocate(size_t size) {
    CUdeviceptr address = 0;
    OK(cuMemAlloc(&address, size));
    OK(cuMemsetD8(address, 0, size));
    return address;
}

uint32_t read_word(CUdeviceptr address) {
    uint32_t word = 0xdeadbeef;
    OK(cuMemcpyDtoH(&word, address, sizeof word));
    return word;
}

CUmodule load(const char *image) {
    CUmodule module = NULL;
    OK(cuModuleLoadData(&module, image));
    return module;
}

CUfunction function_of(const char *image) {
    CUfunction function = NULL;
    OK(cuModuleGetFunction(&function, load(image), "k"));
    return function;
}

CUresult launch(CUfunction function, unsigned blocks, unsigned threads, unsigned shared, void **args) {
    return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, shared, NULL, args, NULL);
}

volatile uint32_t *pinned(size_t count) {
    void *words = NULL;
    OK(cuMemAllocHost(&words, 4 * count));
    return memset(words, 0, 4 * count);
}

CUstream new_stream(unsigned flags) {
    CUstream stream = NULL;
    OK(cuStreamCreate(&stream, flags));
    return stream;
}

CUevent new_event(void) {
    CUevent event = NULL;
    OK(cuEventCreate(&event, 0));
    return event;
}

CUgraphExec instantiate(CUgraph graph) {
    CUgraphExec executable = NULL;
    OK(cuGraphInstantiate(&executable, graph, 0));
    return executable;
}

void run_graph(CUgraphExec executable) {
    OK(cuGraphLaunch(executable, NULL));
    OK(cuStreamSynchronize(NULL));
}

static void run(const struct test *test) {
    alarm(60);
    if (test->with_context) {
        CUcontext context = NULL;
        OK(cuInit(0));
        OK(cuDevicePrimaryCtxRetain(&context, 0));
        OK(cuCtxSetCurrent(context));
    }
    test->run();
    exit(failed_checks != 0);
}

int main(int argc, char **argv) {
    int passed = 0, failed = 0;
    setvbuf(stdout, NULL, _IONBF, 0);
    for (struct test *test = tests; test < tests + test_count; test++) {
        if (argc > 1 && !strstr(test->name, argv[1]))
            continue;
        if (fork() == 0)
            run(test);
        int status = -1;
        wait(&status);
        if (status != 0)
            printf("FAILED %s (status %#x)\n", test->name, status);
        *(status == 0 ? &passed : &failed) += 1;
    }
    printf("%d passed, %d failed\n", passed, failed);
    return failed != 0 || passed == 0;
}
