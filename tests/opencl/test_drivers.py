"""What is particular to the OpenCL runtime. The contract covers all that it shares with the others."""

import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import gpurt
from gpurt_opencl import nvidia

ONE = gpurt.Grid(global_size=1)
SPIN = """
import gpurt
rt = gpurt.open("{spec}")
x = rt.zeros(1 << 22, "uint32")
kernel = rt.build('''kernel void spin(volatile global uint *x, ulong n)
    {{ for (ulong i = 0; i < n; i++) x[i % (1 << 22)] += 1; }}''').kernel("spin")
grid = gpurt.Grid(global_size=1)
kernel.launch(grid, x, 1).wait()
"""


def test_a_source_that_the_front_end_refuses_still_runs(driver):
    source = """
        #if __has_builtin(__builtin_bitreverse32)
        typedef struct { int value; } box;
        #endif
        kernel void k(global int *x, box b) { *x = b.value; }
    """
    out = driver.zeros(1, np.int32)
    driver.build(source).kernel("k").launch(ONE, out, np.array((5,), [("value", "i4")]))
    assert out.read()[0] == 5


def test_compilers_print_nothing_and_warnings_reach_the_log(driver_spec, monkeypatch, capfd):
    monkeypatch.setenv("GPURT_CACHE_BYTES", "0")
    with gpurt.open(driver_spec) as runtime:
        assert runtime.build("kernel void k(global int *x) { *x = 1; }").log == ""
        assert "<source>:2" in runtime.build("kernel void k(global int *x) {\n x[0] == 1; x[1] = 1; }").log
        with pytest.raises(gpurt.BuildError):
            runtime.build("not a program")
    assert capfd.readouterr() == ("", "")


def test_a_missing_function_is_given_a_line(driver):
    with pytest.raises(gpurt.BuildError) as error:
        driver.build("float g(void);\nkernel void k(global float *x) { *x = g(); }")
    assert error.value.line == 2


def test_a_program_may_have_no_kernel(driver):
    with pytest.raises(gpurt.ArgumentError, match="no function marked `kernel`"):
        driver.build("int twice(int x) { return 2 * x; }").kernel("twice")


def test_without_svm_only_aligned_views_are_arguments(driver_spec):
    with gpurt.open(driver_spec, svm=False) as runtime:
        kernel = runtime.build("kernel void k(global int *x) { *x = 1; }").kernel("k")
        buffer = runtime.zeros(2048, np.int32)
        kernel.launch(ONE, buffer[1024:])
        buffer[3:5].fill(2)
        with pytest.raises(gpurt.UnsupportedError, match="starts at byte 4"):
            kernel.launch(ONE, buffer[1:])
        assert np.flatnonzero(buffer.read()).tolist() == [3, 4, 1024]


def test_a_read_only_array_uploads(driver):
    assert driver.upload(np.frombuffer(b"\1\2", np.uint8)).read().tolist() == [1, 2]


def test_pocl_without_a_linker_is_unavailable_and_no_crash(python, tmp_path):
    process = python("import gpurt; gpurt.open('opencl:pocl')", status=1, PATH=tmp_path)
    assert "RuntimeUnavailable" in process.stderr
    assert "install binutils" in process.stderr


@pytest.mark.parametrize("ending", ["", "del rt, x, kernel; import gc; gc.collect()"])
def test_leaving_with_work_in_flight_is_clean(driver_spec, python, ending):
    assert python(SPIN.format(spec=driver_spec) + f"kernel.launch(grid, x, 1 << 22)\n{ending}").stderr == ""


def test_ctrl_c_ends_a_wait():
    code = (
        SPIN.format(spec="opencl:pocl") + "e = kernel.launch(grid, x, 1 << 60); print(flush=True); e.wait()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


def test_nvidias_group_limit_follows_from_the_registers():
    device = SimpleNamespace(registers_per_block_nv=65536, max_work_group_size=1024)
    log = "".join(
        f"ptxas info : Compiling entry function '{name}' for 'sm_90'\nptxas info : Used {used} registers\n"
        for name, used in (("light", 8), ("middle", 65), ("heavy", 255))
    )
    assert nvidia.work_group_limits(device, log) == {"light": 1024, "middle": 896, "heavy": 256}
