"""Local memory, barriers and atomics."""

import numpy as np

from gpurt import ArgumentError, Grid, LaunchError, Local, Runtime
from gpurt_conformance.contract.expect import holds, refused, true
from gpurt_conformance.contract.promise import kernel_of, promise, promise_given

_GROUP, _GROUPS = 32, 6
_GRID = Grid(num_groups=_GROUPS, local_size=_GROUP)
_ONE_GROUP = Grid(num_groups=1, local_size=_GROUP)
_VALUES = np.random.default_rng(0).integers(0, 256, (_GROUPS, _GROUP), np.int32)


@promise
def local_arrays_are_apart_aligned_and_each_groups_own(rt: Runtime) -> None:
    kernel, out = kernel_of(rt, "cooperation", "mirror"), rt.zeros(_VALUES.shape, np.int32)
    true(kernel.local_memory >= 4 * _GROUP, f"{kernel.local_memory} bytes cover the declared array")
    for spare in (1, 1000):
        out.fill(0)
        kernel.launch(_GRID, rt.upload(_VALUES), out, Local(_GROUP + spare), Local(16 * _GROUP))
        holds(out, 111 * _VALUES[:, ::-1])


@promise
def all_local_memory_can_be_used_and_no_more(rt: Runtime) -> None:
    kernel, sums = kernel_of(rt, "cooperation", "sweep"), rt.zeros(_GROUP, np.uint32)
    room = rt.device.local_memory - kernel.local_memory
    with refused(LaunchError, "local memory", str(rt.device.local_memory)):
        kernel.launch(_ONE_GROUP, 0, Local(room + 1), sums)
    kernel.launch(_ONE_GROUP, 0, Local(0), sums)
    words = min(room // 4, 1024) if rt.device.simulated else room // 4
    kernel.launch(_ONE_GROUP, words, Local(room // 4 * 4), sums)
    holds(sums, [sum(range(_GROUP - 1 - i, words, _GROUP)) % 2**32 for i in range(_GROUP)])


@promise
def declared_and_dynamic_local_memory_count_together(rt: Runtime) -> None:
    half = Local(rt.device.local_memory // 2)
    with refused(LaunchError, "local memory"):
        kernel_of(rt, "cooperation", "mirror").launch(_GRID, None, None, half, half)


@promise
def a_local_pointer_takes_only_local(rt: Runtime) -> None:
    for wrong in (None, 128, rt.zeros(32, np.uint32)):
        with refused(ArgumentError, "'words'", "Local"):
            kernel_of(rt, "cooperation", "sweep").launch(_ONE_GROUP, 0, wrong, None)


@promise
def barriers_hold_in_a_loop_over_a_part_filled_tile(rt: Runtime) -> None:
    for used in (_GROUP, 19):
        data, expected = rt.upload(_VALUES), _VALUES.copy()
        kernel_of(rt, "cooperation", "scan").launch(_GRID, used, data)
        expected[:, :used] = _VALUES[:, :used].cumsum(axis=1)
        holds(data, expected, f"{used} of {_GROUP} used")


@promise
def work_items_may_write_lanes_of_one_vector(rt: Runtime) -> None:
    quads, sums = rt.empty(_VALUES.size, np.float32), rt.empty(_VALUES.size, np.float32)
    kernel_of(rt, "cooperation", "share_lanes").launch(_GRID, quads, sums)
    i = np.arange(_VALUES.size)
    holds(quads, i * (i % 4 + 1))
    holds(sums, (i * (i % 4 + 1)).reshape(-1, 4).sum(axis=1)[i // 4 ^ 1])


@promise
def an_asynchronous_copy_has_landed_after_its_wait(rt: Runtime) -> None:
    out = rt.empty(_VALUES.shape, np.int32)
    kernel_of(rt, "cooperation", "copy_async").launch(_GRID, rt.upload(_VALUES), out)
    holds(out, _VALUES[:, ::-1])


@promise
def atomics_lose_no_update(rt: Runtime) -> None:
    values, count = _VALUES - 100, _VALUES.size
    totals = rt.upload(np.array([0, 0, 0, 0, 0, 0, 0, -1, 0, 0, 0, 0], np.int32))
    tickets, group_sums = rt.empty((count, 2), np.int32), rt.empty(_GROUPS, np.int32)
    kernel_of(rt, "cooperation", "atomics").launch(_GRID, rt.upload(values), totals, tickets, group_sums)
    seen, taken = totals.read(), tickets.read()
    arithmetic = [values.sum(), -values.sum(), values.min(), values.max(), values[values < 0].max()]
    holds(seen[:5], arithmetic, "add, sub, min, max and unsigned max")
    holds(seen[5:8], [np.bitwise_xor.reduce(values, None), 2**20 - 1, -(2**20)], "xor, or and and")
    holds(seen[8:10], [-count, count], "dec and inc")
    holds(np.sort(taken[:, 0]), np.arange(count), "the old values from inc")
    holds(np.sort([*taken[:, 1], seen[10]]), np.arange(count + 1), "the old values from xchg")
    holds(seen[11:].view(np.float32), count, "a float sum by cmpxchg")
    holds(group_sums, values.sum(axis=1), "add in local memory")


@promise_given("int64_atomics")
def long_atomics_carry_past_32_bits(rt: Runtime) -> None:
    values, totals = _VALUES.astype(np.int64) * (2**31 + 1), rt.zeros(2, np.int64)
    kernel_of(rt, "cooperation", "long_atomics").launch(_GRID, rt.upload(values), totals)
    holds(totals, [values.sum(), values.max()])
