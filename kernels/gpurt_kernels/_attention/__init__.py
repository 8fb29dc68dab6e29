"""Fused attention with grouped heads."""

from gpurt import ArgumentError, Buffer, operation
from gpurt_kernels._attention import cases, choice, definition, launches, variants
from gpurt_kernels._attention.problem import (
    Problem,
    as_mask,
    as_scale,
    as_window,
    batched,
    check_shapes,
    sequences_of,
)
from gpurt_kernels._indices import as_counter
from gpurt_kernels._operands import INDICES, LAYER_FLOATS, as_flag, result_buffer


@operation(
    definition.attention,
    cases.CASES,
    large_cases=cases.LARGE_CASES,
    tuning_cases=cases.TUNING_CASES,
    bound=definition.bound,
    flops=definition.flops,
    traffic=definition.traffic,
    variants=variants.VARIANTS,
    dtypes={
        **dict.fromkeys(("q", "k", "v", "out"), LAYER_FLOATS),
        "length": INDICES,
        "mask": (*LAYER_FLOATS, "bool"),
    },
    strided=("q", "k", "v", "mask"),
)
def attention(
    q: Buffer,
    k: Buffer,
    v: Buffer,
    *,
    causal: bool = True,
    length: int | Buffer | None = None,
    scale: float | None = None,
    mask: Buffer | None = None,
    window: int | None = None,
    out: Buffer | None = None,
    variant: str | None = None,
) -> Buffer:
    """softmax(scale q k^T) v for each head. The scale is dim^-0.5 by default.

    q is [tokens, heads, dim]; k and v are [capacity, kv_heads, dim], and head h reads KV head
    h // (heads // kv_heads). Only their first `length` rows count, of which the queries are the last.
    All three may have a leading batch axis, and `length` may then be a buffer with one for each sequence.

    `mask` broadcasts to [batch, heads, tokens, capacity]. It is true for the keys that a query sees, or is
    added to the scaled scores. With a `window`, a query sees only so many rows, up to its own.
    """
    if q.ndim not in (3, 4) or k.ndim != q.ndim or k.shape != v.shape or q.shape[-1] != k.shape[-1]:
        raise ArgumentError(
            f"q has shape {q.shape}, k {k.shape} and v {v.shape}; q must be [tokens, heads, dim], and both "
            "k and v [capacity, kv_heads, dim]; all or none may have a leading batch axis"
        )
    check_shapes(q.shape, k.shape)
    (tokens, _, dim), capacity = q.shape[-3:], k.shape[-3]
    causal = as_flag("causal", causal)
    out = result_buffer(out, q.shape, q=q, k=k, v=v)
    count, lengths = as_counter(
        "length", capacity if length is None else length, out, sequences=sequences_of(q)
    )
    if not 0 <= count <= capacity:
        raise ArgumentError(f"length is {count}; it must be from 0 to the {capacity} rows of k")
    if lengths is None and causal and count < tokens:
        raise ArgumentError(
            f"length is {count}, but the {tokens} causal queries are the last of those rows; "
            "count them in it, or pass causal=False"
        )
    options = as_scale(scale, dim), as_window(window, causal), as_mask(mask, q, k, out)
    problem = Problem(batched(q), batched(k), batched(v), batched(out), causal, count, lengths, *options)
    launches.run(problem, choice.choose(problem, variant))
    return out
