"""Rotary position embedding."""

import decimal
import functools
import math
from pathlib import Path

import numpy as np

from gpurt import After, ArgumentError, Buffer, Op, Queue
from gpurt_kernels._accuracy import flops_per_element
from gpurt_kernels._launching import build, parts
from gpurt_kernels._operands import FLOATS, as_counter, as_flag, as_float32, check_operands, result_buffer
from gpurt_kernels._rope import cases, definition
from gpurt_kernels._tasks import are_aligned, is_serial, launch_tasks

_SOURCE = Path(__file__).with_name("rope.cl")

_HEADS_A_TASK = 4
"""On a GPU: enough to repay working out the angles."""

_ITEMS_A_UNIT = 1024
"""Until a GPU has this many tasks for each compute unit, more tasks are better than shared angles."""


def _rope(
    x: Buffer,
    position: int | Buffer = 0,
    *,
    theta: float = 10000,
    interleaved: bool = False,
    out: Buffer | None = None,
    queue: Queue | None = None,
    after: After = (),
) -> Buffer:
    """Turns pair j of each head of x, [tokens, heads, dim], by (position + token) * theta^(-2j/dim).

    The pair is elements j and j + dim/2, or 2j and 2j + 1 if `interleaved`. `out` may be exactly x.
    """
    check_operands("rope", FLOATS, out, x=x)
    if x.ndim != 3 or x.shape[2] % 2:
        raise ArgumentError(f"rope: x has shape {x.shape}; it must be [tokens, heads, dim] with an even dim")
    if not 1 <= as_float32("rope", "theta", theta) < math.inf:
        raise ArgumentError(f"rope: theta is {theta}; it must be finite and at least 1")
    interleaved = as_flag("rope", "interleaved", interleaved)
    out = result_buffer("rope", out, x.shape, in_place=True, x=x)
    counter = as_counter("rope", "position", position, out)

    runtime, (tokens, heads, dim) = x.runtime, x.shape
    pairs = max(dim // 2, 1)
    # Interleaved pairs must not straddle the split.
    split = 2 * parts(dim, 4) if interleaved else dim // 2
    ratio, leap = (_frequency(float(theta), pair, pairs) for pair in (1, split // 2 if interleaved else 4))
    crew_tasks = tokens * parts(split, 8)
    crews = min(heads, 1)
    if not is_serial(runtime.device):
        to_fill = parts(runtime.device.compute_units * _ITEMS_A_UNIT, max(crew_tasks, 1))
        crews = min(max(parts(heads, _HEADS_A_TASK), to_fill), heads)
    launch_tasks(
        runtime,
        build(runtime, _SOURCE, x=x.dtype, out=out.dtype).kernel("rope"),
        crew_tasks * crews,
        *(heads, crews, dim, split, interleaved, are_aligned(x, out, steps=(split, dim))),
        *(ratio, leap, *counter, x, out),
        vectors=2 * heads,
        queue=queue,
        after=after,
    )
    return out


@functools.lru_cache(maxsize=64)
def _frequency(theta: float, pair: int, pairs: int) -> int:
    """In radians a position, as a 64-bit fraction: that is more bits than a float64 has."""
    context = decimal.Context(prec=30)
    frequency = context.power(decimal.Decimal.from_float(theta), context.divide(-pair, pairs))
    return min(int(context.multiply(frequency, 2**64)), 2**64 - 1)


rope = Op(
    "rope",
    _rope,
    definition.rope,
    cases.CASES,
    large_cases=cases.LARGE_CASES,
    bound=definition.bound,
    flops=flops_per_element(3),
    traffic=definition.traffic,
    dtypes={"x": FLOATS, "position": (np.int32,), "out": FLOATS},
)
