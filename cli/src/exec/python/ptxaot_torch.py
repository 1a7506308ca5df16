"""Keeps a build of PyTorch that has PTX away from cuDNN, and one that has none away from the device."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import sys
from typing import Any

VISIBLE_DEVICES = "CUDA_VISIBLE_DEVICES"
NO_PTX = (
    "this build of PyTorch has no PTX, so it has no CUDA device; conda-forge's has: "
    "CONDA_OVERRIDE_CUDA=12.9 micromamba install -c conda-forge 'pytorch=*=cuda129*'"
)


def kinds_of_code(native: Any) -> set[str]:
    """`sm` is machine code, and `compute` is PTX. A build for another GPU, or for none, has neither."""
    targets = getattr(native, "_cuda_getArchFlags", lambda: None)() or ""
    return {target.partition("_")[0] for target in targets.split()}


def use_own_kernel_cache() -> None:
    """It compiles some kernels as it runs. Its usual cache of those may hold cubins with no PTX."""
    folder = os.path.join(os.path.dirname(__file__), "torch-kernels")
    if os.environ.setdefault("PYTORCH_KERNEL_CACHE_PATH", folder) == folder:
        with contextlib.suppress(OSError):
            os.mkdir(folder)


def prepare_build_with_ptx(native: Any) -> None:
    if "compute" not in kinds_of_code(native):
        return
    use_own_kernel_cache()
    # Its expandable segments would ask for memory that can be shared with other processes.
    os.environ.setdefault("TORCH_CUDA_EXPANDABLE_SEGMENTS_IPC", "0")
    # Without cuDNN it uses kernels of its own. Many scripts turn cuDNN on, which only ever allows its use.
    native._has_cudnn = False
    for setter in ["_set_cudnn_enabled", "_set_sdp_use_cudnn"]:
        if hasattr(native, setter):
            getattr(native, setter)(False)
            setattr(native, setter, lambda is_allowed: None)


def count_no_devices_in_cpp(native: Any) -> None:
    """PyTorch's C++ keeps the first count that it gets, and autograd starts threads for each device."""
    visible = os.environ.get(VISIBLE_DEVICES)
    os.putenv(VISIBLE_DEVICES, "")
    native._cuda_getDeviceCount()
    if visible is None:
        os.unsetenv(VISIBLE_DEVICES)
    else:
        os.putenv(VISIBLE_DEVICES, visible)


def hide_device_without_ptx(cuda: Any) -> None:
    """Only PyTorch loses the device. Triton, and any other client in the process, keeps it."""
    native: Any = sys.modules.get("torch._C")
    if kinds_of_code(native) != {"sm"}:
        return
    count_no_devices_in_cpp(native)

    @functools.lru_cache(maxsize=None)
    def count_devices() -> int:
        tell = functools.partial(print, f"ptxaot: {NO_PTX}", file=sys.__stderr__)
        # pytest hides what is written while it runs, and the line explains why tests were skipped.
        if "_pytest" in sys.modules:
            atexit.register(tell)
        else:
            tell()
        return 0

    def refuse() -> None:
        raise RuntimeError(f"ptxaot: {NO_PTX}")

    native._cuda_getDeviceCount = cuda._device_count_nvml = count_devices
    native._cuda_init = refuse
