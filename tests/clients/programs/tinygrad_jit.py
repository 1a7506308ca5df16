"""From its third call on, `TinyJit` launches a CUDA graph, which it updates with each new input."""

from tinygrad import Tensor, TinyJit


@TinyJit
def step(values):
    doubled = (values * 2).contiguous().realize()
    return (doubled + 1).sum().realize()


print([step(Tensor([float(call)] * 8).contiguous().realize()).item() for call in range(5)])
