"""A CPU takes sixteen elements at once, or eight, or a row's last few. No element may tell which it was."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpurt
import gpurt_kernels as ops

FLOATS = [gpurt.element_type(name).dtype for name in ("float32", "float16", "bfloat16")]
LENGTHS = [*range(1, 36), 63, 64, 65, 83]
EDGES = [0, -0.0, 1e-40, 0.3, -2.5, 20, -20, 88.7, 89, -87, -100, -103.9, -105, 6e4, np.inf, -np.inf, np.nan]


@pytest.fixture(scope="module")
def pocl():
    with gpurt.open("opencl:pocl") as runtime:
        yield runtime


def assert_meets_its_bound(op, result, **inputs):
    wrong = op.judge(result.read(), inputs)
    assert not wrong, wrong


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("op", [ops.exp, ops.gelu], ids=["exp", "gelu"])
def test_a_function_is_right_at_its_edges_in_every_component(pocl, op, dtype):
    x = np.resize(np.array(EDGES, dtype), 16 * len(EDGES) + 11)
    assert_meets_its_bound(op, op(pocl.upload(x)), x=x)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_fmin_and_fmax_pass_over_nan_with_an_operand_that_stands_still(pocl, dtype):
    between = ops.elementwise("fmax(fmin(x, y), -2.5f)")
    edges = np.array(EDGES, dtype)
    for n in LENGTHS:
        x, y = np.resize(edges, (len(edges), n)), edges[:, None]
        buffer = pocl.upload(x)
        between(x=buffer, y=pocl.upload(y), out=buffer)
        expected = np.fmax(np.fmin(x.astype(np.float32), y.astype(np.float32)), -2.5)
        assert_array_equal(buffer.read().astype(np.float32), expected)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", ["softmax", "layernorm"])
def test_a_row_of_any_length_uses_nothing_beside_it(pocl, name, dtype):
    op, random = getattr(ops, name), np.random.default_rng(0)
    for n in LENGTHS:
        shapes = {"x": (2, n)} | (dict.fromkeys(("weight", "bias"), n) if name == "layernorm" else {})
        inputs = {key: random.normal(size=shape).astype(dtype) for key, shape in shapes.items()}
        fenced = np.full((n + 32, 2), np.nan, dtype).ravel()
        fenced[1 : 2 * n + 1] = inputs["x"].ravel()
        whole = pocl.upload(fenced)
        rows = whole[1 : 2 * n + 1].reshape(2, n)
        op(rows, *(pocl.upload(each) for key, each in inputs.items() if key != "x"), out=rows)
        assert_meets_its_bound(op, rows, **inputs)
        assert np.isnan(np.delete(whole.read(), slice(1, 2 * n + 1)).astype(np.float32)).all()
