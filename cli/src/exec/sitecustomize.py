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


def add_line_information(core: Any) -> None:
    """Makes cubins from cuda.core, and so from Numba, which links through it, keep their PTX.

    Neither package has a setting for this, and Numba's debug setting changes what kernels do. Debug
    information includes line information, and the tools warn if both are asked for.
    """
    # Early versions have these only in an experimental package.
    if not hasattr(getattr(core, "ProgramOptions", None), "as_bytes"):
        return
    program_flags, make_linker_options = core.ProgramOptions.as_bytes, core.LinkerOptions.__init__

    # Not the option itself, which the NVVM back end refuses.
    def as_bytes(self: Any, backend: str, *arguments: Any, **keywords: Any) -> Any:
        flags = program_flags(self, backend, *arguments, **keywords)
        is_lacking = backend.lower() == "nvrtc" and not (self.debug or self.lineinfo)
        return [*flags, b"--generate-line-info"] if is_lacking else flags

    def initialize(self: Any, *arguments: Any, **options: Any) -> None:
        if not options.get("debug"):
            options["lineinfo"] = True
        make_linker_options(self, *arguments, **options)

    core.ProgramOptions.as_bytes, core.LinkerOptions.__init__ = as_bytes, initialize


def adjust_triton(backend: Any) -> None:
    from importlib.machinery import SourceFileLoader
    from types import ModuleType

    module = ModuleType("ptxaot_triton")
    SourceFileLoader(module.__name__, os.path.join(FOLDER, "ptxaot_triton.py")).exec_module(module)
    module.adjust(backend)


ADJUSTMENTS = {"cuda.core": add_line_information, "triton.backends.nvidia.driver": adjust_triton}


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
                ADJUSTMENTS[name](module)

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
