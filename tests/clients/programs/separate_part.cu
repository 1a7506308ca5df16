__device__ int scale = 2;
__managed__ int result;
static __device__ int bias = 100;

__device__ int scaled(int value) { return scale * value; }

static __global__ void add_bias() { result += bias; }

void add_own_bias() { add_bias<<<1, 1>>>(); }
