/* Prints the number of workers, and that of threads once they have started.
 *
 * With the argument "pinned" it keeps to one CPU first. It is linked with --wrap=open64, so that a file named
 * "cgroup", if there is one, stands in for /proc/self/cgroup. */
#define _GNU_SOURCE
#include "host.h"
#include "usage.h"
#include <sched.h>
#include <string.h>

int __real_open64(const char *path, int flags, unsigned mode);

int __wrap_open64(const char *path, int flags, unsigned mode)
{
    int is_mocked = strcmp(path, "/proc/self/cgroup") == 0 && access("cgroup", R_OK) == 0;
    return __real_open64(is_mocked ? "cgroup" : path, flags, mode);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "pinned") == 0) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(sched_getcpu(), &one);
        CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    }
    uint32_t count = workers();
    printf("%u %d\n", count, threads());
    return 0;
}
