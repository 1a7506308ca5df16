/* Launches the kernels of object files made by ptxaot.
 *
 * An object exports one descriptor:
 *
 *     extern const ptxaot_module NAME_module;
 *
 * Any thread may call any function here at any time. The environment variable PTXAOT_THREADS sets the
 * number of workers; the default is the number of CPUs that the process may use.
 */
#ifndef PTXAOT_H
#define PTXAOT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ptxaot_module ptxaot_module;
typedef struct ptxaot_kernel ptxaot_kernel;

typedef struct {
    uint32_t x, y, z;
} ptxaot_dim3;

/* What a launch returns. Values never change, and later releases may add more. */
enum {
    PTXAOT_SUCCESS = 0,

    /* Below 100: the launch could not start. */
    PTXAOT_ERROR_INVALID_ARGUMENT = 1,      /* a null pointer, or options that this runtime does not know */
    PTXAOT_ERROR_INVALID_CONFIGURATION = 2, /* past a limit of CUDA or of the kernel */
    PTXAOT_ERROR_OUT_OF_MEMORY = 3,         /* no memory for a block */
    PTXAOT_ERROR_UNSUPPORTED_CPU = 4,       /* the object needs features that this CPU lacks */
    PTXAOT_ERROR_INCOMPATIBLE_OBJECT = 5,   /* the object was made for a newer runtime */
    PTXAOT_ERROR_NOT_FOUND = 6,             /* the module has no such name */

    /* From 100: the kernel failed while it ran. */
    PTXAOT_ERROR_TRAP = 100,
    PTXAOT_ERROR_ASSERT = 101,
    PTXAOT_ERROR_STACK_OVERFLOW = 102,
    PTXAOT_ERROR_BAD_TARGET = 103, /* an indirect call or branch had no such target */
    PTXAOT_ERROR_DEADLOCK = 104,
    PTXAOT_ERROR_BAD_ACCESS = 105,
    PTXAOT_ERROR_INVALID_OPERATION = 106, /* a use that PTX does not define, such as of barrier 16 */
    PTXAOT_ERROR_INTERNAL = 199
};

/* The kernel with this PTX (mangled) name, or NULL. */
const ptxaot_kernel *ptxaot_module_kernel(const ptxaot_module *module, const char *name);

/* The .global or .const variable with this PTX (mangled) name, or NULL. Unless size is NULL, *size gets the
 * variable's size in bytes, or 0. The host may read and write the variable between launches. */
void *ptxaot_module_global(const ptxaot_module *module, const char *name, size_t *size);

/* Runs the grid to its end, flushes what it printed to standard output, and returns 0; else an error code.
 * args[i] points to the value of parameter i, as in cudaLaunchKernel. Any host pointer is a valid global
 * pointer. */
int ptxaot_launch(const ptxaot_kernel *kernel, ptxaot_dim3 grid, ptxaot_dim3 block, size_t dynamic_shared,
                  void **args);

/* All blocks are resident at once, so that they can use grid.sync(). */
#define PTXAOT_LAUNCH_COOPERATIVE UINT64_C(1)

/* Later releases add fields at the end, for which zero is the default. So start from zeros:
 *
 *     ptxaot_launch_options options = {.size = sizeof options, .grid = {64, 1, 1}, .block = {256, 1, 1}};
 */
typedef struct {
    size_t size; /* sizeof(ptxaot_launch_options) */
    ptxaot_dim3 grid;
    ptxaot_dim3 block;
    size_t dynamic_shared;
    uint64_t flags;      /* PTXAOT_LAUNCH_* */
    ptxaot_dim3 cluster; /* the blocks in each cluster; all zero leaves that to the PTX */
    uint32_t reserved;
} ptxaot_launch_options;

/* As ptxaot_launch. An option that this runtime does not know is an error, unless it is zero. */
int ptxaot_launch_with(const ptxaot_kernel *kernel, const ptxaot_launch_options *options, void **args);

/* The message of the calling thread's last failure, or "". It is valid until that thread's next failure. */
const char *ptxaot_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
