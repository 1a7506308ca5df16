/* Runs examples/saxpy.ptx on arrays that end within a warp, each with as many spare bytes around it as the
 * argument says. It is for valgrind, which sees a read of any byte beyond those. */
#include "host.h"

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    size_t spare = (size_t)atoi(argv[1]);
    for (int n = 1; n < 100; n += 7) {
        char *blocks[2] = {malloc(n * sizeof(float) + 2 * spare), malloc(n * sizeof(float) + 2 * spare)};
        float a = 2, *x = (float *)(blocks[0] + spare), *y = (float *)(blocks[1] + spare);
        for (int i = 0; i < n; i++)
            x[i] = i, y[i] = 1;
        CHECK(launch("saxpy", 3, 40, (void *[]){&n, &a, &x, &y}) == 0);
        for (int i = 0; i < n; i++)
            CHECK(y[i] == 2 * i + 1);
        free(blocks[0]);
        free(blocks[1]);
    }
    return 0;
}
