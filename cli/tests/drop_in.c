/* Launches the kernel `hello` of a PTX file through both drop-in libraries. .ci/install runs it. */

int cudaFree(void *pointer);
int cudaDeviceSynchronize(void);
int cuModuleLoad(void **module, const char *path);
int cuModuleGetFunction(void **function, void *module, const char *name);
int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared, void *stream, void **args, void **extra);

int main(int argc, char **argv)
{
    void *module, *hello;
    /* The first call makes the primary context current. */
    return argc != 2 || cudaFree(0) || cuModuleLoad(&module, argv[1]) || cuModuleGetFunction(&hello, module, "hello") ||
           cuLaunchKernel(hello, 1, 1, 1, 32, 1, 1, 0, 0, 0, 0) || cudaDeviceSynchronize();
}
