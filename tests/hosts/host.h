/* What the hosts in this folder share. Each is linked with an object named "kernels", and exits with 0 if all is well. */
#include <ptxaot.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C"
#else
extern
#endif
    const ptxaot_module kernels_module;

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)

static inline void check(int holds, const char *text, const char *file, int line)
{
    if (!holds) {
        fprintf(stderr, "%s:%d: not so: %s\n", file, line, text);
        abort();
    }
}

static inline int launch(const char *name, uint32_t blocks, uint32_t threads, void **args)
{
    ptxaot_dim3 grid = {blocks, 1, 1}, block = {threads, 1, 1};
    return ptxaot_launch(ptxaot_module_kernel(&kernels_module, name), grid, block, 0, args);
}

static inline void say(uint32_t blocks, const char *format, const void *arguments)
{
    void *args[] = {&format, &arguments};
    CHECK(launch("say", blocks, 1, args) == 0);
}

/* Runs 8 blocks of 5 threads, and returns the number of workers that they all saw. */
static inline uint32_t workers(void)
{
    uint32_t seen[8 * 5] = {0}, *out = seen;
    void *args[] = {&out};
    CHECK(launch("workers", 8, 5, args) == 0);
    for (int i = 0; i < 8 * 5; i++)
        CHECK(seen[i] != 0 && seen[i] == seen[0]);
    return seen[0];
}

static inline void report(int status)
{
    printf("%s: %s\n", ptxaot_error_name(status), status ? ptxaot_last_error() : "-");
}
