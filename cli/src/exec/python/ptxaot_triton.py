"""Lets Triton's kernels take PyTorch's CPU tensors, lets Triton time them, and finds it an assembler and a header.

Triton would ask PyTorch for the device, its stream and its clock. Where PyTorch has none, the driver answers.
"""

from __future__ import annotations

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import Any

FOLDER = Path(__file__).parent
# By its path, since a script may have replaced the library path.
CUDA = ctypes.CDLL(str(FOLDER / "libcuda.so.1"))
DEVICE = DEFAULT_STREAM = 0
# `CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR` and `_MINOR`
CAPABILITY = (75, 76)
# Another thread's launch may have the same tensor.
REGISTRATION = threading.RLock()


def ask(function: Any, kind: Any, *arguments: int) -> Any:
    """Calls a function of the driver whose first parameter takes its answer."""
    answer = kind()
    if status := function(ctypes.byref(answer), *arguments):
        raise RuntimeError(f"{function.__name__} failed with CUDA error {status}")
    return answer.value


def enter_device() -> int:
    if not ask(CUDA.cuCtxGetCurrent, ctypes.c_void_p):
        CUDA.cuCtxSetCurrent(ctypes.c_void_p(ask(CUDA.cuDevicePrimaryCtxRetain, ctypes.c_void_p, DEVICE)))
    return DEVICE


def capability(device: int) -> tuple[int, ...]:
    return tuple(ask(CUDA.cuDeviceGetAttribute, ctypes.c_int, part, device) for part in CAPABILITY)


class Event:
    """The host's clock times launches, once they have ended."""

    def __init__(self, enable_timing: bool) -> None:
        self.seconds = 0.0

    def record(self) -> None:
        CUDA.cuCtxSynchronize()
        self.seconds = time.perf_counter()

    def elapsed_time(self, end: Event) -> float:
        return 1e3 * (end.seconds - self.seconds)


def storages(argument: Any) -> Iterator[range]:
    """The addresses of the memory behind each CPU tensor."""
    if isinstance(argument, (tuple, list)):
        for item in argument:
            yield from storages(item)
    elif hasattr(argument, "untyped_storage"):
        if not argument.is_cuda:
            storage = argument.untyped_storage()
            yield range(storage.data_ptr(), storage.data_ptr() + storage.nbytes())
    elif hasattr(argument, "base"):  # A descriptor, or from `triton.reinterpret`.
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

    def register_and_launch(*arguments: Any) -> Any:
        spans = disjoint(storages(arguments))
        if not spans:
            return launch(*arguments)
        with REGISTRATION, ExitStack() as registrations:
            for span in spans:
                start = ctypes.c_void_p(span.start)
                # Memory that came from CUDA is refused, and needs nothing.
                if CUDA.cuMemHostRegister_v2(start, ctypes.c_size_t(len(span)), 0) == 0:
                    registrations.callback(CUDA.cuMemHostUnregister, start)
            # PyTorch reads its CPU tensors without waiting for any stream.
            registrations.callback(CUDA.cuCtxSynchronize)
            return launch(*arguments)

    return register_and_launch


def torch_has_device() -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and bool(torch.cuda.is_available())


def take_cpu_tensors(nvidia: Any) -> None:
    """With a PyTorch that has the device, it goes on using that."""
    driver, launcher = nvidia.CudaDriver, nvidia.CudaLauncher
    make_driver, make_launcher = driver.__init__, launcher.__init__

    def initialize_driver(self: Any) -> None:
        make_driver(self)
        if not torch_has_device():
            self.get_device_capability = capability
            self.get_current_device = enter_device
            self.set_current_device = lambda device: enter_device()
            self.get_current_stream = lambda device: DEFAULT_STREAM

    def initialize_launcher(self: Any, *arguments: Any) -> None:
        make_launcher(self, *arguments)
        self.launch = with_tensors_registered(self.launch)

    def torch_device(self: Any) -> Any:
        torch = __import__("torch")
        return torch.device("cuda", DEVICE) if torch_has_device() else torch.device("cpu")

    def device_interface(self: Any) -> Any:
        if torch_has_device():
            return sys.modules["torch"].cuda
        return SimpleNamespace(Event=Event, synchronize=CUDA.cuCtxSynchronize)

    driver.__init__, launcher.__init__ = initialize_driver, initialize_launcher
    # The first also answers in a forked process, where Triton may be only compiling.
    driver.is_active = staticmethod(lambda: torch_has_device() or CUDA.cuInit(0) == 0)
    driver.get_active_torch_device, driver.get_device_interface = torch_device, device_interface
    # There is no GPU's cache to flush between timings.
    driver.get_empty_cache_for_benchmark = driver.clear_cache = lambda *_: None


def prepare_back_end(nvidia: Any) -> None:
    take_cpu_tensors(nvidia)
    # conda-forge's Triton neither brings the `cuda.h` that its launchers include, nor depends on it.
    getattr(nvidia, "include_dirs", []).append(str(FOLDER / "triton-include"))


def use_environments_assembler(compiler: Any) -> None:
    """conda-forge's Triton brings no `ptxas`, and for capability 10.0 up it seeks a name that nothing has."""
    places = (Path(prefix, "bin/ptxas") for prefix in [sys.prefix, sys.base_prefix])
    assembler = next(filter(Path.exists, places), None)
    if assembler and not Path(compiler.__file__).with_name("bin").exists():
        chosen = os.environ.setdefault("TRITON_PTXAS_PATH", str(assembler))
        os.environ.setdefault("TRITON_PTXAS_BLACKWELL_PATH", chosen)
