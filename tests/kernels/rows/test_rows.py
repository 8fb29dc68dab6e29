import numpy as np
import pytest

import gpurt
import gpurt_kernels as ops
from gpurt import Case, Random
from gpurt_kernels._rows import launches
from tests.kernels.layers import cases_of, fault, fault_in_place, mutated

VECTORS = {ops.rmsnorm: ["weight"], ops.layernorm: ["weight", "bias"], ops.softmax: []}


def case_of(op, shape, dtype):
    return Case(x=Random(shape, dtype), **dict.fromkeys(VECTORS[op], Random(shape[-1], dtype)))


@pytest.mark.parametrize("op", VECTORS, ids=repr)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("shape", [(3, 1320), (35, 72), (3, 1321), (35, 71), (259, 2), (131, 5)], ids=str)
def test_out_may_be_x(rt, op, dtype, shape):
    assert not fault_in_place(rt, op, case_of(op, shape, dtype), "x")


@pytest.mark.parametrize("op", VECTORS, ids=repr)
@pytest.mark.parametrize("profile", ["nvidia", "amd", "mali", "minimal"])
def test_a_row_may_be_longer_than_the_largest_group_holds(op, profile):
    with gpurt.open(f"reference:{profile}") as runtime:
        n = 32 * runtime.device.max_work_group_size + 264
        assert not fault(runtime, op, case_of(op, (2, n), np.float32))


@pytest.mark.parametrize("op", [ops.rmsnorm, ops.layernorm], ids=repr)
@pytest.mark.parametrize("n", [72, 1320], ids=["teams", "a group a row"])
def test_rows_of_any_size_are_normalized_in_place(rt, op, n):
    sizes = [3.4e38, 1e19, 1, 1e-15, 1e-19, 1e-38, 1e-43]
    x = np.outer(sizes, np.random.default_rng(0).uniform(-1, 1, n)).astype(np.float32)
    case = Case(x=x, eps=0, **dict.fromkeys(VECTORS[op], Random(n)))
    assert not fault_in_place(rt, op, case, "x")


def in_half(step, sums):
    return step, f"{step}; {sums} = TO_HALF({sums})"


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    ("op", "old", "new"),
    [
        pytest.param(
            ops.rmsnorm, *in_half("squares[way] += centred * centred", "squares[way]"), id="squares in half"
        ),
        pytest.param(
            ops.layernorm, *in_half("sums[way] += READ(x, 0.0f) * scale", "sums[way]"), id="mean in half"
        ),
        pytest.param(
            ops.layernorm,
            *in_half("squares[way] += centred * centred", "squares[way]"),
            id="variance in half",
        ),
        pytest.param(ops.softmax, *in_half("sums += powers", "sums"), id="softmax in half"),
        *(
            pytest.param(
                op,
                "load_vector(p, column, count",
                "load_vector(p, column, n - column - (n > 99)",
                id=f"short {op.name}",
            )
            for op in VECTORS
        ),
    ],
)
def test_the_cases_reject_a_mutant(rt, monkeypatch, tmp_path, op, old, new, dtype):
    monkeypatch.setattr(launches, "_SERIAL", mutated(launches._SERIAL, tmp_path, old, new))
    assert any(fault(rt, op, case, variant="serial") for case in cases_of(op, dtype))


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda x: ops.rmsnorm(x, x), r"weight has shape \(2, 4\); it must be \(4,\)"),
        (lambda x: ops.layernorm(x, x[0], x[1][:3]), r"bias has shape \(3,\)"),
        (lambda x: ops.rmsnorm(x, x[0], -1), "eps is -1"),
        (lambda x: ops.rmsnorm(x, x[0], float("nan")), "eps is nan"),
        (lambda x: ops.rmsnorm(x, x[0], out=x), "out overlaps weight"),
        (lambda x: ops.softmax(x[0][0]), "needs a last axis"),
    ],
)
def test_bad_arguments_are_refused(rt, call, complaint):
    with pytest.raises(gpurt.ArgumentError, match=complaint):
        call(rt.zeros((2, 4)))
