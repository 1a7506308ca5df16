/* Runs the kernels of the shared library that is its argument, for a test in another process.
 *
 * The library holds only an object named "test": the runtime is here. Each request is a line on standard input,
 * and each answer a line on standard output. What kernels print goes to standard error.
 *
 *     request                                            answer
 *     copy SIZE, then the bytes                          ADDRESS, which is aligned to 256
 *     read ADDRESS SIZE                                  an empty line, then the bytes
 *     global NAME                                        ADDRESS SIZE
 *     launch NAME GRID BLOCK CLUSTER SHARED FLAGS,       ERROR_NAME MESSAGE
 *         then the bytes of each argument
 */
#include "host.h"
#include <dlfcn.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static const ptxaot_module *module;
static FILE *answers;

/* The caller frees the bytes, or keeps them. */
static void *receive(size_t size)
{
    void *bytes = NULL;
    CHECK(posix_memalign(&bytes, 256, size) == 0 && fread(bytes, 1, size, stdin) == size);
    return bytes;
}

static void run(const char *name, const char *numbers)
{
    ptxaot_launch_options options = {.size = sizeof options};
    ptxaot_dim3 *shapes[] = {&options.grid, &options.block, &options.cluster};
    for (int i = 0, length; i < 3; i++, numbers += length)
        CHECK(sscanf(numbers, "%u %u %u%n", &shapes[i]->x, &shapes[i]->y, &shapes[i]->z, &length) == 3);
    CHECK(sscanf(numbers, "%zu %" SCNu64, &options.dynamic_shared, &options.flags) == 2);

    const ptxaot_kernel *kernel = ptxaot_module_kernel(module, name);
    ptxaot_kernel_info info;
    CHECK(ptxaot_kernel_describe(kernel, &info, sizeof info) == 0);
    void *args[info.param_count + 1];
    for (size_t i = 0; i < info.param_count; i++)
        args[i] = receive(info.params[i].size);
    int status = ptxaot_launch_with(kernel, &options, args);
    fprintf(answers, "%s %s\n", ptxaot_error_name(status), ptxaot_last_error());
    for (size_t i = 0; i < info.param_count; i++)
        free(args[i]);
}

int main(int argc, char **argv)
{
    static char request[4096], name[4096];
    static void *buffers[1024];
    size_t count = 0, size;
    uintptr_t address;
    int length;

    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    CHECK(library && (module = dlsym(library, "test_module")));
    CHECK((answers = fdopen(dup(1), "w")) && dup2(2, 1) == 1);
    for (; fgets(request, sizeof request, stdin); fflush(answers)) {
        if (sscanf(request, "copy %zu", &size) == 1) {
            CHECK(count < sizeof buffers / sizeof *buffers);
            fprintf(answers, "%" PRIuPTR "\n", (uintptr_t)(buffers[count++] = receive(size)));
        } else if (sscanf(request, "read %" SCNuPTR " %zu", &address, &size) == 2) {
            fputc('\n', answers);
            fwrite((void *)address, 1, size, answers);
        } else if (sscanf(request, "global %s", name) == 1) {
            address = (uintptr_t)ptxaot_module_global(module, name, &size);
            fprintf(answers, "%" PRIuPTR " %zu\n", address, size);
        } else {
            CHECK(sscanf(request, "launch %s%n", name, &length) == 1);
            run(name, request + length);
        }
    }
    while (count > 0)
        free(buffers[--count]);
    return fclose(answers) || dlclose(library);
}
