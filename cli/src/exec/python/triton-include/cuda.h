// The part of the driver's interface that the launchers of Triton 3.6 use, for an environment that lacks NVIDIA's header.
// If a launcher needs more, install that header: conda-forge has it in `cuda-cudart-dev`.
#if __has_include_next(<cuda.h>)
#include_next <cuda.h>
#elif !defined(PTXAOT_TRITON_CUDA_H)
#define PTXAOT_TRITON_CUDA_H

#include <stddef.h>
#include <stdint.h>

// A function that is not declared here may need another name for its version.
#pragma GCC diagnostic error "-Wimplicit-function-declaration"

typedef uint32_t cuuint32_t;
typedef uint64_t cuuint64_t;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUfunc_st *CUfunction;
typedef struct CUmod_st *CUmodule;
typedef struct CUstream_st *CUstream;

typedef enum { CUDA_SUCCESS = 0, CUDA_ERROR_INVALID_VALUE = 1 } CUresult;
CUresult cuGetErrorString(CUresult, const char **text);

// Devices and contexts

typedef enum {
    CU_DEVICE_ATTRIBUTE_WARP_SIZE = 10,
    CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK = 12,
    CU_DEVICE_ATTRIBUTE_CLOCK_RATE = 13,
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE = 36,
    CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH = 37,
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = 81,
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
} CUdevice_attribute;
typedef enum { CU_LIMIT_PRINTF_FIFO_SIZE = 1 } CUlimit;

CUresult cuDeviceGet(CUdevice *, int index);
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute, CUdevice);
CUresult cuDevicePrimaryCtxRetain(CUcontext *, CUdevice);
CUresult cuCtxGetCurrent(CUcontext *);
CUresult cuCtxSetCurrent(CUcontext);
CUresult cuCtxGetLimit(size_t *value, CUlimit);
CUresult cuCtxSetLimit(CUlimit, size_t value);

// Code

typedef enum {
    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1,
    CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES = 3,
    CU_FUNC_ATTRIBUTE_NUM_REGS = 4,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14,
} CUfunction_attribute;
typedef enum { CU_FUNC_CACHE_PREFER_SHARED = 1 } CUfunc_cache;

CUresult cuModuleLoadData(CUmodule *, const void *image);
CUresult cuModuleGetFunction(CUfunction *, CUmodule, const char *name);
CUresult cuFuncGetAttribute(int *value, CUfunction_attribute, CUfunction);
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int value);
CUresult cuFuncSetCacheConfig(CUfunction, CUfunc_cache);

// Memory

typedef enum { CU_POINTER_ATTRIBUTE_DEVICE_POINTER = 3 } CUpointer_attribute;
CUresult cuPointerGetAttribute(void *value, CUpointer_attribute, CUdeviceptr);

typedef struct {
    _Alignas(64) cuuint64_t opaque[16];
} CUtensorMap;
typedef unsigned CUtensorMapDataType, CUtensorMapSwizzle;
typedef enum { CU_TENSOR_MAP_INTERLEAVE_NONE = 0 } CUtensorMapInterleave;
typedef enum { CU_TENSOR_MAP_L2_PROMOTION_L2_128B = 2 } CUtensorMapL2promotion;
typedef enum {
    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE = 0,
    CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA = 1,
} CUtensorMapFloatOOBfill;

// Launches

typedef enum {
    CU_LAUNCH_ATTRIBUTE_COOPERATIVE = 2,
    CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION = 4,
    CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE = 5,
    CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
} CUlaunchAttributeID;
typedef enum { CU_CLUSTER_SCHEDULING_POLICY_SPREAD = 1 } CUclusterSchedulingPolicy;

typedef struct {
    CUlaunchAttributeID id;
    union {
        _Alignas(8) char bytes[64];
        struct {
            unsigned x, y, z;
        } clusterDim;
        CUclusterSchedulingPolicy clusterSchedulingPolicyPreference;
    } value;
} CUlaunchAttribute;

typedef struct {
    unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
    CUstream hStream;
    CUlaunchAttribute *attrs;
    unsigned numAttrs;
} CUlaunchConfig;

#endif
