"""Lets JAX's CUDA plug-in find the device, and hand over PTX."""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path
from typing import Any

# XLA ends the process if it does not know a flag.
OLDEST_VERSION = (0, 6)
XLA_FLAGS = [
    # So that its cubins keep their PTX.
    "--xla_gpu_generate_line_info=true",
    # Convolutions then use XLA's own kernels, and not cuDNN.
    "--xla_gpu_experimental_disable_binary_libraries=true",
    # cuBLAS is ten times as fast here.
    "--xla_gpu_enable_triton_gemm=false",
    # Each candidate would be compiled and timed.
    "--xla_gpu_autotune_level=0",
]
SETTINGS = {
    # The check asks CUPTI for its version.
    "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1",
    # The default one warns, each time, that its memory cannot be shared with other processes.
    "XLA_PYTHON_CLIENT_ALLOCATOR": "cuda_async",
    # It would take three quarters of the machine's memory.
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}


def add_flags() -> None:
    given = os.environ.get("XLA_FLAGS", "")
    # The variable may name a file of flags instead.
    if os.path.isfile(given):
        given = Path(given).read_text()
    lacking = [flag for flag in XLA_FLAGS if flag.partition("=")[0] not in given]
    os.environ["XLA_FLAGS"] = " ".join([*lacking, given]).strip()


def prepare_plugin(plugin: Any) -> None:
    """JAX imports the plug-in as it starts its back ends, so the program has made its own settings by now."""
    process = ctypes.CDLL(None)
    # Only `ptxaot exec` preloads this. Without it JAX keeps to the CPU.
    if not hasattr(process, "ptxaot_allow_cudnn_handles"):
        return
    jax: Any = __import__("jax")
    if {"cuda", "gpu"}.isdisjoint((jax.config.jax_platforms or "cuda").split(",")):
        return
    if jax.__version_info__ < OLDEST_VERSION:
        print(f"ptxaot: JAX {jax.__version__} is too old to use the device", file=sys.stderr)
        return
    process.ptxaot_allow_cudnn_handles()
    for name, value in SETTINGS.items():
        os.environ.setdefault(name, value)
    add_flags()
    # It looks in /dev.
    hardware: Any = sys.modules["jax._src.hardware_utils"]
    driver = ctypes.CDLL(str(Path(__file__).with_name("libcuda.so.1")))
    hardware.has_visible_nvidia_gpu = lambda: driver.cuInit(0) == 0
