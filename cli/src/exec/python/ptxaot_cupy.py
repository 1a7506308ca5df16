"""Stops CuPy at its first array, and says why.

Parts of it ignore the failures of NVIDIA's runtime, and would give wrong values. Importing it still works, since
many packages do that only to see whether they can use it.
"""

from __future__ import annotations

import sys
from typing import Any, NoReturn

REASON = "ptxaot cannot run CuPy, which has NVIDIA's own CUDA runtime built in"


def refuse(size: int) -> NoReturn:
    raise RuntimeError(REASON)


def refuse_arrays(cupy: Any) -> None:
    # A project with no GPU often has a stand-in of this name, made from NumPy.
    if "cupy_backends.cuda.api.runtime" not in sys.modules:
        return
    cupy.cuda.set_allocator(refuse)
    cupy.cuda.set_pinned_memory_allocator(refuse)
    cupy.cuda.runtime.CUDARuntimeError.__str__ = lambda error: f"{error.args[0]} ({REASON})"
