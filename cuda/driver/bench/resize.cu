// Times a bilinear resize through a texture, and by the same arithmetic written by hand.
//
//     ptxaot nvcc -O2 resize.cu -o resize && PTXAOT_THREADS=1 ./resize
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

constexpr int WIDTH = 1024, HEIGHT = 768, NEW_WIDTH = 1920, NEW_HEIGHT = 1440, ROUNDS = 9;

__device__ float widen(float texel) { return texel; }
__device__ float4 widen(float4 texel) { return texel; }
__device__ float4 widen(uchar4 texel) { return make_float4(texel.x, texel.y, texel.z, texel.w); }

__device__ float blend(float a, float b, float weight) { return a * (1 - weight) + b * weight; }
__device__ float4 blend(float4 a, float4 b, float weight) {
    return {blend(a.x, b.x, weight), blend(a.y, b.y, weight), blend(a.z, b.z, weight), blend(a.w, b.w, weight)};
}

// Only bytes are scaled, as only they are read as fractions.
template <typename T> __device__ void store(T &texel, T value, float) { texel = value; }
__device__ void store(uchar4 &texel, float4 value, float scale) {
    auto byte = [=](float channel) { return static_cast<unsigned char>(channel * scale + 0.5f); };
    texel = {byte(value.x), byte(value.y), byte(value.z), byte(value.w)};
}

template <typename T> __global__ void by_texture(cudaTextureObject_t in, T *out, float2 step) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    store(out[y * NEW_WIDTH + x], tex2D<decltype(widen(*out))>(in, (x + 0.5f) * step.x, (y + 0.5f) * step.y), 255);
}

template <typename T> __global__ void by_hand(const T *in, int width, int height, T *out, float2 step) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float u = (x + 0.5f) * step.x - 0.5f, v = (y + 0.5f) * step.y - 0.5f;
    float across = rintf((u - floorf(u)) * 256) / 256, down = rintf((v - floorf(v)) * 256) / 256;
    int column = floorf(u), row = floorf(v), left = max(column, 0), right = min(column + 1, width - 1);
    auto along = [=](int row) { return blend(widen(in[row * width + left]), widen(in[row * width + right]), across); };
    store(out[y * NEW_WIDTH + x], blend(along(max(row, 0)), along(min(row + 1, height - 1)), down), 1);
}

void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    fprintf(stderr, "%s\n", cudaGetErrorString(error));
    exit(1);
}

template <typename Launch> double milliseconds(Launch launch) {
    auto start = std::chrono::steady_clock::now();
    launch();
    check(cudaDeviceSynchronize());
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

template <typename T, typename Channel> void compare(const char *name) {
    const size_t row = WIDTH * sizeof(T), bytes = NEW_WIDTH * NEW_HEIGHT * sizeof(T);
    T *in, *sampled, *computed;
    check(cudaMallocManaged(&in, HEIGHT * row));
    check(cudaMallocManaged(&sampled, bytes));
    check(cudaMallocManaged(&computed, bytes));
    std::generate_n(reinterpret_cast<Channel *>(in), HEIGHT * row / sizeof(Channel), [] { return rand() % 256; });

    cudaResourceDesc resource = {};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<T>();
    check(cudaMallocArray(&resource.res.array.array, &format, WIDTH, HEIGHT));
    check(cudaMemcpy2DToArray(resource.res.array.array, 0, 0, in, row, row, HEIGHT, cudaMemcpyDefault));
    cudaTextureDesc sampling = {};
    sampling.filterMode = cudaFilterModeLinear;
    sampling.readMode = sizeof(Channel) == 1 ? cudaReadModeNormalizedFloat : cudaReadModeElementType;
    cudaTextureObject_t texture;
    check(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));

    const dim3 block(16, 16), grid(NEW_WIDTH / block.x, NEW_HEIGHT / block.y);
    const float2 step = {float(WIDTH) / NEW_WIDTH, float(HEIGHT) / NEW_HEIGHT};
    double textured = 1e9, manual = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        textured = std::min(textured, milliseconds([&] { by_texture<<<grid, block>>>(texture, sampled, step); }));
        manual = std::min(manual, milliseconds([&] { by_hand<<<grid, block>>>(in, WIDTH, HEIGHT, computed, step); }));
    }
    printf("%-6s  by texture %.1f ms, by hand %.1f ms: %.2fx, and the results %s\n", name, textured, manual,
           textured / manual, memcmp(sampled, computed, bytes) ? "differ" : "are the same");
}

int main() {
    compare<float, float>("float");
    compare<float4, float>("float4");
    compare<uchar4, unsigned char>("uchar4");
}
