/* Prints all that the runtime tells of a module, and why it refuses launches. It is both C and C++. */
#include "host.h"
#include <string.h>

static void describe_kernel(const ptxaot_kernel *kernel)
{
    ptxaot_kernel_info info;
    CHECK(ptxaot_kernel_describe(kernel, &info, sizeof info) == 0);
    CHECK(ptxaot_module_kernel(&kernels_module, info.name) == kernel);
    printf("%s(", info.name);
    for (size_t i = 0; i < info.param_count; i++)
        printf("%s%u+%u", i ? " " : "", info.params[i].offset, info.params[i].size);
    printf(") shared %zu, block %u %u %u, at most %u\n", info.static_shared, info.required_block.x,
           info.required_block.y, info.required_block.z, info.max_threads);
}

static void describe_module(void)
{
    ptxaot_module_info info;
    CHECK(ptxaot_module_describe(&kernels_module, &info, sizeof info) == 0);
    for (size_t i = 0; i < info.kernel_count; i++)
        describe_kernel(ptxaot_module_kernel_at(&kernels_module, i));
    CHECK(!ptxaot_module_kernel_at(&kernels_module, info.kernel_count));
    puts(ptxaot_last_error());
    for (size_t i = 0, size; i < info.global_count; i++) {
        const char *name = ptxaot_module_global_name(&kernels_module, i);
        CHECK(ptxaot_module_global(&kernels_module, name, &size) != NULL);
        printf("%s: %zu\n", name, size);
    }
    CHECK(!ptxaot_module_global_name(&kernels_module, info.global_count));
}

static void use_other_sizes(void)
{
    struct {
        ptxaot_module_info known;
        uint64_t future;
    } info = {{0, 0}, 1};
    CHECK(ptxaot_module_describe(&kernels_module, &info.known, sizeof info) == 0);
    CHECK(info.known.kernel_count == 5 && info.future == 0);
    CHECK(ptxaot_module_describe(&kernels_module, &info.known, 4) == PTXAOT_ERROR_INVALID_ARGUMENT);
    CHECK(ptxaot_module_describe(&kernels_module, NULL, sizeof info) == PTXAOT_ERROR_INVALID_ARGUMENT);
    CHECK(ptxaot_module_describe(NULL, &info.known, sizeof info) == PTXAOT_ERROR_INVALID_ARGUMENT);
}

static int says_newer(void)
{
    return strstr(ptxaot_last_error(), "the object has ABI version 4000, but this runtime reads up to") != NULL;
}

/* All that a runtime knows of a newer descriptor is that it starts with its version. */
static void use_a_newer_object(void)
{
    static const uint64_t descriptor[32] = {4000, 0xbad, 0xbad, 0xbad, 0xbad, 0xbad, 0xbad, 0xbad};
    const ptxaot_module *module = (const ptxaot_module *)descriptor;
    const int refused = PTXAOT_ERROR_INCOMPATIBLE_OBJECT;
    ptxaot_launch_options options = {sizeof options, {1, 1, 1}, {1, 1, 1}, 0, 0, {0, 0, 0}, 0, 0};
    ptxaot_module_info counts = {1, 1};
    ptxaot_kernel_info info;
#define REFUSED(condition) (ptxaot_module_global(NULL, "", NULL), CHECK((condition) && says_newer()))
    REFUSED(!ptxaot_module_kernel(module, "k"));
    REFUSED(!ptxaot_module_kernel_at(module, 0));
    REFUSED(!ptxaot_module_global(module, "g", NULL));
    REFUSED(!ptxaot_module_global_name(module, 0));
    REFUSED(ptxaot_module_describe(module, &counts, sizeof counts) == refused && counts.kernel_count == 0);
    REFUSED(ptxaot_kernel_describe(ptxaot_module_kernel(module, "k"), &info, sizeof info) == refused);
    REFUSED(ptxaot_launch(ptxaot_module_kernel(module, "k"), options.grid, options.block, 0, NULL) == refused);
    REFUSED(ptxaot_launch_with(ptxaot_module_kernel_at(module, 0), &options, NULL) == refused);
}

int main(void)
{
    char bytes[32] = {0};
    void *args[] = {bytes, bytes, bytes};
    ptxaot_dim3 one = {1, 1, 1}, required = {8, 4, 1}, deep = {1, 1, 65};
    const ptxaot_kernel *kernel = ptxaot_module_kernel(&kernels_module, "required");
    describe_module();
    use_other_sizes();
    use_a_newer_object();
    report(ptxaot_launch(kernel, one, required, 0, args));
    report(ptxaot_launch(kernel, one, required, SIZE_MAX, args));
    report(ptxaot_launch(kernel, one, deep, 0, args));
    report(launch("required", 1, 32, args));
    report(launch("bounded", 1, 64, NULL));
    report(launch("bounded", 1, 65, NULL));
    report(launch("bounded", 1u << 31, 1, NULL));
    report(launch("missing", 1, 1, NULL));
    return 0;
}
