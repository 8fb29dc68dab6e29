"""The variant for CPUs that reads `b` in place, for an `a` of few rows."""

from dataclasses import replace

from gpurt import Local, Variant
from gpurt_kernels._gemm import batch
from gpurt_kernels._gemm.copies import turned
from gpurt_kernels._gemm.problem import Problem, Shape
from gpurt_kernels._gemm.programs import program_of
from gpurt_kernels._launching import ceil_div, strided_grid

STREAMS = Variant("streams", kinds=("cpu",))

_MOST_ROWS, _MOST_DOT_ROWS = 32, 20
_LEAST_DEPTH = _LEAST_WIDTH = 256
_MOST_FLOATS = 32 << 10
"""Of local memory, for a task's sums."""


def takes(shape: Shape) -> bool:
    return 0 < shape.m <= _MOST_ROWS and shape.k >= _LEAST_DEPTH


def suits(problem: Problem) -> bool:
    """Whether it beats `packed`, on a shape that it takes. Its dot products have no form for AVX-512."""
    _, m, _, n = problem.shape
    return n >= _LEAST_WIDTH and (m <= _MOST_DOT_ROWS or not problem.b.along_k)


def launch(problem: Problem, variant: Variant) -> None:
    if problem.b.along_k and not problem.a.along_k:
        problem = replace(problem, a=turned(problem.a))
    (count, m, k, n), a, b, runtime = problem.shape, problem.a, problem.b, problem.out.runtime
    at_a_time = 1 if m == 1 else 4
    rows = at_a_time * ceil_div(m, at_a_time)
    # Across k, a task's width is the length of its streams, so each core takes one task if it can.
    widest = 192 if b.along_k else min(runtime.device.local_memory // 4, _MOST_FLOATS) // rows // 16 * 16
    strips = problem.units * ceil_div(max(n, 1), widest * problem.units)
    columns = 16 * ceil_div(max(n, 1), 16 * strips)
    tasks = count * ceil_div(n, columns)
    program_of(problem, variant, ROWS=at_a_time).kernel("gemm_streams").launch(
        strided_grid(runtime, tasks, 1),
        *(tasks, columns, b.along_k, m, n, k, problem.alpha, batch.argument(problem.axes)),
        *(problem.memory_of(a), *a.strides, problem.memory_of(b), *b.strides),
        *(problem.beta, problem.epilogue.bias, problem.out, Local(4 * rows * columns)),
    )
