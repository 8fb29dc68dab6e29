"""Modules are valid, and have the form that a GPU's compiler needs. GPURT_TEST_FULL=1 adds every built-in."""

import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from gpurt import UnsupportedError
from gpurt.backend.source import read_source
from gpurt.clc import spirv
from gpurt_conformance import contract
from tests.clc.cuda import collectives
from tests.clc.cuda import programs as shared
from tests.clc.front import effects
from tests.clc.front.overloads import OVERLOADS, kernel
from tests.clc.sources import source
from tests.clc.spirv import programs

WIDTHS = frozenset((16, 32, 64))
PHONE = spirv.Features()
CARD = spirv.Features(
    float16=True,
    float64=True,
    int64_atomics=True,
    explicit_layout=True,
    push_constant_bytes=256,
    preserves_denormals=WIDTHS,
    preserves_specials=WIDTHS,
    rounds_to_even=WIDTHS,
)
CONTRACT = sorted(Path(contract.__file__).parent.glob("*.cl"))
SOURCES = {
    "pointers on a phone": (programs.TEXT, PHONE),
    "pointers": (programs.TEXT, CARD),
    "copies": (effects.COPIES, replace(CARD, explicit_layout=False)),
    "collectives": (collectives.TEXT, CARD),
    "round NVIDIA's faults": (
        """kernel void k(global half *p, global int *n) {
            vstore_half_rtz((float)sub_group_reduce_max(n[0]), 0, p); }""",
        replace(CARD, breaks_reductions=True, undoes_rounding=True),
    ),
    "shared math": ("kernel void k(global float *p) { *p = sin(*p) + tan(*p) + tgamma(*p); }", PHONE),
    "fused": (
        "kernel void k(global float *p) { p[0] = fma(p[1], p[2], exp(p[3])); }",
        replace(PHONE, fused=WIDTHS),
    ),
    "printing": (shared.PRINTING, PHONE),
    **{path.name: (read_source(path), PHONE) for path in CONTRACT},
}
if os.environ.get("GPURT_TEST_FULL"):
    SOURCES["language"] = shared.LANGUAGE, CARD
    SOURCES |= {
        f"built-ins {n}": (kernel(OVERLOADS[n : n + 200]), CARD) for n in range(0, len(OVERLOADS), 200)
    }


def translated(text, features=CARD):
    return spirv.translate(source(text, features=features.names, options=("-cl-std=CL2.0",)), features)


@pytest.fixture(scope="module")
def tool():
    if not shutil.which("spirv-val"):
        pytest.skip("needs spirv-val and spirv-dis, from SPIRV-Tools")
    newest = ["spirv-as", "-o", os.devnull, "-"]
    if subprocess.run(newest, input=b"OpCapability FMAKHR", capture_output=True, check=False).returncode:
        pytest.skip("needs SPIRV-Tools that are new enough to know SPV_KHR_fma")

    def run(entry, *command):
        done = subprocess.run([*command, "-"], input=entry.code, capture_output=True, check=False)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
        return done.stdout.decode()

    return run


@pytest.fixture(scope="module")
def listing(tool):
    return lambda text, features=CARD: tool(translated(text, features).entries["k"], "spirv-dis")


@pytest.mark.parametrize("name", SOURCES)
def test_every_module_is_valid(name, tool):
    entries = translated(*SOURCES[name]).entries
    assert entries or name in ("cooperative.cl", "pipelines.cl")
    for entry in entries.values():
        tool(entry, "spirv-val", "--target-env", "vulkan1.2")


def test_a_phone_is_asked_for_no_optional_feature(listing):
    text = """kernel void k(global half *p, local char *q) {
        q[0] = vload_half(0, p); vstore_half_rtz(exp((float)q[1]), 1, p); }"""
    assert not re.search("Float16|Float64|Int64Atomics|OpExtension|OpExecutionMode", listing(text, PHONE))


def test_variables_that_are_only_indexed_stay_ordinary(listing):
    text = """kernel void k(global float *p, int n) {
        float sums[4][2] = {0}; struct { int a[3]; } s; local float tile[8][9];
        sums[n][1] += tile[n][n]; s.a[n]++; *p = sums[1][n] + s.a[0]; }"""
    found = listing(text, PHONE)
    variables = dict(re.findall(r"%(\w+) = OpVariable \S+ (\w+)", found))
    assert (variables["sums"], variables["s"], variables["tile"]) == ("Function", "Function", "Workgroup")
    assert "Private" not in variables.values()


def test_aligned_vectors_move_sixteen_bytes_at_a_time(listing):
    text = """kernel void k(global float8 *p, local uchar16 *q) {
        q[0] = as_uchar16(p[1].hi); p[0] = as_float4(q[1]).x; }"""
    found = listing(text)
    assert len(re.findall(r"OpStore .* Aligned\S* 16", found)) == 2
    assert set(re.findall(r"OpLoad %(\w+) .*NonPrivate", found)) == {"v4uint"}


@pytest.mark.parametrize(("memory", "ordered"), [("LOCAL", False), ("GLOBAL", True)])
def test_global_accesses_are_ordered_only_in_a_kernel_that_fences_them(memory, ordered, listing):
    found = listing(f"kernel void k(global int *p) {{ p[0] = 1; barrier(CLK_{memory}_MEM_FENCE); p[1]++; }}")
    assert found.count("NonPrivate") == 3 * ordered


@pytest.mark.parametrize(("limit", "loops"), [("64 / 16", 0), ("*p", 1), ("100", 1)])
def test_a_loop_of_a_few_known_turns_is_unrolled_when_asked(limit, loops, listing):
    found = listing(
        f"kernel void k(global int *p) {{\n#pragma unroll\nfor (int i = 1; i < {limit}; i++) p[i]++; }}"
    )
    assert found.count("OpLoopMerge") == loops


def test_a_count_in_the_hint_gives_a_loop_of_so_many_turns_and_one_for_the_rest(listing):
    found = listing(
        "kernel void k(global int *p, int n) {\n#pragma unroll 4\nfor (int i = 0; i < n; i++) p[i] ^= n; }"
    )
    assert (found.count("OpLoopMerge"), found.count("OpBitwiseXor")) == (2, 5)


def test_statements_have_their_lines(listing):
    found = listing("kernel void k(global int *p) {\n*p = 1;\n\n  if (p[1])\n    p[2] = abs(*p); }")
    assert re.findall(r"OpLine \S+ (\d+)", found) == ["2", "4", "5"]


@pytest.mark.parametrize(("pragma", "fused"), [("", True), ("#pragma OPENCL FP_CONTRACT OFF\n", False)])
def test_a_product_and_a_sum_are_fused_unless_that_is_forbidden(pragma, fused, listing):
    assert (" Fma " in listing(pragma + "kernel void k(global float *p) { *p -= p[1] * p[2]; }")) == fused


@pytest.mark.parametrize(("count", "pushed"), [(16, True), (17, False)])
def test_arguments_leave_the_push_constants_only_when_they_must(count, pushed):
    parameters = ", ".join(f"long a{number}" for number in range(count))
    entry = translated(f"kernel void k({parameters}) {{}}", PHONE).entries["k"]
    assert entry.offsets == tuple(range(0, 8 * count, 8))
    sizes = (dict(entry.hidden), entry.push_bytes, entry.argument_bytes)
    assert sizes == (({}, 128, 0) if pushed else ({}, 0, 136))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("kernel __attribute__((intel_reqd_sub_group_size(8))) void k() {}", "sub-groups of 8"),
        ("kernel void k(local long *p) { atom_inc(p); atomic_inc((local int *)p); }", "both 32 and 64 bits"),
        ("kernel void k(global int *p) { *p = ({ if (*p) return; 1; }); }", "statement expression"),
        pytest.param(f"kernel void k({', '.join(f'int a{n}' for n in range(256))}) {{}}", "255", id="long"),
        ("typedef struct { int a[5000]; } S; kernel void k(S s) {}", "16,384 bytes"),
        ('kernel void k() { printf("%d %d", 1); }', "does not match"),
    ],
)
def test_what_can_not_be_translated_is_refused_by_name(text, problem):
    with pytest.raises(UnsupportedError, match=problem):
        translated(text, replace(CARD, explicit_layout=False))
