#include "../check.cuh"

#include <algorithm>
#include <numeric>
#include <random>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <vector>

static std::vector<int> to_host(const thrust::device_vector<int> &device) {
    std::vector<int> host(device.size());
    thrust::copy(device.begin(), device.end(), host.begin());
    return host;
}

int main() {
    std::mt19937 random;
    // One block's work, and many blocks', for which Thrust has other kernels.
    for (int count : {100, 100'003}) {
        std::vector<int> host(count);
        for (int &value : host) value = int(random() % 20'000) - 10'000;
        thrust::device_vector<int> device(host.begin(), host.end());

        EQUAL(thrust::reduce(device.begin(), device.end()), std::accumulate(host.begin(), host.end(), 0));
        thrust::sort(device.begin(), device.end());
        std::sort(host.begin(), host.end());
        CHECK(to_host(device) == host);
        thrust::inclusive_scan(device.begin(), device.end(), device.begin());
        std::partial_sum(host.begin(), host.end(), host.begin());
        CHECK(to_host(device) == host);
    }
    return finish();
}
