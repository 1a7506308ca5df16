/* Launches the kernels of object files made by ptxaot.
 *
 * An object exports one descriptor:
 *
 *     extern const ptxaot_module NAME_module;
 *
 * Any thread may call any function here at any time, also after fork. The environment variable PTXAOT_THREADS
 * sets the number of workers; the default is the number of CPUs that the process may use.
 *
 * A function that fails returns NULL or an error code, and ptxaot_last_error then says why. What a function
 * returns of a module is valid for as long as the module's object is loaded.
 *
 * A kernel is trusted code, like any other in an object file: nothing checks its addresses.
 */
#ifndef PTXAOT_H
#define PTXAOT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The kernels and variables of one object file. */
typedef struct ptxaot_module ptxaot_module;

/* A kernel of a module. */
typedef struct ptxaot_kernel ptxaot_kernel;

/* The size of a grid, a cluster or a block. */
typedef struct {
    uint32_t x, y, z;
} ptxaot_dim3;

/* The error codes. Values never change, and later releases may add more. */
enum {
    PTXAOT_SUCCESS = 0,

    /* Below 100: nothing ran. */
    PTXAOT_ERROR_INVALID_ARGUMENT = 1,      /* a null pointer, or options that this runtime does not know */
    PTXAOT_ERROR_INVALID_CONFIGURATION = 2, /* past a limit of CUDA or of the kernel */
    PTXAOT_ERROR_OUT_OF_MEMORY = 3,         /* no memory for a block */
    PTXAOT_ERROR_UNSUPPORTED_CPU = 4,       /* the object needs features that this CPU lacks */
    PTXAOT_ERROR_INCOMPATIBLE_OBJECT = 5,   /* the object was made for a newer runtime */
    PTXAOT_ERROR_NOT_FOUND = 6,             /* the module has no such name */

    /* From 100: the kernel failed while it ran. */
    PTXAOT_ERROR_TRAP = 100,              /* a thread executed trap */
    PTXAOT_ERROR_ASSERT = 101,            /* an assert failed */
    PTXAOT_ERROR_STACK_OVERFLOW = 102,    /* calls or alloca used up a thread's stack */
    PTXAOT_ERROR_BAD_TARGET = 103,        /* an indirect call or branch had no such target */
    PTXAOT_ERROR_DEADLOCK = 104,          /* every thread of a block waits for another */
    PTXAOT_ERROR_BAD_ACCESS = 105,        /* a memory access was found to be invalid */
    PTXAOT_ERROR_INVALID_OPERATION = 106, /* a use that PTX does not define, such as of barrier 16 */
    PTXAOT_ERROR_INTERNAL = 199           /* a fault of ptxaot itself */
};

/* The name of a code, such as "PTXAOT_ERROR_TRAP", or "unknown". */
const char *ptxaot_error_name(int code);

/* The message of the calling thread's last failure, or "". It is valid until that thread's next failure. */
const char *ptxaot_last_error(void);

/* The kernel with this PTX (mangled) name, or NULL. */
const ptxaot_kernel *ptxaot_module_kernel(const ptxaot_module *module, const char *name);

/* The .global or .const variable with this PTX (mangled) name, or NULL. Unless size is NULL, *size gets the
 * variable's size in bytes, or 0. The host may read and write the variable between launches. */
void *ptxaot_module_global(const ptxaot_module *module, const char *name, size_t *size);

/* Runs the grid to its end, flushes what it printed to standard output, and returns 0; else an error code.
 * args[i] points to the value of parameter i, as in cudaLaunchKernel. Any host pointer is a valid global
 * pointer. If the kernel is NULL because a look-up has just failed, the message says why that did. */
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
    size_t stack_size; /* as cudaLimitStackSize, for deep recursion and alloca: at most 512 KiB */
} ptxaot_launch_options;

/* As ptxaot_launch. An option that this runtime does not know is an error, unless it is zero. */
int ptxaot_launch_with(const ptxaot_kernel *kernel, const ptxaot_launch_options *options, void **args);

/* The describe functions fill in a structure and return 0; else they zero it and return an error code. Later
 * releases add fields at the end, so size is that of the structure. A field that this runtime does not know is
 * set to zero.
 *
 *     ptxaot_kernel_info info;
 *     if (ptxaot_kernel_describe(kernel, &info, sizeof info) == 0) puts(info.name);
 */
typedef struct {
    size_t kernel_count;
    size_t global_count;
} ptxaot_module_info;

int ptxaot_module_describe(const ptxaot_module *module, ptxaot_module_info *info, size_t size);

/* The kernel with this index, from 0 in the order of the PTX, or NULL. */
const ptxaot_kernel *ptxaot_module_kernel_at(const ptxaot_module *module, size_t index);

/* The name to give ptxaot_module_global for the variable with this index, or NULL. */
const char *ptxaot_module_global_name(const ptxaot_module *module, size_t index);

/* Where a parameter lies in a kernel's parameter space, in bytes. The layout is NVIDIA's. */
typedef struct {
    uint32_t offset, size;
} ptxaot_param;

typedef struct {
    const char *name;           /* the PTX (mangled) name */
    const ptxaot_param *params; /* NULL if there are none */
    size_t param_count;
    size_t static_shared;       /* the bytes of shared memory that a block has before any dynamic ones */
    ptxaot_dim3 required_block; /* .reqntid, or all zero */
    uint32_t max_threads;       /* the threads in a block that .maxntid allows, or zero */
} ptxaot_kernel_info;

int ptxaot_kernel_describe(const ptxaot_kernel *kernel, ptxaot_kernel_info *info, size_t size);

/* The value of a cudaTextureObject_t or a cudaSurfaceObject_t. A .texref or .surfref of older PTX is a variable
 * of this type, which ptxaot_module_global finds. */
typedef uint64_t ptxaot_texture;

/* The type of each of a texel's channels. The values are those of CUarray_format. */
enum {
    PTXAOT_CHANNEL_U8 = 1,
    PTXAOT_CHANNEL_U16 = 2,
    PTXAOT_CHANNEL_U32 = 3,
    PTXAOT_CHANNEL_S8 = 8,
    PTXAOT_CHANNEL_S16 = 9,
    PTXAOT_CHANNEL_S32 = 10,
    PTXAOT_CHANNEL_F16 = 16,
    PTXAOT_CHANNEL_F32 = 32
};

/* What a texture has outside its edges. Unless coordinates are normalized, to wrap or mirror is to clamp. */
enum { PTXAOT_ADDRESS_CLAMP, PTXAOT_ADDRESS_WRAP, PTXAOT_ADDRESS_MIRROR, PTXAOT_ADDRESS_BORDER };

#define PTXAOT_TEXTURE_CUBE UINT64_C(1)                   /* each layer is six faces: +x, -x, +y, -y, +z, -z */
#define PTXAOT_TEXTURE_NORMALIZED_COORDINATES UINT64_C(2) /* coordinates go from 0 to 1 */
#define PTXAOT_TEXTURE_NORMALIZED_VALUES UINT64_C(4)      /* integers of 8 and 16 bits are read as fractions */
#define PTXAOT_TEXTURE_SRGB UINT64_C(8)                   /* those of U8 are sRGB, and are made linear */
#define PTXAOT_TEXTURE_LINEAR UINT64_C(16)                /* neighbouring texels are blended */
#define PTXAOT_TEXTURE_LINEAR_LEVELS UINT64_C(32)         /* the levels of a mipmap are blended */
#define PTXAOT_TEXTURE_SEAMLESS UINT64_C(64)              /* a cube map is blended across its edges */

/* As with a launch's options, start from zeros. Zero also stands for a dimension that the texture lacks.
 *
 * In memory texels make a row, and rows a slice. A level is its slices, or its layers of one slice or of six
 * faces. The levels follow each other, each with half the size of the one before, rounded down. */
typedef struct {
    size_t size;       /* sizeof(ptxaot_texture_options) */
    void *texels;      /* at most 4 GiB, aligned to a texel's size or to 4 */
    uint64_t flags;    /* PTXAOT_TEXTURE_* */
    uint32_t channel;  /* PTXAOT_CHANNEL_* */
    uint32_t channels; /* 1, 2 or 4 */
    uint32_t width, height, depth, layers, levels;
    uint32_t pitch;            /* the bytes from one row to the next in every level, or zero for no gaps */
    uint32_t address_modes[3]; /* PTXAOT_ADDRESS_* */
    float border[4];           /* where integers are read, these hold their bits */
    float level_bias;          /* is added to each level of detail */
} ptxaot_texture_options;

/* Makes a texture over the host's memory, which is not copied, and returns 0; else an error code. It serves as
 * a surface too. It and its texels must outlast each launch that uses them. */
int ptxaot_texture_create(const ptxaot_texture_options *options, ptxaot_texture *texture);

/* Leaves the texels alone. Zero is ignored. */
void ptxaot_texture_destroy(ptxaot_texture texture);

#ifdef __cplusplus
}
#endif

#endif
