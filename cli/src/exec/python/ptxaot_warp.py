"""Leaves NVIDIA Warp only its CPU device, and says why.

It would find the device through the driver, and then only log the failures of NVIDIA's runtime, with wrong values.
"""

from __future__ import annotations

import sys
from typing import Any

REASON = "Warp has NVIDIA's own CUDA runtime built in, which is not supported, so it has no CUDA device"


def count_devices() -> int:
    print(f"ptxaot: {REASON}", file=sys.stderr)
    return 0


def hide_device(context: Any) -> None:
    # Where the module has moved, the old one only forwards to it.
    runtime = vars(context).get("Runtime")
    if runtime is None:
        return
    load, find_device = runtime.load_dll, runtime.get_device

    def load_dll(self: Any, path: str) -> Any:
        library = load(self, path)
        library.wp_cuda_device_get_count = library.cuda_device_get_count = count_devices
        return library

    def get_device(self: Any, ident: Any = None) -> Any:
        if isinstance(ident, str) and ident.startswith("cuda"):
            raise RuntimeError(f"ptxaot: {REASON}")
        return find_device(self, ident)

    runtime.load_dll, runtime.get_device = load_dll, get_device
