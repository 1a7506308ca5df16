"""Programs that nvcc builds, under the `ptxaot exec` that $PTXAOT names."""

import ctypes
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

PTXAOT = os.environ["PTXAOT"]
HERE = Path(__file__).parent
TOOLKIT = Path(sysconfig.get_path("purelib"), "nvidia/cu13")
CUDART = "libcudart.so.13"


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def run(*command, options=(), **environment):
    command = [PTXAOT, "exec", *options, "--", *command]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)


def outcome(*command, **settings):
    done = run(*command, **settings)
    return done.returncode, done.stdout, done.stderr


@pytest.fixture(scope="session")
def nvcc(tmp_path_factory):
    # The linker needs this name, which NVIDIA's Python package lacks.
    links = tmp_path_factory.mktemp("links")
    (links / "libcudart.so").symlink_to(TOOLKIT / "lib" / CUDART)

    def build(sources, *options, cudart="shared"):
        program = tmp_path_factory.mktemp("program") / "program"
        folders = [f"-L{links}", f"-L{TOOLKIT}/lib"]
        sources = sorted(HERE.glob(sources))
        output_of(TOOLKIT / "bin/nvcc", "-cudart", cudart, *folders, *options, *sources, "-o", program)
        return program

    return build


@pytest.fixture(scope="session")
def library():
    return Path(output_of(PTXAOT, "config", "--driver-dir").strip(), CUDART)


@pytest.fixture(scope="session", params=["legacy", "per-thread"])
def runtime_checks(nvcc, request):
    return nvcc("runtime/*", "--default-stream", request.param)


@pytest.mark.parametrize(
    "part", ["devices", "memory", "copies", "symbols", "streams", "launches", "interop", "reset"]
)
def test_runtime_interface(runtime_checks, part):
    done = run(runtime_checks, part)
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stderr


@pytest.mark.parametrize(("part", "report"), [("trap", "trap"), ("assertion", "threadIdx.x != 1")])
def test_failed_kernel(runtime_checks, part, report):
    done = run(runtime_checks, part)
    assert done.stdout == "passed\n", done.stderr
    assert report in done.stderr


def test_tour(nvcc):
    program = nvcc("programs/tour.cu")
    assert outcome(program) == (0, "area 49\npassed\n", "")
    assert outcome(program, options=["--sanitize"]) == (0, "area 49\npassed\n", "")


def test_thrust(nvcc):
    assert outcome(nvcc("programs/thrust.cu")) == (0, "passed\n", "")


def test_separate_compilation(nvcc):
    assert outcome(nvcc("programs/separate_*.cu", "-rdc=true")) == (0, "passed\n", "")


def test_unloaded_library_with_a_path_to_nvidias_runtime(nvcc, tmp_path):
    rpath = f"-Xlinker=--disable-new-dtags,-rpath,{TOOLKIT}/lib"
    plugin = nvcc("programs/plugin.cu", "-shared", "-Xcompiler=-fPIC", rpath)
    output_of("cc", HERE / "programs/plugin_host.c", "-ldl", "-o", tmp_path / "host")
    assert outcome(tmp_path / "host", plugin) == (0, "2\n2\n2\n", "")


def test_static_runtime_is_explained(nvcc):
    done = run(nvcc("programs/overrun.cu", cudart="static"))
    assert done.stdout.startswith("cudaError")
    assert done.stderr.count("-cudart shared") == 1


def test_sanitizer_finds_an_overrun(nvcc):
    done = run(nvcc("programs/overrun.cu", "-lineinfo"), options=["--sanitize"])
    assert (done.returncode, done.stdout) == (4, "cudaErrorIllegalAddress\n")
    for fact in ["out-of-bounds", "number", "thread (10, 0, 0)", "overrun.cu:5", "40 bytes"]:
        assert fact in done.stderr


def test_python_keeps_its_own_start_up_file(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mark = 7")
    script = "import sys; print(sys.modules['sitecustomize'].mark)"
    assert outcome(sys.executable, "-c", script, PYTHONPATH=tmp_path) == (0, "7\n", "")


def test_symbols_are_nvidias(library):
    def functions(path):
        return set(re.findall(r" T (\S+)", output_of("nm", "--dynamic", "--with-symbol-versions", path)))

    assert functions(library) == functions(TOOLKIT / "lib" / CUDART)


def test_errors_are_nvidias(library):
    header = (TOOLKIT / "include/driver_types.h").read_text()
    errors = re.findall(r"^ +(cudaSuccess|cudaError\w+) += +(\d+)", header, re.MULTILINE)
    assert len(errors) > 100
    cudart = ctypes.CDLL(library)
    cudart.cudaGetErrorName.restype = cudart.cudaGetErrorString.restype = ctypes.c_char_p
    for name, code in errors:
        assert cudart.cudaGetErrorName(int(code)).decode() == name
        assert cudart.cudaGetErrorString(int(code)).decode() not in (name, "unrecognized error code")
