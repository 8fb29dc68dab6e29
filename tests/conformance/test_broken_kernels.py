"""The matrix catches each kind of broken kernel: on a driver, and on the reference."""

import pytest

from tests.conformance.runs import BROKEN, Run

# What the cell says on a driver, and on the reference. None where that runtime need not notice.
DETAILS = {
    "dropped_edge_tile": ("5 of 37 elements differ; [32] is nan", "never written, the first at [32]"),
    "trusts_fresh_memory": ("5 of 37 elements differ", "never written"),
    "one_past_the_end": ("the first at flat index 37", "out-of-bounds"),
    "one_before_the_start": ("the first at flat index -1", "out-of-bounds"),
    "overruns_freed_scratch": ("a write outside a float32 buffer", "out-of-bounds"),
    "all_nan": ("37 of 37 elements differ",) * 2,
    "slightly_off": ("1 of 37 elements differ; [7] is",) * 2,
    "skips_nan": ("expected nan", "never written"),
    "changes_its_input": ("the input 'x' changed in 37 elements",) * 2,
    "missing_barrier": (None, "race"),
    "assumes_alignment": (None, "misaligned"),
    "wrong_shape": ("has shape (1, 37)",) * 2,
    "narrow_result": ("the result holds float16",) * 2,
    "ignores_out": ("returned another buffer",) * 2,
    "returns_an_array": ("it must return a Buffer",) * 2,
    "has_no_cases": ("has no cases",) * 2,
}


@pytest.fixture(scope="module")
def run():
    return Run(f"{BROKEN / 'operations.py'} --runtime opencl --runtime reference:default")


@pytest.mark.parametrize("name", DETAILS)
def test_the_matrix_catches(run, name):
    for column, detail in zip(("opencl", "reference"), DETAILS[name], strict=True):
        [cell] = run.cells(column, f"{name}/")
        if detail is not None:
            assert cell["status"] == "fail"
            assert detail in cell["detail"]
    assert run.status == 1


def test_right_operations_pass_beside_them(run):
    assert run.statuses(check="right") == ["pass"] * 6


def test_a_failed_cell_shows_the_case_the_worst_element_its_bound_and_a_command(run):
    [cell] = run.cells("reference", "slightly_off/")
    assert " within " in cell["detail"]
    assert cell["command"].endswith("--runtime reference:default --check slightly_off/default/float32/0")
    assert f"  Case(x=float32:37)\n  {cell['detail']}\n  repeat: {cell['command']}\n" in run.text
