"""Lets Triton's kernels take PyTorch's CPU tensors, and lets Triton time them.

Triton would ask PyTorch for the device, its stream and its clock, and PyTorch has none here.
"""

from __future__ import annotations

import ctypes
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any


def synchronize() -> None:
    ctypes.CDLL("libcuda.so.1").cuCtxSynchronize()


class Event:
    """The host's clock times launches, once they have ended."""

    def __init__(self, enable_timing: bool) -> None:
        self.seconds = 0.0

    def record(self) -> None:
        synchronize()
        self.seconds = time.perf_counter()

    def elapsed_time(self, end: Event) -> float:
        return 1e3 * (end.seconds - self.seconds)


def storages(argument: Any) -> Iterator[range]:
    """The addresses of the memory behind each tensor."""
    if isinstance(argument, (tuple, list)):
        for item in argument:
            yield from storages(item)
    elif hasattr(argument, "untyped_storage"):
        storage = argument.untyped_storage()
        yield range(storage.data_ptr(), storage.data_ptr() + storage.nbytes())
    elif hasattr(argument, "base"):  # From `triton.reinterpret`.
        yield from storages(argument.base)


def disjoint(spans: Iterator[range]) -> list[range]:
    """Joins those that overlap, as tensors made from one NumPy array can."""
    joined: list[range] = []
    for span in sorted(filter(None, spans), key=lambda span: span.start):
        if joined and span.start < joined[-1].stop:
            joined[-1] = range(joined[-1].start, max(joined[-1].stop, span.stop))
        else:
            joined.append(span)
    return joined


def with_tensors_registered(launch: Callable[..., Any]) -> Callable[..., Any]:
    """Triton and the sanitizer accept only memory that the driver knows."""
    cuda = ctypes.CDLL("libcuda.so.1")
    # Another thread's launch may have the same tensor.
    lock = threading.RLock()

    def register_and_launch(*arguments: Any) -> Any:
        spans = disjoint(storages(arguments))
        if not spans:
            return launch(*arguments)
        with lock, ExitStack() as registrations:
            for span in spans:
                start = ctypes.c_void_p(span.start)
                # Memory that came from CUDA is refused, and needs nothing.
                if cuda.cuMemHostRegister_v2(start, ctypes.c_size_t(len(span)), 0) == 0:
                    registrations.callback(cuda.cuMemHostUnregister, start)
            # PyTorch reads its CPU tensors without waiting for any stream.
            registrations.callback(cuda.cuCtxSynchronize)
            return launch(*arguments)

    return register_and_launch


def adjust(nvidia: Any) -> None:
    """Makes Triton's NVIDIA back end reach the device as it does where there is no PyTorch."""
    # Early versions cannot.
    if not hasattr(nvidia, "_cuda_driver_is_active"):
        return
    driver, make_driver = nvidia.CudaDriver, nvidia.CudaDriver.__init__

    def initialize(self: Any) -> None:
        make_driver(self)
        for name in [
            "get_device_capability",
            "get_current_stream",
            "get_current_device",
            "set_current_device",
        ]:
            setattr(self, name, getattr(self, f"_{name}"))
        self.utils.launch = with_tensors_registered(self.utils.launch)

    def torch_device(self: Any) -> Any:
        return __import__("torch").device("cpu")

    driver.__init__, driver.is_active = initialize, staticmethod(nvidia._cuda_driver_is_active)
    driver.get_active_torch_device = torch_device
    driver.get_device_interface = lambda self: SimpleNamespace(Event=Event, synchronize=synchronize)
    # There is no GPU's cache to flush between timings.
    driver.get_empty_cache_for_benchmark = driver.clear_cache = lambda *_: None
