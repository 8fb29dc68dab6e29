"""A grid means the same on every runtime."""

import math

import numpy as np

from gpurt import ArgumentError, Grid, Kernel, LaunchError, Runtime
from gpurt.grid import padded
from gpurt_conformance.contract.expect import equal, holds, refused, true
from gpurt_conformance.contract.promise import kernel_of, promise

_QUERIES = ("global_id", "local_id", "group_id", "global_size", "local_size", "num_groups", "global_offset")
_AXES = 3
_ROW = 1 + len(_QUERIES) * _AXES


def _whereabouts(rt: Runtime) -> Kernel:
    return kernel_of(rt, "grids", "whereabouts")


def _sees(rt: Runtime, grid: Grid, meant: Grid | None = None, kernel: Kernel | None = None) -> None:
    """Launched on `grid`, each work-item of `meant` runs once, and gets the right answer to every query."""
    meant = meant or grid
    rows = math.prod(meant.global_size)
    count, table = rt.zeros(1, np.uint32), rt.zeros((rows, _ROW), np.uint64)
    (kernel or _whereabouts(rt)).launch(grid, rows, count, table)
    holds(count, rows, f"the work-items that ran for {meant}")
    seen = table.read()
    seen = seen[np.lexsort(seen[:, 1:4].T)]
    size, offset = np.array(padded(meant.global_size, 1)), np.array(padded(meant.offset, 0))
    local = np.array(padded(meant.local_size or (), 1))
    place = np.indices(size[::-1].tolist()).reshape(_AXES, -1)[::-1].T
    answers = (place + offset, place % local, place // local, size, local, size // local, offset)
    holds(seen[:, 0], meant.rank, f"get_work_dim for {meant}")
    for index, (query, answer) in enumerate(zip(_QUERIES, answers, strict=True)):
        columns = seen[:, 1 + index * _AXES :][:, :_AXES]
        holds(
            columns, np.broadcast_to(answer, columns.shape), f"get_{query} by [work-item, axis] for {meant}"
        )


@promise
def ids_are_right_in_one_dimension(rt: Runtime) -> None:
    _sees(rt, Grid(global_size=35, local_size=5))


@promise
def ids_are_right_in_two_dimensions(rt: Runtime) -> None:
    _sees(rt, Grid(global_size=(35, 12), local_size=(5, 3)))


@promise
def ids_are_right_in_three_dimensions(rt: Runtime) -> None:
    _sees(rt, Grid(global_size=(35, 12, 22), local_size=(5, 3, 2)))


@promise
def an_offset_moves_only_the_global_ids(rt: Runtime) -> None:
    for rank in (1, 2, 3):
        size, local, offset = (35, 12, 22)[:rank], (5, 3, 2)[:rank], (1001, 13, 17)[:rank]
        _sees(rt, Grid(global_size=size, local_size=local, offset=offset))


@promise
def an_axis_of_size_one_counts_in_the_rank(rt: Runtime) -> None:
    _sees(rt, Grid(global_size=(10, 1, 1), local_size=(5, 1, 1)))


@promise
def num_groups_counts_work_groups(rt: Runtime) -> None:
    meant = Grid(global_size=(20, 21, 12), local_size=(5, 3, 2))
    _sees(rt, Grid(num_groups=(4, 7, 6), local_size=(5, 3, 2)), meant)
    _sees(rt, Grid.of("cuda", (4, 7, 6), (5, 3, 2)), meant)
    _sees(rt, Grid.covering((16, 20, 12), (5, 3, 2)), meant)


@promise
def a_sycl_range_lists_x_last(rt: Runtime) -> None:
    meant = Grid(global_size=(20, 9, 4), local_size=(5, 3, 2), offset=(8, 7, 6))
    _sees(rt, Grid.of("sycl", (4, 9, 20), (2, 3, 5), (6, 7, 8)), meant)
    _sees(rt, Grid(global_size=(4, 9, 20), local_size=(2, 3, 5), offset=(6, 7, 8), order="zyx"), meant)


@promise
def an_open_local_size_is_chosen_by_the_core(rt: Runtime) -> None:
    _sees(rt, Grid(global_size=(12, 6)), Grid(global_size=(12, 6), local_size=(4, 2)))
    _sees(rt, Grid(global_size=(5, 3)), Grid(global_size=(5, 3), local_size=(5, 3)))


@promise
def a_required_local_size_is_used_and_enforced(rt: Runtime) -> None:
    kernel = kernel_of(rt, "grids", "whereabouts_in_4_by_2")
    equal(kernel.required_local_size, (4, 2, 1))
    _sees(rt, Grid(global_size=(16, 12)), Grid(global_size=(16, 12), local_size=(4, 2)), kernel)
    for wrong in (Grid(global_size=(8, 8), local_size=(2, 4)), Grid(global_size=8)):
        with refused(LaunchError, "reqd_work_group_size"):
            kernel.launch(wrong, 0, None, None)
    with refused(LaunchError, "Grid.covering"):
        kernel.launch(Grid(global_size=(6, 2)), 0, None, None)


@promise
def the_largest_group_runs_and_a_larger_is_refused(rt: Runtime) -> None:
    kernel, limits = _whereabouts(rt), rt.device.max_work_item_sizes
    most = kernel.max_work_group_size
    true(1 <= most <= rt.device.max_work_group_size, f"the kernel's limit {most} is within the device's")
    with refused(LaunchError, str(most)):
        kernel.launch(Grid(num_groups=1, local_size=most + 1), 0, None, None)
    with refused(LaunchError):
        kernel.launch(Grid(num_groups=(1, 1, 1), local_size=(1, 1, limits[2] + 1)), 0, None, None)
    _sees(rt, Grid(num_groups=2, local_size=min(most, limits[0])))


@promise
def a_ragged_last_group_is_refused(rt: Runtime) -> None:
    count = rt.zeros(1, np.uint32)
    with refused(LaunchError, "100", "64", "Grid.covering"):
        _whereabouts(rt).launch(Grid(global_size=100, local_size=64), 0, count, None)
    with refused(ArgumentError, "Grid"):
        _whereabouts(rt).launch((100,), 0, count, None)  # type: ignore[arg-type]
    holds(count, 0)


@promise
def an_empty_grid_launches_nothing(rt: Runtime) -> None:
    count = rt.zeros(1, np.uint32)
    for grid in (
        Grid(global_size=0),
        Grid(global_size=(5, 0, 2)),
        Grid(num_groups=(0, 3), local_size=(5, 3)),
    ):
        _whereabouts(rt).launch(grid, 0, count, None).wait()
    holds(count, 0)


@promise
def any_axis_takes_70000_groups(rt: Runtime) -> None:
    groups = 70_000
    for axis in range(3):
        tally = rt.zeros(groups, np.uint32)
        grid = Grid(num_groups=[groups if each == axis else 1 for each in range(3)], local_size=(1, 1, 1))
        kernel_of(rt, "grids", "tally_groups").launch(grid, axis, groups, tally)
        holds(tally, np.arange(groups) + groups, f"axis {axis}")
