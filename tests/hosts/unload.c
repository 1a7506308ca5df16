/* Loads, uses and unloads plugin.so as often as its argument says, and checks that nothing is left of it. */
#include "host.h"
#include "usage.h"
#include <dlfcn.h>
#include <sys/wait.h>

static void cycle(int count)
{
    for (int i = 0; i < count; i++) {
        void *plugin = dlopen("./plugin.so", RTLD_NOW), (*use_runtime)(void);
        CHECK(plugin && (*(void **)&use_runtime = dlsym(plugin, "use_runtime")));
        use_runtime();
        CHECK(dlclose(plugin) == 0);
    }
    /* The system lists a thread for a moment after it was joined. */
    for (int tries = 0; threads() > 1; tries++) {
        CHECK(tries < 6000);
        usleep(10000);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    int count = atoi(argv[1]), status;
    /* Else a worker's first allocation would map an arena, whenever that came. */
    mallopt(M_ARENA_MAX, 1);
    cycle(3);
    long heap = heap_bytes(), mapped = mapped_bytes();
    cycle(count);
    heap = heap_bytes() - heap, mapped = mapped_bytes() - mapped;
    fprintf(stderr, "growth: heap %ld, mappings %ld\n", heap, mapped);
    /* The least that a cycle could leak is 32 bytes of the heap, or a page. */
    CHECK(heap <= 16 * count && mapped <= 2048 * count);

    /* No hook of the library is left to run at a fork, or at the exit. */
    pid_t child = fork();
    if (child == 0)
        exit(0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return 0;
}
