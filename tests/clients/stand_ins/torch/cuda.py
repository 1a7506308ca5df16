from . import _C


def _device_count_nvml():
    return 1


def is_available():
    return _C._cuda_getDeviceCount() > 0


def device_count():
    return _device_count_nvml()


def init():
    _C._cuda_init()
