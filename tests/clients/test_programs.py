"""Programs that nvcc and GCC build, and scripts, under `ptxaot exec`."""

import ctypes
import random
import re
import sys
from pathlib import Path

import pytest
from support import HERE, PTXAOT, TOOLKIT, outcome, output_of, run

CUDART = "libcudart.so.13"
CUDA_12 = TOOLKIT.parent / "cuda_runtime"
CUDART_12 = "libcudart.so.12"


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
    "part",
    [
        "devices",
        "memory",
        "copies",
        "symbols",
        "streams",
        "launches",
        "interop",
        "reset",
        "graphs",
        "textures",
    ],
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


def test_launches_from_the_device(nvcc):
    program = nvcc("programs/nested.cu", "-rdc=true")
    for options in [], ["--sanitize"]:
        assert outcome(program, options=options)[:2] == (0, "cudaErrorInvalidConfiguration\n5050\n")


def test_unloaded_library_with_a_path_to_nvidias_runtime(nvcc, tmp_path):
    rpath = f"-Xlinker=--disable-new-dtags,-rpath,{TOOLKIT}/lib"
    plugin = nvcc("programs/plugin.cu", "-shared", "-Xcompiler=-fPIC", rpath)
    output_of("cc", HERE / "programs/plugin_host.c", "-ldl", "-o", tmp_path / "host")
    assert outcome(tmp_path / "host", plugin) == (0, "2\n2\n2\n", "")


@pytest.mark.parametrize(
    ("language", "target"), [("openmp", "sm_30"), ("openmp", "sm_80"), ("openacc", "sm_80")]
)
def test_gcc_offloads(language, target, tmp_path):
    offload = [f"-f{language}", "-foffload=nvptx-none", f"-foffload-options=-misa={target}"]
    host_only = ["-no-pie", "-fcf-protection=none", "-fno-stack-protector"]
    output_of("gcc", "-O2", *offload, *host_only, HERE / f"programs/{language}.c", "-o", tmp_path / "program")
    assert outcome(tmp_path / "program") == (0, "49995000 on the device\n", "")


def test_static_runtime_is_explained(nvcc):
    done = run(nvcc("programs/overrun.cu", cudart="static"))
    assert done.stdout.startswith("cudaError")
    assert done.stderr.count("-cudart shared") == 1


def test_sanitizer_finds_an_overrun(nvcc):
    done = run(nvcc("programs/overrun.cu", "-lineinfo"), options=["--sanitize"])
    assert (done.returncode, done.stdout) == (4, "cudaSuccess\n")
    for fact in ["out-of-bounds", "number", "thread (10, 0, 0)", "overrun.cu:5", "40 bytes"]:
        assert fact in done.stderr


def test_sanitizer_follows_the_order_of_streams(nvcc):
    program = nvcc("programs/streams.cu", "-g", "-lineinfo")
    assert outcome(program, options=["--sanitize"]) == (0, "", "")
    status, _, errors = outcome(program, "unordered", options=["--sanitize"])
    cases = (HERE / "programs/streams.cu").read_text().count("    CASE(")
    assert status == 4 and f"{cases} findings" in errors
    assert "| " in errors and re.search(r"allocated by the host, in `main` \(.*streams.cu:\d+\)", errors)


def test_threads_that_race_compile_a_kernel_once(nvcc, tmp_path):
    done = run(nvcc("programs/racing.cu"), PTXAOT_LOG="1", XDG_CACHE_HOME=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("cache: ")) == (0, "8\n", 1)


def test_stack_limit_is_what_a_thread_gets():
    script = """if True:
        import ctypes
        cuda, size = ctypes.CDLL("libcudart.so.13"), ctypes.c_size_t(400_000)
        print(cuda.cudaDeviceSetLimit(0, size), cuda.cudaDeviceGetLimit(ctypes.byref(size), 0), size.value)"""
    status, output, errors = outcome(sys.executable, "-c", script)
    assert (status, output, errors) == (0, "0 0 400000\n", "")


def test_the_device_is_as_new_as_the_programs_ptx(nvcc):
    program = nvcc("programs/capability.cu", "-arch=sm_90")
    assert run(program).stdout == "900 900 cudaSuccess\n"
    done = run(program, options=["--compute-capability", "8.6"])
    assert done.stdout == "860 0 cudaErrorNoKernelImageForDevice\n"
    assert "--compute-capability 9.0" in done.stderr


def test_triton_takes_cpu_tensors_and_the_sanitizer_knows_their_size():
    script = HERE / "programs/triton_tensors.py"
    assert outcome(sys.executable, script, "100")[:2] == (0, "cpu 5050\n")
    status, _, errors = outcome(sys.executable, script, "101", options=["--sanitize"])
    assert status == 4 and "out-of-bounds" in errors and "(404 bytes)" in errors


@pytest.mark.parametrize(("capability", "feature"), [("9.0", "descriptors"), ("12.0", "scaled")])
def test_triton_uses_what_recent_devices_have(capability, feature):
    done = run(
        sys.executable,
        HERE / "programs/triton_recent.py",
        feature,
        options=["--compute-capability", capability],
    )
    assert done.returncode == 0, done.stderr


def test_python_keeps_its_own_start_up_file(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mark = 7")
    script = "import sys; print(sys.modules['sitecustomize'].mark)"
    assert outcome(sys.executable, "-c", script, PYTHONPATH=tmp_path) == (0, "7\n", "")


def test_tinygrad_launches_graphs():
    status, output, log = outcome(
        sys.executable, HERE / "programs/tinygrad_jit.py", DEV="CUDA:PTX", PTXAOT_LOG="calls"
    )
    assert (status, output) == (0, "[8.0, 24.0, 40.0, 56.0, 72.0]\n"), log
    assert "cuGraphLaunch" in log


def test_a_large_fatbin_is_unpacked_once(tmp_path):
    numbers = random.Random(1)
    kernels = (
        f'.entry k{n}() {{ .pragma "{numbers.randbytes(500).hex()}";\n{"bra nowhere;" * (n == 4999)} }}\n'
        for n in range(5000)
    )
    (tmp_path / "k.ptx").write_text(".version 8.0 .target sm_80 .address_size 64\n" + "".join(kernels))
    image = f"--image3=kind=ptx,sm=80,file={tmp_path}/k.ptx"
    output_of(TOOLKIT / "bin/fatbinary", f"--create={tmp_path}/k.fatbin", "-64", image)
    script = """if True:
        import ctypes, sys
        cuda, library, kernel = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
        cuda.cuInit(0)
        cuda.cuLibraryLoadFromFile(ctypes.byref(library), sys.argv[1].encode(), None, None, 0, None, None, 0)
        print(*(cuda.cuLibraryGetKernel(ctypes.byref(kernel), library, name) for name in [b"k7", b"k4999"]))"""
    for use in ["cache: wrote", "cache: read"]:
        done = run(
            sys.executable, "-c", script, tmp_path / "k.fatbin", PTXAOT_LOG="1", XDG_CACHE_HOME=tmp_path
        )
        assert done.stdout == "0 218\n"
        assert use in done.stderr and "k.fatbin[sm_80]:10001:5" in done.stderr


def test_cuda_12(tmp_path):
    headers = [f"-isystem{folder}/include" for folder in (CUDA_12, TOOLKIT.parent / "cuda_nvcc")]
    runtime = [CUDA_12 / "lib" / CUDART_12, f"-Wl,--disable-new-dtags,-rpath,{CUDA_12}/lib"]
    output_of("c++", "-w", *headers, HERE / "programs/cuda_12.cpp", *runtime, "-o", tmp_path / "program")
    assert outcome(tmp_path / "program") == (0, "passed\n", "")


def test_symbols_are_nvidias(library):
    def functions(path):
        return set(re.findall(r" T (\S+)", output_of("nm", "--dynamic", "--with-symbol-versions", path)))

    assert functions(library) == functions(TOOLKIT / "lib" / CUDART)
    assert functions(library.with_name(CUDART_12)) >= functions(CUDA_12 / "lib" / CUDART_12)


def test_errors_are_nvidias(library):
    header = (TOOLKIT / "include/driver_types.h").read_text()
    errors = re.findall(r"^ +(cudaSuccess|cudaError\w+) += +(\d+)", header, re.MULTILINE)
    assert len(errors) > 100
    cudart = ctypes.CDLL(library)
    cudart.cudaGetErrorName.restype = cudart.cudaGetErrorString.restype = ctypes.c_char_p
    for name, code in errors:
        assert cudart.cudaGetErrorName(int(code)).decode() == name
        assert cudart.cudaGetErrorString(int(code)).decode() not in (name, "unrecognized error code")
