"""What the conformance matrix does not ask of gemm."""

import io
import math
import re
import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import gpurt
from gpurt import ArgumentError, Random, UnsupportedError
from gpurt.ops.case import on_device
from gpurt_kernels import gemm
from gpurt_kernels._gemm import blocks, panels, programs, variants
from gpurt_kernels._gemm.problem import Problem, Shape
from gpurt_reference import ReferenceRuntime
from gpurt_reference.profiles import PROFILES
from tests.kernels.products import MUTANTS, MUTATIONS, compiles_nothing, rejected

FORMS = list(product((False, True), repeat=2))


@pytest.fixture(scope="module")
def rt():
    with gpurt.open("reference:nvidia") as runtime:
        yield runtime


def drawn(shape, dtype, seed=0):
    return Random(shape, dtype).generate(np.random.default_rng(seed))


def matrices(values):
    return (values[name].mT if values.get(f"trans_{name}") else values[name] for name in "ab")


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_bound_admits_float32_sums(dtype):
    assert not rejected(gemm, dtype, matrices)


@pytest.mark.parametrize(("mutant", "dtype"), MUTATIONS)
def test_the_cases_reject_a_mutant(mutant, dtype):
    assert rejected(gemm, dtype, matrices, MUTANTS[mutant])


@pytest.mark.parametrize(("trans_a", "trans_b"), FORMS)
def test_tensor_cores_take_each_form_with_one_operand_unaligned(rt, trans_a, trans_b):
    a = drawn((2, 72, 80) if trans_a else (2, 80, 72), np.float16)
    b = drawn((19, 72) if trans_b else (72, 19), np.float16, seed=1)
    view = rt.upload(np.append(np.float16(np.nan), b))[1:].reshape(b.shape)
    flags = {"trans_a": trans_a, "trans_b": trans_b}
    result = gemm(rt.upload(a), view, **flags, variant="tensor").read()
    assert gemm.judge(result, {"a": a, "b": b, **flags}) is None


def test_a_batch_is_split_along_k_and_added_to_out(rt):
    values = {"a": drawn((2, 3, 1030), np.float32), "b": drawn((1030, 5), np.float32, seed=1)}
    values |= {"alpha": -0.3, "beta": 2, "out": drawn((2, 3, 5), np.float32)}
    with rt.trace(file=(table := io.StringIO())):
        result = gemm(**{name: on_device(each, rt) for name, each in values.items()}, variant="tiled")
    assert "gemm_add_splits" in table.getvalue()
    assert gemm.judge(result.read(), values) is None


@pytest.fixture(scope="module")
def hopper():
    """Four compute units, so that a small product has several tiles for each, or is split."""
    with ReferenceRuntime(
        replace(PROFILES[0], kind="gpu", compute_units=4, local_memory=227 << 10)
    ) as runtime:
        yield runtime


@pytest.mark.parametrize(
    ("m", "k", "n", "out"),
    [(130, 136, 328, np.float16), (5, 1600, 30, np.float16), (70, 392, 131, np.float32)],
    ids=["tile after tile", "split", "strict"],
)
def test_panels_cover_a_batch_and_add_to_out(hopper, m, k, n, out):
    values = {"a": drawn((2, m, k), np.float16), "b": drawn((n, k), np.float16, seed=1), "trans_b": True}
    values |= {"alpha": -0.3, "beta": 2, "out": drawn((2, m, n), out)}
    arguments = {name: on_device(each, hopper) for name, each in values.items()}
    with hopper.trace(file=(table := io.StringIO())):
        result = gemm(**arguments, variant="panels:TILE_N=160")
    assert ("gemm_add_splits" in table.getvalue()) == (m == 5)
    assert gemm.judge(result.read(), values) is None


@pytest.mark.parametrize(("m", "k", "n"), [(4096, 4096, 4096), (1500, 2048, 2048), (128, 16384, 1024)])
def test_panels_get_a_tile_and_splits_that_fill_the_device(m, k, n):
    shape = Shape(1, m, k, n)
    _, (groups, splits), tiles, _ = panels.division(panels.fastest(shape, 132, fast=True), shape, 132)
    assert groups * splits <= 132
    assert tiles * splits / (132 * math.ceil(tiles / groups)) > 0.9


@pytest.mark.parametrize(
    ("operands", "out", "flag", "admitted"),
    [("f2", "f4", True, True), ("f2", "f4", False, False), ("f4", "f4", True, False)],
)
def test_only_16_bit_operands_may_ask_for_truncated_sums(operands, out, flag, admitted):
    ones, short = np.ones((1, 4096), operands), np.full((1, 1), 4096 * (1 - 500 * 2.0**-23), out)
    values = {"a": ones, "b": ones.T, "out": short, "fast_accumulate": flag}
    assert (gemm.judge(short, values) is None) == admitted


def test_tiles_past_the_first_band_find_their_place(rt):
    a, b = drawn((9 * 32 + 1, 2), np.float32), drawn((2, 33), np.float32, seed=1)
    assert gemm.judge(gemm(rt.upload(a), rt.upload(b), variant="tiled").read(), {"a": a, "b": b}) is None


@pytest.mark.parametrize(
    ("file", "variant"),
    [
        *((f"{name}.cl", name) for name in ("tiled", "blocks", "tensor", "cooperative", "panels")),
        ("halves.h", "tensor"),
    ],
)
def test_removing_any_barrier_is_caught(monkeypatch, tmp_path, file, variant):
    sources = programs.FOLDER
    text = (sources / file).read_text()
    barriers = list(re.finditer(r"\bbarrier\(CLK_.*\);", text))
    assert barriers
    with gpurt.open("reference") as runtime:
        a = runtime.zeros((72, 136) if variant == "panels" else (8, 72), np.float16)
        for index, barrier in enumerate(barriers):
            folder = shutil.copytree(sources, tmp_path / str(index))
            (folder / file).write_text(f"{text[: barrier.start()]};{text[barrier.end() :]}")
            monkeypatch.setattr(programs, "FOLDER", folder)
            with pytest.raises(gpurt.KernelFault, match="race"):
                gemm(a, a, trans_b=True, variant=variant).read()


@pytest.mark.parametrize(
    ("k", "fast", "name"), [(383, False, "tensor"), (384, False, "panels"), (383, True, "panels")]
)
def test_panels_give_way_for_a_sum_too_short_for_the_strict_bound(hopper, k, fast, name):
    a, out = hopper.empty((k, k), np.float16), hopper.empty((k, k), np.float32)
    assert variants.choose(Problem.checked(a, a, False, False, 1, 0, out, fast), None).name == name


@pytest.mark.parametrize(
    ("shape", "label"),
    [
        ((1, 4096, 4096, 4096), "tiled:TILE_M=128,TILE_N=128"),
        ((1, 768, 512, 2048), "tiled:TILE_M=64"),
        ((1, 4, 4096, 4096), "blocks"),
        ((1, 100_000, 16, 8), "blocks"),
        ((10_000, 5, 9, 7), "blocks"),
    ],
)
def test_a_shape_gets_tiles_that_fill_the_device(rt, shape, label):
    count, m, k, n = shape
    a, b = rt.empty((count, m, k), np.float32), rt.empty((count, k, n), np.float32)
    assert variants.choose(Problem.checked(a, b, False, False, 1, 0, None), None).label.startswith(label)


@pytest.mark.parametrize(("m", "swapped"), [(150, True), (264, True), (256, False)])
def test_panels_swap_the_operands_of_a_product_just_past_a_tile(m, swapped):
    shape = Shape(1, m, 4096, 14336)
    assert panels.division(panels.fastest(shape, 132, fast=True), shape, 132).swapped == swapped


def test_panels_turn_a_short_transposed_a(hopper):
    a, b = drawn((2, 515, 3), np.float16), drawn((515, 512), np.float16, seed=1)
    a_there, b_there = hopper.upload(a), hopper.upload(b)
    assert panels.wants_a_turned(Problem.checked(a_there, b_there, True, False, 1, 0, None))
    assert gemm.judge(gemm(a_there, b_there, trans_a=True).read(), {"a": a, "b": b, "trans_a": True}) is None


@pytest.mark.parametrize("name", [None, "tiled"])
@pytest.mark.parametrize("side", [80, 4096])
def test_a_gpu_with_little_local_memory_gets_a_tile_that_fits(name, side):
    with gpurt.open("reference:mali") as mali:
        a = mali.empty((side, side), np.float32)
        chosen = variants.choose(Problem.checked(a, a, False, False, 1, 0, None), name)
    assert (chosen.name, chosen.lacks(mali.device)) == ("tiled", None)


def test_a_batch_of_tiny_matrices_shares_work_groups(rt):
    values = {"a": drawn((601, 3, 6), np.float32), "b": drawn((601, 6, 5), np.float32, seed=1)}
    a, b = map(rt.upload, values.values())
    tile, _, _ = blocks.division(blocks.BLOCKS, Problem.checked(a, b, False, False, 1, 0, None))
    assert tile.matrices > 1
    assert gemm.judge(gemm(a, b).read(), values) is None


def test_halves_multiply_into_a_float32_result(rt):
    values = {
        "a": drawn((20, 24), np.float16),
        "b": drawn((24, 36), np.float16),
        "out": drawn((20, 36), np.float32),
    }
    result = gemm(**{name: rt.upload(array) for name, array in values.items()}, beta=1)
    assert gemm.judge(result.read(), {**values, "beta": 1}) is None


def test_a_nan_spoils_only_its_own_row_and_column(rt):
    a, b = np.ones((9, 11), np.float16), np.ones((11, 13), np.float16)
    a[8, 10] = b[10, 12] = np.nan
    np.testing.assert_array_equal(gemm(rt.upload(a), rt.upload(b)).read(), a @ b)


@pytest.mark.parametrize(
    ("a", "b", "out", "expected"),
    [("f2", "f2", None, "f2"), ("f2", "f4", None, "f4"), ("f4", "f2", None, "f4"), ("f4", "f4", "f2", "f2")],
)
def test_the_result_has_the_type_of_out_or_the_widest_operand(rt, a, b, out, expected):
    result = gemm(
        rt.zeros((1, 1), a), rt.zeros((1, 1), b), out=out and rt.empty((1, 1), out), variant="portable"
    )
    assert result.dtype == expected


def test_a_bfloat16_result_is_rounded_to_nearest_even(rt):
    x = np.array([[1 + 2**-8, 1 + 3 * 2**-8, -1 - 2**-8 - 2**-20, 3.4e38, np.inf, np.nan]], np.float32).T
    out = gemm(
        rt.upload(x),
        rt.upload(np.ones((1, 1), np.float32)),
        out=rt.empty(x.shape, "bfloat16"),
        variant="portable",
    )
    expected = [1, 1 + 2**-6, -1 - 2**-7, np.inf, np.inf, np.nan]
    np.testing.assert_array_equal(out.read().astype(np.float32).ravel(), expected)


@pytest.mark.parametrize("name", ["tensor", "cooperative"])
def test_bfloat16_takes_the_mma_but_not_cooperative_matrices(name):
    with gpurt.open("reference:nvidia" if name == "tensor" else "reference:amd") as runtime:
        a = runtime.empty((8, 8), "bfloat16")
        chosen = variants.choose(Problem.checked(a, a, False, False, 1, 0, None), name)
    assert (chosen.name == name) == (name == "tensor")


def test_operands_are_not_read_when_alpha_is_zero(rt):
    never_written = rt.empty((3, 3), np.float16)
    assert not gemm(never_written, never_written, alpha=0).read().any()


def test_a_float32_operand_is_not_narrowed_for_tensor_cores(rt):
    a, b = np.array([[1 + 2**-20, 1e5]], np.float32), np.eye(2, dtype=np.float16)
    np.testing.assert_array_equal(gemm(rt.upload(a), rt.upload(b), variant="tensor").read(), a)


@pytest.mark.parametrize(
    ("a", "b", "more", "words"),
    [
        ((2, 3), (4, 5), {}, "inner sizes 3 and 4"),
        ((2, 3), (3, 5), {"trans_b": True}, "inner sizes 3 and 5"),
        ((3,), (3, 5), {}, "must be a matrix"),
        ((2, 4, 2, 3), (3, 1, 3, 5), {}, "batch of 2 x 4 and b of 3 x 1"),
        ((2**16, 1, 0, 3), (2**16, 3, 0), {}, "at most"),
        ((2, 2, 3), (3, 3, 5), {}, "batch of 2"),
        ((0, 2**31), (2**31, 0), {}, "no axis may be longer"),
        ((2, 3), (3, 5), {"beta": 1}, "pass out="),
        ((2, 3), (3, 5), {"trans_a": "N"}, "true or false"),
        ((2, 3), (3, 5), {"alpha": "1"}, "must be a number"),
        ((2, 3), (3, 5), {"alpha": 1e39}, "largest float32"),
        ((2, 3), (3, 5), {"alpha": 10**400}, "largest float32"),
        ((2, 3), (3, 5), {"activation": "tanh"}, "'relu', 'gelu', 'silu' or None"),
        ((2, 3), (3, 5), {"activation": ["relu"]}, "activation is a list"),
        ((2, 3), (3, 5), {"bias": 1.0}, "bias is a float"),
        ((2, 3), (3, 5), {"variant": "quick"}, "tensor, tiled"),
    ],
)
def test_a_call_that_means_nothing_is_refused(rt, a, b, more, words):
    with pytest.raises(ArgumentError, match=words):
        gemm(rt.empty(a, np.float32), rt.empty(b, np.float32), **more)


def test_unfit_buffers_are_refused_and_out_is_untouched(rt):
    memory = rt.upload(np.ones((6, 2), np.float32))
    a, b = memory[:2], memory[2:4]
    with gpurt.open("reference") as other:
        for arguments, words in (
            ({"a": np.ones((2, 2), np.float32)}, "rt.upload"),
            ({"b": rt.zeros((2, 2), np.float64)}, "float32 or float16"),
            ({"a": rt.zeros((2, 2), np.float16), "b": rt.zeros((2, 2), "bfloat16")}, "convert one"),
            ({"b": other.zeros((2, 2), np.float32)}, "another runtime"),
            ({"out": memory[5:]}, r"the result has \(2, 2\)"),
            ({"bias": memory[:1]}, r"one value for each column, \(2,\)"),
            ({"bias": rt.zeros(2, np.int32)}, "bias holds int32"),
            ({"bias": memory[5]}, "overlaps bias"),
            ({"out": a}, "overlaps a"),
            ({"out": memory[3:5]}, "overlaps b"),
        ):
            with pytest.raises(ArgumentError, match=words):
                gemm(**{"a": a, "b": b, "out": memory[4:], **arguments})
    assert (memory.read() == 1).all()


def test_a_variant_that_the_device_cannot_run_names_the_feature():
    with gpurt.open("reference:amd") as amd, pytest.raises(UnsupportedError, match="mma"):
        gemm(amd.zeros((1, 1), np.float16), amd.zeros((1, 1), np.float16), variant="tensor")


def replays_on_new_data(runtime):
    a, b = runtime.zeros((7, 5), np.float16), runtime.zeros((5, 9), np.float16)
    with runtime.record() as graph:
        result = gemm(a, b)
    for seed in (1, 2):
        values = {"a": drawn(a.shape, a.dtype, seed), "b": drawn(b.shape, b.dtype, seed)}
        a.write(values["a"])
        b.write(values["b"])
        graph.replay()
        assert gemm.judge(result.read(), values) is None


def test_a_graph_packs_its_operands_again_at_each_replay(driver):
    replays_on_new_data(driver)


def test_a_graph_pads_its_operands_again_at_each_replay(rt):
    replays_on_new_data(rt)


def test_work_on_another_queue_follows_its_events(driver):
    first, second = driver.queue(), driver.queue()
    a, b = driver.zeros((40, 500), np.float16), driver.zeros((500, 30), np.float16)
    filled = (buffer.fill(1, queue=first) for buffer in (a, b))
    assert (gemm(a, b, queue=second, after=filled).read(queue=second) == 500).all()


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_new_shape_of_one_class_builds_nothing_on_a_gpu(rt, dtype):
    gemm(rt.zeros((8, 8), dtype), rt.zeros((8, 8), dtype))
    builds = rt.stats.builds
    gemm(rt.zeros((2, 3, 5), dtype), rt.zeros((6, 7), dtype)[1:], alpha=2)
    gemm(rt.zeros((132, 1, 8), dtype), rt.zeros((8, 8), dtype))
    if dtype == "float32":  # Split along k. With halves, that is slow to simulate.
        gemm(rt.zeros((1, 1024), dtype), rt.zeros((1024, 1), dtype))
    assert rt.stats.builds == builds


def test_a_new_shape_or_form_compiles_nothing_inside_pocl(python, tmp_path):
    later = """for m, k, n in ((1, 1, 1), (130, 67, 35), (500_000, 1, 2), (2, 1, 1_100_000)):
        assert (gemm(ones(m, k, skip=1), ones(n, k), trans_b=True).read() == k).all()
    assert (gemm(ones(70_000, 2, 1), ones(2, 1), trans_a=True).read() == 2).all()"""
    program = compiles_nothing("gemm(ones(0, 0), ones(0, 0))", later)
    python(program, POCL_CACHE_DIR=tmp_path, GPURT_CACHE_DIR=tmp_path)
