"""Triton with no PyTorch."""

import numpy as np
import triton
import triton.language as tl


class Pointer:
    """All that Triton asks of a tensor."""

    def __init__(self, array):
        self.array, self.dtype = array, array.dtype

    def data_ptr(self):
        return self.array.ctypes.data


@triton.jit
def softmax(source, target, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    offset = tl.program_id(0) * columns + column
    row = tl.load(source + offset, mask=column < columns, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, axis=0))
    tl.store(target + offset, weights / tl.sum(weights, axis=0), mask=column < columns)


@triton.jit
def multiply(a, b, product, n, k, TILE: tl.constexpr):
    within = tl.arange(0, TILE)
    rows = tl.program_id(0) * TILE + within[:, None]
    columns = tl.program_id(1) * TILE + within[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        left = tl.load(a + rows * k + start + within[None, :])
        right = tl.load(b + (start + within[:, None]) * n + columns)
        total = tl.dot(left, right, total)
    tl.store(product + rows * n + columns, total.to(tl.float16))


def test_softmax(device, pinned, random):
    source = pinned(random.normal(size=(9, 781)).astype(np.float32))
    target = pinned(np.zeros_like(source))
    softmax[(9,)](Pointer(source), Pointer(target), 781, BLOCK=1024)
    device.sync()
    weights = np.exp(source.astype(np.float64))
    np.testing.assert_allclose(target, weights / weights.sum(axis=1, keepdims=True), rtol=1e-5)


def test_f16_product(device, pinned, random):
    # Small integers, whose sums of products f16 holds exactly.
    a, b = (pinned(random.integers(-3, 4, shape).astype(np.float16)) for shape in [(64, 128), (128, 96)])
    product = pinned(np.zeros((64, 96), np.float16))
    compiled = multiply[(2, 3)](Pointer(a), Pointer(b), Pointer(product), 96, 128, TILE=32)
    device.sync()
    assert "mma.sync" in compiled.asm["ptx"]
    np.testing.assert_array_equal(product, a.astype(np.float32) @ b.astype(np.float32))
