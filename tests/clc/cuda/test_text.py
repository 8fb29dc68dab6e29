"""What a translation looks like, and what it tells its caller."""

import re

import pytest

from gpurt import BuildError, UnsupportedError
from gpurt.clc.cuda import Entry, prelude
from gpurt.clc.cuda.names import Names
from tests.clc.cuda.building import translated


def kernel(body, before=""):
    return f"{before}kernel void k(global int *out, int x) {{\n{body}\n}}\n"


def own_part(translation):
    return translation.text[translation.text.index("\n#line") :]


def by_users_line(text):
    """The C++ that its `#line` marks give to each file and line."""
    found, file, number = {}, None, 0
    for line in text.splitlines():
        if mark := re.fullmatch(r'#line (\d+)(?: "(.*)")?', line):
            file, number = mark[2] or file, int(mark[1])
        else:
            found[file, number] = found.get((file, number), "") + line
            number += 1
    return found


def test_the_output_keeps_the_users_names_structure_and_few_parentheses():
    text = """kernel void saxpy(int n, float a, global const float *restrict x, global float *y) {
        #pragma unroll 2
        for (int i = get_global_id(0), end = n; i < end; i++) {
            if (((i % 2) == 0) && (x[i] > 0)) y[i] += (a * x[i]);
            else y[i] = a * (x[i] - (y[i] - 1)) + (i << n);
        }
    }"""
    lines = [line.strip() for line in own_part(translated(text)).splitlines() if line.strip(" }")]
    assert [line for line in lines if not line.startswith("#line")] == [
        'extern "C" __global__ void saxpy(int n, float a, const float *__restrict__ x, float *y, '
        "const Launch launch) {",
        "#pragma unroll 2",
        "for (int i = (int)launch.get_global_id(0u), end = n; i < end; i++) {",
        "if (i % 2 == 0 && x[i] > 0.0f) y[i] += a * x[i];",
        "else y[i] = a * (x[i] - (y[i] - 1.0f)) + (float)(i << (n & 31));",
    ]


def test_the_prelude_holds_only_what_is_used():
    plain, fancy = (translated(kernel(body)).text for body in ("*out = x;", "*out = sqrt((float2)x).y;"))
    assert len(plain.splitlines()) < 50
    assert [word in plain for word in ("vec", "sqrt(")] == [False, False]
    assert [word in fancy for word in ("vec", "sqrt", "cbrt", "float4")] == [True, True, False, False]


def test_each_statement_is_marked_with_its_file_and_line(tmp_path):
    (tmp_path / "part.h").write_text("\n\nint part(int x)\n{\n    return x + 1005;\n}\n")
    lines = ['#include "part.h"', "#define TWICE(s) s; s", "kernel void k(global int *out, int x) {"]
    lines += ["    out[4] = part(x); out[4]++;", *[""] * 9, "    if (x)", "        TWICE(out[15] += 2);"]
    lines += ["    // A comment.", "    do { out[17] = 0; }", "    while (out[18]);", "}"]
    main = tmp_path / "main.cl"
    found = by_users_line(translated("\n".join(lines), path=main).text)
    assert "1005" in found[str(tmp_path / "part.h"), 5]
    placed = [(at, int(index)) for at, text in found.items() for index in re.findall(r"out\[(\d+)]", text)]
    assert placed == [((str(main), line), line) for line in (4, 4, 15, 15, 17, 18)]


def test_the_machine_code_names_the_users_file(nvrtc, tmp_path):
    assert b"my kernel.cl" in nvrtc(translated(kernel("*out = x;"), path=tmp_path / "my kernel.cl"))


@pytest.mark.parametrize("name", ['a"b\\', "a\n#error b", "a */ ??/", "größe\udcff"])
def test_a_files_name_stays_text(name, nvrtc, tmp_path):
    translation = translated(kernel("*out = x;"), path=tmp_path / name)
    assert not re.search("^#error", translation.text, re.MULTILINE)
    assert nvrtc(translation)


def test_a_string_stays_text(nvrtc):
    image = nvrtc(translated(kernel(r'printf("\");\n#error \0011\377 ?\?/");')))
    assert b'");\n#error \0011\377 ??/\0' in image


def test_a_kernel_keeps_its_name_unless_that_clashes(nvrtc):
    kept = ["blur", "transpose", "_k", "opencl_k"]
    clashing = ["class", "class_", "threadIdx", "y1", "norm", "malloc", "größe", "__k", "launch", "opencl"]
    clashing += ["WARP_SZ", "A7", "function_name"]
    translation = translated(
        "".join(f"kernel void {name}(global int *p) {{ *p = 1; }}" for name in kept + clashing)
    )
    symbols = [translation.entries[name].symbol for name in kept + clashing]
    assert symbols[: len(kept)] == kept
    assert len(set(symbols)) == len(symbols)
    image = nvrtc(translation)
    assert all(f".text.{symbol}\0".encode() in image for symbol in symbols)


def test_no_users_name_can_take_one_of_the_preludes():
    names = Names()
    given = {
        names.outer((name, copy), name) for name in prelude.names() | {"GPURT_MATH"} for copy in range(2)
    }
    assert given.isdisjoint(prelude.names())


def test_only_functions_that_need_the_launch_are_given_it():
    before = "int a(void) { return get_local_id(0); } int b(void) { return get_group_id(0); }"
    before += "int c(void) { return b(); }"
    text = own_part(translated(kernel("*out = a() + c();", before)))
    assert re.findall(r"int (\w)\(const Launch", text) == ["b", "c"]


@pytest.mark.parametrize(
    ("declarations", "entry"),
    [
        ("local char a[3]; local int b[100];", Entry("k", 403, 0)),
        ("local int b[12288];", Entry("k", 49152, 0)),
        ("local char a[3]; local int b[12288] __attribute__((aligned(256)));", Entry("k", 49155, 49408)),
        ("local int b[12288]; x = work_group_reduce_add(x);", Entry("k", 49152, 49152)),
    ],
)
def test_local_variables_move_to_dynamic_memory_when_static_is_too_small(declarations, entry, nvrtc):
    translation = translated(kernel(f"{declarations} b[x] = x; *out = b[*out];"), options=("-cl-std=CL2.0",))
    assert translation.entries == {"k": entry}
    assert nvrtc(translation)


def test_hints_for_the_compiler_are_kept():
    text = """int __attribute__((noinline)) far(int x) { return x; }
        int __attribute__((always_inline)) near(int x) { return x; }
        kernel __attribute__((reqd_work_group_size(16, 4, 2))) void k(global volatile float *p) {
            *p = native_exp(*p) + half_exp(*p) + far(1) + near(2); }"""
    printed = own_part(translated(text))
    for hint in (
        "__noinline__ int far",
        "__forceinline__ int near",
        "__launch_bounds__(128)",
        "volatile float *p",
    ):
        assert hint in printed
    assert "native_exp(*p) + exp(*p)" in printed
    assert "native_exp(*p) + native_exp(*p)" in translated(text, options=("-cl-fast-relaxed-math",)).text


@pytest.mark.parametrize(
    ("pointer", "wait", "kept"),
    [
        ("local int", "barrier(CLK_LOCAL_MEM_FENCE)", False),
        ("global int", "barrier(CLK_GLOBAL_MEM_FENCE)", False),
        ("global int", "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)", False),
        ("global int", "sub_group_barrier(CLK_GLOBAL_MEM_FENCE)", False),
        ("global int", "barrier(CLK_LOCAL_MEM_FENCE)", True),
        ("const global int", "barrier(CLK_GLOBAL_MEM_FENCE)", True),
    ],
)
def test_restrict_is_dropped_where_a_barrier_shows_others_writes(pointer, wait, kept):
    text = f"void wait(void) {{ {wait}; }} kernel void k({pointer} *restrict p) {{ wait(); }}"
    assert ("__restrict__" in translated(text).text) == kept


@pytest.mark.parametrize(("limit", "bounded"), [(40, False), (64, False), (65, True)])
def test_launch_bounds_give_way_to_a_tighter_limit_on_registers(limit, bounded):
    text = kernel("", "__attribute__((reqd_work_group_size(1000, 1, 1))) ")
    printed = own_part(translated(text, options=(f"-cl-nv-maxrregcount={limit}",)))
    assert ("__launch_bounds__" in printed) == bounded


@pytest.mark.parametrize(
    ("before", "options", "added", "dropped"),
    [
        ("#pragma OPENCL FP_CONTRACT OFF\n", (), {"--fmad=false"}, set()),
        ("", ("-cl-denorms-are-zero", "-cl-mad-enable"), {"--ftz=true"}, set()),
        ("", ("-cl-fp32-correctly-rounded-divide-sqrt",), set(), {"--prec-div=false", "--prec-sqrt=false"}),
        ("", ("-cl-nv-maxrregcount=32", "-cl-nv-maxrregcount=64"), {"--maxrregcount=64"}, set()),
        ("", ("-cl-nv-opt-level=1", "-cl-nv-verbose"), {"--ptxas-options=-O1", "--ptxas-options=-v"}, set()),
    ],
)
def test_build_options_become_nvrtcs(before, options, added, dropped, nvrtc):
    usual, translation = set(translated(kernel("")).options), translated(kernel("", before), options=options)
    assert (set(translation.options) - usual, usual - set(translation.options)) == (added, dropped)
    assert nvrtc(translation)


@pytest.mark.parametrize(
    ("body", "error", "text"),
    [
        ("*out = ({ if (x) return; 1; });", UnsupportedError, "statement expression"),
        ("for (;;) *out = ({ if (x) break; 1; });", UnsupportedError, "statement expression"),
        ("*out = ({ if (x) goto end; 1; }); end:;", UnsupportedError, "statement expression"),
        ('printf("%d %d", x);', UnsupportedError, "does not match its arguments"),
        ('printf("%.*f", x, 1.0f);', UnsupportedError, "precision"),
        ('int4 v; asm("mov.b64 %0, 0;" : "=l"(v.xz));', UnsupportedError, "several components"),
        ('asm("add.u32 %0, %0, %1;" : "+r"(*out) : "n"(x));', BuildError, "must be a constant"),
        (
            "int a[20][65536] = {" + "".join(f"[{n}] = {{[65535] = 1}}," for n in range(20)) + "};",
            BuildError,
            "",
        ),
    ],
    ids=["return", "break", "goto", "printf", "precision", "components", "asm", "designators"],
)
def test_what_has_no_translation_is_refused_with_its_line(body, error, text):
    with pytest.raises(error, match=f"<source>:2:.*{text}"):
        translated(kernel(body))


def test_sub_groups_of_another_size_than_a_warps_are_refused():
    with pytest.raises(UnsupportedError, match="sub-groups of 16"):
        translated(kernel("", "__attribute__((intel_reqd_sub_group_size(16))) "))


@pytest.mark.parametrize(
    "body",
    [
        "if (x) " * 190 + "out[0] = 2;",
        "for (int i = 0; i < 1; i++) " * 190 + "out[0] = 2;",
        "out[0] = " + "x * (" * 190 + "2" + ")" * 190 + ";",
        "out[0] = " + "max(x, " * 190 + "2" + ")" * 190 + ";",
        "out[0] = " + "out[" * 90 + "2" + "]" * 90 + ";",
        "out[0] = " + "({" * 90 + "2" + ";})" * 90 + ";",
    ],
    ids=["ifs", "loops", "products", "calls", "subscripts", "statements"],
)
def test_the_deepest_trees_are_printed(body):
    assert "2" in own_part(translated(kernel(body)))


def test_a_kernel_that_awaits_the_earlier_launch_starts_early_and_waits_only_there():
    text = """#include <gpurt/intrinsics.h>
        kernel void own(global uint4 *x) { gpurt_prefetch(x, 1); gpurt_await_earlier_launch(); *x = 0; }
        kernel void other(global uint4 *x) { *x = 0; }"""
    translation = translated(text)
    assert all(entry.starts_early for entry in translation.entries.values())
    own, other = translation.text.split('extern "C"')[1:]
    assert own.count("griddepcontrol.wait") == other.count("griddepcontrol.wait") == 1
    assert own.index("gpurt_prefetch") < own.index("griddepcontrol.wait")
    assert not translated(text.replace("gpurt_await_earlier_launch();", "")).entries["own"].starts_early
