import numpy as np
import pytest

import gpurt
import gpurt_kernels as ops
from gpurt import Case, Random
from tests.kernels.layers import fault, fault_in_place


@pytest.mark.parametrize(
    ("op", "case", "target"),
    [
        (ops.add, Case(x=Random((40, 35)), y=Random(35)), "x"),
        (ops.multiply, Case(x=Random(()), y=Random(1400, np.float16)), "y"),
        (ops.swiglu, Case(gate=Random(1403), up=Random(1403)), "up"),
        (ops.scale, Case(x=Random(1403), alpha=3), "x"),
        (ops.gelu, Case(x=Random(1403)), "x"),
    ],
)
def test_out_may_be_an_input(rt, op, case, target):
    assert not fault_in_place(rt, op, case, target)


def test_any_two_shapes_broadcast_as_in_numpy(rt):
    generator = np.random.default_rng(0)
    for _ in range(40):
        shape = generator.choice([1, 2, 3, 8], generator.integers(6))
        x, y = (np.where(generator.random(len(shape)) < 0.4, 1, shape)[generator.integers(2) :] for _ in "xy")
        assert not fault(rt, ops.add, Case(x=Random(tuple(x)), y=Random(tuple(y)))), (x, y)


def test_broadcasting_may_alternate_any_number_of_times(rt):
    assert not fault(rt, ops.add, Case(x=Random((2, 1) * 4 + (2,)), y=Random((1, 2) * 4 + (1,))))
    assert not fault(rt, ops.add, Case(x=Random((2, 1) * 5), y=Random((1, 2) * 5)))


def test_a_float32_input_is_not_narrowed_for_a_float16_out(rt):
    x, y = rt.upload(np.float32([100_000.5])), rt.upload(np.float32([-100_000]))
    assert ops.add(x, y, out=rt.empty(1, np.float16)).read() == 0.5


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda f, i: ops.add(f, f[:3]), r"shapes \(4,\) and \(3,\) do not broadcast"),
        (lambda f, i: ops.add(f, i), r"do not mix \(x float32, y int32\)"),
        (lambda f, i: ops.add(f, f[:1], out=f), "out overlaps y"),
        (lambda f, i: ops.gelu(i), "x holds int32"),
        (lambda f, i: ops.gelu(f, "tanh"), "must be true or false"),
        (lambda f, i: ops.scale(i, 0.5), "must be a whole number"),
        (lambda f, i: ops.scale(i, 2**31), "that fits in int32"),
        (lambda f, i: ops.scale(f, "2"), "must be a number"),
        (lambda f, i: ops.cast(f, np.complex64), "must hold floats, integers or bool"),
        (lambda f, i: ops.cast(f, "half,("), "is not a numpy type"),
        (lambda f, i: ops.cast(f, "no such type"), "is not a numpy type"),
        (lambda f, i: ops.cast(f, np.float16, out=i), "out holds int32, but dtype is float16"),
    ],
)
def test_bad_arguments_are_refused(rt, call, complaint):
    with pytest.raises(gpurt.ArgumentError, match=complaint):
        call(rt.zeros(4), rt.zeros(4, np.int32))


def test_one_operand_of_swiglu_must_have_two_halves_and_stay_whole(rt):
    x = rt.zeros(6)
    for odd in (x[:5], x[0]):
        with pytest.raises(gpurt.ArgumentError, match="its last axis must be even"):
            ops.swiglu(odd)
    with pytest.raises(gpurt.ArgumentError, match="out overlaps gate"):
        ops.swiglu(x, out=x[:3])


def test_gelu_keeps_its_bound_all_along_its_fitted_range(driver):
    assert not fault(driver, ops.gelu, Case(x=np.linspace(-16, 8, 50_001, dtype=np.float32)))
