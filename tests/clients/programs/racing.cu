// Threads that launch one kernel for the first time, all at once.
#include <atomic>
#include <cstdio>
#include <thread>

__managed__ int launches;

__global__ void count() { atomicAdd(&launches, 1); }

int main() {
    std::atomic<int> absent{8};
    std::thread threads[8];
    launches = 0;
    for (auto &thread : threads) {
        thread = std::thread([&] {
            for (absent--; absent > 0;) std::this_thread::yield();
            count<<<1, 1>>>();
        });
    }
    for (auto &thread : threads) thread.join();
    cudaDeviceSynchronize();
    printf("%d\n", launches);
}
