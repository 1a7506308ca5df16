"""Passes only where pytest's own process can load ptxaot's driver."""

import ctypes
import os


def test_the_device_is_ptxaots(pytestconfig):
    cuda, name = ctypes.CDLL("libcuda.so.1"), ctypes.create_string_buffer(64)
    assert cuda.cuInit(0) == cuda.cuDeviceGetName(name, len(name), 0) == 0
    assert name.value == b"ptxaot CPU"
    assert ("PTXAOT_SANITIZE" in os.environ) == pytestconfig.option.ptxaot_sanitize
