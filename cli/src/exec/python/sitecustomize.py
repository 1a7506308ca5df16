"""Adjusts known clients as they are imported. `ptxaot exec` puts this file's folder on PYTHONPATH, so Python
runs it at start-up.
"""

from __future__ import annotations

import os
import sys

# Every Python process pays for what is imported here.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

FOLDER = os.path.dirname(os.path.abspath(__file__))


# For each module of a client, the file here and the function in it that takes the module once it has run.
ADJUSTMENTS = {
    "cuda.core": ("ptxaot_cuda_core", "add_line_information"),
    "cupy": ("ptxaot_cupy", "refuse_arrays"),
    "jax_plugins.xla_cuda12": ("ptxaot_jax", "prepare_plugin"),
    "jax_plugins.xla_cuda13": ("ptxaot_jax", "prepare_plugin"),
    "torch._C": ("ptxaot_torch", "prepare_build_with_ptx"),
    "torch.cuda": ("ptxaot_torch", "hide_device_without_ptx"),
    "triton.backends.nvidia.compiler": ("ptxaot_triton", "use_environments_assembler"),
    "triton.backends.nvidia.driver": ("ptxaot_triton", "take_cpu_tensors"),
    "warp._src.context": ("ptxaot_warp", "hide_device"),
    "warp.context": ("ptxaot_warp", "hide_device"),
}


def adjust(client: ModuleType, file: str, function: str) -> None:
    """The folder is no longer on the path by now, so that programs see theirs as they set it."""
    from importlib.machinery import SourceFileLoader
    from types import ModuleType

    module = ModuleType(file)
    module.__file__ = os.path.join(FOLDER, f"{file}.py")
    SourceFileLoader(file, module.__file__).exec_module(module)
    getattr(module, function)(client)


class Finder:
    """Finds a client's module as Python would, and adjusts it as it is imported."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in ADJUSTMENTS:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_adjust(module: ModuleType) -> None:
                execute(module)
                adjust(module, *ADJUSTMENTS[name])

            loader.exec_module = execute_and_adjust
        return spec


def run_hidden_file() -> None:
    """Imports the `sitecustomize` that this one hides, if there is one."""
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


sys.meta_path.insert(0, Finder())
run_hidden_file()
