#include "check.h"

/* `k(map, out)`: the first block of a cluster of two loads 128 bytes for both, and each copies them out. */
#define LOADING_PTX(instruction, operands) \
    ".version 8.0\n.target sm_90\n.address_size 64\n" \
    ".visible .entry k(.param .align 64 .b8 map[128], .param .u64 out) .reqnctapercluster 2 {\n" \
    "  .shared .align 128 .b8 box[128]; .shared .b64 full;\n" \
    "  .reg .pred %p; .reg .u32 %rank; .reg .u64 %map, %out;\n" \
    "  mov.u32 %rank, %cluster_ctarank; cvta.param.u64 %map, map;\n" \
    "  mbarrier.init.shared.b64 [full], 1; mbarrier.arrive.expect_tx.shared.b64 _, [full], 128;\n" \
    "  barrier.cluster.arrive; barrier.cluster.wait; setp.eq.u32 %p, %rank, 0;\n" \
    "  @%p cp.async.bulk.tensor." instruction ".mbarrier::complete_tx::bytes.multicast::cluster\n" \
    "    [box], " operands ", 3;\n" \
    "wait:\n" \
    "  mbarrier.try_wait.parity.shared.b64 %p, [full], 0; @!%p bra wait;\n" \
    "  ld.param.u64 %out, [out]; mad.wide.u32 %out, %rank, 128, %out;\n" \
    "  cp.async.bulk.global.shared::cta.bulk_group [%out], [box], 128;\n" \
    "  cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; barrier.cluster.arrive; barrier.cluster.wait;\n" \
    "}\n"

/* Two images of two rows of three pixels, each of four words. The words of pixel `i` hold `i + 1`. */
static const cuuint64_t SIZES[] = {4, 3, 2, 2}, STRIDES[] = {16, 48, 96};
static const cuuint32_t ONES[] = {1, 1, 1, 1};

static void *images(void) {
    uint32_t *words = (uint32_t *)pinned(48);
    for (int i = 0; i < 48; i++)
        words[i] = i / 4 + 1;
    return words;
}

static void expect_pixels(const char *ptx, CUtensorMap *map, const uint32_t pixels[8]) {
    CUdeviceptr out = allocate(256);
    OK(launch(function_of(ptx), 2, 1, 0, (void *[]){map, &out}));
    for (int i = 0; i < 64; i++)
        EQUAL(read_word(out + 4 * i), pixels[i / 4 % 8]);
}

static CUresult tiled(CUtensorMap *map, int rank, void *at, const cuuint32_t *box, int swizzle, int fill) {
    return cuTensorMapEncodeTiled(map, CU_TENSOR_MAP_DATA_TYPE_UINT32, rank, at, SIZES, STRIDES, box, ONES, 0,
                                  swizzle, 0, fill);
}

static CUresult columns(CUtensorMap *map, const int *lower, const int *upper, const cuuint32_t *steps) {
    return cuTensorMapEncodeIm2col(map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 4, images(), SIZES, STRIDES, lower, upper, 4,
                                   8, steps, 0, 0, 0, 0);
}

TEST(a_tile_keeps_its_dimensions) {
    const char *ptx = LOADING_PTX("4d.shared::cluster.global", "[%map, {0, 2, 0, 0}], [full]");
    CUtensorMap map;
    OK(tiled(&map, 4, (void *)allocate(192), (cuuint32_t[]){4, 2, 2, 2}, 0, 0));
    OK(cuTensorMapReplaceAddress(&map, images()));
    expect_pixels(ptx, &map, (uint32_t[]){3, 0, 6, 0, 9, 0, 12, 0});
}

TEST(im2col_goes_on_to_the_next_row_and_image) {
    const char *ptx = LOADING_PTX("4d.shared::cluster.global.im2col", "[%map, {0, 1, -1, 0}], [full], {0, 1}");
    const int padding[] = {-1, -1};
    CUtensorMap map;
    OK(columns(&map, padding, padding, ONES));
    expect_pixels(ptx, &map, (uint32_t[]){2, 0, 4, 5, 0, 7, 8, 0});
    OK(columns(&map, padding, padding, (cuuint32_t[]){1, 2, 1, 1}));
    expect_pixels(ptx, &map, (uint32_t[]){2, 0, 5, 0, 8, 0, 11, 0});
}

/* `k(map, out)` loads three pixels and a halo of one, from the last pixel of a row, with all moved on by one. */
static const char WIDE_PTX[] =
    ".version 8.6\n.target sm_90\n.address_size 64\n"
    ".visible .entry k(.param .align 64 .b8 map[128], .param .u64 out) {\n"
    "  .shared .align 512 .b8 box[256]; .shared .b64 full; .reg .pred %p; .reg .u64 %map, %out;\n"
    "  cvta.param.u64 %map, map; mbarrier.init.shared.b64 [full], 1;\n"
    "  mbarrier.arrive.expect_tx.shared.b64 _, [full], 256;\n"
    "  cp.async.bulk.tensor.4d.shared::cta.global.im2col::w.mbarrier::complete_tx::bytes\n"
    "    [box], [%map, {0, 1, 1, 0}], [full], {1, 1};\n"
    "wait:\n"
    "  mbarrier.try_wait.parity.shared.b64 %p, [full], 0; @!%p bra wait;\n"
    "  ld.param.u64 %out, [out]; cp.async.bulk.global.shared::cta.bulk_group [%out], [box], 256;\n"
    "  cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;\n"
    "}\n";

static CUresult wide(CUtensorMap *map, int swizzle) {
    return cuTensorMapEncodeIm2colWide(map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 4, images(), SIZES, STRIDES, -1, -1, 16, 3,
                                       ONES, 0, CU_TENSOR_MAP_IM2COL_WIDE_MODE_W, swizzle, 0, 0);
}

TEST(a_wide_copy_keeps_to_one_row_of_each_image) {
    /* Each pixel takes four chunks, of which the tensor has one. The swizzle moves those of the second line. */
    const uint32_t chunks[] = {6, 0, 0, 0, 10, 0, 0, 0, 0, 11, 0, 0, 0, 12, 0, 0};
    CUdeviceptr out = allocate(256);
    CUtensorMap map;
    if (!is_ptxaot())
        return;
    FAILS(wide(&map, CU_TENSOR_MAP_SWIZZLE_NONE), INVALID_VALUE), OK(wide(&map, CU_TENSOR_MAP_SWIZZLE_64B));
    OK(launch(function_of(WIDE_PTX), 1, 1, 0, (void *[]){&map, &out}));
    for (int i = 0; i < 64; i++)
        EQUAL(read_word(out + 4 * i), chunks[i / 4]);
}

TEST(a_tensor_map_has_limits) {
    const cuuint32_t box[] = {4, 1, 1, 1};
    char *tensor = images();
    CUtensorMap map;
    FAILS(tiled(NULL, 2, tensor, box, 0, 0), INVALID_VALUE);
    FAILS(tiled(&map, 0, tensor, box, 0, 0), INVALID_VALUE);
    FAILS(tiled(&map, 2, tensor + 8, box, 0, 0), INVALID_VALUE);
    FAILS(tiled(&map, 2, tensor, (cuuint32_t[]){3, 1}, 0, 0), INVALID_VALUE);
    FAILS(tiled(&map, 2, tensor, (cuuint32_t[]){4, 257}, 0, 0), INVALID_VALUE);
    FAILS(tiled(&map, 2, tensor, (cuuint32_t[]){12, 1}, CU_TENSOR_MAP_SWIZZLE_32B, 0), INVALID_VALUE);
    FAILS(tiled(&map, 2, tensor, box, 0, CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA), INVALID_VALUE);
    FAILS(columns(&map, (int[]){-129, 0}, (int[]){0, 0}, ONES), INVALID_VALUE);
    FAILS(columns(&map, (int[]){2, 0}, (int[]){-1, 0}, ONES), INVALID_VALUE);
    FAILS(columns(&map, (int[]){0, 0}, (int[]){0, 0}, (cuuint32_t[]){1, 9, 1, 1}), INVALID_VALUE);
}
