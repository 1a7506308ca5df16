#define START 100
#include "units.h"

// A constructor may launch kernels too.
static int first = next();

int next_in_library() { return first + next(); }

static __global__ void increment(int *value) { ++*value; }

// The memory and the stream are the program's.
void increment_in_library(int *value, cudaStream_t stream) { increment<<<1, 1, 0, stream>>>(value); }
