"""What the front end has to supply, because dpctl does not."""

import numpy as np
import pytest

import gpurt

ONE = gpurt.Grid(global_size=1)
TYPEDEF = """
#if {condition}
typedef int T;
#else
typedef float T;
#endif
kernel void k(global float *x, T a) {{ *x = a; }}
"""


def test_signatures_follow_the_drivers_extensions(rt):
    out = rt.zeros(1, np.float32)
    kernel = rt.build(TYPEDEF.format(condition="defined(cl_intel_subgroups)")).kernel("k")
    kernel.launch(ONE, out, 3)
    assert (kernel.parameters[1].layout.name, out.read()[0]) == ("int", 3)


def test_a_typedef_that_the_driver_disputes_is_never_taken_wrongly(rt):
    out = rt.zeros(1, np.float32)
    kernel = rt.build(TYPEDEF.format(condition="__OPENCL_VERSION__ >= 200")).kernel("k")
    with pytest.raises(gpurt.ArgumentError, match="can't resolve that type"):
        kernel.launch(ONE, out, 3)
    kernel.launch(ONE, out, np.int32(3))
    assert out.read()[0] == 3


def test_a_kernel_that_the_driver_declares_otherwise_is_refused(rt):
    source = "kernel void k(int a\n#if __OPENCL_VERSION__ >= 200\n, int b\n#endif\n) {}"
    with pytest.raises(gpurt.BuildError, match="read kernel 'k' differently"):
        rt.build(source).kernel("k")


def test_a_vendors_built_in_runs_and_a_fault_beside_it_points_to_the_log(rt):
    source = "kernel void k(global int *x) { *x = intel_sub_group_shuffle(7, 0u); }"
    out = rt.zeros(1, np.int32)
    rt.build(source).kernel("k").launch(ONE, out)
    assert out.read()[0] == 7
    with pytest.raises(gpurt.BuildError, match=r"lacks intel_sub_group_shuffle.*opencl:intel"):
        rt.build(source.replace(";", "; nonesuch;"))


def test_local_memory_is_each_kernels_own_and_warnings_reach_the_log(rt, capfd):
    program = rt.build("""
        #warning mind the gap
        kernel void inner(global int *x) { local int t[10]; t[*x] = 1; barrier(1); *x = t[0]; }
        kernel void outer(global int *x) { local short u[3]; u[*x] = 1; inner(x); *x += u[0]; }
        kernel void none(global int *x) { *x == 1; }
    """)
    assert [program.kernel(name).local_memory for name in ("inner", "outer", "none")] == [40, 46, 0]
    assert "mind the gap" in program.log
    assert capfd.readouterr() == ("", "")


def test_a_header_named_by_a_macro_is_found_in_a_folder_with_spaces(rt, tmp_path):
    folder = tmp_path / "é 'a b'"
    folder.mkdir()
    (folder / "value.h").write_text("#define VALUE 5\n")
    source = '#define NAME "value.h"\n#include NAME\nkernel void k(global int *x) { *x = VALUE; }'
    out = rt.zeros(1, np.int32)
    rt.build(source, include_dirs=[folder]).kernel("k").launch(ONE, out)
    assert out.read()[0] == 5
