"""What becomes of a fault: severities, keeping going, counts, suppressions, and what a report tells."""

import dataclasses
import json
import traceback

import numpy as np
import pytest

import gpurt
import gpurt_kernels
from tests.reference.checks.faults import PAIRS, Pair
from tests.reference.checks.test_faults import run

GRID = gpurt.Grid(global_size=8, local_size=4)

MANY = """\
int ratio(int a, int b) { return a / b; }
int outer(int x) { int y = x - 3; return ratio(17, y); }
kernel void k(global int* out) {
    local int tile[4];
    int l = get_local_id(0), g = get_global_id(0), never;
    tile[l] = g;
    out[g] = tile[3 - l];
    out[g + 10] = outer(g);
    if (never) out[g] = 0;
}"""


def found(**options):
    with gpurt.open("reference", **options) as runtime:
        runtime.build(MANY).kernel("k").launch(GRID, runtime.zeros(16, np.int32))
    return runtime.findings


def test_keeping_going_gives_every_finding_of_a_launch():
    with pytest.warns(gpurt.KernelWarning) as issued:
        findings = found(keep_going=True)
    assert [(each.kind, each.severity, each.line, each.count, each.function) for each in findings] == [
        ("race", "error", 7, 8, "k"),
        ("out-of-bounds", "error", 8, 2, "k"),
        ("division-by-zero", "warning", 1, 1, "ratio"),
        ("uninitialized", "error", 9, 8, "k"),
    ]
    assert [(str(each.message), each.filename) for each in issued] == [(findings[2].message, __file__)]
    assert [
        gpurt.Finding(**json.loads(json.dumps(dataclasses.asdict(each)))) for each in findings
    ] == findings


def test_a_report_names_the_kernel_the_calls_and_the_values():
    (finding,) = found(check={"division-by-zero"}, keep_going=True)
    assert str(finding).splitlines() == [
        "<source>:1:34: division-by-zero: work-item 3 computes 17 / 0",
        "    1 | int ratio(int a, int b) { return a / b; }",
        "      |                                  ^",
        "<source>:8:5: note: work-item 3 stores the result to out[13]",
        "    8 |     out[g + 10] = outer(g);",
        "      |     ^",
        "note: in ratio, where a = 17, b = 0",
        "<source>:2:42: note: called from outer",
        "<source>:8:19: note: called from kernel k",
        "help: test the divisor first",
    ]
    assert (finding.severity, finding.kernel, finding.launch) == ("error", "k", 1)


@pytest.mark.parametrize(
    ("body", "values"),
    [
        ("out[g * s.size.x + s.pad] = 1;", "g = 4, s.size = (4, 2), s.pad = 1"),
        ("int n = g; twice(&n); if (g > 5) out[n + 4] = 1;", "n = 12"),
        ("s.pad = g - 2; int q = 8 / s.pad; s.pad = 5; out[g] = q;", "s.pad = 0"),
        ("struct { Shape a; } t; t.a.size = 1; out[t.a.pad] = 1;", "t.a.pad has no value"),
    ],
)
def test_a_report_shows_members_and_variables_whose_address_is_taken(body, values):
    source = f"""typedef struct {{ int2 size; int pad; }} Shape;
    void twice(int* n) {{ *n *= 2; }}
    kernel void k(global int* out) {{ int g = get_global_id(0); Shape s = {{(int2)(4, 2), 1}}; {body} }}"""
    with gpurt.open("reference", check="all", keep_going=True) as runtime:
        runtime.build(source).kernel("k").launch(GRID, runtime.zeros(16, np.int32))
    (finding,) = runtime.findings
    assert f"note: in kernel k, where {values}" in finding.message.splitlines()


def test_showing_a_member_leaves_the_access_at_fault_alone():
    source = """kernel void k(global int* out) {
        struct { int at; char bytes[12]; } s = {5};
        *(int*)((char*)&s + s.at) = 7;
        *(int*)((char*)&s + s.at - 4 + get_global_id(0) % 2) = 1;
        out[get_global_id(0)] = s.at + s.bytes[1];
    }"""
    with gpurt.open("reference", keep_going=True) as runtime:
        runtime.build(source).kernel("k").launch(gpurt.Grid(global_size=2), out := runtime.zeros(2, np.int32))
        assert out.read().tolist() == [5 + 0x100 + 7, 5 + 0x10000]
    assert {each.kind for each in runtime.findings} == {"misaligned"}


def test_a_place_has_one_entry_and_one_warning_however_often_it_is_met():
    source = "kernel void k(global int* p) { for (int i = 0; i < 5; i++) p[get_global_id(0)] = 1 / p[8]; }"
    with gpurt.open("reference") as runtime:
        kernel, data = runtime.build(source).kernel("k"), runtime.zeros(9, np.int32)
        with pytest.warns(gpurt.KernelWarning):
            kernel.launch(GRID, data)
        kernel.launch(GRID, data)
        assert [(each.count, each.launch) for each in runtime.findings] == [(80, 1)]
        with pytest.warns(gpurt.KernelWarning, match="2 / 0"):
            runtime.build(source.replace("1 /", "2 /")).kernel("k").launch(GRID, data)


def test_each_fault_of_the_first_kinds_gives_only_findings_of_its_kind():
    for pair in PAIRS:
        with gpurt.open("reference", check="all", keep_going=True, max_steps=300) as runtime:
            run(runtime, pair.source(faulty=True))
        assert {each.kind for each in runtime.findings} == {pair.kind}, pair.name


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (
            "out-of-bounds",
            "int x = in[g + 60];\nout[g] = 9 / x;\nif (x) out[g] = in[x - 1];\nout[g] = in[x - 1];",
        ),
        ("out-of-bounds", "int a[1] = {in[g + 60]};\nif (a[0] > 0 && g < 99)\nLOCAL;\nout[g] = a[0];"),
        ("out-of-bounds", "int i = g;\nwhile (in[i] != -1) i++;\nLOCAL;\nout[g] = i;"),
        ("uninitialized", "int x;\nfor (;;) { if (x) break; out[g]++; }"),
        ("uninitialized", "int x;\nout[g] = x;\nout[g + 32] = 9 / x;\nin[x - 1] = out[g];"),
        ("barrier-divergence", "if (l < 8)\nLOCAL;\nelse\nLOCAL;"),
        (
            "barrier-divergence",
            "local int t[16]; if (l > 7) return; t[l] = g;\nLOCAL;\nout[g] = t[15 - l];\nLOCAL;",
        ),
        ("race", "local int t[16]; for (int i = 0; i < 3; i++) {\nt[l] = i;\nout[g] = t[15 - l]; }"),
        (
            "overflow",
            "int x = INT_MAX - 9 + g;\nout[g] = x / 3;\nif (x > 0) out[g] = 1;\nout[g] = in[x % 8];",
        ),
        ("dangling", "int* p; { int far = 1000; p = &far; }\nout[*p] = 1;"),
        ("dangling", "int* p; { int never; p = &never; }\nout[g] = *p;"),
        (
            "bad-event",
            "local int t[16]; event_t e = 0; async_work_group_copy(t, in, 16, e);\n"
            "wait_group_events(1, &e);\nout[g] = t[l];",
        ),
    ],
)
def test_one_mistake_is_one_finding(kind, body):
    with gpurt.open("reference", check="all", keep_going=True) as runtime:
        run(runtime, Pair(kind, "", body).source(faulty=True))
    assert [each.kind for each in runtime.findings] == [kind]


def test_the_work_items_that_stay_in_bounds_do_their_work():
    with gpurt.open("reference", keep_going=True) as runtime:
        _, out = run(runtime, Pair("", "", "out[g + 40] = in[g - 4] + 1;").source(faulty=True))
    assert out[44:] == list(range(1, 21))


def test_a_hang_ends_its_launch_but_not_the_program():
    source = (
        "kernel void k(global int* p) { while (1) {} p[0] = 1; } kernel void use(global int* p) { p[0]++; }"
    )
    with gpurt.open("reference", check={"uninitialized"}, keep_going=True) as runtime:
        program, data = runtime.build(source), runtime.empty(1, np.int32)
        for name in ("k", "use"):
            program.kernel(name).launch(gpurt.Grid(global_size=1), data)
    assert [each.kind for each in runtime.findings] == ["hang"]


@pytest.mark.parametrize(
    ("check", "kind"), [("all", "race"), ({"overflow", "uninitialized"}, "uninitialized")]
)
def test_without_keep_going_the_first_error_is_raised(check, kind):
    with pytest.raises(gpurt.KernelFault) as caught:
        found(check=check)
    assert caught.value.kind == kind


@pytest.mark.parametrize("check", ["race", "everything", {"rase"}, set(), 1, None, [3]])
def test_any_other_check_is_refused(check):
    with pytest.raises(gpurt.ArgumentError, match=r"^check"):
        gpurt.open("reference", check=check)


@pytest.mark.parametrize("how", ["launch", "replay", "operation"])
def test_a_traceback_ends_at_the_users_call(reference, how):
    kernel, unwritten = reference.build(MANY).kernel("k"), reference.empty(16, np.int32)
    with reference.record() as graph:
        kernel.launch(GRID, unwritten)
    calls = {
        "launch": lambda: kernel.launch(GRID, unwritten),
        "replay": lambda: graph.replay(),
        "operation": lambda: gpurt_kernels.softmax(unwritten.view(np.float32)),
    }
    with pytest.raises(gpurt.KernelFault) as caught:
        calls[how]()
    assert {frame.filename for frame in traceback.extract_tb(caught.tb)} == {__file__}
    assert caught.value.__context__ is None or caught.value.__suppress_context__


@pytest.mark.parametrize(
    ("entry", "left"),
    [
        ('kind = "race"', 3),
        ('kind = "race"\nkernel = "other"', 4),
        ('function = "outer"', 3),
        ('function = "rat*"\nreason = "known"', 3),
        ('kernel = "k"', 0),
        ('file = "<source>"', 0),
        ('file = "source>"', 4),
    ],
)
def test_a_suppression_leaves_out_what_matches_all_its_keys(tmp_path, entry, left):
    (tmp_path / "known.toml").write_text(f"[[suppress]]\n{entry}\n")
    assert len(found(check="all", keep_going=bool(left), suppress=tmp_path / "known.toml")) == left


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (None, "No such file"),
        ("race", "must be TOML"),
        ('kind = "race"', r"\[\[suppress\]\]"),
        ("[[suppress]]", "entry 1 would match everything"),
        ('[[suppress]]\nkind = "rase"', "'rase'; the kinds are race"),
        ("[[suppress]]\nline = '3'", "'line'; the keys are"),
        ("[[suppress]]\nfile = 3", "must be a string"),
        ("[[suppress]]\nfile = ''", "file of entry 1 is empty"),
        pytest.param("a = " + "[" * 5000, "must be TOML", id="deep"),
        pytest.param("#" * (2 << 20), "at most 1 MiB", id="large"),
    ],
)
def test_a_bad_file_of_suppressions_is_refused(tmp_path, text, problem):
    if text is not None:
        (tmp_path / "known.toml").write_text(text)
    with pytest.raises(gpurt.ArgumentError, match=f"known.toml: .*{problem}"):
        gpurt.open("reference", suppress=tmp_path / "known.toml")
