import struct

import numpy as np
import pytest

import gpurt
from gpurt.backend import Source
from gpurt.clc.spirv import translate
from gpurt.clc.spirv.interface import Features
from gpurt_vulkan import pipelines, program, structs
from gpurt_vulkan.kernel import Packer

ONE = gpurt.Grid(global_size=1)
TABLES = """
constant int primes[] = {2, 3, 5, 7};
constant int *constant last = primes + 3;
kernel void look_up(global int *x) { x[0] = primes[x[0]] * *last; }
kernel void say(int n) { printf("%s %d\\n", "seen", n); }
"""


def test_values_lie_at_their_offsets_in_any_order():
    packed = Packer({0: (16, "s"), 1: (4, "I"), 3: (8, "Q")}, 20)([b"ab", 1, "unused", 2])
    assert packed == struct.pack("=4xIQ4s", 1, 2, b"ab")


def test_a_translation_comes_back_from_the_disk_whole():
    translation = translate(Source(TABLES), Features())
    assert translation.relocations
    assert program.loaded(program.saved(translation)) == translation


def test_the_caches_key_tells_devices_apart():
    devices = Features(), Features(float64=True), Features(rounds_to_even=frozenset({32}))
    assert len(set(map(program.compiler_identity, devices))) == 3


def test_a_second_runtime_translates_nothing_and_gets_the_drivers_code(vulkan, monkeypatch, tmp_path):
    monkeypatch.setenv("GPURT_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(pipelines, "_EMPTY_CACHE_BYTES", 0)  # Lavapipe's caches hold only their header.
    given, cache = [], pipelines._Cache
    monkeypatch.setattr(pipelines, "_Cache", lambda device, data: given.append(data) or cache(device, data))
    for builds in (1, 0):
        with gpurt.open("vulkan") as rt:
            x = rt.upload(np.array([2], np.int32))
            rt.build(TABLES).kernel("look_up").launch(ONE, x)
            assert (x.read(), rt.stats.builds) == (35, builds)
    assert [bool(data) for data in given] == [False, True]


def test_launches_and_replays_print_in_order(vulkan, capsys):
    say = vulkan.build(TABLES).kernel("say")
    with vulkan.record() as graph:
        say.launch(ONE, 2)
    say.launch(ONE, 1)
    graph.replay()
    graph.replay().wait()
    assert capsys.readouterr().out == "seen 1\nseen 2\nseen 2\n"


def test_arguments_beyond_the_push_constants_stay_with_their_launch(without):
    without("push_constants")
    source = "kernel void k(global long *x, int i, long16 a, long16 b) { x[i] = a.s0 + b.sf; }"
    with gpurt.open("vulkan") as rt:
        kernel, x = rt.build(source).kernel("k"), rt.zeros(200, "int64")
        for i in range(200):
            kernel.launch(ONE, x, i, np.full(16, i), np.full(16, 1000 * i))
        np.testing.assert_array_equal(x.read(), 1001 * np.arange(200))


@pytest.mark.parametrize("axis", range(3))
def test_a_kernel_cannot_tell_that_its_grid_was_cut(without, axis):
    without("groups")
    ids = "(long4)(get_group_id(A), get_num_groups(A), get_global_size(A), get_global_id(A))"
    source = f"kernel void k(global long4 *x) {{ x[get_group_id(A)] = {ids}; }}"
    groups, offset = [1, 1, 1], [0, 0, 0]
    groups[axis], offset[axis] = 2500, 7
    with gpurt.open("vulkan") as rt:
        x = rt.zeros((2500, 4), "int64")
        grid = gpurt.Grid(num_groups=groups, local_size=(1, 1, 1), offset=offset)
        rt.build(source, defines={"A": axis}).kernel("k").launch(grid, x)
        np.testing.assert_array_equal(x.read(), [(i, 2500, 2500, i + 7) for i in range(2500)])


def test_sub_groups_are_held_to_the_size_that_the_device_reports(vulkan, monkeypatch):
    if not vulkan._physical.can_fix_sub_groups(64):
        pytest.skip("needs VK_EXT_subgroup_size_control")
    demands, name = [], "PipelineShaderStageRequiredSubgroupSizeCreateInfo"
    demand = structs.STRUCTS[name]
    monkeypatch.setitem(structs.STRUCTS, name, lambda **size: demands.append(size) or demand(**size))
    x, (width,) = vulkan.zeros(1, "int32"), vulkan.device.sub_group_sizes
    kernel = vulkan.build("kernel void k(global int *x) { atomic_min(x, -sub_group_reduce_add(1)); }").kernel(
        "k"
    )
    kernel.launch(gpurt.Grid(num_groups=(1, 1), local_size=(8, 8)), x)
    assert (x.read(), demands) == (-min(width, 64), [{"requiredSubgroupSize": width}])


def test_a_launch_that_is_repeated_keeps_its_arguments_among_others(vulkan):
    program = vulkan.build(
        "kernel void a(global int *x, int n) { *x += n; } kernel void b(int n, global int *x) { *x *= n; }"
    )
    add, multiply, x = program.kernel("a"), program.kernel("b"), vulkan.zeros(1, "int32")
    for _ in range(4):
        for n in (1, 1, 1, 2, 2, 1):
            add.launch(ONE, x, n)
        multiply.launch(ONE, 2, x)
    assert x.read() == 8 * (2 + 4 + 8 + 16)


@pytest.mark.parametrize(("length", "error"), [(100, gpurt.BuildError), (5000, gpurt.UnsupportedError)])
def test_a_refused_kernel_is_told_of_its_private_memory_if_that_is_large(vulkan, monkeypatch, length, error):
    monkeypatch.setattr(vulkan._logical.vk, "CreateComputePipelines", lambda *_: -13)
    kernel = vulkan.build(f"kernel void k(int i) {{ int a[{length}]; a[i] = 1; }}").kernel("k")
    with pytest.raises(error, match="refused") as caught:
        kernel.launch(ONE, 0)
    assert ("private variables" in str(caught.value)) == (length > 100)


def test_a_long_loop_runs_to_its_end(vulkan):
    source = "kernel void k(global uint *x, uint n) { uint s = 0; while (n--) s = s * 3 + 1; *x = s; }"
    x = vulkan.zeros(1, "uint32")
    vulkan.build(source).kernel("k").launch(ONE, x, 200_000)
    assert x.read() == (3**200_000 - 1) // 2 % 2**32
