#!/usr/bin/env bash
# symbols.sh INCLUDE_FOLDER LIBRARY_FOLDER: compares libcuda's symbols and error codes with NVIDIA's headers.
set -euo pipefail
include=$1 libraries=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# With this macro the headers declare every version of each function. Those for graphics get stand-ins for
# the headers that they include.
mkdir GL EGL vdpau
echo 'typedef unsigned GLuint, GLenum;' >GL/gl.h
echo 'typedef void *EGLImageKHR, *EGLStreamKHR, *EGLSyncKHR; typedef int EGLint;' >EGL/egl.h
touch EGL/eglext.h vdpau/vdpau.h
cat >declarations.h <<'END'
#define __CUDA_API_VERSION_INTERNAL
typedef unsigned VdpDevice, VdpGetProcAddress, VdpVideoSurface, VdpOutputSurface;
#include <cudaTypedefs.h>
#include <cudaEGLTypedefs.h>
#include <cudaGLTypedefs.h>
#include <cudaVDPAUTypedefs.h>
/* Another package has the profiler's header. */
typedef CUresult (*PFN_cuProfilerStart_v4000)(void), (*PFN_cuProfilerStop_v4000)(void);
typedef CUresult (*PFN_cuProfilerInitialize_v4000)(const char *, const char *, int);
CUresult cuProfilerStart(void);
CUresult cuProfilerStop(void);
CUresult cuProfilerInitialize(const char *, const char *, int);
END
compile=(cc -w -I. -I"$include")
"${compile[@]}" -E -P declarations.h | tr '\n' ' ' >expanded

echo "The library exports what the headers declare, some of NVML, ptx_run, and two functions for our own libraries"
{ grep -oP 'CUresult\s+\Kcu\w+(?=\s*\()' expanded && printf '%s\n' ptx_run ptxaot_expect_image ptxaotLaunchRoutine; } | sort -u >declared
nm -D --defined-only --format=just-symbols "$libraries/libcuda.so.1" | grep -v -e ^__jit_debug -e ^nvml | sort | diff declared -

echo "cuGetProcAddress gives each of $(grep -c ^cu declared) functions, for the version that has its type"
{
    cat <<'END'
#define _GNU_SOURCE
#include "declarations.h"
#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static void find(const char *type, const char *name, int version, const char *suffix) {
    void *function, *older;
    Dl_info info;
    int flags = *suffix ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
    assert(!cuGetProcAddress_v2(name, &function, version, flags, NULL) && dladdr(function, &info));
    assert(!cuGetProcAddress_v2(name, &older, version - 1, flags, NULL) && older != function);
    printf("_Static_assert(__builtin_types_compatible_p(%s, typeof(&%s)));\n", type, info.dli_sname);
}

static void describe(CUresult code, const char *expected) {
    const char *name, *meaning;
    assert(!cuGetErrorName(code, &name) && !strcmp(name, expected) && !cuGetErrorString(code, &meaning));
}

int main(void) {
END
    grep -oP '\*\s*\KPFN_cu\w+_v\d+\w*(?=\))' expanded | sort -u |
        sed -E 's/PFN_(\w+)_v([0-9]+)(\w*)/find("&", "\1", \2, "\3");/'
    grep -oP 'CUDA_(SUCCESS|ERROR_\w+)(?= *=)' expanded | sed 's/.*/describe(&, "&");/'
    echo '}'
} >find.c
"${compile[@]}" find.c -L"$libraries" -lcuda -o find
LD_LIBRARY_PATH=$libraries ./find >types.c
"${compile[@]}" -include declarations.h -fsyntax-only types.c
grep -oP '&\Kcu\w+' types.c | sort | diff <(grep ^cu declared) -
