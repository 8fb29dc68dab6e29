"""Batch axes broadcast as in numpy, and cost no copy or launch of their own."""

import numpy as np
import pytest

import gpurt
from gpurt_kernels import gemm
from gpurt_kernels._gemm.batch import Axis, merged
from gpurt_kernels._gemm.problem import Problem
from tests.kernels.test_views import drawn, launches_of


@pytest.fixture(scope="module")
def rt():
    with gpurt.open("reference", check="all") as runtime:
        yield runtime


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((2, 1, 2, 1, 2), (2, 1, 3, 1)),
        ((3,), (2, 1)),
        ((2, 3), (2, 1)),
        ((1, 1), ()),
        ((2, 0), (1,)),
        ((), (2, 2)),
    ],
)
def test_any_batches_broadcast_in_one_launch(rt, a, b):
    x, y = drawn(rt, (*a, 3, 4)), drawn(rt, (*b, 4, 5))
    count, result = launches_of(gemm, x, y, variant="portable")
    assert np.array_equal(result, x.read() @ y.read())
    assert count <= 1


@pytest.mark.parametrize(
    ("variant", "dtype"), [("panels", "float16"), ("tiled", "float32"), ("packed", "float32")]
)
def test_heads_within_rows_are_read_in_place(rt, variant, dtype):
    q = drawn(rt, (2, 5, 2, 8), dtype).permute(0, 2, 1, 3)
    keys = drawn(rt, (2, 6, 3, 8), dtype)[:, :, 1:2].permute(0, 2, 3, 1)
    count, result = launches_of(gemm, q, keys, variant=variant)
    assert np.array_equal(result, q.read() @ keys.read())
    assert count == 1


def test_axes_merge_only_where_both_operands_step_evenly():
    assert merged((2, 3, 1, 4), (120, 40, 0, 10), (21, 7, 0, 0)) == [Axis(4, 10, 0), Axis(6, 40, 7)]


def test_matrices_that_share_b_are_stacked(rt):
    a, b = rt.empty((2, 4, 3, 8)), rt.empty((2, 1, 8, 5))
    assert Problem.checked(a, b, False, False, 1, 0, None).stacked().shape == (2, 12, 8, 5)
