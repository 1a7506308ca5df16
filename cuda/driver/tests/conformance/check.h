/* The tests are compiled against NVIDIA's cuda.h. But for what they do under `is_ptxaot()`, they expect what NVIDIA's
   driver does on an H100, or for order, capture, graphs, mappings, textures and faults what its reference says. Each test runs
   in a process of its own, and goes on after a failed check. */
#pragma once

#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

void add_test(const char *name, void (*run)(void), int with_context);
void compare(const char *file, int line, const char *what, long long found, long long expected);

#define DEFINE_TEST(name, with_context) \
    static void name(void); \
    __attribute__((constructor)) static void add_##name(void) { add_test(#name, name, with_context); } \
    static void name(void)
/* Starts with the primary context current. */
#define TEST(name) DEFINE_TEST(name, 1)
/* Starts before cuInit. */
#define BARE_TEST(name) DEFINE_TEST(name, 0)

#define EQUAL(found, expected) compare(__FILE__, __LINE__, #found, (long long)(found), (long long)(expected))
#define HOLDS(condition) compare(__FILE__, __LINE__, #condition, !!(condition), 1)
#define OK(call) compare(__FILE__, __LINE__, #call, call, CUDA_SUCCESS)
#define FAILS(call, error) compare(__FILE__, __LINE__, #call, call, CUDA_ERROR_##error)

#define PTX_HEADER ".version 8.0\n.target sm_80\n.address_size 64\n"

int is_ptxaot(void);
int device_attribute(CUdevice_attribute attribute);
CUcontext current_context(void);
CUdeviceptr allocate(size_t size);
uint32_t read_word(CUdeviceptr address);
CUmodule load(const char *image);
/* The function `k` of the image. */
CUfunction function_of(const char *image);
CUresult launch(CUfunction function, unsigned blocks, unsigned threads, unsigned shared, void **args);
/* Zeroed words that both the host and the device can use. */
volatile uint32_t *pinned(size_t count);
CUstream new_stream(unsigned flags);
CUevent new_event(void);
CUgraphExec instantiate(CUgraph graph);
/* Launches it, and waits. */
void run_graph(CUgraphExec executable);

/* `k(u8 step, u64 total)`: each thread adds `step` to the word at `total`. */
extern const char ADD_PTX[];
/* `k(u64 baton, u32 turn)`: waits until the word at `baton` is `turn`, and then adds one to it. */
extern const char RELAY_PTX[];
