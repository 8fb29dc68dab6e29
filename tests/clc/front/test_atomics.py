"""OpenCL C 2.0's atomic functions: their values, beside a driver's, and where they are refused."""

import numpy as np
import pytest

import gpurt
from gpurt.clc import parse
from tests.clc.sources import source
from tests.reference.checks.handovers import GROUP_SIZE, GROUPS, HANDOVERS, ITEMS

CL2 = ["-cl-std=CL2.0"]
FETCHES = {
    "add": np.add,
    "sub": np.subtract,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
TYPES = {"int": np.int32, "uint": np.uint32, "long": np.int64, "ulong": np.uint64}
FLOATS = {"float": np.float32, "double": np.float64}


@pytest.fixture(params=["reference", "intel", "cuda"])
def runtime(request):
    return request.getfixturevalue(request.param)


def launch(runtime, text, kernel, *arrays, items):
    buffers = [runtime.upload(array) for array in arrays]
    runtime.build(text, options=CL2).kernel(kernel).launch(
        gpurt.Grid(global_size=items, local_size=8), *buffers
    )
    return [buffer.read() for buffer in buffers]


def test_each_fetch_combines_all_the_operands(runtime):
    calls = [
        f"atomic_fetch_{name}_explicit(cells + {index}, x, memory_order_relaxed, memory_scope_device);"
        if index % 2
        else f"atomic_fetch_{name}(cells + {index}, x);"
        for index, name in enumerate(FETCHES)
    ]
    text = "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n"
    text += "#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable\n"
    for name in TYPES:
        heading = f"kernel void k_{name}(global atomic_{name} *cells, global {name} *in)"
        text += f"{heading} {{ {name} x = in[get_global_id(0)]; {' '.join(calls)} }}\n"
    for name, dtype in TYPES.items():
        values = np.random.default_rng(1).integers(0, 1 << 64, 17, np.uint64).astype(dtype) | dtype(0x30)
        cells, _ = launch(runtime, text, f"k_{name}", np.full(7, values[0]), values[1:], items=16)
        assert cells.tolist() == [combine.reduce(values, dtype=dtype) for combine in FETCHES.values()]


def test_loads_stores_exchanges_and_swaps_on_every_type(runtime):
    body = """(global atomic_T *cells, global T *out) {
        local atomic_T shared[8];
        int g = get_global_id(0);
        atomic_T *cell = g % 2 ? (atomic_T *)cells + g : shared + get_local_id(0);
        out += 8 * g;
        atomic_init(cell, 1);
        out[0] = atomic_load(cell);
        atomic_store_explicit(cell, 2, memory_order_release);
        out[1] = atomic_exchange(cell, 3);
        T expected = 9;
        out[2] = atomic_compare_exchange_strong(cell, &expected, 4);
        out[3] = expected;
        out[4] = atomic_compare_exchange_strong_explicit(
            cell, &expected, 5, memory_order_acq_rel, memory_order_acquire);
        out[5] = expected;
        while (!atomic_compare_exchange_weak(cell, out + 6, 6));
        out[7] = atomic_load_explicit(cell, memory_order_acquire, memory_scope_work_group);
    }"""
    text = "".join(f"kernel void k_{name}{body.replace('T', name)}\n" for name in TYPES | FLOATS)
    for name, dtype in (TYPES | FLOATS).items():
        _, out = launch(runtime, text, f"k_{name}", np.zeros(16, dtype), np.zeros((16, 8), dtype), items=16)
        assert out.tolist() == [[1, 2, 0, 3, 1, 3, 5, 6]] * 16


def test_floats_are_swapped_by_their_bits_and_program_scope_atomics_last(runtime):
    text = """global atomic_int launches = ATOMIC_VAR_INIT(10);
    global atomic_flag taken = ATOMIC_FLAG_INIT;
    kernel void k(global atomic_float *cells, global int *out) {
        float old = atomic_load(cells), nan = NAN, zero = -0.0f;
        while (!atomic_compare_exchange_weak(cells, &old, old + 0.5f));
        if (atomic_flag_test_and_set(&taken)) return;
        atomic_store(cells + 1, nan);
        out[0] = atomic_compare_exchange_strong(cells + 1, &nan, 1.0f);
        out[1] = atomic_compare_exchange_strong(cells + 2, &zero, 1.0f);
        out[2] = atomic_fetch_add(&launches, 1);
    }"""
    cells, out = launch(runtime, text, "k", np.zeros(3, np.float32), np.zeros(3, np.int32), items=24)
    assert (cells.tolist(), out.tolist()) == ([12, 1, 0], [1, 0, 10])


@pytest.mark.parametrize("name", ["last group done", "decoupled look-back", "spin lock"])
def test_a_driver_gives_the_handovers_the_same_results(intel, name):
    (handover,) = (each for each in HANDOVERS if each.name == name)
    *_, out = launch(
        intel, handover.source(), "k", *np.zeros((3, GROUPS * GROUP_SIZE), np.int32), items=ITEMS
    )
    assert out[: len(handover.expected)].tolist() == handover.expected


@pytest.mark.parametrize("handover", HANDOVERS, ids=lambda each: each.name)
def test_a_card_gives_every_handover_its_results(cuda, handover):
    *_, out = launch(cuda, handover.source(), "k", *np.zeros((3, ITEMS), np.int32), items=ITEMS)
    assert out[: len(handover.expected)].tolist() == handover.expected


@pytest.mark.parametrize(
    ("spec", "kind", "call", "feature"),
    [
        ("reference:adreno", "long", "atomic_load(p)", "int64_atomics"),
        ("reference", "float", "atomic_fetch_add(p, 1.0f)", "cl_ext_float_atomics"),
        ("reference", "double", "atomic_fetch_max(p, 1.0)", "cl_ext_float_atomics"),
        ("reference", "half", "atomic_load(p)", "cl_ext_float_atomics"),
        ("reference:intel", "double", "atomic_load(p)", "fp64"),
    ],
)
def test_what_is_missing_is_refused_by_name(spec, kind, call, feature):
    with gpurt.open(spec) as runtime, pytest.raises(gpurt.UnsupportedError) as caught:
        runtime.build(f"kernel void k(global atomic_{kind} *p) {{ {call}; }}", options=CL2)
    assert caught.value.feature == feature


def test_a_target_without_the_types_refuses_them_and_promises_no_order():
    with pytest.raises(gpurt.UnsupportedError) as caught:
        parse(source("kernel void k(global atomic_int *p) { atomic_store(p, 1); }", options=tuple(CL2)))
    assert caught.value.feature == "atomic types"
    guarded = "#ifdef __opencl_c_atomic_order_acq_rel\nkernel void k() {}\n#endif"
    assert not parse(source(guarded, options=("-cl-std=CL3.0",))).signatures
    with gpurt.open("reference") as runtime:
        assert runtime.build(guarded, options=["-cl-std=CL3.0"]).kernel("k")
