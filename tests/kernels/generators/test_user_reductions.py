import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpurt
import gpurt_kernels as ops
from tests.kernels.generators import drawing

DISTANCE = ops.reduction("a + b", identity=0, map="fabs(x - y)")


def test_any_axes_of_any_views_are_reduced_by_one_program(rt):
    generator = np.random.default_rng(0)
    DISTANCE(x=rt.zeros(1), y=rt.zeros(1))
    rt.zeros((2, 2)).T.read()  # Reading a view builds the core's kernel for that.
    builds = rt.stats.builds
    for turn in range(600 if drawing.FULL else 24):
        shape = drawing.shape(generator, (1, 2, 3, 8, 33, 64, 301))
        (x, a), (y, b) = drawing.view(rt, generator, shape), drawing.broadcast_view(rt, generator, shape)
        axis = tuple(axis - len(shape) for axis in range(len(shape)) if generator.random() < 0.5)
        expected = abs(a - b).sum(axis, keepdims=turn % 2 > 0)
        out = drawing.view(rt, generator, expected.shape)[0] if turn % 3 else None
        result = DISTANCE(x=x, y=y, axis=axis, keepdims=turn % 2 > 0, out=out)
        assert_array_equal(result.read(), expected, strict=True)
    assert rt.stats.builds == builds


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((70_001,), 0),
        ((2, 40_008), 1),
        ((40_001, 3), 0),
        ((600, 259), 0),
        ((0, 3), 0),
        ((0, 3), 1),
        ((40, 0), 0),
    ],
)
def test_long_narrow_and_empty_axes_are_reduced(rt, shape, axis):
    x = np.random.default_rng(0).integers(-9, 9, shape).astype(np.float32)
    result = DISTANCE(x=rt.upload(x), y=rt.zeros(()), axis=axis)
    assert_array_equal(result.read(), abs(x).sum(axis), strict=True)


def test_a_long_sum_is_accurate_and_has_the_same_bits_at_any_alignment(cpu):
    x = np.random.default_rng(0).random((1_000_003, 3), np.float32)
    shifted = cpu.empty(x.size + 1)[1:].reshape(x.shape)
    shifted.write(x)
    for axis in (None, 0):
        runs = [ops.mean(each, axis).read() for each in [cpu.upload(x), shifted] * 2]
        assert len({run.tobytes() for run in runs}) == 1
        assert abs(runs[0] / x.mean(axis, np.float64) - 1).max() < 4 * np.finfo(np.float32).eps


@pytest.mark.parametrize(
    ("reduction", "x", "dtype", "expected"),
    [
        (("a + b", 0), np.ones(5000, np.float16), None, np.float16(5000)),
        (("a + b", 0), np.full(300, 255, np.uint8), None, np.int32(76_500)),
        (("a + b", 0), np.full(3, 2**31 - 1, np.int32), np.int64, np.int64(3 * (2**31 - 1))),
        (("a + b", 0, "x > 0"), np.float32([1, -1, 2]), np.int32, np.int32(2)),
        (("min(a, b)", math.inf), np.int8([127, 100, 101]), None, np.int8(100)),
        (("a && b", True), np.float32([0.5, 0.25]), bool, np.True_),
        (("a || b", False), np.array([False, True, False]), bool, np.True_),
        (("fmax(a, b)", -math.inf), np.float32([-3, -2]), None, np.float32(-2)),
    ],
)
def test_the_total_holds_the_terms_and_the_type_asked_for(rt, reduction, x, dtype, expected):
    assert_array_equal(ops.reduction(*reduction)(x=rt.upload(x), dtype=dtype).read(), expected, strict=True)


@pytest.mark.parametrize(
    ("attempt", "error", "complaint"),
    [
        (
            lambda x: ops.reduction("a + c", 0),
            gpurt.BuildError,
            "<combine>:1:5: combine may name only a and b",
        ),
        (lambda x: ops.reduction("a + b", 0, "x * axis"), gpurt.BuildError, "<map>:1:5: .* keyword axis="),
        (lambda x: ops.reduction("a | b", 0)(x=x), gpurt.BuildError, "<combine>:1:3: invalid operands"),
        (lambda x: ops.reduction("a + b", "0"), gpurt.ArgumentError, "identity is a str"),
        (lambda x: ops.reduction("a + b", 0.5)(x=x.view("i4")), gpurt.ArgumentError, "identity is 0.5"),
        (lambda x: DISTANCE(x=x, y=0, axis=(0, -2)), gpurt.ArgumentError, "each axis only once"),
        (lambda x: DISTANCE(x=x, y=0, axis=2), gpurt.ArgumentError, "no axis 2"),
        (lambda x: DISTANCE(x=x, y=0, axis=0, out=x[0]), gpurt.ArgumentError, "out overlaps x"),
        (lambda x: DISTANCE(x=1.0, y=0, out=x[0, 0]), gpurt.ArgumentError, "nothing to reduce"),
    ],
)
def test_mistakes_are_refused(rt, attempt, error, complaint):
    with pytest.raises(error, match=complaint):
        attempt(rt.zeros((4, 4)))


@pytest.mark.parametrize(
    "generated", [ops.elementwise("1 / x"), ops.reduction("a + b", 0, "1 / x")], ids=repr
)
def test_the_traceback_of_a_fault_ends_at_the_users_call(generated):
    with gpurt.open("reference", check="all") as checker, pytest.raises(gpurt.KernelFault) as caught:
        generated(x=checker.zeros(3, np.int32))
    assert {str(entry.path) for entry in caught.traceback} == {__file__}
