"""Kernels that Dr.Jit traces, and those that it has built in for sums."""

import drjit as dr
import numpy as np
from drjit.cuda.ad import Float

expected = np.arange(300)
x = dr.arange(Float, len(expected))
np.testing.assert_array_equal(dr.cumsum(x), expected.cumsum())

dr.enable_grad(x)
total = dr.sum(x * x)
dr.backward(total)
assert total[0] == (expected**2).sum()
np.testing.assert_array_equal(dr.grad(x), 2 * expected)
