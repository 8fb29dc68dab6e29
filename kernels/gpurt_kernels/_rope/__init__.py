"""Rotary position embedding."""

from pathlib import Path

import numpy as np

from gpurt import ArgumentError, Buffer, operation
from gpurt_kernels._accuracy import flops_per_element
from gpurt_kernels._indices import as_counter
from gpurt_kernels._launching import are_aligned, build, launch_tasks
from gpurt_kernels._operands import INDICES, LAYER_FLOATS, result_buffer
from gpurt_kernels._rope import cases, definition
from gpurt_kernels._rope.pairing import Pairing

_SOURCE = Path(__file__).with_name("rope.cl")


@operation(
    definition.rope,
    cases.CASES,
    large_cases=cases.LARGE_CASES,
    bound=definition.bound,
    flops=flops_per_element(3),
    traffic=definition.traffic,
    dtypes={"x": LAYER_FLOATS, "position": INDICES, "divisors": (np.float32,), "out": LAYER_FLOATS},
)
def rope(
    x: Buffer,
    position: int | Buffer = 0,
    *,
    theta: float = 10000,
    interleaved: bool = False,
    divisors: Buffer | None = None,
    out: Buffer | None = None,
) -> Buffer:
    """Turns pair j of each head of x, [tokens, heads, dim], by (position + token) * theta^(-2j/dim).

    The pair is elements j and j + dim/2, or 2j and 2j + 1 if `interleaved`. Its frequency is divided by
    `divisors[j]`, if given. `out` may be exactly x.
    """
    if x.ndim != 3 or x.shape[2] % 2:
        raise ArgumentError(f"x has shape {x.shape}; it must be [tokens, heads, dim] with an even dim")
    out = result_buffer(out, x.shape, in_place=True, x=x)
    runtime, (tokens, heads, dim) = x.runtime, x.shape
    pairing = Pairing.checked(dim, theta, interleaved, divisors, out)
    counter = as_counter("position", position, out)

    aligned = are_aligned(x, out, steps=(pairing.split, dim))
    spread = aligned and x.dtype == np.float32 and dim % 16 == 0 and runtime.device.kind == "gpu"
    tasks, slices = pairing.tasks(runtime.device, tokens, heads)
    launch_tasks(
        build(runtime, _SOURCE, x=x.dtype, out=out.dtype).kernel("rope"),
        tasks,
        *(heads, slices, dim, aligned, *pairing.arguments(dim // 4 if spread else 4), *counter, x, out),
        vectors=2 * heads,
    )
    return out
