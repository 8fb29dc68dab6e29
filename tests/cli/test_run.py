import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from tests.command import in_new_process
from tests.kernels.weights.models import write_model

BLUR = "run blur.cl:blur src=a.npy dst=zeros:float32:48x32 w=32"
ECHO = """
typedef struct { int i; float f; } pair;
kernel void echo(global float *out, global const int *ints, global float *none, local float *scratch,
                 float2 v, long n, pair p)
{
    scratch[0] = v.y;
    out[0] = v.x; out[1] = scratch[0]; out[2] = n; out[3] = none == 0; out[4] = ints[1]; out[5] = p.f;
    printf("hello %d\\n", p.i);
}
"""


def product():
    return np.load("a.npy") @ np.load("b.npy")


def test_gemm_multiplies_two_files(cli, driver_spec):
    outcome = cli(f"run gemm a=a.npy b=b.npy --save out=c.npy --runtime {driver_spec}")
    assert (outcome.status, outcome.err) == (0, "")
    np.testing.assert_array_equal(np.load("c.npy"), product(), strict=True)


def test_an_operation_takes_flags_numbers_and_keys(cli):
    np.savez("m.npz", left=np.load("a.npy").T.copy(), old=np.ones((48, 40), "f"))
    outcome = cli("run gemm a=m.npz:left b=b.npy trans_a=true alpha=2 beta=-1 out=m.npz:old --save out=c.csv")
    assert outcome.status == 0
    assert np.array_equal(np.loadtxt("c.csv", delimiter=","), 2 * product() - 1)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (np.asfortranarray, "Fortran"),
        (lambda a: a.astype(">f4"), "big-endian"),
        (np.float64, "float64 to float32"),
    ],
)
def test_a_converted_file_gives_the_same_result_and_one_line(cli, change, said):
    np.save("other.npy", change(np.load("a.npy")))
    outcome = cli("run gemm a=other.npy b=b.npy --save out=c.npy")
    assert said in outcome.err
    assert outcome.err.count("\n") == 1
    assert np.array_equal(np.load("c.npy"), product())


def test_a_table_of_one_row_or_column_is_a_matrix_to_gemm(cli):
    Path("row.csv").write_text("1,2,3\n")
    Path("column.txt").write_text("4\n5\n6\n")
    assert "[[32.]]" in cli("run gemm a=row.csv b=column.txt").out


def test_a_table_of_whole_numbers_stays_so_unless_it_meets_fractions(cli):
    Path("whole.csv").write_text("1\n2\n")
    Path("halves.csv").write_text("0.5\n2.5\n")
    for y, result in (("halves.csv", "[ 0.5 -0.5]"), ("0.5", "[0.5 1.5]"), ("whole.csv", "[0 0]")):
        assert result in cli(f"run subtract x=whole.csv y={y} --runtime reference").out


def test_a_table_of_ones_and_zeros_is_a_mask_that_hides(cli):
    Path("mask.csv").write_text("0,1\n")
    np.save("v.npy", np.float32([3, 7]).reshape(2, 1, 1))
    arguments = "q=zeros:float32:1x1x1 k=v.npy v=v.npy mask=mask.csv"
    assert "[[[7.]]]" in cli(f"run attention {arguments} --runtime reference").out


def test_every_kind_of_value_reaches_a_kernel_and_json_stays_one_document(cli, driver_spec):
    Path("echo.cl").write_text(ECHO)
    Path("ints.csv").write_text("7,8\n")
    np.save("p.npy", np.array((3, 0.25), "i4,f4"))
    outcome = in_new_process(
        "run echo.cl out=empty:float:6 ints=ints.csv none=null scratch=local:4 v=1.5,-2 n=0x10 p=p.npy "
        f"--global 1 --save out=o.npz --save ints=o.npz:kept --json --runtime {driver_spec}"
    )
    assert outcome.json["outputs"]["out"] == {"dtype": "float32", "shape": [6], "saved": "o.npz"}
    assert outcome.err == "hello 3\n"
    with np.load("o.npz") as saved:
        assert (saved["out"].tolist(), saved["kept"].tolist()) == ([1.5, -2, 16, 1, 8, 0.25], [7, 8])


@pytest.mark.parametrize(
    "grid",
    ["--global 32,48 --local 16,8", "--groups 2,6 --local 16,8", "--global 48x32 --local 8,16 --order zyx"],
)
def test_a_grid_may_be_given_in_any_convention(cli, grid):
    padded = np.pad(np.load("a.npy"), ((0, 0), (1, 1)), "edge").astype(float)
    np.save("want.npy", (padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]) / 3)
    outcome = cli(f"{BLUR} {grid} --expect dst=want.npy")
    assert (outcome.status, outcome.out.splitlines()[-1]) == (0, "dst matches want.npy")


def test_a_mismatch_exits_1_with_the_first_element(cli):
    want = product()
    want[2, 3] += 0.5
    np.save("want.npy", want)
    outcome = cli("run gemm a=a.npy b=b.npy --expect out=want.npy --json")
    assert (outcome.status, outcome.json["mismatches"]["out"]["index"]) == (1, [2, 3])
    assert cli("run gemm a=a.npy b=b.npy --expect out=want.npy --atol 0.5").status == 0


def test_random_values_follow_the_seed_and_the_range(cli):
    def drawn(seed):
        cli(
            f"run blur.cl src=random:float32:8:2:3 dst=zeros:float32:8 w=8 --global 8 "
            f"--seed {seed} --save src=s.npy"
        )
        return np.load("s.npy").tolist()

    assert drawn(1) == drawn(1) != drawn(2)
    assert all(2 <= value <= 3 for value in drawn(3))


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("run gemm a=a.npy b=a.npy", 2, "inner sizes 32 and 48"),
        ("run gemm a=a.npy", 2, "missing b=VALUE"),
        ("run gemm a=a.npy b=b.npy c=1", 2, "no parameter 'c'"),
        ("run gemm a=a.npy a=b.npy", 2, "given twice"),
        ("run gemm a.npy b.npy", 2, "NAME=VALUE"),
        ("run gemm a=nope.npy b=b.npy", 2, "nope.npy: No such file"),
        ("run gemm a=cut.npy b=b.npy", 2, "cut.npy: it is cut short"),
        ("run gemm a=huge.npy b=b.npy", 2, "1e+300, does not fit"),
        ("run gemm a=zeros:float33:4 b=b.npy", 2, "not a numpy type"),
        ("run gemm a=zeros:float32 b=b.npy", 2, "zeros:DTYPE:SHAPE"),
        ("run gemm a=empty:float32:9999999x9999999 b=b.npy", 2, "holds at most"),
        ("run gemm a=a.npy b=b.npy --global 4", 2, "takes no grid"),
        ("run gemm a=a.npy b=b.npy --save x=x.npy", 2, "no buffer 'x'"),
        ("run gemm a=a.npy b=b.npy --save a=no/x.npy", 2, "does not exist"),
        ("run gemm a=a.npy b=b.npy --save a=x.gif", 2, "suffix"),
        ("run gemm a=a.npy b=b.npy --expect out=a.npy", 2, "has shape (48, 40)"),
        ("run gemm a=a.npy b=b.npy --runtime metal", 3, "no runtime called 'metal'"),
        ("run gem a=a.npy", 2, "no operation is called 'gem'"),
        (BLUR, 2, "exactly one of --global"),
        (f"{BLUR} --groups 2", 2, "needs --local"),
        (f"{BLUR} --global a", 2, "whole numbers"),
        (f"{BLUR}.5 --global 32", 2, "32.5 is not a whole number"),
        (f"{BLUR}x --global 32", 2, "give a number"),
        (f"{BLUR} --global 100 --local 64", 1, "no multiple"),
        (f"{BLUR} --global 32 -D max=(", 1, "blur.cl:5"),
        (f"{BLUR} --global 32,49 --runtime reference", 1, "out-of-bounds"),
        ("run blur.cl:sharpen --global 1", 2, "it has blur"),
        ("run none.cl:k --global 1", 2, "none.cl: No such file"),
    ],
)
def test_bad_input_gets_a_message_and_touches_no_file(cli, line, status, said):
    Path("cut.npy").write_bytes(Path("a.npy").read_bytes()[:-4])
    np.save("huge.npy", np.full((1, 32), 1e300))
    Path("kept.npy").write_bytes(b"old")
    before = sorted(Path().iterdir())
    outcome = cli(f"{line} --save {'dst' if '.cl' in line else 'out'}=kept.npy --json")
    assert (outcome.status, outcome.json["ok"]) == (status, False)
    assert said in outcome.err
    assert (Path("kept.npy").read_bytes(), sorted(Path().iterdir())) == (b"old", before)


def test_progress_shows_on_a_terminal(cli):
    master, terminal = pty.openpty()
    command = [sys.executable, "-m", "gpurt", "run", "gemm", "a=a.npy", "b=b.npy"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(master, 4096):
                shown += chunk
    os.close(master)
    assert b"running gemm" in shown


def test_saving_never_loses_an_archives_other_arrays(cli):
    np.savez("data.npz", a=np.load("a.npy"), b=np.load("b.npy"))
    outcome = cli("run gemm a=data.npz:a b=data.npz:b --save out=data.npz:c")
    assert (outcome.status, "would lose its 'a'" in outcome.err) == (2, True)
    assert [cli("run gemm a=data.npz:a b=data.npz:b --save out=c.npz").status for _ in range(2)] == [0, 0]


def test_a_mismatch_saves_nothing_and_a_sentinel_hides_none(cli):
    Path("k.cl").write_text("kernel void k(global float *x) { x[0] = -1e30f; x[1] = 1; x[2] = 2.01f; }")
    np.save("want.npy", np.float32([-1e30, 1, 2]))
    assert cli("run k.cl x=empty:float32:3 --global 1 --expect x=want.npy --save x=x.npy").status == 1
    assert not Path("x.npy").exists()


def test_defines_mean_what_they_do_in_python_and_a_struct_takes_numbers(cli):
    Path("k.cl").write_text(
        "typedef struct { int i; float f; } pair;\n"
        "kernel void k(global float *x, pair p) { x[0] = sizeof(HALF); x[1] = ON + SUM + p.i + p.f; }"
    )
    outcome = cli("run k.cl x=empty:float32:2 p=100,0.5 --global 1 -D HALF=0.5 -D ON -D 'SUM=10 + 20'")
    assert "[  4.  131.5]" in outcome.out


@pytest.mark.parametrize(("redirect", "status"), [(">&-", 0), ("2>&-", 0), (">/dev/full", 2)])
def test_odd_standard_streams_give_no_traceback(cli, redirect, status):
    line = f"'{sys.executable}' -m gpurt run gemm a=a.npy b=b.npy {redirect}"
    process = subprocess.run(line, shell=True, capture_output=True, text=True, check=False)
    assert (process.returncode, "Traceback" in process.stderr) == (status, False)


def test_one_value_serves_where_an_operation_takes_several(cli):
    assert "out: float32 (48, 32)" in cli("run concat buffers=a.npy axis=0").out
    assert "out: float32 (96, 32)" in cli("run concat buffers=a.npy,a.npy axis=0").out
    assert "out: float32 (3,)" in cli("run transpose x=zeros:float32:3 axes=0").out


def test_weights_come_from_a_file_and_a_plain_table_need_not(cli):
    assert "gpurt quantize" in cli("run qmatmul x=a.npy weights=random:float32:8x32").err
    assert cli("run embedding table=random:float32:8x32 ids=zeros:int32:2").status == 0


def test_a_trace_is_written_and_its_table_keeps_out_of_the_json(cli):
    outcome = cli(f"{BLUR} --global 32,48 --trace trace.json --json")
    assert outcome.json["ok"]
    assert outcome.err.splitlines()[1].split()[:2] == ["blur", "1"]
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert {event.get("cat") for event in events} == {None, "build", "copy", "kernel"}


def test_a_gguf_tensor_is_an_input_like_any_other_and_a_checkpoint_is_named(cli):
    write_model("m.gguf", {"w": np.float32([1, 2, 4]), "v": np.float32([0])})
    assert "7." in cli("run sum x=m.gguf:w --runtime reference").out
    Path("m.pt").write_bytes(b"\x80\x04")
    assert "PyTorch checkpoint" in cli("run sum x=m.pt:w --runtime reference").err


def test_a_tables_note_reaches_the_runners_user(cli):
    Path("x.csv").write_text("1,5\n2,25\n")
    outcome = cli("run sum x=x.csv --runtime reference --json")
    assert outcome.json["ok"]
    assert outcome.err.startswith("note: x.csv: line 1: '1,5' is read as 2 numbers")


def test_a_file_keeps_its_type_unless_the_operation_lists_fewer(cli):
    np.save("x.npy", np.float64([0.1, -1]))
    outcome = cli("run maximum x=x.npy y=0 --save out=y.npy --runtime reference")
    assert (outcome.status, outcome.err) == (0, "")
    np.testing.assert_array_equal(np.load("y.npy"), np.float64([0.1, 0]), strict=True)
    assert "float64 to float32" in cli("run scale x=x.npy alpha=2 --runtime reference").err
