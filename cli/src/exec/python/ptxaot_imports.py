"""Adjusts known clients as they are imported."""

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
    "triton.backends.nvidia.driver": ("ptxaot_triton", "prepare_back_end"),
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
        # Before Python 3.12, a finder may have only an older method.
        later = [it for it in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(it, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_adjust(module: ModuleType) -> None:
                execute(module)
                # An archive has one loader for all its modules.
                if module.__name__ == name:
                    adjust(module, *ADJUSTMENTS[name])

            loader.exec_module = execute_and_adjust
        return spec
