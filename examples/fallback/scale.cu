#include "scale.h"

#include <cpu.ptx.h>
#include <memory>
#include <stdexcept>

extern "C" __global__ void multiply(float *values, int count, float factor);

static constexpr unsigned block = 256;

static void check(cudaError_t error) {
    if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

static bool has_gpu() {
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
}

const char *scale(std::vector<float> &values, float factor) {
    if (values.empty()) return "nowhere";
    int count = values.size();
    unsigned grid = (count + block - 1) / block;

    if (!has_gpu()) {
        // The CPU's kernel takes the host's memory as it is.
        if (cpu_launch_multiply({grid, 1, 1}, {block, 1, 1}, 0, values.data(), count, factor) != PTXAOT_SUCCESS)
            throw std::runtime_error(ptxaot_last_error());
        return "on the CPU";
    }

    float *copy;
    size_t size = count * sizeof *copy;
    check(cudaMalloc(&copy, size));
    std::unique_ptr<float, decltype(&cudaFree)> owner(copy, cudaFree);
    check(cudaMemcpy(copy, values.data(), size, cudaMemcpyHostToDevice));
    multiply<<<grid, block>>>(copy, count, factor);
    check(cudaGetLastError());
    check(cudaMemcpy(values.data(), copy, size, cudaMemcpyDeviceToHost));
    return "on the GPU";
}
