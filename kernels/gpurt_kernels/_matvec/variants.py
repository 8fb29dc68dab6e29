"""The ways to run matvec, which of them a shape starts from, and how each is launched."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpurt import Buffer, Kernel, Variant
from gpurt_kernels._launching import build, ceil_div, has_aligned_rows, strided_grid
from gpurt_kernels._prefetching import prefetched

_PORTABLE, _ROWS, _COLUMNS, _STREAMS, _SLABS = (
    Path(__file__).with_name(f"{name}.cl") for name in ("portable", "rows", "columns", "streams", "slabs")
)

_SMALL_GROUP = 64
_COLUMN_GROUP = {"GROUP": 256, "ACROSS": 16}

_SHORTEST_SLAB = 64
"""Rows of a transposed product. With fewer, the partial sums would be a large part of the traffic."""

_TASKS_A_UNIT = 8
"""Enough work-groups to hide a GPU's latency, and to even out a CPU's cores."""

_LONGEST_SHORT_ROW = 3072
"""In bytes. A wider group than one sub-group would take longer to reduce such a row than to load it."""

_FEW_ROWS_A_UNIT = 32
"""With fewer, all rows are in flight at once, and latency counts for more than bandwidth."""


@dataclass(frozen=True)
class Problem:
    a: Buffer
    x: Buffer
    out: Buffer
    trans: bool
    k: int
    """The terms in each sum: none when alpha is 0."""
    alpha: float
    beta: float


def _row_needs(setting: Mapping[str, int]) -> dict[str, int] | None:
    group, loads = setting["GROUP"], setting["ROWS"] * setting["DEPTH"]
    # More loads cost registers, and a wide group has enough of them in flight.
    return {} if loads in {128: (2, 4, 8), 256: (2, 4)}.get(group, (4, 6, 8)) else None


MULTI_ROW = Variant(
    "multi_row",
    kinds=("gpu",),
    work_group_size=_COLUMN_GROUP["GROUP"],
    local_memory=32 * _COLUMN_GROUP["GROUP"],
    parameters={"GROUP": 128, "ROWS": 2, "DEPTH": 2, "ONCE": 0},
    tunable={"GROUP": (32, 64, 128, 256), "ROWS": (1, 2, 4), "DEPTH": (1, 2, 3), "ONCE": (0, 1)},
    derive=_row_needs,
)
_SHORT_ROWS = MULTI_ROW.at(GROUP=32, DEPTH=3, ONCE=1)
_FEW_ROWS = MULTI_ROW.at(ROWS=4, ONCE=1)
_MANY_ROWS = MULTI_ROW.at(GROUP=32)

VARIANTS = (
    MULTI_ROW,
    Variant("streams", kinds=("cpu",), parameters={"ROWS": 8, "STRIP": 2048}, tunable={"ROWS": (4, 8)}),
    Variant("portable", work_group_size=_SMALL_GROUP),
)

_OTHER_NAMES = {"single_row": "multi_row:ROWS=1"}


def choose(problem: Problem, name: str | None) -> Variant:
    a, device = problem.a, problem.a.runtime.device
    if isinstance(name, str):
        name = _OTHER_NAMES.get(name, name)
    if problem.trans:
        return Variant.choose(VARIANTS, device, name, tuned=("matvec", "transposed"))
    few = len(a) < _FEW_ROWS_A_UNIT * device.compute_units
    short = a.shape[1] * a.dtype.itemsize <= _LONGEST_SHORT_ROW
    shape_class = f"{'few' if few else 'many'} {'short' if short else 'long'} rows"
    default = _SHORT_ROWS if short else _FEW_ROWS if few else _MANY_ROWS
    return Variant.choose(VARIANTS, device, name, tuned=("matvec", shape_class), default=default)


def _portable(problem: Problem, variant: Variant) -> None:
    a, x, out = problem.a, problem.x, problem.out
    program = build(a.runtime, _PORTABLE, {"GROUP": _SMALL_GROUP}, a=a.dtype, x=x.dtype, out=out.dtype)
    strides = (1, a.shape[1]) if problem.trans else (a.shape[1], 1)
    _in_one_step(problem, program.kernel("matvec_portable"), _SMALL_GROUP, _SMALL_GROUP, *strides)


def _groups(problem: Problem, variant: Variant) -> None:
    a, x, out, shape = problem.a, problem.x, problem.out, variant.parameters
    if problem.trans:
        kernel = build(a.runtime, _COLUMNS, _COLUMN_GROUP, a=a.dtype, x=x.dtype).kernel("matvec_columns")
        strip = 8 * _COLUMN_GROUP["ACROSS"]
        _in_slabs(problem, kernel, strip, _COLUMN_GROUP["GROUP"], has_aligned_rows(a))
    else:
        kernel = build(a.runtime, _ROWS, shape, a=a.dtype, x=x.dtype, out=out.dtype).kernel("matvec_rows")
        aligned = has_aligned_rows(a) and x.alignment >= 16
        ahead = prefetched(a.nbytes, problem.k * a.dtype.itemsize // 16) if aligned else 0
        _in_one_step(problem, kernel, shape["ROWS"], shape["GROUP"], aligned, ahead)


def _streams(problem: Problem, variant: Variant) -> None:
    a, x, out, shape = problem.a, problem.x, problem.out, variant.parameters
    program = build(a.runtime, _STREAMS, shape, a=a.dtype, x=x.dtype, out=out.dtype)
    if problem.trans:
        _in_slabs(problem, program.kernel("matvec_stream_columns"), shape["STRIP"], 1)
    else:
        _in_one_step(problem, program.kernel("matvec_stream_rows"), shape["ROWS"], 1)


def _in_one_step(problem: Problem, kernel: Kernel, rows: int, group: int, *more: object) -> None:
    """Each work-group computes `rows` of the results."""
    a, x, out = problem.a, problem.x, problem.out
    grid = strided_grid(out.runtime, ceil_div(out.size, rows), group)
    kernel.launch(grid, out.size, problem.k, problem.alpha, problem.beta, *more, a, x, out)


def _in_slabs(problem: Problem, kernel: Kernel, strip: int, group: int, *more: object) -> None:
    """A transposed product: each work-group sums `strip` columns of one slab of rows."""
    out = problem.out
    runtime, n = out.runtime, out.size
    strips = ceil_div(n, strip)
    wanted = _TASKS_A_UNIT * runtime.device.compute_units // max(strips, 1)
    slabs = max(min(wanted, problem.k // _SHORTEST_SLAB), 1)
    sums = runtime.empty((slabs, n), np.float32)
    grid = strided_grid(runtime, slabs * strips, group)
    kernel.launch(grid, n, problem.k, slabs, *more, problem.a, problem.x, sums)
    group = min(_SMALL_GROUP, runtime.device.max_work_group_size)
    build(runtime, _SLABS, {"GROUP": group}, out=out.dtype).kernel("matvec_add_slabs").launch(
        strided_grid(runtime, ceil_div(n, group), group), n, slabs, problem.alpha, problem.beta, sums, out
    )


LAUNCHERS: dict[str, Callable[[Problem, Variant], None]] = {
    "multi_row": _groups,
    "streams": _streams,
    "portable": _portable,
}
