"""Translations, run on Vulkan. docs/spirv.md says how to run the front end's other tests there too."""

import numpy as np
import pytest

import gpurt
from tests.clc.cuda import collectives
from tests.clc.cuda import programs as shared
from tests.clc.front.test_expressions import values
from tests.clc.spirv import programs
from tests.reference.compile.generator import Generator

CL2 = "-cl-std=CL2.0"
ONE = gpurt.Grid(global_size=1)
PHONE = ("shaderFloat16", "shaderFloat64", "VK_KHR_workgroup_memory_explicit_layout", "push_constants")


def results(runtime):
    program, found = runtime.build(programs.TEXT, options=CL2), {}
    for number, name in enumerate(programs.PROGRAMS):
        out = runtime.zeros(32, np.int64)
        program.kernel(f"k{number}").launch(gpurt.Grid(global_size=32, local_size=16), out, gpurt.Local(256))
        found[name] = out.read().tolist()
    return found


@pytest.fixture(scope="module")
def expected(vulkan, reference):
    return results(reference)


@pytest.mark.parametrize("lacks", [(), PHONE], ids=["all features", "phone"])
def test_jumps_and_pointers_mean_what_they_do_on_the_reference(lacks, expected, without):
    without(*lacks)
    with gpurt.open("vulkan") as runtime:
        assert results(runtime) == expected


# The other two need subnormal doubles, and more local memory than Vulkan's devices have.
@pytest.mark.parametrize("name", [name for name in shared.PROGRAMS if name not in ("numbers", "kernels")])
def test_the_corners_of_c_keep_their_meaning(name, vulkan):
    wanted = shared.PROGRAMS[name][2]
    assert values(vulkan, shared.TEXT, f"run_{name}", len(wanted)) == wanted


def test_a_kernel_that_another_calls_keeps_its_local_memory(vulkan):
    text = shared.TEXT.replace("9000", "90").replace("8999", "89")
    assert values(vulkan, text, "run_kernels", 2) == shared.PROGRAMS["kernels"][2]


@pytest.mark.parametrize("lacks", [(), ("reductions",)], ids=["all features", "by shuffles"])
def test_collectives_agree_with_the_reference(lacks, vulkan, without, monkeypatch):
    without(*lacks)
    group, (width,) = (19, 2, 2), vulkan.device.sub_group_sizes
    monkeypatch.setattr(collectives, "TEXT", collectives.TEXT.replace("size(32)", f"size({width})"))
    with gpurt.open("reference", check=False) as model:
        wanted = collectives.results(model, group)
    with gpurt.open("vulkan") as runtime:
        found = collectives.results(runtime, group)
    assert [call for call in wanted if found[call] != wanted[call]] == []


def test_a_generated_kernel_agrees_with_the_reference(vulkan, reference):
    kernel = Generator(0).kernel()
    np.testing.assert_array_equal(kernel.run(vulkan, 0), kernel.run(reference, 0), err_msg=kernel.source)


def test_printf_formats_as_opencl_does(vulkan, capfd):
    vulkan.build(shared.PRINTING).kernel("k").launch(ONE, 1).wait()
    vulkan.finish()
    assert capfd.readouterr().out.splitlines() == shared.PRINTED


def test_a_printf_that_finds_no_room_says_so_and_prints_nothing(vulkan, capfd):
    text = r"""kernel void k(global int *out) { out[get_global_id(0)] = printf("%.0v16hld!", (int16)(0)); }"""
    out = vulkan.empty(8192, np.int32)
    vulkan.build(text).kernel("k").launch(gpurt.Grid(global_size=8192), out).wait()
    vulkan.finish()
    given = out.read()
    assert (set(given), capfd.readouterr().out) == ({0, -1}, ("," * 15 + "!") * (given == 0).sum())
