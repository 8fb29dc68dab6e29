"""Fused attention with grouped heads."""

import numpy as np

from gpurt import After, Buffer, Op, Queue
from gpurt_kernels._attention import cached, cases, definition, variants
from gpurt_kernels._attention.problem import Problem
from gpurt_kernels._operands import FLOATS


def _attention(
    q: Buffer,
    k: Buffer,
    v: Buffer,
    *,
    causal: bool = True,
    length: int | Buffer | None = None,
    scale: float | None = None,
    out: Buffer | None = None,
    queue: Queue | None = None,
    after: After = (),
    variant: str | None = None,
) -> Buffer:
    """softmax(scale q k^T) v for each head. The scale is dim^-0.5 by default.

    q is [tokens, heads, dim]; k and v are [capacity, kv_heads, dim], and head h reads KV head
    h // (heads // kv_heads). Only their first `length` rows count, of which the queries are the last.
    """
    problem = Problem.checked(q, k, v, causal, length, scale, out)
    variants.run(problem, variant, queue, after)
    return problem.out


attention = Op(
    "attention",
    _attention,
    definition.attention,
    cases.CASES,
    large_cases=cases.LARGE_CASES,
    tuning_cases=cases.TUNING_CASES,
    bound=definition.bound,
    flops=definition.flops,
    traffic=definition.traffic,
    variants=variants.VARIANTS,
    dtypes={**dict.fromkeys(("q", "k", "v", "out"), FLOATS), "length": (np.int32,)},
)
self_attention = Op(
    "self_attention",
    cached.self_attention,
    definition.self_attention,
    cases.SELF_CASES,
    large_cases=cases.SELF_LARGE_CASES,
    tuning_cases=cases.SELF_TUNING_CASES,
    bound=definition.self_attention_bound,
    flops=definition.self_attention_flops,
    traffic=definition.self_attention_traffic,
    variants=cached.VARIANTS,
    updates=("keys", "values"),
    dtypes={
        **dict.fromkeys(("qkv", "keys", "values", "out"), FLOATS),
        "position": (np.int32,),
        "divisors": (np.float32,),
    },
)
