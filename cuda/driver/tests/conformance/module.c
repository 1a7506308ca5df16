#include "check.h"
#include <stdlib.h>

static const char VARIABLES_PTX[] = PTX_HEADER
    ".visible .global .u32 count = 5;\n"
    ".visible .const .u32 steps[2] = {1, 2};\n"
    ".visible .global .attribute(.managed) .u32 seen;\n"
    ".visible .entry k() {\n"
    "  .reg .u32 %step, %old;\n"
    "  ld.const.u32 %step, [steps + 4]; atom.global.add.u32 %old, [count], %step; red.global.or.b32 [seen], %old;\n"
    "}\n"
    ".visible .entry other() { ret; }\n";

TEST(a_module_has_functions_and_variables) {
    CUmodule module = load(VARIABLES_PTX), owner;
    CUfunction function, all[2];
    CUdeviceptr count, steps, seen;
    size_t size;
    unsigned functions;
    uint32_t step = 10;
    const char *name;
    FAILS(cuModuleGetFunction(&function, module, "missing"), NOT_FOUND);
    FAILS(cuModuleGetFunction(&function, NULL, "k"), INVALID_HANDLE);
    FAILS(cuModuleGetFunction(&function, module, NULL), INVALID_VALUE);
    FAILS(cuModuleGetGlobal(&count, &size, module, "missing"), NOT_FOUND);
    FAILS(cuModuleGetGlobal(NULL, NULL, module, "count"), INVALID_VALUE);
    OK(cuModuleGetFunction(&function, module, "k"));
    OK(cuModuleGetFunctionCount(&functions, module));
    OK(cuModuleEnumerateFunctions(all, 2, module));
    EQUAL(functions, 2), HOLDS(all[0] == function || all[1] == function);
    OK(cuFuncGetModule(&owner, function));
    OK(cuFuncGetName(&name, function));
    EQUAL(owner, module), EQUAL(strcmp(name, "k"), 0);
    OK(cuModuleGetGlobal(&count, NULL, module, "count"));
    OK(cuModuleGetGlobal(&seen, NULL, module, "seen"));
    OK(cuModuleGetGlobal(&steps, &size, module, "steps"));
    EQUAL(size, 8);
    OK(cuMemcpyHtoD(steps + 4, &step, 4));
    OK(launch(function, 1, 1, 0, NULL));
    EQUAL(read_word(count), 15), EQUAL(*(uint32_t *)seen, 5);
    FAILS(cuMemFree(count), INVALID_VALUE);
    OK(cuModuleUnload(module));
}

TEST(a_library_has_a_module_in_each_context) {
    CUlibrary library, owner;
    CUkernel kernel;
    CUfunction function, same;
    CUmodule module;
    CUcontext other;
    CUdeviceptr count, other_count, seen;
    unsigned kernels;
    int value;
    OK(cuLibraryLoadData(&library, VARIABLES_PTX, NULL, NULL, 0, NULL, NULL, 0));
    FAILS(cuLibraryGetKernel(&kernel, library, "missing"), NOT_FOUND);
    OK(cuLibraryGetKernel(&kernel, library, "k"));
    OK(cuLibraryGetKernelCount(&kernels, library));
    OK(cuKernelGetFunction(&function, kernel));
    OK(cuLibraryGetModule(&module, library));
    OK(cuModuleGetFunction(&same, module, "k"));
    OK(cuKernelGetLibrary(&owner, kernel));
    EQUAL(kernels, 2), EQUAL(same, function), EQUAL(owner, library);
    FAILS(cuModuleUnload(module), NOT_PERMITTED);
    OK(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000, kernel, 0));
    OK(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function));
    EQUAL(value, 60000);
    OK(launch((CUfunction)kernel, 1, 1, 60000, NULL));
    OK(cuLibraryGetGlobal(&count, NULL, library, "count"));
    OK(cuLibraryGetManaged(&seen, NULL, library, "seen"));
    FAILS(cuLibraryGetManaged(&seen, NULL, library, "count"), NOT_FOUND);
    EQUAL(read_word(count), 7);

    OK(cuCtxCreate(&other, NULL, 0, 0));
    FAILS(launch(function, 1, 1, 0, NULL), INVALID_HANDLE);
    OK(cuLibraryGetGlobal(&other_count, NULL, library, "count"));
    EQUAL(read_word(other_count), 5);
    OK(launch((CUfunction)kernel, 2, 1, 0, NULL));
    EQUAL(read_word(other_count), 9), EQUAL(read_word(count), 7);
    OK(cuCtxDestroy(other));
    OK(cuLibraryUnload(library));
}

TEST(bad_images_are_refused) {
    CUmodule module;
    char log[512] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    const char *wrong = PTX_HEADER ".entry k() { bra nowhere; }\n";
    FAILS(cuModuleLoadData(&module, NULL), INVALID_VALUE);
    FAILS(cuModuleLoadData(&module, "not a module of any kind"), INVALID_IMAGE);
    FAILS(cuModuleLoad(&module, "/no/such/file.ptx"), FILE_NOT_FOUND);
    FAILS(cuModuleLoadDataEx(&module, wrong, 2, options, values), INVALID_PTX);
    HOLDS(strstr(log, "nowhere")), EQUAL(values[1], strlen(log));
    memset(log, 'x', sizeof log);
    values[1] = (void *)8;
    FAILS(cuModuleLoadDataEx(&module, wrong, 2, options, values), INVALID_PTX);
    EQUAL(log[7], 0), EQUAL(log[8], 'x');
    options[0] = 999;
    FAILS(cuModuleLoadDataEx(&module, ADD_PTX, 1, options, values), INVALID_VALUE);
}

static char CALLER_PTX[] = PTX_HEADER
    ".extern .func (.param .u32 result) answer();\n"
    ".visible .entry k(.param .u64 out) {\n"
    "  .reg .u32 %value; .reg .u64 %out; .param .u32 result;\n"
    "  call (result), answer, (); ld.param.u32 %value, [result];\n"
    "  ld.param.u64 %out, [out]; st.global.u32 [%out], %value;\n"
    "}\n";
static char CALLEE_PTX[] = PTX_HEADER ".visible .func (.param .u32 result) answer() { st.param.u32 [result], 42; }\n";

TEST(a_linked_image_outlives_its_linker) {
    CUlinkState linker;
    void *image;
    size_t size;
    OK(cuLinkCreate(0, NULL, NULL, &linker));
    OK(cuLinkAddData(linker, CU_JIT_INPUT_PTX, CALLER_PTX, sizeof CALLER_PTX, "caller", 0, NULL, NULL));
    OK(cuLinkAddData(linker, CU_JIT_INPUT_PTX, CALLEE_PTX, sizeof CALLEE_PTX, NULL, 0, NULL, NULL));
    FAILS(cuLinkAddFile(linker, CU_JIT_INPUT_PTX, "/no/such/file.ptx", 0, NULL, NULL), FILE_NOT_FOUND);
    OK(cuLinkComplete(linker, &image, &size));
    char *copy = memcpy(malloc(size), image, size);
    OK(cuLinkDestroy(linker));
    CUdeviceptr out = allocate(4);
    OK(launch(function_of(copy), 1, 1, 0, (void *[]){&out}));
    EQUAL(read_word(out), 42);
}

TEST(linking_reports_what_is_wrong) {
    CUlinkState linker;
    void *image;
    size_t size;
    char log[512] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    OK(cuLinkCreate(2, options, values, &linker));
    OK(cuLinkAddData(linker, CU_JIT_INPUT_PTX, CALLER_PTX, sizeof CALLER_PTX, "caller", 0, NULL, NULL));
    FAILS(cuLinkComplete(linker, &image, &size), INVALID_SOURCE);
    HOLDS(strstr(log, "answer"));
}
