# ruff: noqa: N999
import ctypes
import functools
import os

_has_cudnn = uses_cudnn = True


def _cuda_getArchFlags():
    return os.environ["TARGETS"] or None


@functools.cache
def count_in_cpp():
    count = ctypes.c_int(-1)
    ctypes.CDLL("libcudart.so.13").cudaGetDeviceCount(ctypes.byref(count))
    return count.value


_cuda_getDeviceCount = count_in_cpp


def _cuda_init():
    pass


def _set_cudnn_enabled(is_enabled):
    global uses_cudnn
    uses_cudnn = is_enabled
