"""Keeps a build of PyTorch that has PTX away from cuDNN, and one that has none away from the device."""

from __future__ import annotations

import atexit
import functools
import sys
from typing import Any

NO_PTX = (
    "this build of PyTorch has no PTX, so it has no CUDA device; conda-forge's has: "
    "CONDA_OVERRIDE_CUDA=12.9 micromamba install -c conda-forge 'pytorch=*=cuda129*'"
)


def kinds_of_code(native: Any) -> set[str]:
    """`sm` is machine code, and `compute` is PTX. A build for another GPU, or for none, has neither."""
    targets = getattr(native, "_cuda_getArchFlags", lambda: None)() or ""
    return {target.partition("_")[0] for target in targets.split()}


def turn_cudnn_off(native: Any) -> None:
    """PyTorch then uses its own kernels. Many scripts turn cuDNN on, which only ever allows its use."""
    if "compute" not in kinds_of_code(native):
        return
    native._has_cudnn = False
    for setter in ["_set_cudnn_enabled", "_set_sdp_use_cudnn"]:
        if hasattr(native, setter):
            getattr(native, setter)(False)
            setattr(native, setter, lambda is_allowed: None)


def hide_device_without_ptx(cuda: Any) -> None:
    """Only PyTorch loses the device. Triton, and any other client in the process, keeps it."""
    native: Any = sys.modules["torch._C"]
    if kinds_of_code(native) != {"sm"}:
        return

    @functools.cache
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
