"""What attention and self_attention mean, in numpy."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from gpurt import element_type
from gpurt_kernels._accuracy import EPSILON, Array, result_bytes, sum_error
from gpurt_kernels._rope import definition as rope

Types = Mapping[str, np.dtype[Any]]
Count = int | Array


def attention(q: Array, k: Array, v: Array, scale: float | None = None, **options: Any) -> Array:
    result = np.zeros(q.shape)
    for own, source, _queries, _added, seen, shares in _heads(q, k, scale, options):
        values = v[source]
        if np.isfinite(values).all():
            result[own] = shares @ values
        else:  # A row that a query does not see has a share of 0, but 0 times NaN is NaN.
            result[own] = [row[kept] @ values[kept] for row, kept in zip(shares, seen, strict=True)]
    return result


def bound(q: Array, k: Array, v: Array, dtypes: Types | None = None, **options: Any) -> Array:
    """A score's error is its probability's relative error. Two sums over the keys follow, and a division.

    When q, k and v have one type of 16 bits, the probabilities may be rounded to it, relative to the largest.
    """
    return _bound(q, k, v, _types(dtypes, q=q, k=k, v=v), None, **options)


def self_attention(qkv: Array, keys: Array, values: Array, position: Count = 0, **options: Any) -> Array:
    turned = _turned(qkv, keys, position, options)
    return attention(*_with_new_rows(turned, keys, values, position), length=_end(qkv, position), **options)


def self_attention_bound(
    qkv: Array, keys: Array, values: Array, position: Count = 0, dtypes: Types | None = None, **options: Any
) -> Array:
    """Attention's, of operands that have rope's error and may be rounded to the type that holds them."""
    turned, types = _turned(qkv, keys, position, options), _types(dtypes, qkv=qkv, keys=keys, values=values)
    errors = _turned(qkv, keys, position, options, errors=True)
    for part, error, dtype in zip(_parts(turned, keys), _parts(errors, keys), types, strict=True):
        if dtype.itemsize == 2:
            limits = element_type(dtype).limits
            error += (abs(part) * float(limits.eps) + float(limits.smallest_subnormal)) / 2
    doubts = _with_new_rows(errors, np.zeros(keys.shape), np.zeros(keys.shape), position)
    q, k, v = _with_new_rows(turned, keys, values, position)
    return _bound(q, k, v, types, doubts, length=_end(qkv, position), **options)


def flops(q: Array, k: Array, **options: Any) -> int:
    first, end = _keys_seen(q, k, options)
    return int(4 * q.shape[-2] * q.shape[-1] * (end - first).sum())


def traffic(q: Array, k: Array, v: Array, out: Array | None = None, **options: Any) -> int:
    first, end = _keys_seen(q, k, options)
    rows = int((end[:, -1:] - first[:, :1]).sum())
    mask = 0 if options.get("mask") is None else int(options["mask"].nbytes)
    caches = rows * k.shape[-2] * k.shape[-1] * (k.itemsize + v.itemsize)
    return int(q.nbytes + caches + mask + result_bytes(q.size, out, q, k, v))


def self_attention_flops(qkv: Array, keys: Array, position: Count = 0, **options: Any) -> int:
    return flops(_parts(qkv, keys)[0], keys, length=_end(qkv, position), **options)


def self_attention_traffic(
    qkv: Array, keys: Array, values: Array, position: Count = 0, **options: Any
) -> int:
    q, k, v = _parts(qkv, keys)
    return k.nbytes + v.nbytes + traffic(q, keys, values, length=_end(qkv, position), **options)


def _sequences(q: Array, counts: Count = 0) -> Iterator[tuple[tuple[int, ...], int]]:
    """Each sequence's index, which is empty without a batch, and its own count."""
    each = np.broadcast_to(np.ravel(counts), len(q) if q.ndim == 4 else 1)
    return zip(np.ndindex(q.shape[:-3]), each.tolist(), strict=True)


def _parts(qkv: Array, keys: Array) -> list[Array]:
    return np.split(qkv, [qkv.shape[-2] - 2 * keys.shape[-2], qkv.shape[-2] - keys.shape[-2]], axis=-2)


def _end(qkv: Array, position: Count) -> Array:
    return np.asarray(np.asarray(position, object) + qkv.shape[-3])


def _turned(qkv: Array, keys: Array, position: Count, options: dict[str, Any], errors: bool = False) -> Array:
    """qkv after rope, or the errors that rope may make in it."""
    result, heads = np.zeros(qkv.shape) if errors else np.array(qkv, float), qkv.shape[-2] - keys.shape[-2]
    for index, start in _sequences(qkv, position) if options.get("theta", 1) is not None else ():
        result[index][:, :heads] = (rope.bound if errors else rope.rope)(
            qkv[index][:, :heads], start, **options
        )
    return result


def _with_new_rows(qkv: Array, keys: Array, values: Array, position: Count) -> tuple[Array, Array, Array]:
    """The queries, and copies of the caches that have the new rows."""
    q, k, v = _parts(qkv, keys)
    keys, values = keys.copy(), values.copy()
    for index, start in _sequences(qkv, position):
        rows = np.arange(qkv.shape[-3]) + start
        kept = (rows >= 0) & (rows < keys.shape[-3])
        keys[index][rows[kept]], values[index][rows[kept]] = k[index][kept], v[index][kept]
    return q, keys, values


def _finite(array: Array) -> Array:
    return np.where(np.isfinite(array), array, 0)


def _types(dtypes: Types | None, **arrays: Array) -> list[np.dtype[Any]]:
    return [(dtypes or {}).get(name, array.dtype) for name, array in arrays.items()]


def _bound(
    q: Array,
    k: Array,
    v: Array,
    types: list[np.dtype[Any]],
    doubts: tuple[Array, ...] | None,
    scale: float | None = None,
    **options: Any,
) -> Array:
    """`doubts` are the errors that q, k and v may have."""
    dim, result = q.shape[-1], np.zeros(q.shape)
    factor = abs(max(dim, 1) ** -0.5 if scale is None else scale)
    for own, source, queries, added, seen, shares in _heads(q, k, scale, options):
        # What is not finite either has no share, or gives a result to which no bound applies.
        keys, values = abs(_finite(k[source])), abs(_finite(v[source]))
        # 3 epsilons more cover the scale, and the subtraction of the largest score.
        errors = (sum_error(dim) + 3 * EPSILON) * (abs(queries) @ keys.T) + 3 * EPSILON * abs(_finite(added))
        if doubts:
            errors += factor * doubts[0][own] @ keys.T + abs(queries) @ _finite(doubts[1][source]).T
            result[own] = shares @ _finite(doubts[2][source])
        errors *= shares
        errors += shares * (errors.sum(1, keepdims=True) + 2 * sum_error(seen.any(0).sum()) + 12 * EPSILON)
        if len(set(types)) == 1 and types[0].itemsize == 2:
            limits, largest = element_type(types[0]).limits, shares.max(1, keepdims=True, initial=0)
            errors += shares * float(limits.eps) / 2
            errors += (shares > 0) * largest * float(limits.smallest_subnormal) / 2
        result[own] += errors @ values
    return result


def _heads(q: Array, k: Array, scale: float | None, options: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    """Each head's index in q and in k, its scaled queries and its additive mask; then which keys have a share
    in each query, and those shares."""
    (tokens, heads, dim), (capacity, kv_heads, _) = q.shape[-3:], k.shape[-3:]
    mask = options.get("mask")
    mask = 0.0 if mask is None else np.where(mask, 0, -np.inf) if mask.dtype == bool else mask
    firsts, ends = _keys_seen(q, k, options)
    masks = np.broadcast_to(mask, (len(ends), heads, tokens, capacity))
    for index, first, end, own_masks in zip(np.ndindex(q.shape[:-3]), firsts, ends, masks, strict=True):
        keys = np.arange(end.max(initial=0))
        for head in range(heads if q.size else 0):
            own, source = (*index, slice(None), head), (*index, slice(len(keys)), head // (heads // kv_heads))
            queries, added = q[own] * (dim**-0.5 if scale is None else scale), own_masks[head, :, : len(keys)]
            seen = (first[:, None] <= keys) & (keys < end[:, None]) & (added != -np.inf)
            scores = np.where(seen, queries @ k[source].T + added, -np.inf)
            seen = scores != -np.inf
            powers = np.exp(scores - scores.max(1, keepdims=True, initial=np.finfo(float).min))
            shares = np.divide(powers, powers.sum(1, keepdims=True), out=np.zeros(seen.shape), where=seen)
            yield own, source, queries, added, seen, shares


def _keys_seen(q: Array, k: Array, options: dict[str, Any]) -> tuple[Array, Array]:
    """For each sequence and token, the first key and the one after the last."""
    tokens, capacity, length = q.shape[-3], k.shape[-3], options.get("length")
    lengths = [
        min(max(each, 0), capacity) for _, each in _sequences(q, capacity if length is None else length)
    ]
    later = np.arange(tokens)[::-1] * bool(options.get("causal", True))
    end = np.maximum(np.array(lengths, int)[:, None] - later, 0)
    return np.maximum(end - (options.get("window") or capacity), 0), end
