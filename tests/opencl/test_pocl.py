"""What PoCL needs done for it."""

import platform
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest

import gpurt
from gpurt_opencl import pocl, pocl_wheel

PACKAGE = Path(cl.__file__).parent
PRIVATE = """
float last(int seed) {
    float kept[N];
    for (int i = 0; i < N; i++) kept[i] = seed + i;
    barrier(CLK_LOCAL_MEM_FENCE);
    return kept[(seed + N - 1) % N];
}
kernel void k(global int *x) { x[get_global_id(0)] = last(x[get_global_id(0)]); }
"""
WIDE = """
import numpy as np, gpurt, gpurt_kernels as ops
source = "kernel void k(global float *x) { vstore16(fabs(vload16(0, x)), 0, x); }"
own = gpurt.open("opencl:pocl")
print(own._device.version.rpartition("-")[2])
x = own.upload(-np.arange(16, dtype=np.float32))
own.build("#ifdef __AVX512F__\\n" + source + "\\n#endif").kernel("k").launch(gpurt.Grid(global_size=1), x)
print(np.allclose(ops.exp(x).read(), np.exp(np.arange(16))))
"""
PYOPENCL_FIRST = """
import contextlib, pyopencl as cl
(platform,) = (each for each in cl.get_platforms() if each.name.startswith("Portable"))
queue = cl.CommandQueue(cl.Context(platform.get_devices()))
with contextlib.suppress(cl.Error):  # For Zen 5 it fails.
    cl.Program(queue.context, "kernel void first() {}").build().first(queue, (1,), None).wait()
"""


@pytest.fixture(scope="module")
def rt():
    with gpurt.open("opencl:pocl") as runtime:
        yield runtime


@pytest.mark.parametrize("floats", [512, 1 << 16])
def test_private_arrays_fit_in_the_largest_group_that_a_kernel_allows(rt, floats):
    kernel = rt.build(PRIVATE, defines={"N": floats}).kernel("k")
    items = kernel.max_work_group_size
    x = rt.zeros(2 * items, np.int32)
    kernel.launch(gpurt.Grid(global_size=2 * items, local_size=items), x)
    assert (x.read() == floats - 1).all()


@pytest.mark.parametrize("declared", ["long __attribute__((aligned(64))) a", "global int *a", "long n, a"])
def test_a_private_array_is_counted_however_it_is_declared(rt, declared):
    assert rt.build(f"kernel void k() {{ {declared}[4096]; }}").kernel("k").max_work_group_size == 1024


@pytest.mark.parametrize("floats", [1 << 25, 1 << 27])
def test_private_arrays_that_fit_no_group_are_refused(rt, floats):
    with pytest.raises(gpurt.BuildError, match=f"{4 * floats:,} bytes"):
        rt.build(PRIVATE, defines={"N": floats}).kernel("k")


def pyopencl_that_sees(model, folder):
    """Fills `folder` with links to pyopencl, and a copy of PoCL that takes the processor for `model`."""
    (library,) = (PACKAGE / ".libs").glob("libpocl*.so")
    (folder / "pyopencl" / ".libs").mkdir(parents=True)
    for path in (
        *PACKAGE.iterdir(),
        *library.parent.iterdir(),
        PACKAGE.with_name("pocl_binary_distribution"),
    ):
        if path not in (library, library.parent):
            (folder / path.relative_to(PACKAGE.parent)).symlink_to(path)
    symbols = subprocess.run(["nm", "-p", library], capture_output=True, check=True).stdout
    start = int(symbols.partition(b" t _ZN4llvm3sys14getHostCPUNameEv\n")[0][-16:], 16)
    # lea rax, [rip + 6]; mov edx, LENGTH; ret
    function = bytes.fromhex(f"488d0506000000 ba{len(model):02x}000000 c3") + model.encode()
    code = bytearray(library.read_bytes())
    code[start : start + len(function)] = function
    (folder / library.relative_to(PACKAGE.parent)).write_bytes(code)


@pytest.mark.skipif(
    platform.machine() != "x86_64"
    or not list(PACKAGE.glob(".libs/libpocl*"))
    or "avx512f" not in Path("/proc/cpuinfo").read_text(),
    reason="needs PoCL's wheel and a processor with AVX-512",
)
@pytest.mark.parametrize("model", ["znver3", "generic"], ids=["zen4", "zen5"])
@pytest.mark.parametrize("before", ["", PYOPENCL_FIRST], ids=["alone", "after pyopencl"])
def test_built_ins_on_64_bytes_run_on_a_processor_that_is_newer_than_pocl(python, tmp_path, model, before):
    pyopencl_that_sees(model, tmp_path)
    process = python(before + WIDE, PYTHONPATH=tmp_path, POCL_CACHE_DIR=tmp_path / "cache")
    assert process.stdout.split() == [model, "True"]
    assert ("call gpurt.devices()" in process.stderr) == bool(before)


@pytest.mark.parametrize(
    ("model", "flags", "better"),
    [
        ("icelake-server", "avx2 avx512f", None),
        ("znver3", "avx2", None),
        ("znver3", "avx2 avx512f", "skylake-avx512"),
        ("generic", "avx2 avx512f", "skylake-avx512"),
        ("generic", "avx2", "haswell"),
    ],
)
def test_the_model_is_changed_only_where_pocls_own_fails(rt, monkeypatch, model, flags, better):
    monkeypatch.setattr(pocl_wheel, "_model", lambda device: model)
    monkeypatch.setattr(pocl_wheel, "Path", lambda _: SimpleNamespace(read_text=lambda: f"flags: {flags}"))
    monkeypatch.setattr(pocl, "was_loaded_by_another", lambda: False)
    assert pocl_wheel.build_options(rt._device) == ([f"-DGPURT_POCL_MODEL={better}"] if better else [])


def test_a_program_that_loaded_pocl_itself_is_told_the_cure(rt, monkeypatch):
    monkeypatch.setattr(pocl_wheel, "_model", lambda device: "znver3")
    monkeypatch.setattr(pocl_wheel, "Path", lambda _: SimpleNamespace(read_text=lambda: "flags: avx512f"))
    monkeypatch.setattr(pocl, "was_loaded_by_another", lambda: True)
    with pytest.warns(RuntimeWarning, match=r"call gpurt\.devices"):
        assert pocl_wheel.build_options(rt._device) == ["-DGPURT_POCL_MAY_LACK_AVX512"]


def test_no_folder_is_probed_on_windows(monkeypatch):
    monkeypatch.setattr(pocl.tempfile, "TemporaryFile", lambda **_: pytest.fail("a folder was probed"))
    monkeypatch.setattr(sys, "platform", "win32")
    pocl.provide_cache_folder()


@pytest.mark.parametrize("svm", [True, False])
def test_a_kernel_whose_only_image_lies_in_a_buffer_runs_or_is_refused(svm):
    source = "kernel void k(image1d_buffer_t a, global float *b) { *b = read_imagef(a, 1).x; }"
    with gpurt.open("opencl:pocl", svm=svm) as rt:
        program, out = rt.build(source), rt.zeros(1)
        if svm and rt.device.driver.startswith("3."):
            with pytest.raises(gpurt.UnsupportedError, match="svm=False"):
                program.kernel("k")
        else:
            program.kernel("k").launch(
                gpurt.Grid(global_size=1), rt.image(rt.upload(np.float32([2, 3])), "r32float"), out
            )
            assert float(out) == 3
