"""NVRTC takes every kernel that we have.

By default each variant's files are built with the first defines that its cases give them, and some built-ins
stand for the rest. With GPURT_TEST_FULL=1 nothing is left out. GPURT_CAMPAIGN counts the generated kernels.
GPURT_TEST_ARCHITECTURE names another chip than Hopper, as 75 for compute capability 7.5.
"""

import os
from pathlib import Path

import pytest

from gpurt.backend.source import read_source
from gpurt.clc import cuda, parse, tree
from gpurt.clc.primitives import PRIMITIVES, Family
from gpurt.clc.target import Target
from gpurt.memory import strided_copy
from gpurt.ops import registry
from gpurt_conformance import contract
from tests.clc.cuda import collectives, programs
from tests.clc.cuda.building import ARCHITECTURE, CARD, HOPPER, Recorder, translated
from tests.clc.front import effects, test_expressions
from tests.clc.front.overloads import OVERLOADS, kernel
from tests.clc.front.test_effects import SPACES
from tests.clc.sources import nodes, source
from tests.reference.compile.generator import Generator
from tests.reference.compile.test_differential import SEEDS

FULL = bool(os.environ.get("GPURT_TEST_FULL"))
CL2 = ("-cl-std=CL2.0",)
CONTRACT = sorted(path for path in Path(contract.__file__).parent.glob("*.cl") if path.stem != "cooperative")
"""CUDA has no cooperative matrices."""

ON_VALUES = {name for name, family in PRIMITIVES.items() if family in (Family.FLOAT, Family.INTEGER)}
CONVERSIONS = (
    "convert_half",
    "convert_float",
    "convert_double2_rtp",
    "convert_uchar2_sat",
    "convert_long_rtn",
)
PICKED = [
    overload
    for overload in OVERLOADS
    if FULL or (overload.result.lanes < 3 and overload.name in (*ON_VALUES, *CONVERSIONS, "native_powr"))
]
OTHERS = [
    effects.COPIES,
    SPACES,
    programs.PRINTING,
    programs.ASSEMBLY,
    collectives.TEXT,
    """kernel void k(global ulong *p, local uint4 *q) {
        vstore3(vload3(1, p), 0, p); __gpurt_copy_async(q, (global uint4 *)p);
        __gpurt_copy_commit(); __gpurt_copy_wait(0); """
    + "".join(f"atom_{call.replace(', ', ', (ulong)')};" for call in effects.ATOMICS)
    + "}",
    """kernel void k(global atomic_long *p, global atomic_float *q, local atomic_uint *r, global float *f) {
        atomic_store(q, atomic_exchange(q, atomic_load(q))); atomic_compare_exchange_weak(q, f, 1.0f);
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, memory_scope_device); """
    + "".join(
        f"atomic_fetch_{name}(p, atomic_fetch_{name}(r, 1u));"
        for name in ("add", "sub", "min", "max", "and", "or", "xor")
    )
    + "}",
]


@pytest.fixture(scope="module")
def compiled():
    """The texts that have compiled: several operations share a program."""
    return set()


@pytest.mark.parametrize("name", registry.names())
def test_every_variant_of_the_library_compiles(name, nvrtc, compiled):
    op = registry.find(name)
    for variant in op.variants or [None]:
        if variant and variant.lacks(CARD):
            assert ARCHITECTURE != HOPPER or "cooperative_matrix" in variant.features  # CUDA offers none.
            continue
        with Recorder(every_build=FULL) as recorder:
            builds = recorder.builds(op, variant)
        assert builds
        for _, translation in builds:
            if translation.text not in compiled:
                compiled.add(translation.text)
                assert nvrtc(translation)


@pytest.mark.parametrize("path", CONTRACT, ids=lambda path: path.name)
def test_the_contracts_kernels_compile(path, nvrtc):
    translation = translated(read_source(path), path=path, options=CL2 * (path.stem == "images"))
    image = nvrtc(translation)
    assert bool(translation.entries) == (path.stem != "pipelines" or ARCHITECTURE == HOPPER)
    assert all(f".text.{name}\0".encode() in image for name in translation.entries)


def test_the_cores_copy_of_views_compiles(nvrtc):
    assert nvrtc(translated(read_source(strided_copy._SOURCE), path=strided_copy._SOURCE))


def test_the_intrinsics_compile_for_a_card_without_the_matrix_step(nvrtc):
    (path,) = (path for path in CONTRACT if path.stem == "intrinsics")
    older = source(read_source(path), path=path, features=cuda.features_of(75))
    assert nvrtc(cuda.translate(older, architecture=75), 75)


@pytest.mark.parametrize("start", range(0, len(PICKED), 200))
def test_the_built_ins_on_values_compile(start, nvrtc):
    assert nvrtc(translated(kernel(PICKED[start : start + 200]), options=CL2))


def test_every_other_primitive_compiles(nvrtc):
    called = {overload.name for overload in PICKED}
    for text in OTHERS:
        unit = parse(source(text, options=CL2), Target(ordered_atomics=True))
        called |= {node.name for node in nodes(unit, tree.Primitive)}
        assert nvrtc(translated(text, options=CL2))
    # The pipelines' header has PTX, and the other families are only for a target that asks for them.
    left_out = {Family.PIPELINE, Family.BLOCK, Family.MATRIX}
    assert {PRIMITIVES[name] for name in PRIMITIVES.keys() - called} == left_out


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (programs.TEXT, ()),
        (test_expressions.program(test_expressions.PROGRAMS), ()),
        (programs.LANGUAGE, CL2),
    ],
    ids=["unlike C++", "expressions", "language"],
)
def test_the_programs_that_define_the_language_compile(text, options, nvrtc):
    assert nvrtc(translated(text, options=options))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_kernel_compiles(seed, nvrtc):
    assert nvrtc(translated(Generator(seed).kernel().source))
