#include "../check.cuh"

#include <cstdint>
#include <vector>

static void described_as(const void *pointer, cudaMemoryType type, int device, const void *on_device,
                         const void *on_host) {
    cudaPointerAttributes found;
    OK(cudaPointerGetAttributes(&found, pointer));
    EQUAL(found.type, type);
    EQUAL(found.device, device);
    EQUAL(found.devicePointer, on_device);
    EQUAL(found.hostPointer, on_host);
}

static void device_memory() {
    char *memory = (char *)1, local;
    OK(cudaMalloc(&memory, 0));
    EQUAL(memory, nullptr);
    OK(cudaFree(nullptr));
    FAILS(cudaErrorInvalidValue, cudaMalloc(nullptr, 8));
    FAILS(cudaErrorMemoryAllocation, cudaMalloc(&memory, size_t(1) << 50));
    OK(cudaMalloc(&memory, 1000));
    EQUAL((uintptr_t)memory % 256, 0);
    described_as(memory + 5, cudaMemoryTypeDevice, 0, memory + 5, nullptr);
    FAILS(cudaErrorInvalidValue, cudaFree(memory + 256));
    FAILS(cudaErrorInvalidValue, cudaFree(&local));
    FAILS(cudaErrorInvalidValue, cudaFreeHost(memory));
    OK(cudaFree(memory));
    FAILS(cudaErrorInvalidValue, cudaFree(memory));

    cudaPointerAttributes plain;
    OK(cudaPointerGetAttributes(&plain, &local));
    EQUAL(plain.type, cudaMemoryTypeUnregistered);
    EQUAL(plain.device, cudaInvalidDeviceId);
    EQUAL(plain.devicePointer, nullptr);
    EQUAL(plain.hostPointer, &local);
    described_as(nullptr, cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, nullptr);

    size_t pitch = 1;
    OK(cudaMallocPitch(&memory, &pitch, 0, 3));
    EQUAL(memory, nullptr);
    EQUAL(pitch, 0);
    OK(cudaMallocPitch(&memory, &pitch, 100, 3));
    EQUAL(pitch, 512);
    OK(cudaFree(memory));
}

static void host_memory() {
    char *pinned = (char *)1, *mapped = nullptr;
    unsigned flags = 0;
    OK(cudaMallocHost(&pinned, 0));
    EQUAL(pinned, nullptr);
    OK(cudaFreeHost(nullptr));
    FAILS(cudaErrorInvalidValue, cudaHostAlloc(&pinned, 64, 1 << 10));
    OK(cudaHostAlloc(&pinned, 64, cudaHostAllocMapped | cudaHostAllocPortable));
    OK(cudaHostGetFlags(&flags, pinned));
    EQUAL(flags, cudaHostAllocMapped | cudaHostAllocPortable);
    OK(cudaHostGetDevicePointer(&mapped, pinned, 0));
    EQUAL(mapped, pinned);
    described_as(pinned + 1, cudaMemoryTypeHost, 0, pinned + 1, pinned + 1);
    FAILS(cudaErrorInvalidValue, cudaFree(pinned));
    OK(cudaFreeHost(pinned));

    std::vector<char> own(1 << 16);
    FAILS(cudaErrorInvalidValue, cudaHostGetDevicePointer(&mapped, own.data(), 0));
    OK(cudaHostRegister(own.data(), own.size(), cudaHostRegisterDefault));
    FAILS(cudaErrorHostMemoryAlreadyRegistered, cudaHostRegister(own.data(), own.size(), 0));
    described_as(own.data(), cudaMemoryTypeHost, 0, own.data(), own.data());
    OK(cudaHostUnregister(own.data()));
    FAILS(cudaErrorHostMemoryNotRegistered, cudaHostUnregister(own.data()));
}

static void managed_memory() {
    int *memory = (int *)1;
    OK(cudaMallocManaged(&memory, 0));
    EQUAL(memory, nullptr);
    FAILS(cudaErrorInvalidValue, cudaMallocManaged(&memory, 64, 0));
    OK(cudaMallocManaged(&memory, 4096));
    described_as(memory, cudaMemoryTypeManaged, 0, memory, memory);
    memory[3] = 7;
    cudaMemLocation device{cudaMemLocationTypeDevice, {0}}, host{cudaMemLocationTypeHost, {0}};
    OK(cudaMemAdvise(memory, 4096, cudaMemAdviseSetReadMostly, device));
    OK(cudaMemPrefetchAsync(memory, 4096, device, 0));
    OK(cudaMemPrefetchAsync(memory, 4096, host, 0));
    OK(cudaStreamAttachMemAsync(nullptr, memory, 0, cudaMemAttachGlobal));
    EQUAL(read_back(memory + 3), 7);
    OK(cudaFree(memory));
}

static void pools() {
    cudaMemPool_t standard, current, own;
    OK(cudaDeviceGetDefaultMemPool(&standard, 0));
    OK(cudaDeviceGetMemPool(&current, 0));
    EQUAL(current, standard);
    FAILS(cudaErrorInvalidDevice, cudaDeviceGetDefaultMemPool(&current, 1));
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    OK(cudaMemGetDefaultMemPool(&current, &properties.location, properties.allocType));
    EQUAL(current, standard);
    OK(cudaMemPoolCreate(&own, &properties));
    uint64_t value = 1 << 20;
    OK(cudaMemPoolSetAttribute(own, cudaMemPoolAttrReleaseThreshold, &value));
    value = 0;
    OK(cudaMemPoolGetAttribute(own, cudaMemPoolAttrReleaseThreshold, &value));
    EQUAL(value, 1 << 20);
    cudaMemAccessFlags access;
    OK(cudaMemPoolGetAccess(&access, own, &properties.location));
    EQUAL(access, cudaMemAccessFlagsProtReadWrite);

    int *first = (int *)1, *second;
    OK(cudaMallocAsync(&first, 0, nullptr));
    EQUAL(first, nullptr);
    OK(cudaFreeAsync(nullptr, nullptr));
    OK(cudaMallocFromPoolAsync(&first, 4096, own, nullptr));
    OK(cudaDeviceSetMemPool(0, own));
    OK(cudaMallocAsync(&second, 4096, nullptr));
    OK(cudaMemPoolGetAttribute(own, cudaMemPoolAttrUsedMemCurrent, &value));
    EQUAL(value, 8192);
    OK(cudaMemsetAsync(second, 1, 4096));
    EQUAL(read_back(second), 0x01010101);
    OK(cudaFreeAsync(first, nullptr));
    OK(cudaFree(second));
    OK(cudaDeviceSynchronize());
    OK(cudaMemPoolTrimTo(own, 0));
    OK(cudaMemPoolDestroy(own));
    FAILS(cudaErrorInvalidValue, cudaMemPoolDestroy(standard));
}

void memory() {
    device_memory();
    host_memory();
    managed_memory();
    pools();
}
