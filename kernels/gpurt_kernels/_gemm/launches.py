"""How each variant of gemm is launched."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from gpurt import Buffer, Grid, Program, Variant, tile_map
from gpurt_kernels._gemm import batch, blocks, packed, panels, streams, tiles
from gpurt_kernels._gemm.copies import padded, readable
from gpurt_kernels._gemm.problem import Operand, Problem
from gpurt_kernels._gemm.programs import program_of
from gpurt_kernels._launching import ceil_div, has_aligned_rows

_IN_CHUNKS = ("panels", "tensor", "cooperative")
"""The variants that move their operands in aligned chunks of eight values."""

_NO_MAP = tile_map((1, 8), 1)
"""Goes with a null pointer."""


def run(problem: Problem, variant: Variant) -> None:
    if problem.is_read:
        if variant.name == "panels" and panels.wants_a_turned(problem):
            problem = replace(problem, a=padded(problem.a, turn=True))
        a, b = (readable(each, in_chunks=variant.name in _IN_CHUNKS) for each in (problem.a, problem.b))
        problem = replace(problem, a=a, b=b)
    _LAUNCHERS[variant.name](problem, variant)


def _portable(problem: Problem, variant: Variant) -> None:
    (count, m, k, n), out = problem.shape, problem.out
    kernel = program_of(problem, variant).kernel("gemm_portable")
    group = min(64, kernel.max_work_group_size, out.runtime.device.max_work_item_sizes[0])
    kernel.launch(
        Grid.covering((n, m, count), local_size=(group, 1, 1)),
        *(m, n, k, problem.alpha, batch.argument(problem.axes)),
        *(problem.memory_of(problem.a), *problem.a.strides, problem.memory_of(problem.b), *problem.b.strides),
        *(problem.beta, problem.epilogue.bias, out),
    )


def _tiled(problem: Problem, variant: Variant) -> None:
    program = program_of(problem, variant, **_layouts(problem))
    aligned = all(problem.in_quads[:2])
    groups, span = tiles.division(variant, problem)
    _launch(problem, variant, program, "gemm_tiled_aligned" if aligned else "gemm_tiled", groups, span)


def _tensor(problem: Problem, variant: Variant) -> None:
    """For `cooperative` too, whose kernel takes the same arguments."""
    program = program_of(problem, variant, **_layouts(problem), FAST=problem.fast)
    groups, span = tiles.division(variant, problem)
    _launch(problem, variant, program, "gemm_halves", groups, span)


def _blocks(problem: Problem, variant: Variant) -> None:
    tile, groups, span = division = blocks.division(variant, problem)
    program = program_of(
        problem, variant, **_layouts(problem), ONE_SLICE=blocks.is_one_slice(problem, division)
    )
    aligned = problem.in_quads[:2]
    _launch(problem, variant, program, "gemm_blocks", groups, span, problem.shape.batch, *tile, *aligned)


def _launch(
    problem: Problem,
    variant: Variant,
    program: Program,
    name: str,
    groups: tuple[int, int, int],
    span: int,
    *own: int,
) -> None:
    """For the kernels whose parameters are the same, after their `own`."""
    a, b, out, (_, m, k, n) = problem.a, problem.b, problem.out, problem.shape
    with _split(problem, variant, program, groups[1]) as partials:
        program.kernel(name).launch(
            Grid(num_groups=groups, local_size=(variant.work_group_size, 1, 1)),
            *(*own, m, n, k, span, problem.alpha, batch.argument(problem.axes)),
            *(
                problem.memory_of(a),
                a.pitch * problem.is_read,
                problem.memory_of(b),
                b.pitch * problem.is_read,
            ),
            *(problem.beta, problem.epilogue.bias, out, has_aligned_rows(out, 4), partials),
        )


def _panels(problem: Problem, variant: Variant) -> None:
    out, setting = problem.out, variant.parameters
    if not out.size:
        return
    swapped, groups, count, span = panels.division(variant, problem.shape, problem.units)
    seen = replace(problem, a=problem.b, b=problem.a) if swapped else problem
    leaving = panels.out_panels(setting) if out.dtype.itemsize == 2 and not swapped else 0
    more = {"FAST": problem.fast, "SWAPPED": swapped, "OUT_PANELS": leaving, **_layouts(seen)}
    program = program_of(seen, variant, OPERANDS=seen.a.buffer.dtype.name, **more)

    sizes, *steps = zip(*seen.axes, strict=True)
    a_steps, a = _mapped(seen.a, seen.k, setting["TILE_M"], sizes, steps[0])
    b_steps, b = _mapped(seen.b, seen.k, setting["TILE_N"], sizes, steps[1])
    tiled_out: tuple[object, ...] = None, _NO_MAP
    if leaving and has_aligned_rows(out):
        tiled_out = out, tile_map((problem.shape.batch, *out.shape[-2:]), setting["TILE_M"])
    with _split(problem, variant, program, groups[1]) as partials:
        program.kernel("gemm_panels").launch(
            Grid(num_groups=groups, local_size=(variant.work_group_size, 1)),
            *(seen.a.extent, seen.b.extent, seen.k, span, count, problem.alpha),
            *(batch.argument(list(map(batch.Axis, sizes, a_steps, b_steps))), *a, *b),
            *(problem.beta, problem.epilogue.bias, out, has_aligned_rows(out, 2), partials, *tiled_out),
        )


def _mapped(
    operand: Operand, k: int, lines: int, sizes: tuple[int, ...], steps: tuple[int, ...]
) -> tuple[tuple[int, ...], tuple[object, ...]]:
    """The batch's steps in matrices of the maps; and the memory, with maps for a whole tile and an edge.

    The maps have a matrix at every multiple of the steps' common divisor, so one axis serves for all.
    """
    if not k:
        return steps, (None, _NO_MAP, _NO_MAP)
    unit = math.gcd(*steps) or operand.pitch
    steps = tuple(step // unit for step in steps)
    count = 1 + sum((size - 1) * step for size, step in zip(sizes, steps, strict=True))
    shape, strides = (count, *operand.buffer.shape[-2:]), (unit, operand.pitch)
    heights = (lines, 4 * ceil_div(operand.extent % lines or lines, 4)) if operand.along_k else (64, 64)
    return steps, (operand.memory, *(tile_map(shape, rows, strides) for rows in heights))


def _layouts(problem: Problem) -> dict[str, int]:
    return {"A_ALONG_K": problem.a.along_k, "B_ALONG_K": problem.b.along_k}


@contextmanager
def _split(problem: Problem, variant: Variant, program: Program, splits: int) -> Iterator[Buffer | None]:
    """Room for the sums of several splits, which are added up after the block."""
    out, (count, m, _, n), width = problem.out, problem.shape, ceil_div(problem.b.extent, 4)
    partials = out.runtime.empty((count, splits, m, 4 * width), "float32") if splits > 1 else None
    yield partials
    if splits > 1:
        grid = Grid.covering((m * width, count), (variant.work_group_size, 1))
        result = (problem.beta, problem.epilogue.bias, out, has_aligned_rows(out, 4))
        program.kernel("gemm_add_splits").launch(grid, m, n, splits, partials, *result)


_LAUNCHERS: dict[str, Callable[[Problem, Variant], None]] = {
    "panels": _panels,
    "tensor": _tensor,
    "cooperative": _tensor,
    "tiled": _tiled,
    "blocks": _blocks,
    "packed": packed.launch,
    "streams": streams.launch,
    "portable": _portable,
}
