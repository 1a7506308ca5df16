"""PyTorch's CUDA tensors beside its CPU ones. It runs under `ptxaot exec`, with a build that has PTX."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close


def random(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))


@pytest.mark.parametrize(
    "dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64]
)
def test_products(dtype):
    a, b, bias = random(3, 40, 24, dtype=dtype), random(3, 24, 16, dtype=dtype), random(16, dtype=dtype)
    products = [
        lambda a, b, bias: a @ b,
        lambda a, b, bias: torch.addmm(bias, a[0], b[0]),
        lambda a, b, bias: b[0] @ bias,
        lambda a, b, bias: torch.vdot(bias, b[0, 0]),
    ]
    for product in products:
        assert_close(product(a.cuda(), b.cuda(), bias.cuda()).cpu(), product(a, b, bias))


def test_training():
    torch.manual_seed(0)
    attention = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0, batch_first=True)
    on_cpu = nn.Sequential(nn.Conv1d(3, 8, 3, padding=1), attention, nn.Linear(16, 4))
    on_device = copy.deepcopy(on_cpu).cuda()
    for model, device in (on_cpu, "cpu"), (on_device, "cuda"):
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            model(random(2, 3, 16).to(device)).square().mean().backward()
            optimizer.step()
    assert_close(on_device.state_dict(), on_cpu.state_dict(), check_device=False)


def test_captured_product():
    x, graph = torch.eye(8).cuda(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        square = x @ x
    x.copy_(random(8, 8))
    graph.replay()
    assert_close(square.cpu(), random(8, 8) @ random(8, 8))


def test_kernel_that_nvrtc_compiles():
    assert_close(torch.special.erfcx(random(64).cuda()).cpu(), torch.special.erfcx(random(64)))


def test_convolution_where_a_script_asks_for_cudnn():
    image, weights = random(1, 2, 8, 8), random(3, 2, 3, 3)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        assert_close(torch.conv2d(image.cuda(), weights.cuda()).cpu(), torch.conv2d(image, weights))


def test_running_out_of_memory():
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 40, device="cuda")


def test_profiler():
    with torch.profiler.profile() as profile:
        random(8).cuda().add(1)
    assert "aten::add" in [event.key for event in profile.key_averages()]


@pytest.mark.parametrize(
    ("library", "use"), [("cuFFT", torch.fft.fft), ("cuSPARSE", lambda x: x.to_sparse_csr() @ x)]
)
def test_unsupported_library_is_named(library, use, capfd):
    for _ in range(2):
        with pytest.raises(RuntimeError):
            use(random(4, 4).cuda())
    ours = [line for line in capfd.readouterr().err.splitlines() if line.startswith("ptxaot")]
    assert len(ours) == 1 and f"{library} is not supported" in ours[0]
    assert random(4).cuda().cpu().equal(random(4))
