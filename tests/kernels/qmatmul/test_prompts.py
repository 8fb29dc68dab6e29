"""qmatmul's variants for many tokens, on paths that no small case takes, and their bound."""

import ml_dtypes
import numpy as np
import pytest

import gpurt
from gpurt import Case, Random
from gpurt_kernels import qmatmul, quantize
from gpurt_kernels._qmatmul import prompts, tiling
from gpurt_kernels._weights.samples import RandomWeights
from tests.kernels.qmatmul.test_qmatmul import is_right

BFLOAT = ml_dtypes.bfloat16


@pytest.fixture(scope="module")
def hopper():
    with gpurt.open("reference") as runtime:
        yield runtime


@pytest.mark.parametrize(
    ("family", "tokens", "format", "dtype", "m", "k", "n"),
    [
        ("panels", 32, "q4_k", BFLOAT, 35, 512, 130),
        ("panels", 64, "q8_0", BFLOAT, 67, 392, 132),
        ("tensor", 16, "q6_k", np.float16, 19, 512, 130),
    ],
)
def test_groups_share_the_tiles_that_are_left(hopper, monkeypatch, family, tokens, format, dtype, m, k, n):
    """Three groups take a tile each, and then a piece of the fourth. The last tokens overlap the first."""
    tile = next(each for each in tiling.FAMILIES[family].tiles if (each.tokens, each.bands) == (tokens, 4))
    *_, shared = tiling.tilings(tile._replace(fill=1), 3, (m, n, k), units=3)
    assert (shared.tiles, shared.whole) == (4, 3)
    monkeypatch.setattr(prompts, "fastest", lambda *_: shared)
    operands = {"x": Random((m, k), dtype), "out": Random((m, n), dtype), "bias": Random(n)}
    case = Case(**operands, weights=RandomWeights(format, (n, k)), alpha=0.5, beta=-1.0, activation="silu")
    assert is_right(hopper, case, family)


@pytest.mark.parametrize("largest", [5e4, 4e5])
def test_weights_stay_finite_even_past_the_range_of_float16(hopper, largest):
    weights = quantize(largest * np.linspace(-1, 1, 4 * 32).reshape(4, 32), group_size=32)
    assert is_right(hopper, Case(x=Random((9, 32), np.float16, -1e-3, 1e-3), weights=weights), "panels")


def test_the_exact_mma_takes_eight_bit_codes_as_bfloat16(rt):
    case = Case(x=Random((2, 64), BFLOAT), weights=RandomWeights("q8_0", (9, 64)), out=Random((2, 9)))
    assert is_right(rt, case, "mma_2")


def test_slabs_fill_the_result_side_by_side(rt, monkeypatch):
    monkeypatch.setattr(prompts, "_SLAB_BYTES", 1)
    operands = {"x": Random((3, 40)), "out": Random((3, 300)), "bias": Random(300)}
    assert is_right(rt, Case(**operands, weights=RandomWeights("int4", (300, 40)), beta=2.0), "slabs")


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT])
def test_a_float32_result_admits_rounded_weights_only_with_fast_accumulate(dtype):
    values = Case(
        x=Random((4, 64), dtype), weights=RandomWeights("int4", (8, 64)), out=Random((4, 8))
    ).values()
    result = (
        values["x"].astype(np.float32) @ values["weights"].dequantize().astype(dtype).astype(np.float32).T
    )
    assert qmatmul.judge(result, values)
    assert qmatmul.judge(result, values | {"fast_accumulate": True}) is None


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT])
def test_the_wider_bound_rejects_a_narrow_accumulator_and_a_dropped_row(dtype):
    values = Case(x=Random((4, 4096), dtype, low=0.5), weights=quantize(np.full((8, 4096), 0.3))).values()
    terms = values["x"].astype(np.float32)[:, None] * values["weights"].dequantize()
    steps = terms.reshape(4, 8, -1, 16).sum(axis=-1)
    right = steps.sum(axis=-1).astype(dtype)
    assert qmatmul.judge(right, values) is None
    assert qmatmul.judge(np.cumsum(steps.astype(dtype), axis=-1)[..., -1], values)
    assert qmatmul.judge(right * (np.arange(8) < 7).astype(dtype), values)
