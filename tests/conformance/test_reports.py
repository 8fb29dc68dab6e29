"""Reports: their stored form, their merging, known failures, and what the command makes of them."""

import errno
import json
import os
from html.parser import HTMLParser
from pathlib import Path
from unittest.mock import Mock
from xml.etree import ElementTree

import pytest

from gpurt_conformance.formats import junit
from gpurt_conformance.report import Absence, Cell, Column, Report, Status
from tests.command import in_process
from tests.conformance.runs import SAXPY, Run

HOSTILE = "<script>alert('&')</script> [bold] \x1b[31m\0"
COLUMN = Column("opencl:0 (Chip) on desk", "desk", "opencl:0", "Chip", "Platform", "1.0")
KNOWN = '[[failure]]\ncheck = "op/*/0"\ndevice = "chip"\nreason = "it drops stores"\nreproducer = "show.py"\n'


def report(*statuses, column=COLUMN, detail="", **more):
    cells = [
        Cell(f"op/v/float32/{i}", "op/v/float32", column.id, status, "Case()", detail, "gpurt conformance")
        for i, status in enumerate(statuses)
    ]
    return Report((column,), tuple(cells), **more)


@pytest.fixture
def merge(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(*reports, options=""):
        for number, each in enumerate(reports):
            Path(f"{number}.json").write_text(
                json.dumps(each.document()) if isinstance(each, Report) else each
            )
        names = " ".join(f"{number}.json" for number in range(len(reports)))
        return in_process(f"conformance --merge {names} {options}", capfd)

    return run


def test_a_stored_report_of_version_1_is_read():
    stored = Report.read(Path(__file__).with_name("report-1.json"))
    assert {cell.status for cell in stored.cells} == set(Status)
    assert stored.origins[0].launched == ("saxpy.cl:saxpy",)
    assert stored.absent == (Absence("desk", "cuda", "no driver", asked=True),)


def test_a_stored_report_of_version_1_keeps_every_fact_and_its_verdict_through_a_merge(merge):
    text = Path(__file__).with_name("report-1.json").read_text()
    stored, again = json.loads(text), merge(text, options="--json --html out.html --junit out.xml").json
    assert again.pop("verdict")["exit_status"] == stored.pop("verdict")["exit_status"]
    assert again == stored  # Keys may be added: then compare those of the sample, and leave it as it is.


@pytest.mark.parametrize(
    ("statuses", "exit_status"),
    [
        ([Status.PASS, Status.UNSUPPORTED, Status.KNOWN_FAILURE], 0),
        ([Status.PASS, Status.FAIL], 1),
        ([Status.PASS, Status.CRASH], 1),
        ([Status.PASS, Status.TIMEOUT], 1),
        ([Status.UNSUPPORTED], 1),
        ([], 1),
    ],
)
def test_a_run_is_green_only_if_something_ran_and_nothing_failed(merge, statuses, exit_status):
    assert merge(report(*statuses)).status == exit_status


def test_machines_become_columns_and_a_failure_is_never_merged_away(merge):
    elsewhere = Column("opencl:0 (Chip) on rack", "rack", "opencl:0", "Chip", "Platform", "1.0")
    reports = report(Status.FAIL), report(Status.PASS, Status.PASS), report(Status.PASS, column=elsewhere)
    for order in (reports, reports[::-1]):
        outcome = merge(*order)
        assert outcome.status == 1
        assert outcome.out.split("\n")[0].split() == ["desk", "opencl:0", "rack", "opencl:0"]
        assert " ".join(outcome.out.split("\n")[2].split()) == "op/v/float32 1 fail, 1 pass 1 pass"


def test_a_run_of_nothing_is_not_merged_away(merge):
    outcome = merge(report(Status.PASS), Report())
    assert outcome.status == 1
    assert "no case ran in 1.json" in outcome.out


def test_a_variant_with_only_known_failures_is_unproven(merge):
    outcome = merge(report(Status.KNOWN_FAILURE), options="--strict")
    assert outcome.status == 1
    assert "the variant 'v' of op passed on no device" in outcome.out


def test_a_file_that_cannot_be_written_costs_neither_the_json_nor_the_other_file(merge, monkeypatch):
    monkeypatch.setattr(junit, "render", Mock(side_effect=OSError(errno.ENOSPC, "no space")))
    outcome = merge(report(Status.PASS), options="--json --junit out.xml --html out.html")
    assert outcome.status == outcome.json["verdict"]["exit_status"] == 2
    assert outcome.json["verdict"]["problems"] == ["out.xml was not written: no space"]
    assert len(outcome.json["cells"]) == 1
    assert sorted(path.name for path in Path().iterdir()) == ["0.json", "out.html"]


def test_a_missing_runtime_stays_missing_in_a_merge(merge):
    lacking = report(Status.PASS, absent=(Absence("desk", "cuda", "no driver", asked=True),))
    assert merge(lacking, report(Status.PASS)).status == 3


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:-20], "not whole JSON"),
        (lambda text: "[" * 100_000, "not whole JSON"),
        (lambda text: "[]", "not a report"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "its version is 2"),
        (lambda text: text.replace('"pass"', '"fine"'), "'status' is missing or malformed"),
        (lambda text: text.replace("0.0", "9" * 400), "'seconds' is missing or malformed"),
        (lambda text: text.replace('"id": "', '"id": "other '), "which it lacks"),
    ],
)
def test_a_damaged_report_is_refused_by_name(merge, change, words):
    outcome = merge(change(json.dumps(report(Status.PASS).document())))
    assert outcome.status == 2
    assert outcome.err.startswith("error: 0.json: ")
    assert words in outcome.err


def test_a_known_failure_is_shown_with_its_reason_and_reported_when_it_passes(merge):
    Path("known.toml").write_text(KNOWN)
    Path("show.py").touch()
    excused = merge(report(Status.CRASH, Status.PASS), options="--known known.toml --strict")
    assert excused.status == 0
    assert "it drops stores (see show.py)" in excused.out
    assert merge(report(Status.FAIL, Status.FAIL), options="--known known.toml").status == 1
    cured = merge(report(Status.PASS), options="--known known.toml --strict")
    assert cured.status == 1
    assert "op/v/float32/0 passes on opencl:0" in cured.out


def test_a_known_failure_that_is_not_strict_may_pass(merge):
    Path("known.toml").write_text(KNOWN + "strict = false\n")
    Path("show.py").touch()
    for status, shown in (Status.PASS, "OK: 1 pass"), (Status.FAIL, "OK: 1 known failure"):
        outcome = merge(report(status), options="--known known.toml")
        assert (outcome.status, outcome.out.splitlines()[-1]) == (0, shown)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (KNOWN, "show.py is not a file"),
        (KNOWN.replace("reason", "#"), "needs a text"),
        (KNOWN + 'strict = "no"\n', "strict must be true or false"),
        ("[[", "not TOML"),
    ],
)
def test_a_known_failure_needs_a_reason_and_a_reproducer(merge, text, words):
    Path("known.toml").write_text(text)
    outcome = merge(report(Status.FAIL), options="--known known.toml")
    assert outcome.status == 2
    assert words in outcome.err


def test_junit_has_a_case_for_each_cell_and_each_problem(merge):
    merge(report(*Status, detail=HOSTILE, errors=("a worker was lost",)), options="--junit out.xml")
    root = ElementTree.parse("out.xml").getroot()
    counts = [root.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == ["8", "2", "2", "2"]
    assert root.find(".//failure").text.startswith("<script>alert('&')</script>")


def test_the_page_is_self_contained_and_keeps_a_drivers_text_as_text(merge):
    column = Column(HOSTILE, HOSTILE, HOSTILE, HOSTILE, HOSTILE, HOSTILE)
    outcome = merge(
        report(*Status, column=column, detail=HOSTILE, errors=(HOSTILE,)), options="--html out.html"
    )
    tags, attributes, texts = set(), [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, pairs: (tags.add(tag), attributes.extend(pairs))
    parser.handle_data = texts.append
    parser.feed(Path("out.html").read_text())
    assert not tags & {"script", "link", "img"}
    links = {value for name, value in attributes if name in ("href", "src")}
    assert links == {f"#{value}" for name, value in attributes if name == "id"} != set()
    assert "<script>alert('&')</script>" in "".join(texts)
    assert "[bold]" in outcome.out
    assert "\x1b" not in outcome.out


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("absent.py", "not a Python file"),
        ("report.json", "add --merge"),
        ("empty.py", "has no operation"),
        ("raises.py", "raises.py:2: importing it raised ZeroDivisionError"),
        ("--check nonesuch", "no check is called"),
        ("--html absent/page.html", "not a writable folder"),
        ("--html pipe", "a pipe or a device"),
        ("raises.py --html ./raises.py", "named twice"),
        ("--html out --junit out", "named twice"),
        ("-n many", "must be a number"),
        ("-n 5000", "must be a number up to"),
        ("-n 2 --tx popen", "don't mix"),
        ("--timeout 0", "positive"),
        ("--option svm", "NAME=VALUE"),
        ("--merge", "one or more reports"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(tmp_path, monkeypatch, capfd, line, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # So that what loading a file adds to the path is undone.
    os.mkfifo("pipe")
    Path("empty.py").touch()
    Path("raises.py").write_text("\n1 / 0")
    outcome = in_process(f"conformance {line}", capfd)
    assert outcome.status == 2
    assert words in outcome.err


def test_without_pytest_the_command_names_the_extra(python):
    code = "import sys; sys.modules['pytest'] = None; from gpurt.cli import main; main(['conformance'])"
    assert "gpurt[test]" in python(code, status=2).stderr


def test_what_a_users_file_prints_stays_out_of_the_json(tmp_path):
    (tmp_path / "loud.py").write_text("import os\nprint('one')\nos.write(1, b'two')\n1 / 0")
    run = Run(f"{tmp_path}/loud.py")
    assert (run.status, run.report["ok"]) == (2, False)
    assert "one" in run.text
    assert "two" in run.text


def test_selecting_nothing_or_a_missing_runtime_fails():
    assert Run(f"{SAXPY} -k nonesuch").status == 1
    run = Run(f"{SAXPY} --runtime nonesuch --runtime reference:default")
    assert (run.status, run.statuses()) == (3, ["pass"] * 3)


def test_a_flood_of_failures_on_one_device_does_not_hide_another_devices(merge):
    other = Column("reference:default on desk", "desk", "reference:default", "model", "gpurt", "numpy")
    outcome = merge(report(*[Status.FAIL] * 30), report(Status.CRASH, column=other))
    assert "crash: op/v/float32/0 on reference:default" in outcome.out
    assert "11 more failures are left out" in outcome.out
