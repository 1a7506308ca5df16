// With `exec` in front of `dlsym`, a search still starts from its caller. Its argument is the stand-in for CUPTI.
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>

int cuptiSubscribe(void);

int main(int argc, char **argv)
{
    assert(!dlerror());

    // The preloaded libraries come next after this program, and nothing has this function after the last of them.
    assert(dlsym(RTLD_NEXT, "cudaMalloc") && dlsym(RTLD_NEXT, "cudaMalloc") == dlsym(RTLD_DEFAULT, "cudaMalloc"));

    void *cupti = dlopen(argv[1], RTLD_NOW);
    assert(!dlsym(cupti, "cuptiFinalize") && dlerror());
    assert(*(int *)dlsym(cupti, "cupti_calls") == 7);
    int (*device_id)(void) = dlsym(cupti, "cuptiGetDeviceId");
    int (*describe)(int, const char **) = dlsym(cupti, "cuptiGetResultString");
    const char *text;
    assert(describe(27, &text) == 0 && !dlerror());
    printf("%d %d %s\n", cuptiSubscribe(), device_id(), text);
}
