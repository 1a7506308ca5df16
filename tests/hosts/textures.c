/* Binds a reference, passes a surface, and has impossible textures refused. */
#include "host.h"

static void refuse(ptxaot_texture_options options)
{
    ptxaot_texture texture = 1;
    report(ptxaot_texture_create(&options, &texture));
    CHECK(texture == 0);
}

int main(void)
{
    static uint8_t bytes[] = {9, 0, 102, 204, 255};
    static float rows[2][5];
    ptxaot_texture *image = ptxaot_module_global(&kernels_module, "image", NULL), canvas;
    const ptxaot_texture_options source = {
        .size = sizeof source,
        .texels = bytes + 1,
        .flags = PTXAOT_TEXTURE_NORMALIZED_COORDINATES | PTXAOT_TEXTURE_NORMALIZED_VALUES | PTXAOT_TEXTURE_LINEAR,
        .channel = PTXAOT_CHANNEL_U8,
        .channels = 1,
        .width = 4,
        .address_modes = {PTXAOT_ADDRESS_WRAP}};
    const ptxaot_texture_options target = {
        .size = sizeof target, .texels = rows, .channel = PTXAOT_CHANNEL_F32, .channels = 1,
        .width = 4, .height = 2, .pitch = sizeof rows[0]};

    CHECK(ptxaot_texture_create(&target, &canvas) == 0);
    report(launch("resample", 1, 1, (void *[]){&canvas}));
    CHECK(ptxaot_texture_create(&source, image) == 0);
    report(launch("resample", 1, 4, (void *[]){&canvas}));
    printf("%g %g %g %g %g\n", rows[1][0], rows[1][1], rows[1][2], rows[1][3], rows[1][4]);
    ptxaot_texture_destroy(*image);
    ptxaot_texture_destroy(canvas);
    ptxaot_texture_destroy(0);

    ptxaot_texture_options bad;
    bad = source, bad.size = 0, refuse(bad);
    bad = source, bad.flags = PTXAOT_TEXTURE_LINEAR, refuse(bad);
    bad = source, bad.channels = 3, refuse(bad);
    bad = source, bad.channels = 4, bad.texels = (uint8_t *)rows + 2, refuse(bad);
    bad = target, bad.pitch = 12, refuse(bad);
    bad = target, bad.levels = 4, refuse(bad);
    bad = target, bad.flags = PTXAOT_TEXTURE_CUBE, refuse(bad);
    bad = target, bad.height = bad.depth = 1 << 20, refuse(bad);
    return 0;
}
