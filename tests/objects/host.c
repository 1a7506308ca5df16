/* Runs each kernel of kernels.cu, and prints what expected.txt holds. */
#include <ptxaot.h>
#include <stdio.h>
#include <string.h>

extern const ptxaot_module kernels_module;

static int launch(const char *name, uint32_t blocks, size_t shared, void **args)
{
    ptxaot_dim3 grid = {blocks, 1, 1}, block = {64, 1, 1};
    return ptxaot_launch(ptxaot_module_kernel(&kernels_module, name), grid, block, shared, args);
}

int main(void)
{
    size_t size = 0;
    int *weights = ptxaot_module_global(&kernels_module, "weights", &size);
    printf("weights %zu %d\n", size, weights[3]);
    weights[0] = 2;
    int status = launch("reduce", 3, 2 * sizeof(int), NULL);
    printf("reduce %d %d\n", status, *(int *)ptxaot_module_global(&kernels_module, "total", &size));

    printf("collectives %d\n", launch("collectives", 1, 0, NULL));

    char step = 3;
    double scale = 0.5, cells[64], *cells_pointer = cells;
    status = launch("memory", 1, 0, (void *[]){&step, &scale, &cells_pointer});
    printf("memory %d %g %g\n", status, cells[1], cells[63]);

    _Alignas(32) float product[256];
    float *product_pointer = product;
    status = launch("square", 1, 0, (void *[]){&product_pointer});
    printf("square %d %g %g %g\n", status, product[0], product[37], product[255]);

    unsigned some = 40, none = 64;
    printf("trap %d\n", launch("fail", 1, 0, (void *[]){&some, &none}));
    status = launch("fail", 1, 0, (void *[]){&none, &some});
    printf("assert %d %d\n", status, strstr(ptxaot_last_error(), "threadIdx.x != asserting") != NULL);
    return 0;
}
