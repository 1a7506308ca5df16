/* Multiplies two matrices with cuBLAS, and prints the result, the two libraries' major versions and an error's name. */

#include <stddef.h>
#include <stdio.h>

int cudaMallocManaged(void *, size_t, unsigned);
int cudaDeviceSynchronize(void);
int cublasCreate_v2(void *);
int cublasGetVersion_v2(void *, int *);
int cublasSgemm_v2(void *, int, int, int, int, int, const float *, const float *, int, const float *, int,
                   const float *, float *, int);
int cublasXtCreate(void *);
const char *cublasGetStatusName(int);
size_t cublasLtGetVersion(void);

int main(void) {
    void *handle;
    float *data, one = 1, zero = 0;
    int version;
    if (cublasCreate_v2(&handle) || cudaMallocManaged(&data, 12 * sizeof(float), 1)) return 1;
    for (int i = 0; i < 8; i++) data[i] = i + 1;
    if (cublasSgemm_v2(handle, 0, 0, 2, 2, 2, &one, data, 2, data + 4, 2, &zero, data + 8, 2)) return 2;
    if (cudaDeviceSynchronize() || cublasGetVersion_v2(handle, &version)) return 3;
    printf("%g %g %g %g\n%d %zu\n", data[8], data[9], data[10], data[11], version / 10000, cublasLtGetVersion() / 10000);
    puts(cublasGetStatusName(cublasXtCreate(&handle)));
}
