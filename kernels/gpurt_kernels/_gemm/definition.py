"""What gemm means, in numpy."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpurt_kernels._accuracy import Array, result_bytes, sum_error, truncation_error
from gpurt_kernels._epilogue import finished, finished_bound


def product(
    a: Array,
    b: Array,
    trans_a: bool = False,
    trans_b: bool = False,
    alpha: float = 1,
    beta: float = 0,
    out: Array | None = None,
    fast_accumulate: bool = False,
    bias: Array | None = None,
    activation: str | None = None,
) -> Array:
    sums: Array = (a.mT if trans_a else a) @ (b.mT if trans_b else b)
    result = alpha * sums if alpha != 0 and _depth(a, trans_a) else np.zeros_like(sums)
    return finished(result if beta == 0 or out is None else result + beta * out, bias, activation)


def bound(
    a: Array,
    b: Array,
    trans_a: bool = False,
    trans_b: bool = False,
    alpha: float = 1,
    beta: float = 0,
    out: Array | None = None,
    fast_accumulate: bool = False,
    dtypes: Mapping[str, np.dtype[Any]] | None = None,
    bias: Array | None = None,
    activation: str | None = None,
) -> Array:
    """Rounding errors of K terms add up as sqrt(K); rounding and applying alpha and beta adds two more."""
    magnitudes = product(
        abs(a), abs(b), trans_a, trans_b, abs(alpha), abs(beta), None if out is None else abs(out)
    )
    narrow = {name for name, dtype in (dtypes or {}).items() if dtype.itemsize == 2}
    fast = narrow >= {"a", "b"} and (fast_accumulate or out is None or "out" in narrow)
    k = _depth(a, trans_a)
    error = (sum_error(k) + (truncation_error(k) if fast else 0)) * magnitudes
    if bias is None and activation is None:
        return error
    return finished_bound(error, product(a, b, trans_a, trans_b, alpha, beta, out), bias, activation)


def flops(a: Array, b: Array, trans_a: bool = False, trans_b: bool = False, **_: object) -> int:
    return 2 * _depth(a, trans_a) * _outputs(a, b, trans_a, trans_b)


def traffic(
    a: Array,
    b: Array,
    trans_a: bool = False,
    trans_b: bool = False,
    beta: float = 0,
    out: Array | None = None,
    bias: Array | None = None,
    **_: object,
) -> int:
    written = result_bytes(_outputs(a, b, trans_a, trans_b), out, a, b)
    return a.nbytes + b.nbytes + (0 if bias is None else bias.nbytes) + (2 if beta else 1) * written


def _depth(a: Array, trans_a: bool) -> int:
    return int(a.shape[-2 if trans_a else -1])


def _outputs(a: Array, b: Array, trans_a: bool, trans_b: bool) -> int:
    batch = math.prod(np.broadcast_shapes(a.shape[:-2], b.shape[:-2]))
    return int(batch * a.shape[-1 if trans_a else -2] * b.shape[-2 if trans_b else -1])
