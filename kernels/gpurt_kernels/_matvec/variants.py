"""The ways to run matvec, and how each is launched."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from gpurt import After, Buffer, Queue, Variant
from gpurt_kernels._launching import build, has_aligned_rows, parts, scratch, strided_grid
from gpurt_kernels._matvec.problem import Problem

_PORTABLE, _ROWS, _COLUMNS, _STREAMS, _SLABS = (
    Path(__file__).with_name(f"{name}.cl") for name in ("portable", "rows", "columns", "streams", "slabs")
)

_SMALL_GROUP = 64
_COLUMN_GROUP = {"GROUP": 256, "ACROSS": 16}

_SHORTEST_SLAB = 64
"""Rows of a transposed product. With fewer, the partial sums would be a large part of the traffic."""

_TASKS_A_UNIT = 8
"""Enough work-groups to hide a GPU's latency, and to even out a CPU's cores."""


def _group_variant(name: str, group: int, rows: int, depth: int) -> Variant:
    return Variant(
        name,
        kinds=("gpu",),
        work_group_size=max(group, _COLUMN_GROUP["GROUP"]),
        local_memory=32 * _COLUMN_GROUP["GROUP"],
        parameters={"GROUP": group, "ROWS": rows, "DEPTH": depth},
    )


VARIANTS = (
    _group_variant("multi_row", 128, 2, 2),
    _group_variant("single_row", 128, 1, 2),
    Variant("streams", kinds=("cpu",), parameters={"ROWS": 8, "STRIP": 2048}),
    Variant("portable", work_group_size=_SMALL_GROUP),
)


def _portable(problem: Problem, variant: Variant, queue: Queue | None, after: After) -> None:
    a, x, out = problem.a, problem.x, problem.out
    program = build(a.runtime, _PORTABLE, {"GROUP": _SMALL_GROUP}, a=a.dtype, x=x.dtype, out=out.dtype)
    strides = (1, a.shape[1]) if problem.trans else (a.shape[1], 1)
    program.kernel("matvec_portable").launch(
        strided_grid(a.runtime, parts(out.size, _SMALL_GROUP), _SMALL_GROUP),
        *(out.size, problem.k, problem.alpha, a, *strides, x, problem.beta, out),
        queue=queue,
        after=after,
    )


def _groups(problem: Problem, variant: Variant, queue: Queue | None, after: After) -> None:
    if problem.trans:
        _columns(problem, queue, after)
        return
    a, x, out, shape = problem.a, problem.x, problem.out, variant.parameters
    runtime, n = a.runtime, out.size
    aligned = has_aligned_rows(a) and x.alignment >= 16
    build(runtime, _ROWS, shape, a=a.dtype, x=x.dtype, out=out.dtype).kernel("matvec_rows").launch(
        strided_grid(runtime, parts(n, shape["ROWS"]), shape["GROUP"]),
        *(n, problem.k, problem.alpha, a, x, aligned, problem.beta, out),
        queue=queue,
        after=after,
    )


def _columns(problem: Problem, queue: Queue | None, after: After) -> None:
    a, x = problem.a, problem.x
    partials, tasks = _slabs(problem, 8 * _COLUMN_GROUP["ACROSS"], queue)
    build(a.runtime, _COLUMNS, _COLUMN_GROUP, a=a.dtype, x=x.dtype).kernel("matvec_columns").launch(
        strided_grid(a.runtime, tasks, _COLUMN_GROUP["GROUP"]),
        *(problem.out.size, problem.k, len(partials), a, has_aligned_rows(a), x, partials),
        queue=queue,
        after=after,
    )
    _add_slabs(problem, partials, queue)


def _streams(problem: Problem, variant: Variant, queue: Queue | None, after: After) -> None:
    a, x, out = problem.a, problem.x, problem.out
    program = build(a.runtime, _STREAMS, variant.parameters, a=a.dtype, x=x.dtype, out=out.dtype)
    if problem.trans:
        partials, tasks = _slabs(problem, variant.parameters["STRIP"], queue)
        program.kernel("matvec_stream_columns").launch(
            strided_grid(a.runtime, tasks, 1),
            *(out.size, problem.k, len(partials), a, x, partials),
            queue=queue,
            after=after,
        )
        _add_slabs(problem, partials, queue)
        return
    program.kernel("matvec_stream_rows").launch(
        strided_grid(a.runtime, parts(out.size, variant.parameters["ROWS"]), 1),
        *(out.size, problem.k, problem.alpha, a, x, problem.beta, out),
        queue=queue,
        after=after,
    )


def _slabs(problem: Problem, strip: int, queue: Queue | None) -> tuple[Buffer, int]:
    """Room for a transposed product's partial sums, and its tasks: each takes `strip` columns of one slab."""
    runtime, n = problem.a.runtime, problem.out.size
    strips = parts(n, strip)
    wanted = _TASKS_A_UNIT * runtime.device.compute_units // max(strips, 1)
    slabs = max(min(wanted, problem.k // _SHORTEST_SLAB), 1)
    return scratch(runtime, (slabs, n), np.float32, queue), slabs * strips


def _add_slabs(problem: Problem, partials: Buffer, queue: Queue | None) -> None:
    out = problem.out
    build(out.runtime, _SLABS, {"GROUP": _SMALL_GROUP}, out=out.dtype).kernel("matvec_add_slabs").launch(
        strided_grid(out.runtime, parts(out.size, _SMALL_GROUP), _SMALL_GROUP),
        *(out.size, len(partials), problem.alpha, partials, problem.beta, out),
        queue=queue,
    )


LAUNCHERS: dict[str, Callable[[Problem, Variant, Queue | None, After], None]] = {
    "multi_row": _groups,
    "single_row": _groups,
    "streams": _streams,
    "portable": _portable,
}
