import dataclasses

import numpy as np
import pytest

import gpurt
import gpurt_kernels as ops
from gpurt import Case, Random
from gpurt.ops.variant import hooked
from gpurt_kernels._generators import reducing
from gpurt_reference import ReferenceRuntime
from tests.kernels.layers import cases_of, fault, mutated


@pytest.mark.parametrize("variant", [variant.name for variant in ops.dot.variants])
def test_halves_are_summed_in_float32(driver, variant):
    def dot(x, y):
        return ops.dot(driver.upload(np.float16(x)), driver.upload(np.float16(y)), variant=variant).read()

    assert dot([1] * 4096, [1] * 4096) == 4096
    assert dot([256, 256], [256, -256]) == 0


@pytest.mark.parametrize("variant", [variant.name for variant in ops.sum.variants])
@pytest.mark.parametrize("axis", [None, 0])
def test_every_run_gives_the_same_bits_at_any_alignment(driver, variant, axis):
    x = Random((3001, 41)).generate(np.random.default_rng(0))
    shifted = driver.empty(x.size + 1)[1:].reshape(x.shape)
    shifted.write(x)
    runs = [ops.sum(each, axis, variant=variant).read() for each in [driver.upload(x), shifted] * 4]
    assert len({run.tobytes() for run in runs}) == 1


@pytest.mark.parametrize("width", [4, 8, 16, 32, 64, 128])
def test_no_sub_group_width_is_assumed(width):
    x = np.arange(3000, dtype=np.float32) % 1999
    with gpurt.open("reference") as default:
        device = dataclasses.replace(default.device, sub_group_sizes=(width,))
    with ReferenceRuntime(device) as runtime:
        assert ops.sum(runtime.upload(x), variant="portable").read() == x.sum(dtype=np.float64)
        assert ops.argmax(runtime.upload(x), variant="portable").read() == 1998
        assert not fault(runtime, ops.softmax, Case(x=Random(3000)), variant="portable")


STEP = "combined(total, combined(combined(four[0], four[1]), combined(four[2], four[3])))"
COLUMN_STEP = "combined(totals[turn], terms)"


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    ("op", "old", "new"),
    [
        pytest.param(ops.dot, STEP, f"TO_HALF({STEP})", id="dot in half"),
        pytest.param(ops.sum, STEP, f"TO_HALF({STEP})", id="sum in half"),
        pytest.param(ops.sum, COLUMN_STEP, f"TO_HALF({COLUMN_STEP})", id="columns in half"),
        pytest.param(ops.dot, "(matrix + 1) * size)", "(matrix + 1) * size - (size > 99))", id="short dot"),
        pytest.param(ops.sum, "line < end;", "line < end - (by_rows ? 0 : width);", id="dropped row"),
    ],
)
def test_the_cases_reject_a_mutant(rt, monkeypatch, tmp_path, op, old, new, dtype):
    monkeypatch.setattr(reducing, "_SERIAL", mutated(reducing._SERIAL, tmp_path, old, new))
    assert any(fault(rt, op, case, variant="serial") for case in cases_of(op, dtype))


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda x: ops.dot(x, x), "must be vectors of one length"),
        (lambda x: ops.dot(x[0], x[1][:2]), "must be vectors of one length"),
        (lambda x: ops.sum(x, 2), "no axis 2 in a buffer of 2 axes"),
        (lambda x: ops.sum(x, (0, 0)), "each axis only once"),
        (lambda x: ops.sum(x, variant="fastest"), "no variant is called"),
        (lambda x: ops.argmax(x[0][:0]), "needs a last axis"),
        (lambda x: ops.argmax(x[0][0]), "needs a last axis"),
    ],
)
def test_bad_arguments_are_refused(rt, call, complaint):
    with pytest.raises(gpurt.ArgumentError, match=complaint):
        call(rt.zeros((2, 4)))


def test_a_single_value_may_go_to_a_vector_of_one(rt):
    x, token, total = rt.upload(np.float32([1, 5, 2])), rt.empty(1, np.int32), rt.empty(1)
    assert ops.argmax(x, out=token).read().tolist() == [1]
    assert ops.sum(x, out=total).read().tolist() == [8]
    assert ops.dot(x, x, out=total).read().tolist() == [30]
    with pytest.raises(gpurt.ArgumentError, match="out has shape"):
        ops.sum(x, out=rt.empty(2))


def test_each_reduction_is_tuned_under_its_own_name(rt):
    x, questions = rt.zeros(8), []
    with hooked(questions.append):
        ops.dot(x, x)
        ops.sum(x)
        ops.argmax(x)
    assert [question.tuned for question in questions] == [(name, "any") for name in ("dot", "sum", "argmax")]
