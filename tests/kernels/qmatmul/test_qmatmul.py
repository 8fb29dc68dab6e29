"""What the conformance matrix does not ask of qmatmul."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest

import gpurt
from gpurt import ArgumentError, Case, Random
from gpurt.ops.case import on_device
from gpurt_kernels import qmatmul, quantize
from gpurt_kernels._qmatmul import launches, variants
from gpurt_kernels._qmatmul.problem import Problem
from gpurt_kernels._weights.samples import RandomWeights
from gpurt_reference import ReferenceRuntime
from tests.clc.cuda.building import CARD
from tests.kernels.products import MUTANTS, MUTATIONS, compiles_nothing


def failures(dtype, multiply, activations="float"):
    """The cases with x of `dtype` that fail if `multiply` makes the sums."""
    failed = []
    for case in qmatmul.cases:
        values = case.values()
        x = values["x"]
        plain = values.keys() <= {"x", "weights", "activations"} and x.ndim == 2 and np.isfinite(x).all()
        if plain and x.dtype == dtype and values.get("activations", "float") == activations:
            result = multiply(x, values["weights"].dequantize().T).astype(dtype)
            failed += [case] if qmatmul.judge(result, values) else []
    return failed


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_bound_admits_float32_sums(dtype):
    assert not failures(dtype, np.matmul)


@pytest.mark.parametrize(("mutant", "dtype"), MUTATIONS)
def test_the_cases_reject_a_mutant(mutant, dtype):
    assert failures(dtype, MUTANTS[mutant])


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_cases_reject_int8_activations_that_stay_floats(dtype):
    assert failures(dtype, np.matmul, "int8")


@pytest.mark.parametrize("variant", ["mma_8", "lanes_1", "vectors", "portable"])
def test_int8_ties_go_to_even(rt, variant):
    x = np.array([[127, 0.5, 1.5, 2.5, -0.5, -1.5, 125.5, -126.5]], np.float32)
    weights = quantize(7 * np.eye(8), group_size=32).to(rt)
    result = qmatmul(rt.upload(x), weights, activations="int8", variant=variant).read()
    np.testing.assert_array_equal(result / 7, [[127, 0, 2, 2, 0, -2, 126, -126]])


def is_right(runtime, case, variant):
    values = case.values()
    operands = {name: on_device(value, runtime) for name, value in values.items()}
    return qmatmul.judge(qmatmul(**operands, variant=variant).read(), values) is None


@pytest.mark.parametrize("variant", ["mma_2:SLICES=2", "mma_16:BANDS=4,SLICES=2", "lanes_1:SLICES=2"])
def test_slices_take_unequal_numbers_of_runs(rt, variant):
    assert is_right(
        rt, Case(x=Random((2, 680), np.float16), weights=RandomWeights("int4", (70, 680), 64)), variant
    )


@pytest.mark.parametrize(("variant", "activations"), [("mma_8", "float"), ("vectors", "int8")])
def test_the_kernels_that_remove_a_bias_themselves_remove_that_of_q5_0(rt, variant, activations):
    case = Case(
        x=Random((3, 168), np.float16), weights=RandomWeights("q5_0", (13, 168)), activations=activations
    )
    assert is_right(rt, case, variant)


def test_groups_stride_over_the_tiles_that_the_grid_lacks(rt, monkeypatch):
    monkeypatch.setattr(launches, "_MOST_GROUPS", 2)
    assert is_right(rt, Case(x=Random((5, 32), np.float16), weights=RandomWeights("int4", (70, 32))), "mma_2")


@pytest.mark.parametrize("m", [1, 7])
def test_a_cpu_quantizes_a_long_row_piece_by_piece(driver, m):
    case = Case(x=Random((m, 8400)), weights=RandomWeights("int4", (20, 8400), 128), activations="int8")
    assert is_right(driver, case, "vectors")


@pytest.mark.parametrize(
    ("profile", "m", "dtype", "variant"),
    [
        ("nvidia", 1, np.float16, "mma_2"),
        ("nvidia", 3, np.float16, "mma_8"),
        ("nvidia", 9, np.float16, "mma_16"),
        ("nvidia", 28, np.float16, "mma_32"),
        ("nvidia", 1, np.float32, "lanes_1"),
        ("amd", 28, np.float16, "lanes_8"),
        ("amd", 200, np.float16, "slabs"),
    ],
)
def test_the_variant_suits_the_device_the_tokens_and_the_type(profile, m, dtype, variant):
    with gpurt.open(f"reference:{profile}") as runtime:
        weights = quantize(np.ones((4, 8))).to(runtime)
        problem = Problem(runtime.empty((m, 8), dtype), weights, runtime.empty((m, 4)), m, False, 1, 0)
        assert variants.chosen(problem, None).name == variant


def test_many_tokens_with_a_narrow_result_go_in_tiles(rt):
    x, out = rt.empty((9, 8), np.float16), rt.empty((9, 4), np.float16)
    problem = Problem(x, quantize(np.ones((4, 8))).to(rt), out, 9, False, 1, 0)
    assert variants.chosen(problem, None).name == "tensor"


@pytest.mark.parametrize(
    ("m", "k", "n", "variant"),
    [(2048, 4864, 896, "slabs"), (128, 4864, 896, "panels"), (2048, 8192, 8192, "panels")],
)
def test_hopper_decodes_first_only_a_small_matrix_with_many_tokens(m, k, n, variant):
    with ReferenceRuntime(replace(CARD, compute_units=132)) as card:
        weights = replace(quantize(np.ones((4, 8))).to(card), shape=(n, k))
        x = card.empty((1, 1), np.float16)
        assert variants.chosen(Problem(x, weights, x, m, False, 1, 0), None).name == variant


def test_int8_ties_go_to_even_on_a_driver(driver):
    test_int8_ties_go_to_even(driver, None)


def test_fifty_new_shapes_compile_nothing(python, tmp_path):
    first = """from gpurt_kernels import embedding, qmatmul, quantize
    def use(m, k, n, group=32, format="int4", dtype=np.float16, skip=0):
        weights = quantize(np.ones((n, k)), format, group).to(rt)
        x = rt.upload(np.ones(skip + m * k, dtype))[skip:].reshape(m, k)
        for activations in ("float", "int8"):
            np.testing.assert_allclose(qmatmul(x, weights, activations=activations).read(), k, rtol=2e-3)
        embedding(weights, rt.zeros(m, np.int32), dtype)
    use(1, 32, 32)
    embedding(quantize(np.ones((1, 32))).to(rt), rt.zeros(1, np.int32), np.float32)  # Built for each type."""
    later = """for i in range(50):
        use(1 + i, 7 + 13 * i, 1 + 5 * i, 32 << i % 3, "int4" if i % 4 else "q4_0", "ef"[i % 2], i % 3)
    use(70_000, 8, 17), use(1, 8, 1_100_000)"""
    python(compiles_nothing(first, later), POCL_CACHE_DIR=tmp_path, GPURT_CACHE_DIR=tmp_path)


def test_the_bits_are_the_same_on_every_run(driver):
    values = Case(x=Random((5, 700)), weights=RandomWeights("int4", (300, 700))).values()
    operands = {name: on_device(value, driver) for name, value in values.items()}
    assert len({qmatmul(**operands).read().tobytes() for _ in range(5)}) == 1


def test_a_remembered_call_follows_its_numbers_and_alignment(rt):
    weights = quantize(np.full((3, 128), 7)).to(rt)
    ones = rt.upload(np.ones(129, np.float16))
    assert qmatmul(ones[:128], weights).read().tolist() == [896] * 3
    assert qmatmul(ones[1:], weights).read().tolist() == [896] * 3
    assert qmatmul(ones[1:], weights, alpha=2).read().tolist() == [1792] * 3


def test_a_remembered_call_keeps_no_weights_alive(rt):
    weights = quantize(np.ones((3, 8))).to(rt)
    qmatmul(rt.zeros((1, 8)), weights)
    codes = weakref.ref(weights._codes)
    del weights
    rt.finish()
    gc.collect()
    assert codes() is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rt, x, w: {"x": np.ones((8, 8), np.float32)}, "x is a ndarray"),
        (lambda rt, x, w: {"x": rt.zeros((8, 7))}, r"x must be \[\.\.\., 8\]"),
        (lambda rt, x, w: {"x": rt.zeros((8, 8), np.int32)}, "x holds int32"),
        (lambda rt, x, w: {"weights": quantize(np.ones((8, 8)))}, r"pass weights.to\(rt\)"),
        (lambda rt, x, w: {"weights": x}, r"pass quantize\(array\).to\(rt\)"),
        (
            lambda rt, x, w: {"weights": quantize(np.ones((8, 8))).to(gpurt.open("reference"))},
            "another runtime",
        ),
        (lambda rt, x, w: {"activations": "int4"}, 'must be "float" or "int8"'),
        (lambda rt, x, w: {"bias": rt.zeros(7)}, "bias has shape"),
        (lambda rt, x, w: {"activation": "tanh"}, "it must be 'relu', 'gelu', 'silu' or None"),
        (lambda rt, x, w: {"fast_accumulate": "yes"}, "must be true or false"),
        (lambda rt, x, w: {"alpha": [1]}, "must be a number"),
        (lambda rt, x, w: {"beta": 1, "out": None}, "pass out="),
        (lambda rt, x, w: {"out": rt.zeros((8, 9))}, "out has shape"),
        (lambda rt, x, w: {"out": x}, "out overlaps x"),
        (lambda rt, x, w: {"variant": "fast"}, "no variant is called 'fast'"),
        (lambda rt, x, w: w.free() or {}, r"after free\(\)"),
    ],
)
def test_a_mistake_is_named_even_after_a_good_call(rt, change, message):
    x, weights = rt.zeros((8, 8)), quantize(np.ones((8, 8))).to(rt)
    good = {"x": x, "weights": weights, "out": rt.zeros((8, 8))}
    qmatmul(**good)
    with pytest.raises(ArgumentError, match=message):
        qmatmul(**good | change(rt, x, weights))


@pytest.mark.parametrize("activations", ["float", "int8"])
@pytest.mark.parametrize("leading", [(2, 3), (1, 1, 1), (2, 0)])
def test_leading_axes_of_x_are_all_tokens(rt, leading, activations):
    rng = np.random.default_rng(0)
    x, weights = rng.standard_normal((*leading, 36), np.float32), quantize(rng.standard_normal((5, 36)))
    result = qmatmul(rt.upload(x), weights.to(rt), activations=activations).read()
    assert result.shape == (*leading, 5)
    assert qmatmul.judge(result, {"x": x, "weights": weights, "activations": activations}) is None


def test_a_new_shape_of_one_class_builds_nothing_on_a_gpu(rt):
    def use(m, k, n, format):
        qmatmul(rt.zeros((m, k), np.float16), quantize(np.ones((n, k)), format).to(rt))

    for m in (1, 3, 9, 17):
        use(m, 8, 1, "int4")
    builds = rt.stats.builds
    for m in (2, 8, 16, 32):
        use(m, 40, 9, "q4_0")
    assert rt.stats.builds == builds
