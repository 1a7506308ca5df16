"""Triton after `import torch`, with a stand-in for PyTorch, which is too large to install for a test."""

import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import triton
import triton.language as tl


class Tensor:
    is_cuda = False

    def __init__(self, array):
        self.array, self.dtype = array, array.dtype

    def data_ptr(self):
        return self.array.ctypes.data

    def untyped_storage(self):
        return SimpleNamespace(data_ptr=self.data_ptr, nbytes=lambda: self.array.nbytes)


@triton.autotune([triton.Config({"BLOCK": 128}), triton.Config({"BLOCK": 256})], key=[])
@triton.jit
def add_up(total, values, count, BLOCK: tl.constexpr):
    index = tl.arange(0, BLOCK)
    tl.store(total, tl.sum(tl.load(values + index, mask=index < count, other=0)))


torch = sys.modules["torch"] = MagicMock(Tensor=Tensor, device=str)
torch.cuda.is_available.return_value = False

# The two storages overlap.
array = np.arange(101, dtype=np.int32)
add_up[(1,)](Tensor(array[:2]), Tensor(array[1:]), int(sys.argv[1]))
print(triton.runtime.driver.active.get_active_torch_device(), array[0])
