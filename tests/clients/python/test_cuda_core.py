import numpy as np
import pytest
from cuda.core import (
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Linker,
    LinkerOptions,
    Program,
    ProgramOptions,
    launch,
)

AXPY = """
template <typename T> __global__ void axpy(T a, const T *x, T *y, size_t count) {
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        y[i] += a * x[i];
}
"""


def build(device, source, form, names=(), **options):
    options = ProgramOptions(arch=f"sm_{device.arch}", **options)
    return Program(source, code_type="c++", options=options).compile(form, name_expressions=names)


@pytest.mark.parametrize("form", ["ptx", "cubin"])
@pytest.mark.parametrize(("dtype", "name"), [(np.float32, "axpy<float>"), (np.float64, "axpy<double>")])
def test_template_from_nvrtc(device, pinned, form, dtype, name):
    kernel = build(device, AXPY, form, (name,)).get_kernel(name)
    x, y = pinned(np.arange(1000, dtype=dtype)), pinned(np.ones(1000, dtype))
    stream = device.create_stream()
    config = LaunchConfig(grid=3, block=128)
    launch(stream, config, kernel, dtype(2), x.ctypes.data, y.ctypes.data, np.uint64(x.size))
    stream.sync()
    np.testing.assert_array_equal(y, 2 * x + 1)


def test_pooled_memory_streams_and_events(device):
    source = 'extern "C" __global__ void square(int *v) { v[threadIdx.x] *= v[threadIdx.x]; }'
    kernel = build(device, source, "ptx").get_kernel("square")
    host = LegacyPinnedMemoryResource().allocate(256)
    values = np.from_dlpack(host).view(np.int32)
    values[:] = np.arange(64)
    first, second = device.create_stream(), device.create_stream()
    start = first.record(options={"timing_enabled": True})
    memory = device.allocate(256, stream=first)
    memory.copy_from(host, stream=first)
    launch(first, LaunchConfig(grid=1, block=64), kernel, memory)
    second.wait(first)
    memory.copy_to(host, stream=second)
    end = second.record(options={"timing_enabled": True})
    end.sync()
    assert end - start >= 0
    np.testing.assert_array_equal(values, np.arange(64) ** 2)


def test_linked_objects(device, pinned):
    sources = [
        "__device__ int triple(int x) { return 3 * x; }",
        '__device__ int triple(int); extern "C" __global__ void apply(int *v) { *v = triple(*v); }',
    ]
    objects = [build(device, source, "ptx", relocatable_device_code=True) for source in sources]
    linked = Linker(*objects, options=LinkerOptions(arch=f"sm_{device.arch}")).link("cubin")
    value = pinned(np.array([14], np.int32))
    launch(
        device.default_stream, LaunchConfig(grid=1, block=1), linked.get_kernel("apply"), value.ctypes.data
    )
    device.sync()
    assert value[0] == 42


def test_line_information_is_not_asked_of_nvvm():
    assert not any(b"line" in flag for flag in ProgramOptions(arch="sm_80").as_bytes("nvvm"))
