"""The operations that only move values: transpose, concat and write_rows."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from gpurt import ArgumentError, Buffer, operation
from gpurt_kernels._accuracy import exact, flops_per_element
from gpurt_kernels._generators.arithmetic import common_type, converted
from gpurt_kernels._generators.numbers import checked_buffer
from gpurt_kernels._indices import as_counter
from gpurt_kernels._launching import are_aligned, build, ceil_div, launch_tasks
from gpurt_kernels._movement import cases, definition, transposing
from gpurt_kernels._operands import INDICES, NUMBERS, AnyBuffer, as_axis, check_unmixed, result_buffer

_SOURCE = Path(__file__).with_name("write_rows.cl")

_operation = partial(operation, bound=exact, flops=flops_per_element(0))


@_operation(
    definition.transpose,
    cases.TRANSPOSE,
    large_cases=cases.LARGE_TRANSPOSE,
    tuning_cases=cases.TUNING_TRANSPOSE,
    variants=transposing.VARIANTS,
    traffic=definition.transpose_traffic,
    dtypes=dict.fromkeys(("x", "out"), NUMBERS),
)
def transpose(
    x: AnyBuffer,
    axes: Sequence[int] | None = None,
    *,
    out: AnyBuffer | None = None,
    variant: str | None = None,
) -> Buffer:
    """A copy of x with its axes, up to four, in the order given: reversed by default."""
    checked_buffer("x", x, out)
    dtype = common_type({"x": x}, out)
    order = _permutation(axes, x.ndim)
    out = result_buffer(out, tuple(x.shape[axis] for axis in order), dtype, x=x)
    return transposing.transposed(x, order, out, variant)


@_operation(
    definition.concat,
    cases.CONCAT,
    large_cases=cases.LARGE_CONCAT,
    traffic=definition.concat_traffic,
    dtypes=dict.fromkeys(("buffers", "out"), NUMBERS),
    strided=True,
)
def concat(buffers: Sequence[AnyBuffer], axis: int, *, out: AnyBuffer | None = None) -> Buffer:
    """The buffers joined along an axis. Their other axes must agree."""
    if not isinstance(buffers, list | tuple) or not buffers:
        raise ArgumentError("buffers must be a list of one or more buffers")
    named = {f"buffers[{index}]": buffer for index, buffer in enumerate(buffers)}
    for name, buffer in named.items():
        checked_buffer(name, buffer, out)
    dtype = common_type(named, out)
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
    out, start = result_buffer(out, shape, dtype, in_place=False, **named), 0
    for buffer in buffers:
        converted(buffer, out.dtype, out[(*[slice(None)] * axis, slice(start, start + buffer.shape[axis]))])
        start += buffer.shape[axis]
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
    x, out = (each.view(np.float32) if each.dtype == np.int32 else each for each in (rows, cache))
    launch_tasks(
        build(x.runtime, _SOURCE, x=x.dtype, out=out.dtype).kernel("write_rows"),
        *(
            ceil_div(x.size, 8),
            width,
            are_aligned(x, out, steps=(width,)),
            len(x),
            x,
            *counter,
            len(out),
            out,
        ),
    )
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
