"""The matrix runs the settings that users get, though no small case would choose them."""

import json
import re

import pytest

from tests.conformance.runs import Run

OPERATION = """
from pathlib import Path
import gpurt

def needs(parameters):
    return None if parameters["GROUP"] == 3 else {"work_group_size": parameters["GROUP"]}

STAGED = gpurt.Variant("staged", kinds=("gpu",), tunable={"GROUP": range(1, 16)}, derive=needs)
FOR_LARGE, FOR_SMALL = STAGED.at(GROUP=8), STAGED.at(GROUP=2)

def run(x, variant=None):
    shape, default = ("large", FOR_LARGE) if x.size > 1000 else ("small", FOR_SMALL)
    chosen = gpurt.Variant.choose([STAGED], x.runtime.device, variant, tuned=("copy", shape), default=default)
    out = x.runtime.empty(x.shape, x.dtype)
    kernel = x.runtime.build(Path(__file__).with_name("copy.cl"), chosen.parameters).kernel("copy")
    kernel.launch(gpurt.Grid.covering(x.size, local_size=chosen.work_group_size), x.size, x, out)
    return out

cases = [gpurt.Case(x=gpurt.Random(n)) for n in (0, 32, 37)]
copy = gpurt.Op("copy", run, lambda x: x, cases, variants=[STAGED])
"""
KERNEL = """
kernel void copy(int n, global const float *x, global float *out) {
    local int last;
    int i = get_global_id(0);
    if (GROUP == 8) last = i;
    if (i < n || (GROUP == 4 && i == n)) out[i] = x[i];
}
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "copy.cl").write_text(KERNEL)
    (tmp_path / "mine.py").write_text(OPERATION)
    key = dict.fromkeys(("runtime", "device", "platform", "driver", "shape_class", "digest"), "elsewhere")
    result = {"operation": "copy", "variant": "staged", "parameters": {"GROUP": 4}, "sources": []}
    results = [key | result | {"seconds": 1, "default_seconds": 2}]
    shipped = {"format": "gpurt tuning", "version": 1, "results": results}
    (tmp_path / "gpurt-tuning.json").write_text(json.dumps(shipped))
    return tmp_path / "mine.py"


def test_defaults_and_shipped_settings_run_under_the_checker(file):
    run = Run(f"{file} --runtime reference:default")
    cells = {cell["check"]: cell for cell in run.cells() if "ragged" in cell["check"]}
    assert {name: cell["status"] for name, cell in cells.items()} == {
        "copy/staged:GROUP=2/ragged/0": "pass",
        "copy/staged:GROUP=8/ragged/0": "fail",
        "copy/staged:GROUP=4/ragged/0": "fail",
    }
    assert "race" in cells["copy/staged:GROUP=8/ragged/0"]["detail"]
    assert "in Case(x=float32:37)" in cells["copy/staged:GROUP=4/ragged/0"]["detail"]
    assert run.statuses(check="copy/staged/") == ["pass"] * 3


def test_a_full_run_samples_the_rest_of_the_space(file):
    run = Run(f"{file} --runtime reference:default --full")
    groups = {int(each) for cell in run.cells() for each in re.findall(r"GROUP=(\d+)", cell["check"])}
    assert len(groups - {2, 4, 8}) == 8
    assert not groups & {1, 3}
