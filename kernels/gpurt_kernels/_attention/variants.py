"""The ways to run attention, which of them suits a call, and how each is launched."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from gpurt import After, Queue, Variant
from gpurt_kernels._attention.problem import Problem
from gpurt_kernels._launching import parts, scratch, strided_grid
from gpurt_kernels._tasks import launch_tasks

_SOURCES = {
    name: Path(__file__).with_name(f"{name}.cl") for name in ("portable", "serial", "tiled", "matrix")
}

_GROUP = 128
_MOST_PARTS = 64


def _tiled_variant(name: str, quads: int) -> Variant:
    local_memory = quads * (4 * 256 * 4 + 16 * _GROUP + 16) + 48 * _GROUP + 128
    parameters = {"QUADS": quads, "MOST_DIM": 256, "GROUPS_A_UNIT": 4}
    return Variant(
        name, kinds=("gpu",), work_group_size=_GROUP, local_memory=local_memory, parameters=parameters
    )


MATRIX = Variant(
    "matrix",
    kinds=("gpu",),
    features=frozenset({"mma"}),
    work_group_size=_GROUP,
    local_memory=2 * 64 * 128 * 2,
    parameters={"MOST_DIM": 128, "GROUPS_A_UNIT": 2},
)
DECODE = _tiled_variant("decode", 1)
PROMPT = _tiled_variant("prompt", 4)
SERIAL = Variant("serial", kinds=("cpu",), parameters={"ROWS": 16, "MOST_DIM": 256})
PORTABLE = Variant("portable")
VARIANTS = (MATRIX, DECODE, PROMPT, SERIAL, PORTABLE)


def run(problem: Problem, name: str | None, queue: Queue | None, after: After) -> None:
    """A variant that is named, but can't hold the problem, leaves it to the best that can."""
    device = problem.q.runtime.device
    chosen = None if name is None else Variant.choose(VARIANTS, device, name)
    if chosen is None or not _holds(chosen, problem):
        # Two blocks of the decoding variant cost no more than one half-empty block of the other.
        unsuited = DECODE if problem.rows > 8 else PROMPT
        chosen = Variant.choose([v for v in VARIANTS if v is not unsuited and _holds(v, problem)], device)
    _LAUNCHERS[chosen](problem, chosen, queue, after)


def _holds(variant: Variant, problem: Problem) -> bool:
    if variant is MATRIX:
        halves = all(buffer.dtype == np.float16 for buffer in (problem.q, problem.k, problem.v))
        if not (halves and problem.aligned):
            return False
    return problem.dim <= variant.parameters.get("MOST_DIM", problem.dim)


def _portable(problem: Problem, _: Variant, queue: Queue | None, after: After) -> None:
    vectors = parts(problem.dim, 8)
    launch_tasks(
        problem.q.runtime,
        problem.program(_SOURCES["portable"], PORTABLE).kernel("attention_portable"),
        problem.kv_heads * problem.rows * vectors,
        *problem.arguments,
        vectors=problem.length * vectors,
        queue=queue,
        after=after,
    )


def _serial(problem: Problem, variant: Variant, queue: Queue | None, after: After) -> None:
    runtime = problem.q.runtime
    # Smaller blocks load the keys more often, which is better than idle cores.
    block = min(
        max(problem.rows * problem.kv_heads // runtime.device.compute_units, 1), variant.parameters["ROWS"]
    )
    tasks = problem.kv_heads * parts(problem.rows, block)
    problem.program(_SOURCES["serial"], variant).kernel("attention_serial").launch(
        strided_grid(runtime, tasks, 1), tasks, block, *problem.arguments, queue=queue, after=after
    )


def _tiled(problem: Problem, variant: Variant, queue: Queue | None, after: After) -> None:
    blocks = parts(problem.rows, 4 * variant.parameters["QUADS"]) * parts(problem.dim, 128)
    _in_parts("tiled", blocks, problem, variant, queue, after)


def _matrix(problem: Problem, variant: Variant, queue: Queue | None, after: After) -> None:
    _in_parts("matrix", parts(problem.rows, 64), problem, variant, queue, after)


def _in_parts(
    source: str, blocks: int, problem: Problem, variant: Variant, queue: Queue | None, after: After
) -> None:
    """`blocks` is the number of work-groups that one KV head needs for one part of the keys."""
    runtime, out = problem.q.runtime, problem.out
    program = problem.program(_SOURCES[source], variant)
    kernel = program.kernel(f"attention_{source}")
    if kernel.max_work_group_size < _GROUP:
        # Only the built kernel tells whether the device has the registers for a whole group.
        _portable(problem, PORTABLE, queue, after)
        return
    tasks = blocks * problem.kv_heads
    to_fill = runtime.device.compute_units * variant.parameters["GROUPS_A_UNIT"] // max(tasks, 1)
    count = max(min(to_fill, parts(problem.length, 128), _MOST_PARTS), 1)
    queries = problem.rows * problem.kv_heads
    partials = [
        scratch(runtime, (queries, count, width), np.float32, queue) if count > 1 else None
        for width in (problem.dim, 2)
    ]
    grid = strided_grid(runtime, tasks * count, _GROUP)
    kernel.launch(grid, tasks * count, count, *partials, *problem.arguments, queue=queue, after=after)
    if count > 1:
        merge = program.kernel("attention_merge")
        launch_tasks(runtime, merge, out.size, problem.dim, count, *partials, out, queue=queue, after=())


_LAUNCHERS: dict[Variant, Callable[[Problem, Variant, Queue | None, After], None]] = {
    MATRIX: _matrix,
    DECODE: _tiled,
    PROMPT: _tiled,
    SERIAL: _serial,
    PORTABLE: _portable,
}
