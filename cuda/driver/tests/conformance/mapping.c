#include "check.h"

static const CUmemAllocationProp PROPERTIES = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                               .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
static const CUmemAccessDesc READ_WRITE = {.location.type = CU_MEM_LOCATION_TYPE_DEVICE,
                                           .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

TEST(memory_is_mapped_wherever_the_program_likes) {
    CUmemGenericAllocationHandle first, second, retained;
    CUdeviceptr start;
    size_t page;
    unsigned long long access;
    unsigned char step = 2;
    EQUAL(device_attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED), 1);
    OK(cuMemGetAllocationGranularity(&page, &PROPERTIES, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    FAILS(cuMemCreate(&first, page + 1, &PROPERTIES, 0), INVALID_VALUE);
    OK(cuMemCreate(&first, page, &PROPERTIES, 0)), OK(cuMemCreate(&second, page, &PROPERTIES, 0));
    OK(cuMemAddressReserve(&start, 4 * page, 0, 0, 0));
    OK(cuMemMap(start, page, 0, first, 0)), OK(cuMemMap(start + page, page, 0, second, 0));
    OK(cuMemMap(start + 2 * page, page, 0, first, 0)), OK(cuMemRelease(first));
    FAILS(cuMemMap(start, page, 0, second, 0), INVALID_VALUE);
    FAILS(cuMemSetAccess(start, 4 * page, &READ_WRITE, 1), INVALID_VALUE);
    OK(cuMemGetAccess(&access, &READ_WRITE.location, start)), EQUAL(access, 0);
    FAILS(cuMemsetD8(start, 1, 1), INVALID_VALUE);
    OK(cuMemSetAccess(start, 3 * page, &READ_WRITE, 1));
    /* One fill crosses two mappings, and the third is an alias of the first. */
    OK(cuMemsetD32(start, 5, page / 2)), OK(launch(function_of(ADD_PTX), 1, 3, 0, (void *[]){&step, &start}));
    EQUAL(read_word(start + page), 5), EQUAL(read_word(start + 2 * page), 11);
    OK(cuMemRetainAllocationHandle(&retained, (void *)(start + 9))), EQUAL(retained, first), OK(cuMemRelease(retained));
    FAILS(cuMemUnmap(start, page / 2), INVALID_VALUE);
    OK(cuMemUnmap(start, 3 * page));
    OK(cuMemMap(start, page, 0, second, 0)), OK(cuMemSetAccess(start, page, &READ_WRITE, 1));
    EQUAL(read_word(start), 5);
    OK(cuMemUnmap(start, page)), OK(cuMemRelease(second));
    FAILS(cuMemAddressFree(start, page), INVALID_VALUE), OK(cuMemAddressFree(start, 4 * page));
}
