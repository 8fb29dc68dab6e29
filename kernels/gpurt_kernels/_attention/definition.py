"""What attention means, in numpy."""

from collections.abc import Callable

import numpy as np

from gpurt_kernels._accuracy import EPSILON, Array, result_bytes, sum_error

_HALF = np.finfo(np.float16)


def attention(
    q: Array,
    k: Array,
    v: Array,
    causal: bool = True,
    length: int | Array | None = None,
    scale: float | None = None,
    **_: object,
) -> Array:
    return _by_head(q, k, v, causal, length, scale, lambda q, k, v, shares: shares @ v)


def bound(
    q: Array,
    k: Array,
    v: Array,
    causal: bool = True,
    length: int | Array | None = None,
    scale: float | None = None,
    **_: object,
) -> Array:
    """A score's error is its probability's relative error. Two sums over the keys follow, and a division.

    When q, k and v all hold halves, the probabilities may be rounded to half, relative to the largest.
    """
    halves = all(np.array_equal(each, each.astype(np.float16), equal_nan=True) for each in (q, k, v))

    def error(q: Array, k: Array, v: Array, shares: Array) -> Array:
        # 3 epsilons more cover the scale, and the subtraction of the largest score.
        errors = shares * (sum_error(q.shape[1]) + 3 * EPSILON) * (abs(q) @ abs(k).T)
        relative = errors.sum(1, keepdims=True) + 2 * sum_error(len(k)) + 12 * EPSILON
        errors += shares * relative
        if halves:
            errors += shares * float(_HALF.eps) / 2
            errors += (
                (shares > 0) * shares.max(1, keepdims=True, initial=0) * float(_HALF.smallest_subnormal) / 2
            )
        return np.asarray(errors @ abs(v))

    return _by_head(q, k, v, causal, length, scale, error)


def flops(q: Array, k: Array, causal: bool = True, length: int | Array | None = None, **_: object) -> int:
    return int(4 * q.shape[1] * q.shape[2] * _keys_seen(len(q), _length(k, length), causal).sum())


def traffic(
    q: Array, k: Array, v: Array, length: int | Array | None = None, out: Array | None = None, **_: object
) -> int:
    rows = _length(k, length)
    return q.nbytes + k[:rows].nbytes + v[:rows].nbytes + result_bytes(q.size, out, q, k, v)


def _by_head(
    q: Array,
    k: Array,
    v: Array,
    causal: bool,
    length: int | Array | None,
    scale: float | None,
    combine: Callable[[Array, Array, Array, Array], Array],
) -> Array:
    """Gives `combine` each head's scaled queries, keys, values and probabilities."""
    tokens, heads, dim = q.shape
    rows = _length(k, length)
    seen = np.arange(rows) < _keys_seen(tokens, rows, causal)[:, None]
    result = np.zeros(q.shape)
    for head in range(heads if q.size else 0):
        source = head // (heads // k.shape[1])
        queries = q[:, head] * (dim**-0.5 if scale is None else scale)
        keys, values = k[:rows, source], v[:rows, source]
        scores = np.where(seen, queries @ keys.T, -np.inf)
        powers = np.exp(scores - scores.max(1, keepdims=True, initial=-np.inf))
        shares = np.where(seen, powers / powers.sum(1, keepdims=True), 0)
        result[:, head] = combine(queries, keys, values, shares)
    return result


def _length(k: Array, length: int | Array | None) -> int:
    return len(k) if length is None else min(max(int(np.asarray(length).item()), 0), len(k))


def _keys_seen(tokens: int, length: int, causal: bool) -> Array:
    return np.maximum(np.arange(tokens) + length - tokens + 1, 0) if causal else np.full(tokens, length)
