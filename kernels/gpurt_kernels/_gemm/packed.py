"""The variant for CPUs, and how it cuts a product into tasks that fit a core's caches."""

import math
from typing import NamedTuple

import numpy as np

from gpurt import Buffer, Local, Variant
from gpurt_kernels._gemm import batch
from gpurt_kernels._gemm.problem import Problem
from gpurt_kernels._gemm.programs import FOLDER, program_of
from gpurt_kernels._launching import build, ceil_div, is_serial, strided_grid

PACKED = Variant("packed", kinds=("cpu",), parameters={"PANEL_M": 6}, tunable={"PANEL_M": (4, 6, 8, 12)})

_PANEL_N = 16
_PACK_PANELS, _PACK_DEPTH = 8, 64

_LEAST_FLOATS, _MOST_FLOATS = 60 << 10, 256 << 10
_MOST_DEPTH = 512
_LEAST_ROWS, _TASKS_A_CORE = 48, 4
_SHORT_SIDE = 64
_GROUP_WORK = 1 << 16
"""Multiply-adds that are worth a work-group's start."""


class _Task(NamedTuple):
    rows: int
    columns: int
    depth: int
    """The values of k that are packed at a time."""


def launch(problem: Problem, variant: Variant) -> None:
    (count, m, k, n), height = problem.shape, variant.parameters["PANEL_M"]
    device = problem.out.runtime.device
    a, axes, a_strides = _panels_of_a(problem, height)
    task = _task(problem, height)
    tasks = count * ceil_div(m, task.rows) * ceil_div(n, task.columns)
    share = ceil_div(_GROUP_WORK, task.rows * task.columns * max(k, 1)) if is_serial(device) else 1
    floats = task.columns * (task.depth + (task.rows if k > task.depth else height))
    program_of(problem, variant, AXES=len(axes)).kernel("gemm_packed").launch(
        strided_grid(problem.out.runtime, ceil_div(tasks, share), 1),
        *(tasks, *task, m, n, k, problem.alpha, batch.argument(axes)),
        *(a, *a_strides, problem.memory_of(problem.b), *problem.b.strides),
        *(problem.beta, problem.epilogue.bias, problem.out, Local(4 * floats)),
    )


def _task(problem: Problem, height: int) -> _Task:
    """Half of the room is for b's panels. The rest takes as many rows as leave every core some tasks."""
    count, m, k, n = problem.shape
    if not is_serial(problem.out.runtime.device):
        return _Task(2 * height, _PANEL_N, 32)  # Tasks run side by side there, so many small ones are best.
    # PoCL's local memory is as large as the second-level cache, of which a needs some too.
    local = problem.out.runtime.device.local_memory // 4
    floats = min(local, max(local // 2, _LEAST_FLOATS), _MOST_FLOATS)
    columns = _equal_part(n, 128 if floats == _MOST_FLOATS else 64, 64 if n > 64 else _PANEL_N)
    depth = _equal_part(k, min(_MOST_DEPTH, floats // 2 // columns), 4)
    most = (floats // columns - depth) // height * height
    blocks = ceil_div(_TASKS_A_CORE * problem.units, max(count * ceil_div(n, columns), 1))
    return _Task(_equal_part(m, min(most, max(ceil_div(m, blocks), _LEAST_ROWS)), height), columns, depth)


def _equal_part(total: int, most: int, unit: int) -> int:
    """The size of equal parts, in whole units: a driver deals each thread an equal number of tasks."""
    total = max(total, 1)
    return unit * ceil_div(total, unit * ceil_div(total, most))


def _panels_of_a(
    problem: Problem, height: int
) -> tuple[Buffer | None, list[batch.Axis], tuple[int, int, int]]:
    """`a` in float32, the batch, and the strides from one panel, one line and one k to the next."""
    a, (line, step) = problem.a, problem.a.strides
    # Across k, a long pitch would make each value a miss of the cache. For a small b, a copy costs more.
    is_b_small = max(problem.k, problem.b.extent) <= _SHORT_SIDE
    if a.buffer.dtype == np.float32 and (a.along_k or a.pitch <= _SHORT_SIDE or is_b_small):
        return problem.memory_of(a), problem.axes, (height * line, line, step)
    runtime, k = problem.out.runtime, problem.k * problem.is_read
    shape, panels = a.buffer.shape[:-2], ceil_div(a.extent, height)
    packed = runtime.empty((*shape, panels * k, height), np.float32)
    own = batch.merged(shape, batch.steps_of(a.buffer, len(shape)), (0,) * len(shape))
    tasks = math.prod(shape) * ceil_div(panels, _PACK_PANELS) * ceil_div(k, _PACK_DEPTH)
    defines = {"PANEL_M": height, "PACK_PANELS": _PACK_PANELS, "PACK_DEPTH": _PACK_DEPTH, "AXES": len(own)}
    build(runtime, FOLDER / "pack.cl", defines, a=a.buffer.dtype).kernel("gemm_pack").launch(
        strided_grid(runtime, tasks, 1),
        *(tasks, a.extent, k, batch.argument(own), problem.memory_of(a), line, step, packed),
    )
    return packed, problem.axes_of(packed, problem.b.buffer), (height * k, 1, height)
