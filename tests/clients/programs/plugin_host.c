/* Loads a library three times. Each time, its variable must start afresh. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    for (int round = 0; argc == 2 && round < 3; round++) {
        void *library = dlopen(argv[1], RTLD_NOW);
        if (!library) return puts(dlerror()), 1;
        int (*count_call)(void) = (int (*)(void))dlsym(library, "count_call");
        count_call();
        printf("%d\n", count_call());
        dlclose(library);
    }
    return 0;
}
