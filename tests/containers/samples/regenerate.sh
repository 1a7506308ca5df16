#!/bin/sh
# Rebuilds the samples beside it, with nvcc, nvlink and cuobjdump of CUDA 13.5.
set -eu
cd "$(dirname "$0")"
cuda() { out=$1; shift; nvcc -arch=sm_80 -o "$out" "$@"; }

cuda saxpy.ptx saxpy.cu -ptx
cuda saxpy.fatbin saxpy.cu -fatbin
cuda saxpy_lz4.fatbin saxpy.cu -fatbin --compress-mode=speed
cuda saxpy_uncompressed.fatbin saxpy.cu -fatbin --no-compress
cuda saxpy_host.o saxpy.cu -c
cuda saxpy_no_ptx.cubin saxpy.cu -cubin
cuda saxpy_lineinfo.cubin saxpy.cu -cubin -lineinfo
nvcc -o saxpy_two_ptx.fatbin saxpy.cu -fatbin -arch=sm_90a
cuobjdump -ptx saxpy.fatbin >saxpy_cuobjdump.txt

nvcc -o saxpy_concat.fatbin saxpy.cu -fatbin -dc --concat \
    -gencode arch=compute_80,code=compute_80 -gencode arch=compute_90a,code=compute_90a \
    -gencode arch=compute_100f,code=compute_100f
nvcc -o saxpy_no_ptx.fatbin saxpy.cu -fatbin -gencode arch=compute_80,code=sm_80
nvcc -o saxpy_lineinfo.fatbin saxpy.cu -fatbin -lineinfo -gencode arch=compute_80,code=sm_80
nvcc -o saxpy_lto.fatbin saxpy.cu -fatbin -dc -gencode arch=compute_80,code=lto_80
for unit in first second; do
    nvcc -o $unit.fatbin $unit.cu -fatbin -gencode arch=compute_80,code=compute_80 -gencode arch=compute_90,code=compute_90
    cuda ${unit}_dc.fatbin $unit.cu -fatbin -dc
    cuda $unit.cubin $unit.cu -cubin -dc -G
done
nvlink -arch sm_80 -o linked_debug.cubin first.cubin second.cubin
rm first.cubin second.cubin
{ cuobjdump -ptx first.fatbin; cuobjdump -ptx second.fatbin; } >units_cuobjdump.txt
