// Loads a cubin from NVRTC and one from nvJitLink, and asks NVML for the device.
#include <assert.h>
#include <cuda.h>
#include <nvJitLink.h>
#include <nvml.h>
#include <nvrtc.h>
#include <stdio.h>

static char image[1 << 20];

static void print_result_of_image(void) {
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr value;
    assert(!cuModuleLoadData(&module, image) && !cuModuleGetFunction(&kernel, module, "k"));
    assert(!cuMemAllocManaged(&value, sizeof(int), CU_MEM_ATTACH_GLOBAL));
    assert(!cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, (void *[]){&value}, 0) && !cuCtxSynchronize());
    printf("%d ", *(int *)value);
}

int main(void) {
    CUcontext context;
    assert(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));

    const char *option = "-arch=sm_80";
    nvrtcProgram program;
    assert(!nvrtcCreateProgram(&program, "extern \"C\" __global__ void k(int *p) { *p = 7; }", "k.cu", 0, 0, 0));
    assert(!nvrtcCompileProgram(program, 1, &option) && !nvrtcGetCUBIN(program, image));
    print_result_of_image();

    size_t size;
    nvJitLinkHandle linker;
    assert(!nvrtcGetPTXSize(program, &size) && !nvrtcGetPTX(program, image));
    assert(!nvJitLinkCreate(&linker, 1, &option) && !nvJitLinkAddData(linker, NVJITLINK_INPUT_PTX, image, size, "k"));
    assert(!nvJitLinkComplete(linker) && !nvJitLinkGetLinkedCubin(linker, image));
    print_result_of_image();

    nvmlDevice_t device;
    nvmlMemory_t memory;
    char name[NVML_DEVICE_NAME_BUFFER_SIZE];
    int major, minor;
    assert(nvmlDeviceGetHandleByIndex(0, &device) == NVML_ERROR_UNINITIALIZED);
    assert(!nvmlInit() && !nvmlDeviceGetHandleByIndex(0, &device));
    assert(nvmlDeviceGetName(device, name, 3) == NVML_ERROR_INSUFFICIENT_SIZE);
    assert(!nvmlDeviceGetName(device, name, sizeof name) && !nvmlDeviceGetCudaComputeCapability(device, &major, &minor));
    assert(!nvmlDeviceGetMemoryInfo(device, &memory) && !cuDeviceTotalMem(&size, 0) && memory.total == size);
    printf("%s %d.%d\n", name, major, minor);
    return nvmlShutdown();
}
