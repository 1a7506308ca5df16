/* Arrays, texture objects, and the references of older PTX. */
#include "check.h"

/* `k(u64 out)`: thread `i` stores what `image` has at `i + 1`, and also in `canvas` if it is thread 0. */
static const char REFERENCES_PTX[] =
    PTX_HEADER ".global .texref image; .global .surfref canvas; .global .u64 counter;\n"
               ".visible .entry k(.param .u64 out) {\n"
               "  .reg .pred %first; .reg .u32 %i; .reg .f32 %x, %v; .reg .u64 %out;\n"
               "  mov.u32 %i, %tid.x; cvt.rn.f32.u32 %x, %i; add.f32 %x, %x, 1.0;\n"
               "  tex.1d.v4.f32.f32 {%v, _, _, _}, [image, {%x}];\n"
               "  ld.param.u64 %out, [out]; mad.wide.u32 %out, %i, 4, %out; st.f32 [%out], %v;\n"
               "  setp.eq.u32 %first, %i, 0; @%first sust.b.1d.b32.trap [canvas, {4}], {%v};\n"
               "}\n";

static CUarray row_of(const float *values, size_t count) {
    CUarray array = NULL;
    OK(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){count, 0, CU_AD_FORMAT_FLOAT, 1}));
    OK(cuMemcpyHtoA(array, 0, values, 4 * count));
    return array;
}

TEST(a_launch_sees_what_its_references_were_bound_to) {
    CUmodule module = load(REFERENCES_PTX);
    CUfunction k;
    CUtexref image, again;
    CUsurfref canvas;
    OK(cuModuleGetFunction(&k, module, "k"));
    OK(cuModuleGetTexRef(&image, module, "image"));
    OK(cuModuleGetTexRef(&again, module, "image"));
    HOLDS(again == image);
    FAILS(cuModuleGetTexRef(&again, module, "absent"), NOT_FOUND);
    FAILS(cuModuleGetTexRef(&again, module, "counter"), NOT_FOUND);
    FAILS(cuModuleGetTexRef(&again, module, "canvas"), NOT_FOUND);
    FAILS(cuModuleGetSurfRef(&canvas, module, "image"), NOT_FOUND);
    OK(cuModuleGetSurfRef(&canvas, module, "canvas"));

    const float values[] = {10, 20, 40};
    CUarray source = row_of(values, 3), target = row_of(values, 2), bound;
    CUdeviceptr out = allocate(24), second = out + 8, third = out + 16, linear = allocate(sizeof values);
    OK(cuSurfRefSetArray(canvas, target, 0));
    OK(cuTexRefSetArray(image, source, CU_TRSA_OVERRIDE_FORMAT));
    OK(cuTexRefGetArray(&bound, image));
    HOLDS(bound == source);
    OK(launch(k, 1, 2, 0, (void *[]){&out}));
    OK(cuTexRefSetFilterMode(image, CU_TR_FILTER_MODE_LINEAR));
    OK(launch(k, 1, 2, 0, (void *[]){&second}));
    /* Linear memory has no filter, and zeros past its end. */
    size_t offset = 1;
    OK(cuMemcpyAtoD(linear, source, 4, 8));
    OK(cuTexRefSetAddress(&offset, image, linear, 8));
    OK(cuTexRefSetFormat(image, CU_AD_FORMAT_FLOAT, 1));
    OK(launch(k, 1, 2, 0, (void *[]){&third}));

    float found[6], stored[2];
    OK(cuMemcpyDtoH(found, out, sizeof found));
    OK(cuMemcpyAtoH(stored, target, 0, sizeof stored));
    HOLDS(!memcmp(found, (float[]){20, 40, 15, 30, 40, 0}, sizeof found));
    EQUAL(offset, 0), EQUAL(stored[0], 10), EQUAL(stored[1], 40);
    FAILS(cuTexRefSetAddressMode(image, 3, CU_TR_ADDRESS_MODE_WRAP), INVALID_VALUE);
    OK(cuModuleUnload(module));
    FAILS(cuTexRefSetFlags(image, 0), INVALID_HANDLE);
}

TEST(arrays_have_their_shapes_and_bounds) {
    CUDA_ARRAY3D_DESCRIPTOR shape = {10, 6, 3, CU_AD_FORMAT_UNSIGNED_INT8, 2, CUDA_ARRAY3D_LAYERED}, found;
    CUmipmappedArray chain;
    CUarray level, array;
    OK(cuMipmappedArrayCreate(&chain, &shape, 99));
    FAILS(cuMipmappedArrayGetLevel(&level, chain, 4), INVALID_VALUE);
    OK(cuMipmappedArrayGetLevel(&level, chain, 2));
    OK(cuArray3DGetDescriptor(&found, level));
    EQUAL(found.Width, 2), EQUAL(found.Height, 1), EQUAL(found.Depth, 3), EQUAL(found.NumChannels, 2);

    char bytes[16] = "";
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = bytes, .srcPitch = 4, .srcHeight = 1,
                          .dstMemoryType = CU_MEMORYTYPE_ARRAY, .dstArray = level, .WidthInBytes = 4, .Height = 1,
                          .Depth = 3};
    OK(cuMemcpy3D(&copy));
    copy.dstXInBytes = 2;
    FAILS(cuMemcpy3D(&copy), INVALID_VALUE);
    OK(cuMipmappedArrayDestroy(chain));
    FAILS(cuArray3DGetDescriptor(&found, level), INVALID_HANDLE);

    shape.Flags = CUDA_ARRAY3D_CUBEMAP;
    FAILS(cuArray3DCreate(&array, &shape), INVALID_VALUE);
    shape.Flags = 0, shape.Width = device_attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH);
    OK(cuArray3DCreate(&array, &shape));
    OK(cuArrayDestroy(array));
    shape.Width++;
    FAILS(cuArray3DCreate(&array, &shape), INVALID_VALUE);
}

TEST(a_resource_decides_which_sampling_is_valid) {
    CUDA_RESOURCE_DESC resource = {.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY};
    CUDA_TEXTURE_DESC sampling = {0};
    CUtexObject texture;
    CUDA_ARRAY3D_DESCRIPTOR shape = {4, 4, 0, CU_AD_FORMAT_FLOAT, 1, 0};
    OK(cuMipmappedArrayCreate(&resource.res.mipmap.hMipmappedArray, &shape, 2));
    FAILS(cuTexObjectCreate(&texture, &resource, &sampling, NULL), INVALID_VALUE);
    sampling.flags = CU_TRSF_NORMALIZED_COORDINATES;
    OK(cuTexObjectCreate(&texture, &resource, &sampling, NULL));
    OK(cuTexObjectDestroy(texture));
    memset(sampling.addressMode, 0x55, sizeof sampling.addressMode);
    memset(&sampling.filterMode, 0x55, sizeof sampling.filterMode);
    FAILS(cuTexObjectCreate(&texture, &resource, &sampling, NULL), INVALID_VALUE);
    OK(cuMipmappedArrayDestroy(resource.res.mipmap.hMipmappedArray));

    /* Linear memory ignores those two. */
    resource = (CUDA_RESOURCE_DESC){.resType = CU_RESOURCE_TYPE_LINEAR,
                                    .res.linear = {allocate(16), CU_AD_FORMAT_FLOAT, 1, 16}};
    OK(cuTexObjectCreate(&texture, &resource, &sampling, NULL));
    OK(cuTexObjectDestroy(texture));
}
