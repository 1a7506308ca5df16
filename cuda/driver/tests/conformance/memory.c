#include "check.h"
#include <stdlib.h>

static uint64_t pointer_attribute(CUpointer_attribute attribute, CUdeviceptr address) {
    uint64_t value = 0;
    OK(cuPointerGetAttribute(&value, attribute, address));
    return value;
}
#define POINTER(name, address) pointer_attribute(CU_POINTER_ATTRIBUTE_##name, (CUdeviceptr)(address))

TEST(device_memory_is_allocated_and_freed) {
    CUdeviceptr address = allocate(1000), other, start;
    size_t size, pitch, total;
    EQUAL(address % 512, 0);
    OK(cuMemGetAddressRange(&start, &size, address + 999));
    EQUAL(start, address), EQUAL(size, 1000);
    FAILS(cuMemGetAddressRange(&start, &size, 4096), NOT_FOUND);
    FAILS(cuMemAlloc(&other, 0), INVALID_VALUE);
    FAILS(cuMemAlloc(NULL, 4), INVALID_VALUE);
    FAILS(cuMemAlloc(&other, (size_t)1 << 50), OUT_OF_MEMORY);
    FAILS(cuMemAlloc(&other, SIZE_MAX), OUT_OF_MEMORY);
    FAILS(cuMemAllocPitch(&other, &pitch, 100, 3, 2), INVALID_VALUE);
    OK(cuMemAllocPitch(&other, &pitch, 100, 3, 4));
    EQUAL(pitch, 512);
    OK(cuMemGetInfo(&size, &total));
    HOLDS(0 < size && size < total);
    OK(cuMemFree(0));
    FAILS(cuMemFree(address + 4), INVALID_VALUE);
    FAILS(cuMemFreeHost((void *)address), INVALID_VALUE);
    OK(cuMemFree(address));
    FAILS(cuMemFree(address), INVALID_VALUE);
    OK(cuCtxSetCurrent(NULL));
    OK(cuMemFree(other));
}

TEST(copies_and_fills_stay_inside_their_allocations) {
    CUdeviceptr a = allocate(1024), b = allocate(16);
    uint32_t host[300] = {1, 2, 3, 4}, back[4] = {0};
    OK(cuMemcpyHtoD(a + 8, host, 16));
    OK(cuMemcpyDtoD(b, a + 12, 16));
    OK(cuMemsetD16(b + 14, 0x0102, 1));
    OK(cuMemcpy((CUdeviceptr)back, b, 16));
    EQUAL(back[0], 2), EQUAL(back[2], 4), EQUAL(back[3], 0x01020000);
    OK(cuMemcpy((CUdeviceptr)back, (CUdeviceptr)host, 4));
    EQUAL(back[0], 1);
    OK(cuMemcpyHtoD(0, NULL, 0));
    OK(cuMemsetD8(0, 1, 0));
    FAILS(cuMemcpyHtoD(a, host, 1025), INVALID_VALUE);
    FAILS(cuMemcpyHtoD(a, NULL, 4), INVALID_VALUE);
    FAILS(cuMemcpyHtoD((CUdeviceptr)back, host, 4), INVALID_VALUE);
    FAILS(cuMemcpyDtoH(host, b + 4, 16), INVALID_VALUE);
    FAILS(cuMemcpyDtoD(a, b, 17), INVALID_VALUE);
    FAILS(cuMemcpy(b, (CUdeviceptr)host, 17), INVALID_VALUE);
    FAILS(cuMemsetD32(b, 0, 5), INVALID_VALUE);
    FAILS(cuMemsetD32(b + 2, 0, 1), INVALID_VALUE);
    FAILS(cuMemsetD8((CUdeviceptr)host, 0, 1), INVALID_VALUE);
    FAILS(cuMemsetD2D32(a, 512, 7, 2, 3), INVALID_VALUE);
    OK(cuMemsetD2D32(a, 512, 7, 2, 2));
    EQUAL(read_word(a + 4), 7), EQUAL(read_word(a + 8), 1), EQUAL(read_word(a + 516), 7);
}

TEST(boxes_are_copied_by_their_pitches) {
    unsigned char host[3][4][8], back[2][2][3] = {{{0}}};
    for (size_t i = 0; i < sizeof host; i++)
        ((unsigned char *)host)[i] = i;
    CUdeviceptr device = allocate(4096);
    CUDA_MEMCPY2D flat = {
        .srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = host, .srcPitch = 8, .srcXInBytes = 4, .srcY = 1,
        .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = device, .dstPitch = 512, .dstXInBytes = 8, .dstY = 6,
        .WidthInBytes = 4, .Height = 2};
    OK(cuMemcpy2D(&flat));
    EQUAL(read_word(device + 6 * 512 + 8), 0x0f0e0d0c), EQUAL(read_word(device + 7 * 512 + 8), 0x17161514);
    flat.Height = 3;
    FAILS(cuMemcpy2D(&flat), INVALID_VALUE);
    flat.Height = 2, flat.WidthInBytes = 9;
    FAILS(cuMemcpy2D(&flat), INVALID_VALUE);
    flat.WidthInBytes = 5;
    FAILS(cuMemcpy2D(&flat), INVALID_VALUE);
    flat.WidthInBytes = 4, flat.srcMemoryType = 0;
    FAILS(cuMemcpy2D(&flat), INVALID_VALUE);

    OK(cuMemcpyHtoD(device, host, sizeof host));
    CUDA_MEMCPY3D box = {
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED, .srcDevice = device, .srcPitch = 8, .srcHeight = 4,
        .srcXInBytes = 5, .srcY = 2, .srcZ = 1,
        .dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = back, .dstPitch = 3, .dstHeight = 2,
        .WidthInBytes = 3, .Height = 2, .Depth = 2};
    OK(cuMemcpy3D(&box));
    EQUAL(back[0][0][0], host[1][2][5]), EQUAL(back[1][1][2], host[2][3][7]);
    box.dstHeight = 1;
    FAILS(cuMemcpy3D(&box), INVALID_VALUE);
}

TEST(kernels_reach_pinned_and_registered_memory) {
    uint32_t *pinned, *plain = aligned_alloc(4096, 8192);
    CUdeviceptr address;
    unsigned flags;
    unsigned char step = 1;
    CUfunction add = function_of(ADD_PTX);
    OK(cuMemHostAlloc((void **)&pinned, 64, CU_MEMHOSTALLOC_PORTABLE));
    OK(cuMemHostGetFlags(&flags, pinned));
    EQUAL(flags, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    FAILS(cuMemHostGetDevicePointer(&address, plain, 0), INVALID_VALUE);
    FAILS(cuMemHostUnregister(plain), HOST_MEMORY_NOT_REGISTERED);
    FAILS(cuMemHostRegister(plain, 0, 0), INVALID_VALUE);
    FAILS(cuMemHostRegister(pinned, 64, 0), INVALID_VALUE);
    OK(cuMemHostRegister(plain, 8192, 0));
    FAILS(cuMemHostRegister(plain + 1024, 4096, 0), HOST_MEMORY_ALREADY_REGISTERED);
    for (uint32_t *word = pinned; word; word = word == pinned ? plain : NULL) {
        *word = 0;
        OK(cuMemHostGetDevicePointer(&address, word, 0));
        EQUAL(address, word);
        OK(launch(add, 1, 32, 0, (void *[]){&step, &address}));
        OK(cuCtxSynchronize());
        EQUAL(*word, 32);
        EQUAL(POINTER(MEMORY_TYPE, word), CU_MEMORYTYPE_HOST), EQUAL(POINTER(HOST_POINTER, word), word);
    }
    FAILS(cuMemFreeHost(plain), INVALID_VALUE);
    FAILS(cuMemHostUnregister(plain + 1), INVALID_VALUE);
    FAILS(cuMemFree((CUdeviceptr)pinned), INVALID_VALUE);
    OK(cuMemHostUnregister(plain));
    OK(cuMemFreeHost(pinned));
    OK(cuMemFreeHost(NULL));
    OK(cuMemAllocHost((void **)&pinned, 0));
    EQUAL(pinned, NULL);
}

TEST(managed_memory_takes_hints) {
    CUdeviceptr managed, device = allocate(64);
    CUmemLocation gpu = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
    FAILS(cuMemAllocManaged(&managed, 64, 0), INVALID_VALUE);
    FAILS(cuMemAllocManaged(&managed, 0, CU_MEM_ATTACH_GLOBAL), INVALID_VALUE);
    OK(cuMemAllocManaged(&managed, 64, CU_MEM_ATTACH_GLOBAL));
    *(uint32_t *)managed = 9;
    OK(cuMemAdvise(managed, 64, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, gpu));
    FAILS(cuMemAdvise(device, 64, CU_MEM_ADVISE_SET_READ_MOSTLY, gpu), INVALID_VALUE);
    OK(cuMemPrefetchAsync(managed, 64, gpu, 0, NULL));
    FAILS(cuMemPrefetchAsync(device, 64, gpu, 0, NULL), INVALID_VALUE);
    OK(cuStreamAttachMemAsync(NULL, managed, 0, CU_MEM_ATTACH_GLOBAL));
    EQUAL(read_word(managed), 9);
    EQUAL(POINTER(IS_MANAGED, managed), 1), EQUAL(POINTER(MEMORY_TYPE, managed), CU_MEMORYTYPE_DEVICE);
    EQUAL(POINTER(HOST_POINTER, managed), managed);
    OK(cuMemFree(managed));
}

TEST(pointers_have_attributes) {
    CUdeviceptr start = allocate(100), inner = start + 10;
    uint64_t value = 1;
    EQUAL(POINTER(CONTEXT, inner), current_context()), EQUAL(POINTER(MEMORY_TYPE, inner), CU_MEMORYTYPE_DEVICE);
    EQUAL(POINTER(DEVICE_POINTER, inner), inner), EQUAL(POINTER(IS_MANAGED, inner), 0);
    EQUAL(POINTER(RANGE_START_ADDR, inner), start), EQUAL(POINTER(RANGE_SIZE, inner), 100);
    EQUAL(POINTER(DEVICE_ORDINAL, inner), 0), EQUAL(POINTER(MAPPED, inner), 1), EQUAL(POINTER(SYNC_MEMOPS, inner), 0);
    HOLDS(POINTER(BUFFER_ID, inner) != POINTER(BUFFER_ID, allocate(4)));
    OK(cuPointerSetAttribute(&value, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, inner));
    EQUAL(POINTER(SYNC_MEMOPS, start), 1);
    FAILS(cuPointerGetAttribute(&value, CU_POINTER_ATTRIBUTE_HOST_POINTER, inner), INVALID_VALUE);
    FAILS(cuPointerGetAttribute(&value, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)&value), INVALID_VALUE);

    /* How many bytes of each are written matters too. */
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER, CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, CU_POINTER_ATTRIBUTE_MAPPED};
    int64_t values[8], high = (int64_t)0xffffffff00000000;
    void *outs[8];
    for (int i = 0; i < 8; i++)
        values[i] = -1, outs[i] = &values[i];
    OK(cuPointerGetAttributes(8, names, outs, (CUdeviceptr)&value));
    EQUAL(values[0], 0), EQUAL(values[1], high), EQUAL(values[2], 0), EQUAL(values[3], &value);
    EQUAL(values[4], high), EQUAL(values[5], CU_DEVICE_INVALID), EQUAL(values[6], high), EQUAL(values[7], high);
    OK(cuPointerGetAttributes(8, names, outs, inner));
    EQUAL(values[2], inner), EQUAL(values[3], 0);
}

static uint64_t pool_attribute(CUmemoryPool pool, CUmemPool_attribute attribute) {
    uint64_t value = 0;
    OK(cuMemPoolGetAttribute(pool, attribute, &value));
    return value;
}

TEST(pools_count_what_they_give) {
    CUmemoryPool standard, created, current;
    CUdeviceptr address, empty = 1;
    uint64_t value = 0;
    CUmemAccess_flags access;
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .maxSize = 64 << 20,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};
    OK(cuDeviceGetDefaultMemPool(&standard, 0));
    FAILS(cuMemPoolDestroy(standard), INVALID_VALUE);
    OK(cuMemPoolCreate(&created, &properties));
    OK(cuDeviceSetMemPool(0, created));
    OK(cuMemAllocAsync(&address, 4096, NULL));
    OK(cuMemAllocAsync(&empty, 0, NULL));
    EQUAL(empty, 0);
    FAILS(cuMemAllocFromPoolAsync(&empty, 128 << 20, created, NULL), OUT_OF_MEMORY);
    EQUAL(POINTER(MEMPOOL_HANDLE, address), created);
    EQUAL(pool_attribute(created, CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 4096);
    EQUAL(pool_attribute(standard, CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 0);
    OK(cuMemFreeAsync(address, NULL));
    OK(cuCtxSynchronize());
    EQUAL(pool_attribute(created, CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 0);
    EQUAL(pool_attribute(created, CU_MEMPOOL_ATTR_USED_MEM_HIGH), 4096);
    OK(cuMemPoolSetAttribute(created, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &value));
    EQUAL(pool_attribute(created, CU_MEMPOOL_ATTR_USED_MEM_HIGH), 0);
    value = UINT64_MAX;
    FAILS(cuMemPoolSetAttribute(created, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &value), INVALID_VALUE);
    OK(cuMemPoolSetAttribute(created, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &value));
    EQUAL(pool_attribute(created, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD), value);
    EQUAL(pool_attribute(created, CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC), 1);
    OK(cuMemPoolGetAccess(&access, created, &properties.location));
    EQUAL(access, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    OK(cuMemPoolSetAccess(created, &(CUmemAccessDesc){properties.location, access}, 1));
    OK(cuMemPoolTrimTo(created, 0));
    OK(cuMemPoolDestroy(created));
    OK(cuDeviceGetMemPool(&current, 0));
    EQUAL(current, standard);
    OK(cuMemFreeAsync(allocate(4), NULL));
}

TEST(a_pool_may_hold_host_memory) {
    CUmemoryPool pool;
    CUdeviceptr address;
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_HOST_NUMA}};
    CUmemAccessDesc access = {{.type = CU_MEM_LOCATION_TYPE_DEVICE}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(cuMemPoolCreate(&pool, &properties));
    OK(cuMemPoolSetAccess(pool, &access, 1));
    FAILS(cuDeviceSetMemPool(0, pool), INVALID_VALUE);
    OK(cuMemAllocFromPoolAsync(&address, 64, pool, NULL));
    OK(cuMemsetD32Async(address, 6, 16, NULL));
    OK(cuCtxSynchronize());
    EQUAL(*(uint32_t *)address, 6), EQUAL(POINTER(MEMORY_TYPE, address), CU_MEMORYTYPE_HOST);
    OK(cuMemFreeAsync(address, NULL));
}

TEST(long_copies_are_whole) {
    enum { WORDS = (9 << 20) / 4 + 3 };
    uint32_t *host = malloc(4 * WORDS), *back = calloc(WORDS + 1, 4);
    CUdeviceptr device = allocate(4 * WORDS);
    for (uint32_t i = 0; i < WORDS; i++) host[i] = i + 1;
    OK(cuMemcpyHtoD(device, host, 4 * WORDS));
    OK(cuMemcpyDtoH(back, device, 4 * WORDS));
    EQUAL(memcmp(host, back, 4 * WORDS), 0), EQUAL(back[WORDS], 0);
    OK(cuMemFree(device));
    free(host), free(back);
}
