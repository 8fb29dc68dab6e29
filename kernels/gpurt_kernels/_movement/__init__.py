"""The operations that only move values: transpose, concat and write_rows."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from gpurt import ArgumentError, Buffer, operation
from gpurt_kernels._accuracy import exact, flops_per_element
from gpurt_kernels._indices import as_counter
from gpurt_kernels._launching import are_aligned, build, ceil_div, launch_tasks
from gpurt_kernels._movement import cases, definition, transposing
from gpurt_kernels._operands import INDICES, NUMBERS, as_axis, check_unmixed, result_buffer

_SOURCE = Path(__file__).with_name("movement.cl")

_operation = partial(operation, bound=exact, flops=flops_per_element(0), dtypes=NUMBERS)


@_operation(
    definition.transpose,
    cases.TRANSPOSE,
    large_cases=cases.LARGE_TRANSPOSE,
    tuning_cases=cases.TUNING_TRANSPOSE,
    variants=transposing.VARIANTS,
    traffic=definition.transpose_traffic,
)
def transpose(
    x: Buffer, axes: Sequence[int] | None = None, *, out: Buffer | None = None, variant: str | None = None
) -> Buffer:
    """A copy of x with its axes, up to four, in the order given: reversed by default."""
    check_unmixed(x=x, out=out)
    order = _permutation(axes, x.ndim)
    out = result_buffer(out, tuple(x.shape[axis] for axis in order), x=x)
    return transposing.transposed(x, order, out, variant)


@_operation(
    definition.concat, cases.CONCAT, large_cases=cases.LARGE_CONCAT, traffic=definition.concat_traffic
)
def concat(buffers: Sequence[Buffer], axis: int, *, out: Buffer | None = None) -> Buffer:
    """The buffers joined along an axis. Their other axes must agree."""
    if not isinstance(buffers, list | tuple) or not buffers:
        raise ArgumentError("buffers must be a list of one or more buffers")
    named = {f"buffers[{index}]": buffer for index, buffer in enumerate(buffers)}
    check_unmixed(**named, out=out)
    first = buffers[0]
    axis = as_axis(axis, first.ndim)
    before, behind = first.shape[:axis], first.shape[axis + 1 :]
    for name, buffer in named.items():
        if (buffer.ndim, buffer.shape[:axis], buffer.shape[axis + 1 :]) != (first.ndim, before, behind):
            raise ArgumentError(
                f"{name} has shape {buffer.shape} and buffers[0] {first.shape}; "
                f"they may differ only in axis {axis}"
            )
    shape = (*before, sum(buffer.shape[axis] for buffer in buffers), *behind)
    out = result_buffer(out, shape, in_place=False, **named)

    rows, pitch, start = math.prod(before), math.prod(shape[axis:]), 0
    for buffer in buffers:
        width = math.prod(buffer.shape[axis:])
        aligned = are_aligned(buffer, out, steps=(start, width, pitch) if rows > 1 else (start,))
        _move("place_rows", rows * ceil_div(width, 8), (width, aligned), buffer, (pitch, start), out)
        start += width
    return out


@_operation(
    definition.write_rows,
    cases.WRITE_ROWS,
    large_cases=cases.LARGE_WRITE_ROWS,
    traffic=definition.write_rows_traffic,
    dtypes={"cache": NUMBERS, "rows": NUMBERS, "position": INDICES},
)
def write_rows(cache: Buffer, rows: Buffer, position: int | Buffer) -> Buffer:
    """cache[position + i] = rows[i] for each row that lands inside the cache, which is returned."""
    check_unmixed(cache=cache, rows=rows)
    if not cache.ndim or not rows.ndim or cache.shape[1:] != rows.shape[1:]:
        raise ArgumentError(
            f"cache has shape {cache.shape} and rows {rows.shape}; "
            "both need a first axis, and must agree in the others"
        )
    if cache.overlaps(rows):
        raise ArgumentError("cache overlaps rows, which are still being read; copy them first")
    counter = as_counter("position", position, cache)
    width = math.prod(cache.shape[1:])
    layout = (width, are_aligned(cache, rows, steps=(width,)), len(rows))
    _move("write_rows", ceil_div(rows.size, 8), layout, rows, (*counter, len(cache)), cache)
    return cache


def _permutation(axes: Sequence[int] | None, ndim: int) -> tuple[int, ...]:
    if ndim > transposing.MOST_AXES:
        raise ArgumentError(
            f"x has {ndim} axes, and the limit is {transposing.MOST_AXES}; merge neighbours with reshape"
        )
    if axes is None:
        return tuple(reversed(range(ndim)))
    if isinstance(axes, Sequence) or np.ndim(axes) == 1:
        order = tuple(as_axis(axis, ndim) for axis in axes)
        if sorted(order) == list(range(ndim)):
            return order
    raise ArgumentError(f"axes is {axes!r}; it must list each of the {ndim} axes of x once")


def _move(
    kernel: str, tasks: int, layout: tuple[object, ...], x: Buffer, placing: tuple[object, ...], out: Buffer
) -> None:
    """`layout` and `placing` are the kernel's arguments before x, and between x and out."""
    if x.dtype == np.int32:
        x, out = x.view(np.float32), out.view(np.float32)
    program = build(x.runtime, _SOURCE, x=x.dtype, out=out.dtype)
    launch_tasks(program.kernel(kernel), tasks, *layout, x, *placing, out)
