// What an ordinary CUDA program does.
#include "../check.cuh"

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;

__constant__ float coefficients[3];
__device__ unsigned evaluations;
__managed__ long long grand_total;

__global__ void evaluate(float *values, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    float x = values[i];
    values[i] = (coefficients[2] * x + coefficients[1]) * x + coefficients[0];
    atomicAdd(&evaluations, 1);
}

static void symbols_and_streams() {
    constexpr int half = 500;
    const float polynomial[] = {1, 2, 3};
    OK(cudaMemcpyToSymbol(coefficients, polynomial, sizeof polynomial));
    float *host, *device;
    OK(cudaMallocHost(&host, 2 * half * sizeof(float)));
    OK(cudaMalloc(&device, 2 * half * sizeof(float)));
    for (int i = 0; i < 2 * half; i++) host[i] = i;

    cudaStream_t streams[2];
    for (int part = 0; part < 2; part++) {
        int start = part * half;
        OK(cudaStreamCreate(&streams[part]));
        OK(cudaMemcpyAsync(device + start, host + start, half * sizeof(float), cudaMemcpyDefault, streams[part]));
        LAUNCH(cudaSuccess, evaluate<<<4, 128, 0, streams[part]>>>(device + start, half));
        OK(cudaMemcpyAsync(host + start, device + start, half * sizeof(float), cudaMemcpyDefault, streams[part]));
    }
    for (cudaStream_t stream : streams) OK(cudaStreamSynchronize(stream));
    for (int i = 0; i < 2 * half; i++) EQUAL(host[i], 3 * i * i + 2 * i + 1);
    unsigned count = 0;
    OK(cudaMemcpyFromSymbol(&count, evaluations, sizeof count));
    EQUAL(count, 2 * half);
}

// Each thread needs what every block has written.
__global__ void subtract_total(long long *values) {
    cg::grid_group grid = cg::this_grid();
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    long long sum = cg::reduce(warp, values[grid.thread_rank()], cg::plus<long long>());
    if (warp.thread_rank() == 0) atomicAdd((unsigned long long *)&grand_total, sum);
    grid.sync();
    values[grid.thread_rank()] -= grand_total;
}

static void cooperative_launch() {
    int per_multiprocessor = 0, multiprocessors = 0;
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor, subtract_total, 64, 0));
    OK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    long long blocks = per_multiprocessor * multiprocessors, count = blocks * 64;
    CHECK(blocks > 1);
    long long *values = managed<long long>(count);
    for (long long i = 0; i < count; i++) values[i] = i;
    void *arguments[] = {&values};
    OK(cudaLaunchCooperativeKernel(subtract_total, blocks, 64, arguments));
    OK(cudaDeviceSynchronize());
    EQUAL(grand_total, count * (count - 1) / 2);
    for (long long i = 0; i < count; i++) EQUAL(values[i], i - grand_total);
}

struct Shape {
    __device__ virtual int area() const = 0;
};

struct Square : Shape {
    int side;
    __device__ Square(int side) : side(side) {}
    __device__ int area() const override { return side * side; }
};

__global__ void make(Shape **shape) { *shape = new Square(7); }
__global__ void describe(Shape **shape) { printf("%s %d\n", "area", (*shape)->area()); }

// It uses the device after `main` has returned.
static struct Farewell {
    Shape **shape = nullptr;
    ~Farewell() { cudaFree(shape); }
} farewell;

int main() {
    symbols_and_streams();
    cooperative_launch();
    OK(cudaMalloc(&farewell.shape, sizeof(Shape *)));
    make<<<1, 1>>>(farewell.shape);
    describe<<<1, 1>>>(farewell.shape);
    OK(cudaDeviceSynchronize());
    return finish();
}
