import math

import numpy as np
import pytest
from numba import cuda, float32, vectorize

TILE = 16
ALL_LANES = 0xFFFFFFFF


def test_shared_memory(random):
    @cuda.jit
    def multiply(a, b, product):
        tile_a = cuda.shared.array((TILE, TILE), float32)
        tile_b = cuda.shared.array((TILE, TILE), float32)
        column, row = cuda.grid(2)
        x, y = cuda.threadIdx.x, cuda.threadIdx.y
        total = float32(0)
        for start in range(0, a.shape[1], TILE):
            tile_a[y, x] = a[row, start + x]
            tile_b[y, x] = b[start + y, column]
            cuda.syncthreads()
            for k in range(TILE):
                total += tile_a[y, k] * tile_b[k, x]
            cuda.syncthreads()
        product[row, column] = total

    a, b = (random.integers(-9, 9, shape).astype(np.float32) for shape in [(32, 64), (64, 48)])
    product = cuda.device_array((32, 48), np.float32)
    multiply[(3, 2), (TILE, TILE)](cuda.to_device(a), cuda.to_device(b), product)
    np.testing.assert_array_equal(product.copy_to_host(), a @ b)


def test_atomics(random):
    @cuda.jit
    def survey(values, counts, greatest):
        for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
            cuda.atomic.add(counts, int(values[i]), 1)
            cuda.atomic.max(greatest, 0, values[i])

    values = random.uniform(0, 10, 5000)
    counts, greatest = np.zeros(10, np.int32), np.zeros(1)
    survey[8, 96](values, counts, greatest)
    np.testing.assert_array_equal(counts, np.bincount(values.astype(int)))
    assert greatest[0] == values.max()


def test_shuffles(random):
    @cuda.jit
    def scan_warps(values, odd_lanes):
        i = cuda.grid(1)
        value = values[i]
        odd_lanes[i] = cuda.ballot_sync(ALL_LANES, value % 2 == 1)
        for step in range(5):
            below = cuda.shfl_up_sync(ALL_LANES, value, 1 << step)
            if cuda.laneid >= 1 << step:
                value += below
        values[i] = value

    warps = random.integers(0, 1 << 40, (4, 32))
    values, odd_lanes = warps.flatten(), np.zeros(128, np.uint32)
    scan_warps[2, 64](values, odd_lanes)
    np.testing.assert_array_equal(values, warps.cumsum(axis=1).ravel())
    np.testing.assert_array_equal(odd_lanes, (warps % 2 << np.arange(32)).sum(axis=1).repeat(32))


def test_grid_sync():
    @cuda.jit
    def rotate(values, rounds):
        grid, i = cuda.cg.this_grid(), cuda.grid(1)
        for _ in range(rounds):
            value = values[(i + 50) % values.size]
            grid.sync()
            values[i] = value
            grid.sync()

    values = np.arange(256)
    rotate[4, 64](values, 3)
    np.testing.assert_array_equal(values, np.roll(np.arange(256), -150))


def test_grid_group_that_never_waits():
    @cuda.jit
    def mark(values):
        cuda.cg.this_grid()
        values[0] = 1

    values = np.zeros(1)
    mark[1, 1](values)
    assert values[0] == 1


def test_reduce():
    total = cuda.reduce(lambda a, b: a + b)
    assert total(np.arange(100_001, dtype=np.float64), init=7) == 5_000_050_007


def test_ufunc_in_a_stream():
    @vectorize(["float32(float32, float32)"], target="cuda")
    def length(x, y):
        return math.hypot(x, y)

    stream = cuda.stream()
    x = np.arange(300, dtype=np.float32)
    lengths = length(cuda.to_device(3 * x, stream), cuda.to_device(4 * x, stream), stream=stream)
    np.testing.assert_allclose(lengths.copy_to_host(), 5 * x, rtol=1e-6)


def test_division_by_zero_is_as_on_a_gpu():
    """Numba's debug mode would raise ZeroDivisionError, so it is no way to get PTX."""

    @cuda.jit
    def invert(values):
        values[cuda.grid(1)] = 1 / values[cuda.grid(1)]

    values = np.array([0.0, 4.0])
    invert[1, 2](values)
    assert values.tolist() == [math.inf, 0.25]


def test_exception_in_debug_mode():
    @cuda.jit(debug=True, opt=False)
    def refuse(value):
        if cuda.threadIdx.x == value:
            raise ValueError("refused")

    refuse[1, 4](4)
    with pytest.raises(ValueError, match="refused"):
        refuse[1, 4](3)
