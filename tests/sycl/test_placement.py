"""Offsets, and grids of more work-items than dpctl launches at once."""

import math

import numpy as np
import pytest

from gpurt import Grid
from gpurt_conformance.contract import grids
from gpurt_sycl import placement

# `a` is a private pointer in OpenCL C 1.2, and could not be passed so from 2.0 on.
STAMP = """
uint shifted(private uint *amount) { return get_global_id(0) + *amount; }
kernel void stamp(global uint *out, uint amount, uint steps) {
    for (volatile uint i = 0; i < steps; i++) {}
    uint *a = &amount;
    out[get_global_id(0)] = shifted(a);
}
"""


def test_each_queue_and_each_replay_keeps_its_own_offset(rt):
    stamp, out = rt.build(STAMP).kernel("stamp"), rt.zeros(64, np.uint32)
    with rt.record() as graph:
        stamp.launch(Grid(global_size=8, offset=56), out, 100, 0)
    for start in range(0, 56, 8):
        stamp.launch(Grid(global_size=8, offset=start), out, 100, 200_000, queue=rt.queue())
    graph.replay()
    rt.finish()
    assert out.read().tolist() == list(range(100, 164))


def test_variables_at_program_scope_are_shared_with_launches_at_an_offset(rt):
    source = """
        global uint total;
        kernel void add(global uint *out) { *out = total += 1 + get_global_id(0) + get_global_linear_id(); }
    """
    add, out = rt.build(source, options="-cl-std=CL2.0").kernel("add"), rt.zeros(1, np.uint32)
    for offset in (0, 10, 0):
        add.launch(Grid(global_size=1, offset=offset), out)
    assert out.read()[0] == 13


def test_a_grid_in_pieces_answers_every_query_as_a_whole_one(rt, monkeypatch):
    for most in (30, 100, 1000):
        monkeypatch.setattr(placement, "MOST_ITEMS", most)
        grids._sees(rt, Grid(global_size=(35, 12, 6), local_size=(5, 3, 2), offset=(9, 8, 7)))


def test_a_grid_past_two_billion_work_items_runs_and_is_timed_whole(rt):
    source = """kernel void mark(global ulong *out) {
        if (get_local_id(0) == 0) out[get_group_id(0)] = get_global_id(0);
    }"""
    group = min(rt.device.max_work_group_size, 8192)
    groups = 2**31 // group + 3
    out = rt.zeros(groups, np.uint64)
    event = rt.build(source).kernel("mark").launch(Grid(num_groups=groups, local_size=group), out)
    assert np.array_equal(out.read(), np.arange(groups) * group)
    assert event.elapsed >= rt._elapsed(event._last.first_piece, event._last.first_piece) > 0


@pytest.mark.parametrize("size", [(2**33,), (2**17, 2**17), (6, 2**32), (2**12, 3 * 2**10, 2**10)])
def test_pieces_are_small_enough_and_add_up(size):
    extents = [extent for _, extent in placement.pieces(size, (2,) * len(size))]
    assert max(map(math.prod, extents)) <= 2**31 - 1
    assert sum(map(math.prod, extents)) == math.prod(size)
