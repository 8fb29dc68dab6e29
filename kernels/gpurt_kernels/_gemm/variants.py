"""The ways to run gemm, and how each is launched."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from gpurt import After, Buffer, Event, Grid, Program, Queue, Variant
from gpurt_kernels._gemm.problem import Operand, Problem
from gpurt_kernels._launching import build, grid_of, parts, scratch, strided_grid

_PORTABLE, _TILED, _TENSOR, _PACK, _PACKED = (
    Path(__file__).with_name(f"{name}.cl") for name in ("portable", "tiled", "tensor", "pack", "packed")
)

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


def _tensor_variant(large_tile: int, small_tile: int, stages: int) -> Variant:
    return Variant(
        "tensor",
        kinds=("gpu",),
        features=frozenset({"mma"}),
        work_group_size=128,
        local_memory=stages * 2 * large_tile * 32 * 2,
        parameters={"LARGE_TILE": large_tile, "SMALL_TILE": small_tile, "STAGES": stages},
    )


TILED = _tiled_variant(128, 128, 8, 8, 8)
PORTABLE = Variant("portable")
VARIANTS = (
    _tensor_variant(128, 64, 2),
    TILED,
    Variant("packed", kinds=("cpu",), parameters={"PANEL_M": 6, "PACK_PANELS": 8, "PACK_DEPTH": 64}),
    PORTABLE,
)


def _portable(problem: Problem, variant: Variant, queue: Queue | None, after: After) -> None:
    a, b, out = problem.a, problem.b, problem.out
    kernel = build(out.runtime, _PORTABLE, a=a.buffer.dtype, b=b.buffer.dtype, out=out.dtype).kernel(
        "gemm_portable"
    )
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
    defines = {**tile, "A_ALONG_K": a.along_k, "B_ALONG_K": b.along_k}
    program = build(out.runtime, _TILED, defines, a=a.buffer.dtype, b=b.buffer.dtype, out=out.dtype)
    aligned = _has_aligned_runs(a.buffer, 4) and _has_aligned_runs(b.buffer, 4)
    kernel = program.kernel("gemm_tiled_aligned" if aligned else "gemm_tiled")
    if kernel.max_work_group_size < variant.work_group_size:
        # Only the built kernel tells whether the device has the registers for a whole group.
        _portable(problem, PORTABLE, queue, after)
        return
    groups = (parts(b.extent, tile["TILE_N"]), parts(a.extent, tile["TILE_M"]), problem.batch)
    kernel.launch(
        grid_of(groups, (variant.work_group_size, 1, 1)),
        *(a.extent, b.extent, problem.k),
        *(problem.alpha, a.buffer, a.strides[0], b.buffer, b.strides[0], problem.beta, out),
        _has_aligned_runs(out, 4),
        queue=queue,
        after=after,
    )


def _tensor(problem: Problem, variant: Variant, queue: Queue | None, after: After) -> None:
    a, b, out = problem.a, problem.b, problem.out
    if not a.buffer.dtype == b.buffer.dtype == np.float16:
        # Tensor cores take halves, and a float32 operand is never narrowed.
        _tiled(problem, TILED, queue, after)
        return
    defines = {**variant.parameters, "A_ALONG_K": a.along_k, "B_ALONG_K": b.along_k}
    program = build(out.runtime, _TENSOR, defines, out=out.dtype)
    after = after if isinstance(after, Event | None) else list(after)  # An iterator serves one launch.
    left, right = a.buffer, b.buffer
    if problem.k:
        left, right = (_in_chunks(program, matrix, variant, queue, after) for matrix in (left, right))
    name, tile = "gemm_tensor", variant.parameters["LARGE_TILE"]
    if problem.batch * parts(a.extent, tile) * parts(b.extent, tile) < out.runtime.device.compute_units:
        name, tile = "gemm_tensor_small", variant.parameters["SMALL_TILE"]
    groups = (parts(b.extent, tile), parts(a.extent, tile), problem.batch)
    program.kernel(name).launch(
        grid_of(groups, (variant.work_group_size, 1, 1)),
        *(a.extent, b.extent, problem.k, problem.alpha),
        *(left, _batch_stride(left), left.shape[-1], right, _batch_stride(right), right.shape[-1]),
        *(problem.beta, out, _has_aligned_runs(out, 2)),
        queue=queue,
        after=after,
    )


def _in_chunks(
    program: Program, matrix: Buffer, variant: Variant, queue: Queue | None, after: After
) -> Buffer:
    """The matrix, or a copy of it, with rows that are whole, aligned chunks of eight halves."""
    if _has_aligned_runs(matrix, 8) or matrix.size == 0:
        return matrix
    *outer, length = matrix.shape
    padded = scratch(matrix.runtime, (*outer, 8 * parts(length, 8)), matrix.dtype, queue)
    group = variant.work_group_size
    program.kernel("gemm_pad_rows").launch(
        strided_grid(matrix.runtime, parts(padded.size, 8 * group), group),
        *(matrix.size // length, length, matrix, padded),
        queue=queue,
        after=after,
    )
    return padded


def _packed(problem: Problem, variant: Variant, queue: Queue | None, after: After) -> None:
    a, b, out, k = problem.a, problem.b, problem.out, problem.k
    height = variant.parameters["PANEL_M"]
    program = build(out.runtime, _PACKED, {"PANEL_M": height}, out=out.dtype)
    a_panels = _pack(a, k, height, variant, queue, after)
    b_panels = _pack(b, k, 16, variant, queue, ())
    block = max(_ROW_BLOCK_BYTES // (4 * height * max(k, 64)), 1)
    tasks = problem.batch * parts(a_panels.shape[1], block) * b_panels.shape[1]
    program.kernel("gemm_packed").launch(
        strided_grid(out.runtime, tasks, 1),
        *(tasks, block, a.extent, b.extent, k),
        *(problem.alpha, a_panels, _batch_stride(a_panels), b_panels, _batch_stride(b_panels)),
        *(problem.beta, out),
        queue=queue,
    )


def _pack(
    operand: Operand, k: int, width: int, variant: Variant, queue: Queue | None, after: After
) -> Buffer:
    source, runtime = operand.buffer, operand.buffer.runtime
    span, depth = variant.parameters["PACK_PANELS"], variant.parameters["PACK_DEPTH"]
    program = build(
        runtime, _PACK, {"WIDTH": width, "PACK_PANELS": span, "PACK_DEPTH": depth}, operand=source.dtype
    )
    count = parts(operand.extent, width)
    panels = scratch(runtime, (operand.batch, count, k, width), np.float32, queue)
    tasks = operand.batch * parts(count, span) * parts(k, depth)
    program.kernel("gemm_pack").launch(
        strided_grid(runtime, tasks, 1),
        *(tasks, operand.extent, k, source, *operand.strides, panels),
        queue=queue,
        after=after,
    )
    return panels


def _batch_stride(matrices: Buffer) -> int:
    return 0 if matrices.ndim == 2 or len(matrices) <= 1 else matrices.size // len(matrices)


def _has_aligned_runs(buffer: Buffer, run: int) -> bool:
    """Whether every row is a whole number of aligned vectors of `run` elements."""
    return buffer.alignment >= run * buffer.dtype.itemsize and buffer.shape[-1] % run == 0


LAUNCHERS: dict[str, Callable[[Problem, Variant, Queue | None, After], None]] = {
    "tensor": _tensor,
    "tiled": _tiled,
    "packed": _packed,
    "portable": _portable,
}
