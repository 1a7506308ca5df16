"""Compares operators of PyTorch's own `op_db` on the device and on the CPU, forward and backward.

    ptxaot exec -- python operators.py [--every 5] [--first 0] [--samples 8] [NAME...]

It needs a build of PyTorch that has PTX, and `expecttest`. Most of a first run is spent compiling kernels.
"""

import argparse
import itertools
import re
import sys
import time
import warnings
from collections import Counter

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

UNSUPPORTED_LIBRARY = re.compile("cufft|cusolver|cusparse", re.IGNORECASE)
DTYPES = [torch.float32, torch.float64, torch.complex64, torch.int64, torch.int32, torch.bool]


def is_random(operator):
    """The two devices have different generators, so only the results' forms can agree."""
    seeded = "wrapper_set_seed" in getattr(getattr(operator.op, "__code__", None), "co_names", ())
    return "empty" in operator.name or seeded


def copy_to(device, value):
    if isinstance(value, torch.Tensor):
        return value.detach().to(device, copy=True).requires_grad_(value.requires_grad)
    return device if isinstance(value, str | torch.device) and str(value) == "cpu" else value


def evaluate(operator, sample, device):
    """The results, and the gradients of a weighted sum of them."""
    inputs = tree_map(lambda it: copy_to(device, it), (sample.input, sample.args, sample.kwargs))
    if "tensor_split" in operator.name:
        # It wants its indices on the CPU.
        inputs = inputs[0], sample.args, inputs[2]
    results = operator(inputs[0], *inputs[1], **inputs[2])
    sources = differentiable(inputs)
    outputs = differentiable(sample.output_process_fn_grad(results)) if sources else []
    if not outputs:
        return results, ()
    generator = torch.Generator().manual_seed(0)
    weights = [torch.randn(it.shape, dtype=it.dtype, generator=generator).to(it.device) for it in outputs]
    return results, torch.autograd.grad(outputs, sources, weights, allow_unused=True)


def differentiable(values):
    values = tree_leaves(list(values) if isinstance(values, tuple) else values)
    return [it for it in values if isinstance(it, torch.Tensor) and it.requires_grad]


def form(value):
    return [*value.shape, value.element_size()] if isinstance(value, torch.Tensor) else value


def compare(operator, samples):
    dtypes = [it for it in DTYPES if all(operator.supports_dtype(it, device) for device in ["cpu", "cuda"])]
    if not dtypes or operator.name.startswith("jiterator"):
        return "only for one device"
    has_gradient = operator.supports_autograd and dtypes[0] in operator.supported_backward_dtypes("cuda")
    chosen = operator.sample_inputs("cpu", dtypes[0], requires_grad=has_gradient)
    for sample in itertools.islice(chosen, samples):
        expected, found = (evaluate(operator, sample, device) for device in ["cpu", "cuda"])
        if is_random(operator):
            expected, found = (tree_map(form, it) for it in [expected, found])
        found, expected = ([it for it in tree_leaves(side) if it is not None] for side in [found, expected])
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4, equal_nan=True, check_device=False)
    return "agrees in form" if is_random(operator) else "agrees"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--every", type=int, default=5)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--samples", type=int, default=8, help="the most inputs for each operator")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    named = [operator for operator in op_db if operator.full_name in options.names]
    if unknown := set(options.names) - {operator.full_name for operator in named}:
        parser.error(f"no such operators: {sorted(unknown)}")

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    verdicts = Counter()
    for operator in named or op_db[options.first :: options.every]:
        start, detail = time.process_time(), ""
        try:
            verdict = compare(operator, options.samples)
        except Exception as error:  # noqa: BLE001 - whatever it is, it is this operator's verdict.
            verdict = "needs an unsupported library" if UNSUPPORTED_LIBRARY.search(str(error)) else "FAILS"
            detail = repr(str(error)[:300])
        verdicts[verdict] += 1
        print(f"{operator.full_name}: {verdict} ({time.process_time() - start:.1f} s) {detail}", flush=True)
        # After a kernel has failed, no other can run.
        torch.cuda.synchronize()
    print(dict(verdicts))
    return bool(verdicts["FAILS"])


if __name__ == "__main__":
    sys.exit(main())
