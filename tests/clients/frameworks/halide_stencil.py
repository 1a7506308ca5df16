"""Two stages, of which the first goes through shared memory."""

import halide as hl
import numpy as np

x, y, block_x, block_y, thread_x, thread_y = (hl.Var() for _ in range(6))
product, stencil = hl.Func(), hl.Func()
product[x, y] = x * y
stencil[x, y] = product[x, y] + product[x + 1, y]
stencil.gpu_tile(x, y, block_x, block_y, thread_x, thread_y, 8, 8)
product.compute_at(stencil, block_x).gpu_threads(x, y)

image = stencil.realize([32, 24], hl.get_host_target().with_feature(hl.TargetFeature.CUDA))
image.copy_to_host()
np.testing.assert_array_equal(np.asarray(image), np.outer(np.arange(24), 2 * np.arange(32) + 1))
