// Checks that report every failure, and make the program's status say whether there was one.
#pragma once

#include <cstdio>
#include <cuda_runtime.h>

inline int failures;

inline void check(bool holds, const char *text, const char *file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: %s is false\n", file, line, text);
    failures++;
}

inline void check_equal(long long found, long long expected, const char *text, const char *file, int line) {
    if (found == expected) return;
    fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, text, found, expected);
    failures++;
}

#define CHECK(...) check((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define EQUAL(found, expected) check_equal((long long)(found), (long long)(expected), #found, __FILE__, __LINE__)
#define OK(...) check_equal((__VA_ARGS__), 0, #__VA_ARGS__, __FILE__, __LINE__)

// The call returns the error, and leaves it as the thread's last one.
#define FAILS(error, ...)                                                   \
    do {                                                                    \
        check_equal((__VA_ARGS__), error, #__VA_ARGS__, __FILE__, __LINE__); \
        EQUAL(cudaGetLastError(), error);                                   \
    } while (0)

// A launch in chevrons, which has no value of its own.
#define LAUNCH(error, ...)                                                        \
    do {                                                                          \
        __VA_ARGS__;                                                              \
        check_equal(cudaGetLastError(), error, #__VA_ARGS__, __FILE__, __LINE__); \
    } while (0)

template <typename T> T *managed(size_t count) {
    T *memory = nullptr;
    OK(cudaMallocManaged(&memory, count * sizeof(T)));
    OK(cudaMemset(memory, 0, count * sizeof(T)));
    OK(cudaDeviceSynchronize());
    return memory;
}

template <typename T> T read_back(const T *device) {
    T value{};
    OK(cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

inline int finish() {
    if (failures == 0) puts("passed");
    return failures != 0;
}
