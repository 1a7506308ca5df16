"""Makes cubins from cuda.core, and so from Numba, which links through it, keep their PTX.

Neither package has a setting for this, and Numba's debug setting changes what kernels do. Debug information
includes line information, and the tools warn if both are asked for.
"""

from __future__ import annotations

from typing import Any


def add_line_information(core: Any) -> None:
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
