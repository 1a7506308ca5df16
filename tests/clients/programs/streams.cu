// Each way to order two streams. With an argument, every one is left out, and each case has one race.
template <int Case> __global__ void put(int *p) { *p = Case; }

int main(int argc, char **) {
    int *p, *pinned, *pooled;
    cudaStream_t a, b, gone;
    cudaEvent_t event;
    cudaMalloc(&p, sizeof *p);
    cudaMallocHost(&pinned, sizeof *pinned);
    cudaStreamCreateWithFlags(&a, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&b, cudaStreamNonBlocking);
    cudaEventCreate(&event);

#define CASE(first, order, second) first; if (argc == 1) { order; } second; cudaDeviceSynchronize()
#define PUT(stream, pointer) put<__LINE__><<<1, 1, 0, stream>>>(pointer)
    CASE(PUT(a, p), cudaEventRecord(event, a); cudaStreamWaitEvent(b, event), cudaMemsetAsync(p, 0, 4, b));
    CASE(PUT(a, p), cudaStreamSynchronize(a), cudaMemcpy(pinned, p, 4, cudaMemcpyDefault));
    CASE(PUT(a, p), while (cudaStreamQuery(a)), cudaMemcpyAsync(p, pinned, 4, cudaMemcpyDefault, b));
    CASE(PUT(a, p), cudaEventRecord(event, a); while (cudaEventQuery(event)), cudaMemset(p, 0, 4));
    CASE(cudaMemcpyAsync(pinned, p, 4, cudaMemcpyDefault, a), cudaDeviceSynchronize(), PUT(b, pinned));
    CASE(cudaMallocAsync(&pooled, 4, a), cudaStreamSynchronize(a), PUT(b, pooled));
    CASE(PUT(a, pooled), cudaStreamSynchronize(a), cudaFreeAsync(pooled, b));

    // The legacy stream waits even for one that has been destroyed, whose work is long done.
    cudaStreamCreate(&gone);
    PUT(gone, p);
    for (volatile int pause = 0; pause < 20000000; pause = pause + 1) {}
    cudaStreamDestroy(gone);
    PUT(0, p);
    return cudaDeviceSynchronize();
}
