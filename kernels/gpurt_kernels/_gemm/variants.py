"""The three ways to run gemm, and how each is launched."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from gpurt import After, Buffer, Grid, Program, Queue, Variant
from gpurt_kernels._gemm.problem import Operand, Problem

_PORTABLE_SOURCE, _TILED_SOURCE, _PACKED_SOURCE = (
    Path(__file__).with_name(f"{name}.cl") for name in ("portable", "tiled", "packed")
)

_MOST_TASK_GROUPS = 32_768
"""PoCL compiles a kernel again for its first grid of 65,536; with this cap, a new shape never does."""

_ROW_BLOCK_BYTES = 1 << 20
"""The packed rows of `a` that one task streams past a panel of `b`: they stay in the last-level cache."""


def _tiled_variant(tile_m: int, tile_n: int, tile_k: int, item_m: int, item_n: int) -> Variant:
    return Variant(
        "tiled",
        kinds=("gpu",),
        work_group_size=(tile_m // item_m) * (tile_n // item_n),
        local_memory=2 * tile_k * (tile_m + 4 + tile_n + 4) * 4,
        parameters={"TILE_M": tile_m, "TILE_N": tile_n, "TILE_K": tile_k, "ITEM_M": item_m, "ITEM_N": item_n},
    )


PORTABLE = Variant("portable")
VARIANTS = (
    _tiled_variant(128, 128, 8, 8, 8),
    Variant("packed", kinds=("cpu",), parameters={"PANEL_M": 6, "PACK_PANELS": 8, "PACK_DEPTH": 64}),
    PORTABLE,
)


def _portable(problem: Problem, variant: Variant, queue: Queue | None, after: After) -> None:
    a, b, out = problem.a, problem.b, problem.out
    kernel = out.runtime.build(_PORTABLE_SOURCE).kernel("gemm_portable")
    group = min(64, kernel.max_work_group_size, out.runtime.device.max_work_item_sizes[0])
    kernel.launch(
        Grid.covering((b.extent, a.extent, problem.batch), local_size=(group, 1, 1)),
        *(a.extent, b.extent, problem.k),
        *(problem.alpha, a.buffer, *a.strides, b.buffer, *b.strides, problem.beta, out),
        queue=queue,
        after=after,
    )


def _tiled(problem: Problem, variant: Variant, queue: Queue | None, after: After) -> None:
    a, b, out = problem.a, problem.b, problem.out
    tile = variant.parameters
    program = out.runtime.build(
        _TILED_SOURCE, defines={**tile, "A_ALONG_K": a.along_k, "B_ALONG_K": b.along_k}
    )
    aligned = _has_aligned_rows(a.buffer) and _has_aligned_rows(b.buffer)
    kernel = program.kernel("gemm_tiled_aligned" if aligned else "gemm_tiled")
    if kernel.max_work_group_size < variant.work_group_size:
        # Only the built kernel tells whether the device has the registers for a whole group.
        _portable(problem, PORTABLE, queue, after)
        return
    groups = (_parts(b.extent, tile["TILE_N"]), _parts(a.extent, tile["TILE_M"]), problem.batch)
    kernel.launch(
        Grid(num_groups=groups, local_size=(variant.work_group_size, 1, 1)),
        *(a.extent, b.extent, problem.k),
        *(problem.alpha, a.buffer, a.strides[0], b.buffer, b.strides[0], problem.beta, out),
        _has_aligned_rows(out),
        queue=queue,
        after=after,
    )


def _packed(problem: Problem, variant: Variant, queue: Queue | None, after: After) -> None:
    a, b, out, k = problem.a, problem.b, problem.out, problem.k
    program = out.runtime.build(_PACKED_SOURCE, defines=variant.parameters)
    height = variant.parameters["PANEL_M"]
    a_panels = _pack(program, "pack_a", a, k, height, variant, queue, after)
    b_panels = _pack(program, "pack_b", b, k, 16, variant, queue, ())
    block = max(_ROW_BLOCK_BYTES // (4 * height * max(k, 64)), 1)
    tasks = problem.batch * _parts(a_panels.shape[1], block) * b_panels.shape[1]
    program.kernel("gemm_packed").launch(
        _task_grid(tasks),
        *(tasks, block, a.extent, b.extent, k),
        *(
            problem.alpha,
            a_panels,
            _batch_stride(a_panels),
            b_panels,
            _batch_stride(b_panels),
            problem.beta,
            out,
        ),
        queue=queue,
    )


def _pack(
    program: Program,
    kernel: str,
    operand: Operand,
    k: int,
    width: int,
    variant: Variant,
    queue: Queue | None,
    after: After,
) -> Buffer:
    count = _parts(operand.extent, width)
    panels = operand.buffer.runtime.empty((operand.batch, count, k, width), np.float32)
    spans = _parts(count, variant.parameters["PACK_PANELS"]) * _parts(k, variant.parameters["PACK_DEPTH"])
    tasks = operand.batch * spans
    program.kernel(kernel).launch(
        _task_grid(tasks),
        tasks,
        operand.extent,
        k,
        operand.buffer,
        *operand.strides,
        panels,
        queue=queue,
        after=after,
    )
    return panels


def _task_grid(tasks: int) -> Grid:
    """At least one group: PoCL finishes compiling a kernel only when it first runs."""
    return Grid(num_groups=min(max(tasks, 1), _MOST_TASK_GROUPS), local_size=1)


def _batch_stride(panels: Buffer) -> int:
    return 0 if len(panels) <= 1 else panels.size // len(panels)


def _has_aligned_rows(buffer: Buffer) -> bool:
    return buffer.alignment >= 16 and buffer.shape[-1] % 4 == 0


def _parts(total: int, each: int) -> int:
    return -(-total // each)


LAUNCHERS: dict[str, Callable[[Problem, Variant, Queue | None, After], None]] = {
    "tiled": _tiled,
    "packed": _packed,
    "portable": _portable,
}
