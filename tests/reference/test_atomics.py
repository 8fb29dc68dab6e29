import operator

import numpy as np
import pytest

import gpurt

ITEMS, BINS = 600, 7
OPERATIONS = {
    "add": operator.add,
    "sub": operator.sub,
    "xchg": lambda _, new: new,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize(
    ("prefix", "kind", "dtype"), [("atomic", "int", np.int32), ("atom", "long", np.int64)]
)
def test_old_values_are_those_of_a_serial_order(reference, name, prefix, kind, dtype):
    source = f"""kernel void k(global {kind}* bins, global const int* at, global {kind}* values) {{
        int g = get_global_id(0); values[g] = {prefix}_{name}(bins + at[g], values[g]); }}"""
    rng = np.random.default_rng(0)
    bins, values = rng.integers(-999, 999, BINS, dtype), rng.integers(-999, 999, ITEMS, dtype)
    at = rng.integers(0, BINS, ITEMS, np.int32)
    buffers = [reference.upload(array) for array in (bins, at, values)]
    reference.build(source).kernel("k").launch(gpurt.Grid(global_size=ITEMS), *buffers)
    old = []
    for index, value in zip(at, values, strict=True):
        old.append(bins[index])
        bins[index] = OPERATIONS[name](bins[index], value)
    assert buffers[2].read().tolist() == old
    assert buffers[0].read().tolist() == bins.tolist()


@pytest.mark.parametrize(
    "body",
    [
        "union { uint u; float f; } old, new; do { old.f = *sum; new.f = old.f + 1; } "
        "while (atomic_cmpxchg((global uint*)sum, old.u, new.u) != old.u);",
        "int seen = as_int(*sum), old; do { old = seen; "
        "seen = atomic_cmpxchg((global int*)sum, old, as_int(as_float(old) + 1)); } while (seen != old);",
        "float old, new; do { old = *sum; new = old + 1; } "
        "while (atom_cmpxchg((global int*)sum, *(int*)&old, *(int*)&new) != *(int*)&old);",
        "float old; do old = peek(sum); while (!swap(sum, old, old + 1));",
    ],
    ids=["unions", "one read", "casts", "helpers"],
)
def test_a_compare_and_swap_loop_adds_every_term(reference, body):
    source = f"""
    float peek(global float* p) {{ return *p; }}
    bool swap(global float* p, float old, float new) {{
        return atomic_cmpxchg((global int*)p, as_int(old), as_int(new)) == as_int(old); }}
    kernel void k(global float* sum) {{ {body} }}"""
    total = reference.zeros(1, np.float32)
    reference.build(source).kernel("k").launch(gpurt.Grid(global_size=1536), total)
    assert total.read().tolist() == [1536]


def test_one_work_item_wins_each_compare_and_swap(reference):
    source = """kernel void k(global int* slots, global int* old) {
        int g = get_global_id(0); old[g] = atomic_cmpxchg(slots + g % 3, 0, g + 1); }"""
    slots, old = reference.zeros(3, np.int32), reference.empty(12, np.int32)
    reference.build(source).kernel("k").launch(gpurt.Grid(global_size=12), slots, old)
    assert slots.read().tolist() == [1, 2, 3]
    assert old.read().tolist() == [0, 0, 0] + [1, 2, 3] * 3
