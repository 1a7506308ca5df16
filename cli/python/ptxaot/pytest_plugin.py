"""`pytest --ptxaot`: starts pytest again under `ptxaot exec`, since only a new process takes a library path."""

import os
import sys
from importlib import metadata

import pytest

# Set in the process that is started again, and so in its workers too.
MARK = "PTXAOT_PYTEST"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ptxaot")
    group.addoption("--ptxaot", action="store_true", help="run CUDA kernels on the CPU")
    group.addoption(
        "--ptxaot-sanitize", action="store_true", help="the same, with the memory and race checks"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This comes before any `conftest.py`, which may use CUDA."""
    options = early_config.known_args_namespace
    if not (options.ptxaot or options.ptxaot_sanitize) or MARK in os.environ:
        return
    # The new process would inherit the files that hold the captured output.
    if capture := early_config.pluginmanager.get_plugin("capturemanager"):
        capture.stop_global_capturing()
    flags = ["--sanitize"] if options.ptxaot_sanitize else []
    arguments = ["ptxaot", "exec", *flags, "--", sys.executable, *sys.orig_argv[1:]]
    os.execve(command(), arguments, {**os.environ, MARK: "1"})


def command() -> str:
    """The one that was installed with this package, whether or not it is on the path."""
    for file in metadata.files("ptxaot") or []:
        if file.name == "ptxaot":
            return str(file.locate())
    raise pytest.UsageError("the ptxaot package lacks its command: install it again")
