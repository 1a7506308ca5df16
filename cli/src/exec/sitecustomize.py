"""Turns on line information in cuda.core, and so in Numba, which links through it.

A cubin then keeps its PTX. `ptxaot exec` puts this file's folder on PYTHONPATH, so Python runs it at
start-up. Neither package has a setting for this, and Numba's debug setting changes what kernels do.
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

PACKAGE = "cuda.core"


def add_line_information(core: Any) -> None:
    """Debug information includes it, and the tools warn if both are asked for."""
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


class Finder:
    """Finds the package as Python would, and adjusts it as it is imported."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != PACKAGE:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_adjust(module: ModuleType) -> None:
                execute(module)
                # Early versions have these only in an experimental package.
                if hasattr(getattr(module, "ProgramOptions", None), "as_bytes"):
                    add_line_information(module)

            loader.exec_module = execute_and_adjust
        return spec


def run_hidden_file() -> None:
    """Imports the `sitecustomize` that this one hides, if there is one."""
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != folder]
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
