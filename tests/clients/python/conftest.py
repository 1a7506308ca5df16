import numpy as np
import pytest
from cuda.core import Device, LegacyPinnedMemoryResource


@pytest.fixture
def device():
    device = Device()
    device.set_current()
    return device


@pytest.fixture
def pinned(device):
    """Copies an array to memory that both the host and kernels can use."""

    def copy(values):
        buffer = LegacyPinnedMemoryResource().allocate(values.nbytes)
        array = np.from_dlpack(buffer).view(values.dtype).reshape(values.shape)
        array[...] = values
        return array

    return copy


@pytest.fixture
def random():
    return np.random.default_rng(1)
