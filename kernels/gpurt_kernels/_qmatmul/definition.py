"""What qmatmul means, in numpy."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpurt import element_type
from gpurt_kernels._accuracy import EPSILON, Array, sum_error, truncation_error
from gpurt_kernels._epilogue import finished, finished_bound
from gpurt_kernels._weights.formats import BLOCK, FORMATS
from gpurt_kernels._weights.host import QuantizedWeights, float_runs

_LARGEST_INT8 = 127


def product(
    x: Array,
    weights: QuantizedWeights,
    activations: str = "float",
    alpha: float = 1,
    beta: float = 0,
    out: Array | None = None,
    bias: Array | None = None,
    activation: str | None = None,
    fast_accumulate: bool = False,
) -> Array:
    if activations == "int8":
        steps = _steps(x, weights.group_size)
        x = np.rint(x / steps) * steps
    sums = np.zeros((*x.shape[:-1], weights.shape[0]))
    if alpha != 0:
        for rows, terms, offsets in float_runs(weights):
            sums[..., rows] = alpha * (x @ (terms.astype(np.float64) - offsets).T)
    return finished(sums if beta == 0 or out is None else sums + beta * out, bias, activation)


def bound(
    x: Array,
    weights: QuantizedWeights,
    activations: str = "float",
    alpha: float = 1,
    beta: float = 0,
    out: Array | None = None,
    bias: Array | None = None,
    activation: str | None = None,
    fast_accumulate: bool = False,
    dtypes: Mapping[str, np.dtype[Any]] | None = None,
) -> Array:
    """Rounding errors of K terms add up as sqrt(K); a scale, a step, alpha and beta add four more.

    The offsets of Q4_K and Q5_K are terms of their own. An int8 may be off by one only where float32's two
    divisions can move x / a across a tie.
    """
    relative = sum_error(weights.shape[1]) + 2 * EPSILON
    narrow = {name: dtype for name, dtype in (dtypes or {}).items() if dtype.itemsize == 2}
    if activations == "float" and "x" in narrow and (fast_accumulate or out is None or "out" in narrow):
        rounding = _rounding_error(weights, narrow["x"])
        relative = (relative + truncation_error(weights.shape[1])) * (1 + rounding) + rounding
    errors = relative * np.abs(x)
    if activations == "int8":
        steps = _steps(x, weights.group_size)
        ratios = np.abs(x) / steps
        near_tie = np.abs(ratios % 1 - 0.5) <= 2 * EPSILON * ratios
        errors = (relative * np.rint(ratios) + near_tie) * steps
    total = np.zeros((*x.shape[:-1], weights.shape[0]))
    if alpha != 0:
        for rows, terms, offsets in float_runs(weights):
            total[..., rows] = abs(alpha) * (errors @ (np.abs(terms) + np.abs(offsets)).T)
    total = total if beta == 0 or out is None else total + 2 * EPSILON * np.abs(beta * out)
    if bias is None and activation is None:
        return total
    return finished_bound(total, product(x, weights, activations, alpha, beta, out), bias, activation)


def _rounding_error(weights: QuantizedWeights, dtype: np.dtype[Any]) -> float:
    """Of a weight in this type. It is rounded once, and before that its scale and offset, unless they fit."""
    scales_fit = dtype == np.float16 and FORMATS[weights.format].span <= BLOCK
    return (1 + element_type(dtype).epsilon / 2) ** (1 if scales_fit else 2) - 1


def flops(x: Array, weights: QuantizedWeights, **_: object) -> int:
    return 2 * x.size * weights.shape[0]


def traffic(
    x: Array, weights: QuantizedWeights, beta: float = 0, out: Array | None = None, **_: object
) -> int:
    result = math.prod(x.shape[:-1]) * weights.shape[0] * (x if out is None else out).itemsize
    return x.nbytes + weights.nbytes + (2 if beta else 1) * result


def _steps(x: Array, group_size: int) -> Array:
    """Each element's a: what one int8 stands for in its row and group."""
    starts = np.arange(0, x.shape[-1], group_size)
    peaks = np.maximum(np.maximum.reduceat(np.abs(x), starts, axis=-1), 0.001)
    steps: Array = np.repeat(peaks / _LARGEST_INT8, group_size, axis=-1)[..., : x.shape[-1]]
    return steps
