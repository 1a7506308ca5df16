/* Launches the kernel of ../saxpy.cu from C. run.sh builds it. */
#include <ptxaot.h>
#include <stdio.h>

/* saxpy.o exports this. */
extern const ptxaot_module saxpy_module;

enum { COUNT = 1000, BLOCK = 256 };

int main(void)
{
    static float x[COUNT], y[COUNT];
    for (int i = 0; i < COUNT; i++) {
        x[i] = (float)i;
        y[i] = 0.5f;
    }

    /* As for cudaLaunchKernel, each argument is passed by its address. */
    int n = COUNT;
    float a = 2.0f, *x_pointer = x, *y_pointer = y;
    void *args[] = {&n, &a, &x_pointer, &y_pointer};
    ptxaot_dim3 grid = {(COUNT + BLOCK - 1) / BLOCK, 1, 1}, block = {BLOCK, 1, 1};

    const ptxaot_kernel *saxpy = ptxaot_module_kernel(&saxpy_module, "saxpy");
    if (saxpy == NULL || ptxaot_launch(saxpy, grid, block, 0, args) != 0) {
        fprintf(stderr, "%s\n", ptxaot_last_error());
        return 1;
    }
    printf("y = %g, %g, %g, ..., %g\n", y[0], y[1], y[2], y[COUNT - 1]);
    return 0;
}
