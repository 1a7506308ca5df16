"""The parts of JAX that `exec` reads. `VERSION` says which it is."""

import os
from types import SimpleNamespace

version = __version__ = os.environ.get("VERSION", "0.10.0")
__version_info__ = tuple(map(int, version.split(".")))
config = SimpleNamespace(jax_platforms=os.environ.get("JAX_PLATFORMS"))
