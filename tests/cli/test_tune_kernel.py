"""`gpurt tune FILE.cl`. One test searches on a driver; the others stop short of that."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import gpurt
from gpurt.cli import tune_kernel
from gpurt.cli.formulas import Formulas
from gpurt.cli.outputs import Outputs, Tolerance
from gpurt.cli.sweep import Sweep
from gpurt.cli.tunable import prepared
from gpurt.tuning.rejection import Rejected
from gpurt.tuning.search import Report
from gpurt.tuning.trial import Fixture, Trial
from gpurt.tuning.workloads import Workload

KERNEL = """
enum { fast, slow, wrong, lazy, overrun, racy };
kernel void twice(int n, global const float *x, global float *variant, local float *spare) {
    const int i = get_global_id(0);
    if (i >= n + (WAY == overrun) || (WAY == lazy && i == 7))
        return;
    float value = x[i % n];
    for (volatile int turn = 0; WAY == slow && turn < 200; turn++) {}
    spare[WAY == racy ? 0 : get_local_id(0)] = value;
    variant[i] = (WAY == wrong ? 3 : 2) * value;
}
"""
ARGUMENTS = "n=4000 x=x.npy variant=empty:float32:4000 spare=local:4*GROUP"
JOB = f"tune twice.cl {ARGUMENTS} -D GROUP=64 --groups ceil_div(n,GROUP) --local GROUP"
NO_OPTIONS = dict.fromkeys(["global_size", "num_groups", "local_size", "offset"]) | {
    "defines": {},
    "include_dirs": (),
    "flags": (),
    "seed": 0,
    "order": "xyz",
}


@pytest.fixture(autouse=True)
def files(cli):
    Path("twice.cl").write_text(KERNEL)
    x = np.arange(4000, dtype=np.float32)
    np.save("x.npy", x)
    np.save("right.npy", 2 * x)


def sweep_of(arguments, *tries, **options):
    return Sweep.parse("twice.cl", tuple(arguments.split()), tries, **NO_OPTIONS | options)


def test_the_search_reports_each_failure_and_ends_with_a_command_that_runs(cli, tuning_file):
    outcome = cli(f"{JOB} --try WAY=slow,wrong,unknown,fast --runtime opencl:pocl --budget 600 --timeout 120")
    *report, command = outcome.out.splitlines()
    assert outcome.status == 0
    assert "4 of 4 settings tried" in report[0]
    assert "skipped WAY=wrong (wrong): in 'variant'" in outcome.out
    assert any("WAY=unknown (build)" in line and "undeclared identifier" in line for line in report)
    assert report[-1].startswith("best: WAY=fast")
    assert not tuning_file.exists()
    assert "spare=local:256" in command
    assert cli(f"{command.removeprefix('gpurt ')} --expect variant=right.npy").status == 0


@pytest.mark.parametrize("rival", [1e-3, 3e-3])
def test_a_time_below_the_best_one_is_explained(capfd, rival):
    sweep = sweep_of(ARGUMENTS, "WAY=fast,slow", "GROUP=32", global_size="4000", local_size="GROUP")
    subject, _ = prepared(sweep, Outputs.parse((), ("variant=right.npy",), Tolerance(None, None)))
    first, second = "kernel:WAY=0,GROUP=0", "kernel:WAY=1,GROUP=0"
    times = {first: 2e-3, second: rival}
    with gpurt.open("reference") as runtime:
        report = Report(runtime.device, subject.name, "", [], first, 2, first, 2e-3, 2e-3, timed=times)
    tune_kernel._print(subject, SimpleNamespace(interrupted=False, reports=[report]), "right.npy")
    assert ("within the noise" in capfd.readouterr().out) == (rival < 2e-3)


@pytest.mark.parametrize("expect", [(), ("variant=right.npy",)], ids=["first setting", "file"])
def test_a_setting_is_judged_by_what_it_leaves(expect, tmp_path):
    ways = "WAY=unknown,fast,wrong,lazy" if expect else "WAY=fast,fast,slow,wrong,lazy"
    sweep = sweep_of(ARGUMENTS, ways, "GROUP=32", global_size="4000", local_size="GROUP")
    subject, given = prepared(sweep, Outputs.parse((), expect, Tolerance(None, None)))
    workload = Workload(subject, None, 0, tmp_path / "case")
    workload.keep_given(given)
    with gpurt.open("reference", check=False) as runtime:
        fixture = Fixture(workload, runtime)
        Trial(fixture, "kernel:WAY=1,GROUP=0").check(thoroughly=True)
        for place in (2, 3):
            with pytest.raises(Rejected, match="in 'variant'"):
                Trial(fixture, f"kernel:WAY={place},GROUP=0").check(thoroughly=False)


def test_the_grid_numbers_and_local_memory_follow_the_setting():
    sweep = sweep_of(
        "n=1000 per=EACH*2 x=EACH.npy part=local:4*EACH",
        "EACH=1,3",
        "local=8x2,16x4",
        "SCALE=0.5",
        global_size="round_up(n/EACH,16),ROWS",
        defines={"ROWS": "8", "ON": True},
        include_dirs=("my headers",),
    )
    assert sweep.command(sweep.setting({"EACH": 1, "local": 1}), "cuda:0") == (
        "gpurt run twice.cl n=1000 per=6 x=EACH.npy part=local:12 --runtime cuda:0 -I 'my headers' "
        "-D ROWS=8 -D ON=1 -D EACH=3 -D SCALE=0.5 --global 336,8 --local 16,4"
    )


def test_a_failed_build_is_summed_up_by_its_message_and_not_by_the_source():
    assert Rejected("build", "k.cl:2:2: too wide\n    2 | #error too wide").headline == "k.cl:2:2: too wide"


def test_expressions_are_whole_number_arithmetic():
    formulas = Formulas.parse("", "(n+T-1)/T*T, ceil_div(n,T), min(n%T,max(1,2)), 0x10", ["n", "T"])
    assert formulas.values({"n": 100, "T": 16}) == (112, 7, 2, 16)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--try WAY=racy,fast", 1, "the first setting, WAY=racy, fails under the checker"),
        ("--try WAY=overrun,fast", 1, "out-of-bounds"),
        ("--try WAY=lazy,fast", 1, "1 of the 4000 elements of 'variant' were never written"),
        ("--try WAY=unknown,fast", 1, "undeclared identifier"),
        ("--try WAY=fast", 2, "nothing to choose from"),
        ("--try WAY=fast,,slow", 2, "as in TILE=8,16"),
        ("--try WAY", 2, "not of the form"),
        ("--try GROUP=1,2", 2, "both -D and --try"),
        ("--try n=1,2", 2, "--try VALUE=1,2 n=VALUE"),
        ("--try local=8,16", 2, "leave out --local"),
        (" ".join(f"--try N{i}=1,2" for i in range(20)), 2, "the most is 100,000"),
        ("--try WAY=0,1 --save variant=o.npy", 2, "saves no buffer"),
        ("--try WAY=0,1 --expect y=right.npy", 2, "no buffer 'y'"),
        ("--try WAY=0,1 --expect variant=a.npy", 2, "has shape"),
        ("--try WAY=0,1 --groups TILE", 2, "'TILE' is no whole number"),
        ("--try WAY=0,1 --groups n/WAY", 2, "divides by zero"),
        ("--try WAY=0,1 --groups 9**9**9", 2, "is not allowed"),
        ("--try WAY=0,1 --groups 1.5", 2, "is not allowed"),
        ("--try WAY=0,1 --groups \"open('made','w')\"", 2, "is not allowed"),
        ("--try WAY=0,1 --groups 2+", 2, "no expression"),
        (f"--try WAY=0,1 --groups {'(' * 999}", 2, "200 characters at most"),
        ("--try WAY=0,1 gemm", 2, "tuned alone"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_is_explained_before_any_search(cli, options, status, message):
    outcome = cli(f"{JOB} {options}")
    assert (outcome.status, message in outcome.err) == (status, True), outcome.err


@pytest.mark.parametrize("line", ["gemm --try TILE=1,2", "gemm --local 64", "gemm --rtol 0"])
def test_an_operation_takes_no_option_of_a_kernel(cli, line):
    outcome = cli(f"tune {line}")
    assert (outcome.status, "FILE.cl" in outcome.err) == (2, True)
