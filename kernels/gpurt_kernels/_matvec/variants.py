"""The ways to run matvec, and how each is launched."""

from collections.abc import Callable
from pathlib import Path

from gpurt import Kernel, Variant
from gpurt_kernels._launching import build, has_aligned_rows, parts, strided_grid
from gpurt_kernels._matvec.plan import Plan, Step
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


def _portable(problem: Problem, variant: Variant) -> Plan:
    a, x, out = problem.a, problem.x, problem.out
    program = build(a.runtime, _PORTABLE, {"GROUP": _SMALL_GROUP}, a=a.dtype, x=x.dtype, out=out.dtype)
    strides = (1, a.shape[1]) if problem.trans else (a.shape[1], 1)
    return _in_one_step(problem, program.kernel("matvec_portable"), _SMALL_GROUP, _SMALL_GROUP, *strides)


def _groups(problem: Problem, variant: Variant) -> Plan:
    a, x, out, shape = problem.a, problem.x, problem.out, variant.parameters
    if problem.trans:
        kernel = build(a.runtime, _COLUMNS, _COLUMN_GROUP, a=a.dtype, x=x.dtype).kernel("matvec_columns")
        strip = 8 * _COLUMN_GROUP["ACROSS"]
        return _in_slabs(problem, kernel, strip, _COLUMN_GROUP["GROUP"], has_aligned_rows(a))
    kernel = build(a.runtime, _ROWS, shape, a=a.dtype, x=x.dtype, out=out.dtype).kernel("matvec_rows")
    aligned = has_aligned_rows(a) and x.alignment >= 16
    return _in_one_step(problem, kernel, shape["ROWS"], shape["GROUP"], aligned)


def _streams(problem: Problem, variant: Variant) -> Plan:
    a, x, out, shape = problem.a, problem.x, problem.out, variant.parameters
    program = build(a.runtime, _STREAMS, shape, a=a.dtype, x=x.dtype, out=out.dtype)
    if problem.trans:
        return _in_slabs(problem, program.kernel("matvec_stream_columns"), shape["STRIP"], 1)
    return _in_one_step(problem, program.kernel("matvec_stream_rows"), shape["ROWS"], 1)


def _in_one_step(problem: Problem, kernel: Kernel, rows: int, group: int, *more: object) -> Plan:
    """Each work-group computes `rows` of the results."""
    out = problem.out
    grid = strided_grid(out.runtime, parts(out.size, rows), group)
    return Plan(
        out.size, out.dtype, Step(kernel, grid, (out.size, problem.k, problem.alpha, problem.beta, *more))
    )


def _in_slabs(problem: Problem, kernel: Kernel, strip: int, group: int, *more: object) -> Plan:
    """A transposed product: each work-group sums `strip` columns of one slab of rows."""
    out = problem.out
    runtime, n = out.runtime, out.size
    strips = parts(n, strip)
    wanted = _TASKS_A_UNIT * runtime.device.compute_units // max(strips, 1)
    slabs = max(min(wanted, problem.k // _SHORTEST_SLAB), 1)
    product = Step(kernel, strided_grid(runtime, slabs * strips, group), (n, problem.k, slabs, *more))
    addition = Step(
        build(runtime, _SLABS, {"GROUP": _SMALL_GROUP}, out=out.dtype).kernel("matvec_add_slabs"),
        strided_grid(runtime, parts(n, _SMALL_GROUP), _SMALL_GROUP),
        (n, slabs, problem.alpha, problem.beta),
    )
    return Plan(n, out.dtype, product, addition, slabs)


PLANNERS: dict[str, Callable[[Problem, Variant], Plan]] = {
    "multi_row": _groups,
    "single_row": _groups,
    "streams": _streams,
    "portable": _portable,
}
