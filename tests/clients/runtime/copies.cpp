#include "../check.cuh"

#include <cstring>
#include <numeric>
#include <vector>

static void linear() {
    int host[4] = {1, 2, 3, 4}, back[4] = {}, *first, *second;
    OK(cudaMalloc(&first, sizeof host));
    OK(cudaMalloc(&second, sizeof host));
    OK(cudaMemcpy(first, host, sizeof host, cudaMemcpyHostToDevice));
    OK(cudaMemcpyAsync(second, first, sizeof host, cudaMemcpyDeviceToDevice));
    OK(cudaMemset(second + 1, 0x1ff, 4));
    OK(cudaMemcpyPeer(second + 2, 0, first, 0, 4));
    OK(cudaMemcpyPeerAsync(second + 3, 0, first + 1, 0, 4));
    OK(cudaMemcpy(back, second, sizeof host, cudaMemcpyDefault));
    CHECK(back[0] == 1 && back[1] == -1 && back[2] == 1 && back[3] == 2);
    OK(cudaMemcpy(back, host, sizeof host, cudaMemcpyHostToHost));
    EQUAL(back[3], 4);

    OK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    OK(cudaMemset(nullptr, 0, 0));
    std::vector<char> large(8 << 20);
    FAILS(cudaErrorInvalidMemcpyDirection, cudaMemcpy(first, host, 4, (cudaMemcpyKind)5));
    FAILS(cudaErrorInvalidValue, cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice));
    FAILS(cudaErrorInvalidValue, cudaMemcpy(first, nullptr, 4, cudaMemcpyHostToDevice));
    FAILS(cudaErrorInvalidValue, cudaMemcpy(first, large.data(), 17, cudaMemcpyHostToDevice));
    FAILS(cudaErrorInvalidValue, cudaMemcpy(large.data(), first, large.size(), cudaMemcpyDeviceToHost));
    FAILS(cudaErrorInvalidValue, cudaMemcpy(large.data(), first, large.size(), cudaMemcpyDefault));
    FAILS(cudaErrorInvalidValue, cudaMemset(first, 0, large.size()));
    FAILS(cudaErrorInvalidValue, cudaMemset(host, 0, 4));
    FAILS(cudaErrorInvalidDevice, cudaMemcpyPeer(second, 1, first, 0, 4));

    // A side that is said to be on the device must be there. One said to be on the host may be anywhere.
    FAILS(cudaErrorInvalidValue, cudaMemcpy(back, first, 4, cudaMemcpyHostToDevice));
    FAILS(cudaErrorInvalidValue, cudaMemcpy(first, host, 4, cudaMemcpyDeviceToHost));
    FAILS(cudaErrorInvalidValue, cudaMemcpy(first, host, 4, cudaMemcpyDeviceToDevice));
    OK(cudaMemcpy(second, first, 4, cudaMemcpyHostToDevice));
    OK(cudaMemcpy(back, first, 4, cudaMemcpyHostToHost));

    cudaStream_t stream;
    OK(cudaStreamCreate(&stream));
    void *targets[] = {first, first + 1};
    const void *sources[] = {host + 3, host + 2};
    size_t sizes[] = {4, 4}, start = 0;
    cudaMemcpyAttributes attributes{cudaMemcpySrcAccessOrderStream};
    OK(cudaMemcpyBatchAsync(targets, sources, sizes, 2, &attributes, &start, 1, stream));
    OK(cudaStreamSynchronize(stream));
    EQUAL(read_back(first), 4);
    EQUAL(read_back(first + 1), 3);
}

static void rectangles() {
    unsigned char host[3][5], back[3][6] = {}, *device;
    std::iota(host[0], host[0] + sizeof host, 0);
    size_t pitch;
    OK(cudaMallocPitch(&device, &pitch, 5, 3));
    OK(cudaMemcpy2D(device, pitch, host, 5, 5, 3, cudaMemcpyHostToDevice));
    OK(cudaMemset2D(device + pitch + 1, pitch, 99, 2, 2));
    OK(cudaMemset2DAsync(device, pitch, 77, 1, 1));
    OK(cudaMemcpy2DAsync(back, 6, device, pitch, 5, 3, cudaMemcpyDefault));
    OK(cudaDeviceSynchronize());
    const unsigned char expected[3][6] = {{77, 1, 2, 3, 4, 0}, {5, 99, 99, 8, 9, 0}, {10, 99, 99, 13, 14, 0}};
    CHECK(memcmp(back, expected, sizeof back) == 0);

    OK(cudaMemcpy2D(nullptr, 0, nullptr, 0, 0, 0, cudaMemcpyHostToDevice));
    OK(cudaMemcpy2D(device, 0, host, 0, 5, 1, cudaMemcpyHostToDevice));
    FAILS(cudaErrorInvalidPitchValue, cudaMemcpy2D(device, pitch, host, 4, 5, 3, cudaMemcpyHostToDevice));
    FAILS(cudaErrorInvalidPitchValue, cudaMemcpy2D(device, 4, host, 5, 5, 3, cudaMemcpyHostToDevice));
    FAILS(cudaErrorInvalidMemcpyDirection, cudaMemcpy2D(device, pitch, host, 5, 5, 3, (cudaMemcpyKind)5));
    FAILS(cudaErrorInvalidValue, cudaMemcpy2D(device, 1 << 24, host, 5, 5, 3, cudaMemcpyHostToDevice));
    FAILS(cudaErrorInvalidValue, cudaMemset2D(device, 4, 0, 5, 3));
}

static void boxes() {
    unsigned char host[4][3][5], back[2][2][2] = {};
    std::iota(host[0][0], host[0][0] + sizeof host, 0);
    cudaPitchedPtr device;
    OK(cudaMalloc3D(&device, make_cudaExtent(5, 3, 4)));
    CHECK(device.pitch >= 5 && device.xsize == 5 && device.ysize == 3);
    cudaMemcpy3DParms in{};
    in.srcPtr = make_cudaPitchedPtr(host, 5, 5, 3);
    in.dstPtr = device;
    in.extent = make_cudaExtent(5, 3, 4);
    in.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&in));
    OK(cudaMemset3D(device, 99, make_cudaExtent(3, 2, 3)));

    cudaMemcpy3DPeerParms within{};
    within.srcPtr = within.dstPtr = device;
    within.srcPos = make_cudaPos(4, 0, 0);
    within.dstPos = make_cudaPos(3, 2, 3);
    within.extent = make_cudaExtent(1, 1, 1);
    OK(cudaMemcpy3DPeer(&within));

    cudaMemcpy3DParms out{};
    out.srcPtr = device;
    out.srcPos = make_cudaPos(2, 1, 2);
    out.dstPtr = make_cudaPitchedPtr(back, 2, 2, 2);
    out.extent = make_cudaExtent(2, 2, 2);
    out.kind = cudaMemcpyDeviceToHost;
    OK(cudaMemcpy3DAsync(&out));
    OK(cudaDeviceSynchronize());
    const unsigned char expected[] = {99, 38, 42, 43, 52, 53, 57, 4};
    CHECK(memcmp(back, expected, sizeof back) == 0);

    out.extent = make_cudaExtent(3, 2, 2);
    FAILS(cudaErrorInvalidPitchValue, cudaMemcpy3D(&out));
    out.extent = make_cudaExtent(2, 3, 2);
    FAILS(cudaErrorInvalidPitchValue, cudaMemcpy3D(&out));
    out.extent = make_cudaExtent(2, 2, 0);
    OK(cudaMemcpy3D(&out));
    FAILS(cudaErrorInvalidValue, cudaMemcpy3D(nullptr));
    FAILS(cudaErrorInvalidValue, cudaMemset3D(device, 0, make_cudaExtent(5, 4, 2)));
}

void copies() {
    linear();
    rectangles();
    boxes();
}
