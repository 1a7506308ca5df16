"""The parts of PyTorch that `exec` adjusts. `TARGETS` says what it was built for."""

from . import _C, cuda

__all__ = ["_C", "cuda"]
