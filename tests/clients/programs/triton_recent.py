"""Triton's tensor descriptors and scaled products, which need a device of capability 9.0 or 12.0."""

import sys

import numpy as np
import triton
import triton.language as tl
from cuda.core import Device, LegacyPinnedMemoryResource
from triton.tools.tensor_descriptor import TensorDescriptor

random = np.random.default_rng(1)


class Tensor:
    """A copy of an array, in memory that kernels can use."""

    def __init__(self, values):
        buffer = LegacyPinnedMemoryResource().allocate(values.nbytes)
        self.array, self.dtype = np.from_dlpack(buffer).view(values.dtype).reshape(values.shape), values.dtype
        self.array[...] = values

    def data_ptr(self):
        return self.array.ctypes.data

    def descriptor(self):
        rows, columns = self.array.shape
        return TensorDescriptor(self, [rows, columns], [columns, 1], [64, 64])


@triton.jit
def multiply(a, b, product, m, n, k):
    output = tl.make_tensor_descriptor(product, [m, n], [n, 1], [64, 64])
    row, column = tl.program_id(0) * 64, tl.program_id(1) * 64
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, k, 64):
        total = tl.dot(a.load([row, start]), b.load([start, column]), total)
    output.store([row, column], total.to(tl.float16))


def descriptors():
    """The host makes two of them and the kernel one. No size is a multiple of the tile's."""
    a, b = (Tensor(random.integers(-3, 4, shape).astype(np.float16)) for shape in [(100, 200), (200, 72)])
    product = Tensor(np.zeros((100, 72), np.float16))
    scratch = Tensor(np.zeros(4096, np.uint8))
    triton.set_allocator(lambda size, alignment, stream: scratch)
    compiled = multiply[(2, 2)](a.descriptor(), b.descriptor(), product, 100, 72, 200)
    assert "cp.async.bulk.tensor" in compiled.asm["ptx"] and "tensormap.replace" in compiled.asm["ptx"]
    return product, a.array.astype(np.float32) @ b.array.astype(np.float32)


@triton.jit
def multiply_scaled(a, a_scales, b, b_scales, product):
    lines, pairs, groups = tl.arange(0, 128), tl.arange(0, 64), tl.arange(0, 4)
    scales = lines[:, None] * 4 + groups[None, :]
    left, right = (
        tl.load(a + lines[:, None] * 64 + pairs[None, :]),
        tl.load(b + lines[None, :] * 64 + pairs[:, None]),
    )
    total = tl.dot_scaled(left, tl.load(a_scales + scales), "e2m1", right, tl.load(b_scales + scales), "e2m1")
    tl.store(product + lines[:, None] * 128 + lines[None, :], total)


def scaled():
    a, b = (Tensor(random.integers(0, 256, (128, 64), np.uint8)) for _ in "ab")
    a_scales, b_scales = (Tensor(random.integers(126, 130, (128, 4), np.uint8)) for _ in "ab")
    product = Tensor(np.zeros((128, 128), np.float32))
    assert "block_scale" in multiply_scaled[(1,)](a, a_scales, b, b_scales, product).asm["ptx"]

    def decode(pairs, scales):
        magnitudes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
        codes = np.stack([pairs.array & 15, pairs.array >> 4], axis=-1).reshape(128, 128)
        return np.append(magnitudes, -magnitudes)[codes] * np.repeat(
            2.0 ** (scales.array - 127.0), 32, axis=1
        )

    return product, decode(a, a_scales) @ decode(b, b_scales).T


device = Device()
device.set_current()
found, expected = {"descriptors": descriptors, "scaled": scaled}[sys.argv[1]]()
device.sync()
np.testing.assert_array_equal(found.array, expected)
