// What two translation units may both define.

template <class T> __global__ void fill(T *out, T value) { *out = value; }

inline __device__ __noinline__ int twice(int x) { return 2 * x; }

static __device__ int counter = UNIT;

static __global__ void count(int *out) { *out = counter++; }
