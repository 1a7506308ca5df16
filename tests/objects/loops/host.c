/* Runs each kernel of kernels.cu, and prints its status and how many of its results are wrong. */
#include <ptxaot.h>
#include <stdio.h>

extern const ptxaot_module kernels_module;

static int launch(const char *name, uint32_t blocks, void *data, int size)
{
    ptxaot_dim3 grid = {blocks, 1, 1}, block = {32, 1, 1};
    return ptxaot_launch(ptxaot_module_kernel(&kernels_module, name), grid, block, 0, (void *[]){&data, &size});
}

static void check_product(const char *name)
{
    _Alignas(32) float product[16 * 16] = {0};
    int status = launch(name, 1, product, 64), wrong = 0;
    for (int cell = 0; cell < 16 * 16; cell++) {
        int sum = 1;
        for (int k = 0; k < 64; k++)
            sum += (cell / 16 * 64 + k) % 7 * ((k * 16 + cell % 16) % 5);
        wrong += product[cell] != sum;
    }
    printf("%s %d %d\n", name, status, wrong);
}

int main(void)
{
    enum { CELLS = 200003 };
    static int cells[CELLS];
    int status = launch("count_up", 6, cells, CELLS), wrong = 0;
    for (int i = 0; i < CELLS; i++)
        wrong += cells[i] != i;
    printf("count_up %d %d\n", status, wrong);

    check_product("multiply_halves");
    check_product("multiply_tf32");
    check_product("multiply_tiles");
    return 0;
}
