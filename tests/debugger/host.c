/* Runs blur on two blocks of 64 threads, of which 100 have work. The argument is the number of rounds. */
#include <ptxaot.h>
#include <stdlib.h>

extern const ptxaot_module kernel_module;

static float in[100], out[100], total;

int main(int argc, char **argv) {
    int n = 100, rounds = argc > 1 ? atoi(argv[1]) : 0;
    float *pointers[] = {in, out, &total};
    void *args[] = {&n, &rounds, &pointers[0], &pointers[1], &pointers[2]};
    const ptxaot_kernel *kernel = ptxaot_module_kernel(&kernel_module, "_Z4bluriiPKfPfS1_");
    return ptxaot_launch(kernel, (ptxaot_dim3){2, 1, 1}, (ptxaot_dim3){64, 1, 1}, 0, args);
}
