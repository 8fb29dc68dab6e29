"""self_attention: rope, the caches' new rows and attention, in one launch where a kernel can do all three."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from gpurt import ArgumentError, Buffer, operation
from gpurt_kernels._attention import cases, choice, definition, launches, variants
from gpurt_kernels._attention.problem import Problem, as_scale, as_window, batched, check_shapes, sequences_of
from gpurt_kernels._attention.variants import Way
from gpurt_kernels._indices import as_counter
from gpurt_kernels._launching import build, ceil_div, is_serial, launch_tasks
from gpurt_kernels._operands import INDICES, LAYER_FLOATS, result_buffer
from gpurt_kernels._rope.pairing import Pairing

_SPLIT_SOURCE = Path(__file__).with_name("split.cl")

VARIANTS = (variants.SHORT, variants.SERIAL, variants.PORTABLE)
_STEPS = {variants.SHORT.name: launches.short, variants.SERIAL.name: launches.serial}


class _Unturned(Pairing):
    """Without rope a head still moves in two runs of vectors, and its dim may be odd."""

    @property
    def split(self) -> int:
        return ceil_div(self.dim, 2)


@operation(
    definition.self_attention,
    cases.SELF_CASES,
    large_cases=cases.SELF_LARGE_CASES,
    tuning_cases=cases.SELF_TUNING_CASES,
    bound=definition.self_attention_bound,
    flops=definition.self_attention_flops,
    traffic=definition.self_attention_traffic,
    variants=VARIANTS,
    updates=("keys", "values"),
    dtypes={
        **dict.fromkeys(("qkv", "keys", "values", "out"), LAYER_FLOATS),
        "position": INDICES,
        "divisors": (np.float32,),
    },
    strided=("qkv", "keys", "values"),
)
def self_attention(
    qkv: Buffer,
    keys: Buffer,
    values: Buffer,
    position: int | Buffer = 0,
    *,
    theta: float | None = 10000,
    interleaved: bool = False,
    divisors: Buffer | None = None,
    scale: float | None = None,
    window: int | None = None,
    out: Buffer | None = None,
    variant: str | None = None,
) -> Buffer:
    """Causal attention of new tokens, which join the caches `keys` and `values` from row `position` on.

    qkv is [tokens, heads + 2 * kv_heads, dim]: each token's queries, keys and values. The first two are
    turned as by `rope`, unless `theta` is None. The caches are [capacity, kv_heads, dim], and the result is
    [tokens, heads, dim]. All may have a leading batch axis, and `position` may then be a buffer with one for
    each sequence. `window` is that of `attention`.
    """
    out = _result(qkv, keys, values, out)
    (tokens, _, dim), capacity = qkv.shape[-3:], keys.shape[-3]
    start, positions = as_counter("position", position, out, keys, values, sequences=sequences_of(qkv))
    if positions is None and not 0 <= start <= capacity - tokens:
        raise ArgumentError(
            f"position is {start}, but the {tokens} tokens from there on must lie within the "
            f"{capacity} rows of the caches"
        )
    pairing = _pairing(dim, theta, interleaved, divisors, out, keys, values)
    options = as_scale(scale, dim), as_window(window, causal=True)
    q, k, v, result = map(batched, (qkv, keys, values, out))
    _run(Problem(q, k, v, result, True, start + tokens, positions, *options), pairing, variant)
    for cache, written in ((keys, k), (values, v)):
        if cache.size and not cache.overlaps(written):
            cache.copy_from(written.reshape(cache.shape))
    return out


def _result(qkv: Buffer, keys: Buffer, values: Buffer, out: Buffer | None) -> Buffer:
    matching = (
        qkv.ndim == keys.ndim in (3, 4) and keys.shape == values.shape and qkv.shape[-1] == keys.shape[-1]
    )
    if not matching or qkv.shape[-2] < 2 * keys.shape[-2]:
        raise ArgumentError(
            f"qkv has shape {qkv.shape}, keys {keys.shape} and values {values.shape}; qkv must be "
            "[tokens, heads + 2 * kv_heads, dim], and both caches [capacity, kv_heads, dim]; "
            "all or none may have a leading batch axis"
        )
    shape = (*qkv.shape[:-2], qkv.shape[-2] - 2 * keys.shape[-2], qkv.shape[-1])
    check_shapes(shape, keys.shape)
    operands = {"qkv": qkv, "keys": keys, "values": values}
    for first, second in combinations(operands, 2):
        if operands[first].overlaps(operands[second]):
            raise ArgumentError(f"{second} overlaps {first}; give each cache a buffer of its own")
    return result_buffer(out, shape, in_place=False, **operands)


def _pairing(
    dim: int, theta: float | None, interleaved: bool, divisors: Buffer | None, *written: Buffer
) -> Pairing:
    if theta is None:
        if divisors is not None:
            raise ArgumentError("divisors scale the frequencies of rope, but theta is None; leave them out")
        return _Unturned(dim, 1, False, None)
    if dim % 2:
        raise ArgumentError(f"dim is {dim}, but rope turns pairs; it must be even unless theta is None")
    return Pairing.checked(dim, theta, interleaved, divisors, *written)


def _run(problem: Problem, pairing: Pairing, name: str | None) -> None:
    """`problem` has all of qkv for its queries."""
    runtime, step = problem.q.runtime, (True, not isinstance(pairing, _Unturned), *pairing.arguments())
    chosen = None if name is None else Way.choose(VARIANTS, runtime.device, name)
    if problem.tokens == 1 and problem.out.size and problem.aligned and problem.dim % 16 == 0:
        if chosen is None and (is_serial(runtime.device) or choice.shape_class(problem) == "short"):
            chosen = Way.choose(VARIANTS, runtime.device, tuned=("self_attention", "one token"))
        if chosen and chosen.name in _STEPS and chosen.holds(problem):
            _STEPS[chosen.name](problem, chosen, step)
            return
        chosen = choice.choose(problem, name)
        if chosen.name == variants.MATRIX_DECODE.name and chosen.blocks(problem) == problem.all_heads:
            launches.in_blocks(problem, chosen, step)
            return

    batch, tokens, all_heads, _ = problem.q.shape
    q = runtime.empty(problem.out.shape, problem.q.dtype)
    tasks, slices = pairing.tasks(runtime.device, batch * tokens, all_heads)
    aligned = problem.aligned and pairing.split % 8 == 0
    kernel = build(runtime, _SPLIT_SOURCE, problem.defines, **problem.types).kernel("split_qkv")
    launch_tasks(kernel, tasks, slices, aligned, q, *step, *problem.arguments, vectors=2 * all_heads)
    problem = replace(problem, q=q)
    launches.run(problem, choice.choose(problem, name))
