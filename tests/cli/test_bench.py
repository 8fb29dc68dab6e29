import json
from pathlib import Path

import numpy as np
import pytest

import gpurt_kernels


def test_an_operation_is_checked_then_timed(cli, driver_spec):
    report = cli(f"bench gemm a=a.npy b=b.npy --repeat 3 --json --runtime {driver_spec}").json
    seconds = report["seconds"]
    assert (report["checked"], seconds["samples"]) == (True, 3)
    assert 0 < seconds["minimum"] <= seconds["median"]
    assert report["flops_per_second"] * seconds["median"] == pytest.approx(2 * 48 * 32 * 40)
    assert report["bytes_per_second"] * seconds["median"] == pytest.approx(4 * (48 * 32 + 32 * 40 + 48 * 40))


def test_a_wrong_result_is_not_timed(cli, monkeypatch):
    monkeypatch.setattr(gpurt_kernels.gemm, "definition", lambda a, b: np.ones((48, 40)))
    outcome = cli("bench gemm a=a.npy b=b.npy")
    assert (outcome.status, outcome.out) == (1, "")
    assert "wrong result" in outcome.err


def test_a_kernel_is_timed_with_the_arithmetic_that_it_is_said_to_do(cli):
    line = "bench blur.cl src=a.npy dst=empty:float32:48x32 w=32 --global 32,48 --repeat 2 --no-flush"
    assert "GFLOP/s" not in cli(line).out
    assert all(
        word in cli(f"{line} --flops 4608").out for word in ("median", "minimum", "spread", "GFLOP/s", "GB/s")
    )


def test_a_trace_holds_runs_of_its_own_and_not_the_timed_ones(cli):
    line = "bench blur.cl src=a.npy dst=empty:float32:48x32 w=32 --global 32,48 --repeat 7 --no-flush"
    assert cli(f"{line} --trace t.json --json").json["seconds"]["samples"] == 7
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    assert sum(event["name"] == "blur" for event in events) == 3


def test_with_no_arguments_an_operation_runs_one_of_its_cases(cli):
    assert cli("bench gemm --runtime reference --repeat 1 --warmup 0").out.startswith("gemm(a=float32:")
