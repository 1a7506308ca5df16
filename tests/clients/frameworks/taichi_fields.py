"""A dense field with a reduction, and a sparse one, whose cells kernels allocate."""

import numpy as np
import taichi as ti

ti.init(arch=ti.cuda, enable_fallback=False, offline_cache=False)
squares, sparse = ti.field(ti.i32, shape=1000), ti.field(ti.i32)
ti.root.pointer(ti.i, 16).dense(ti.i, 16).place(sparse)


@ti.kernel
def fill() -> ti.i32:
    total = 0
    for i in squares:
        squares[i] = i * i
        total += i
    return total


@ti.kernel
def count_active_cells() -> ti.i32:
    sparse[3], sparse[100] = 1, 2
    count = 0
    for _ in sparse:
        count += 1
    return count


assert fill() == 499500
np.testing.assert_array_equal(squares.to_numpy(), np.arange(1000) ** 2)
assert count_active_cells() == 2 * 16
