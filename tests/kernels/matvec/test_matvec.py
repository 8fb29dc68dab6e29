"""What the conformance matrix does not ask of matvec."""

import numpy as np
import pytest

import gpurt
from gpurt import ArgumentError, Case, Random
from gpurt_kernels import matvec
from tests.kernels.products import MUTANTS, MUTATIONS, compiles_nothing, rejected

PROFILES = ["default", "nvidia", "amd", "intel", "adreno", "mali", "minimal"]


@pytest.fixture(scope="module")
def rt():
    with gpurt.open("reference:nvidia") as runtime:
        yield runtime


def matrices(values):
    return values["a"].T if values.get("trans") else values["a"], values["x"][:, None]


def operands(trans):
    return Case(
        a=Random((131, 264), np.float16), x=Random(131 if trans else 264, np.float16), trans=trans
    ).values()


def run(runtime, values, **more):
    return matvec(
        runtime.upload(values["a"]), runtime.upload(values["x"]), trans=values["trans"], **more
    ).read()


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_bound_admits_float32_sums(dtype):
    assert not rejected(matvec, dtype, matrices)


@pytest.mark.parametrize(("mutant", "dtype"), [each for each in MUTATIONS if each[0] != "no last column"])
def test_the_cases_reject_a_mutant(mutant, dtype):
    assert rejected(matvec, dtype, matrices, MUTANTS[mutant])


@pytest.mark.parametrize("profile", PROFILES)
def test_both_forms_are_right_under_every_profile(profile):
    with gpurt.open(f"reference:{profile}") as runtime:
        for values in map(operands, (False, True)):
            assert matvec.judge(run(runtime, values), values) is None


@pytest.mark.parametrize("variant", ["single_row", "multi_row:GROUP=64,ROWS=4"])
def test_a_group_may_have_one_row_or_more_than_are_left(rt, variant):
    values = operands(False)
    assert matvec.judge(run(rt, values, variant=variant), values) is None


def test_a_sum_past_the_last_whole_half_is_exact(driver):
    ones = driver.upload(np.ones(4096, np.float16))
    assert matvec(ones.reshape(1, 4096), ones).read() == [4096]
    assert matvec(ones.reshape(4096, 1), ones, trans=True).read() == [4096]


def test_a_graph_replays_both_launches_of_a_transposed_product(driver):
    values = operands(True)
    a, x = driver.upload(values["a"]), driver.zeros(131, np.float16)
    with driver.record() as graph:
        result = matvec(a, x, trans=True)
    graph.replay()
    x.write(values["x"])
    graph.replay()
    np.testing.assert_array_equal(result.read(), run(driver, values))
    assert matvec.judge(result.read(), values) is None


@pytest.mark.parametrize(
    ("a", "x", "more", "words"),
    [
        ((2, 3), (2,), {}, r"x must have shape \(3,\)"),
        ((2, 3), (3,), {"trans": True}, r"x must have shape \(2,\)"),
        ((2, 3), (3, 1), {}, "use gemm"),
        ((3,), (3,), {}, "must be a matrix"),
        ((2, 3), (3,), {"beta": 1}, "pass out="),
        ((2, 3), (3,), {"trans": "T"}, "true or false"),
    ],
)
def test_a_call_that_means_nothing_is_refused(rt, a, x, more, words):
    with pytest.raises(ArgumentError, match=words):
        matvec(rt.empty(a, np.float32), rt.empty(x, np.float32), **more)


def test_out_may_not_be_an_operand(rt):
    a, x = rt.zeros((3, 3), np.float32), rt.zeros(3, np.float32)
    for out, words in ((x, "overlaps x"), (a[1], "overlaps a")):
        with pytest.raises(ArgumentError, match=words):
            matvec(a, x, out=out)


def test_a_new_shape_compiles_nothing_inside_pocl(python, tmp_path):
    first = "[matvec(ones(0, 0), ones(0), trans=trans) for trans in (False, True)]"
    later = """for n, k in ((1, 1), (131, 77), (300_000, 3), (2, 2048)):
        assert (matvec(ones(n, k, skip=1), ones(k)).read() == k).all()
        assert (matvec(ones(k, n), ones(k, skip=1), trans=True).read() == k).all()"""
    python(compiles_nothing(first, later), POCL_CACHE_DIR=tmp_path, GPURT_CACHE_DIR=tmp_path)
