"""The calls that attention and self_attention are judged on."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import float16, float32, int32
from numpy.typing import DTypeLike

from gpurt import Case, Random
from gpurt_kernels._samples import Bfloats


@dataclass(frozen=True)
class _Cache:
    """Random rows, and NaN from each sequence's length on."""

    rows: Random | Bfloats
    lengths: np.ndarray

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.rows.dtype

    def generate(self, generator: np.random.Generator) -> np.ndarray:
        cache = self.rows.generate(generator)
        unused = np.arange(cache.shape[-3]) >= np.reshape(self.lengths, (-1, 1))
        cache[np.broadcast_to(unused, (1, *cache.shape[:-2])[-2:]).reshape(cache.shape[:-2])] = np.nan
        return cache

    def __str__(self) -> str:
        return str(self.rows)


def _random(shape: tuple[int, ...], dtype: DTypeLike) -> Random | Bfloats:
    return Bfloats(shape, -2, 2) if dtype == "bfloat16" else Random(shape, dtype, -2, 2)


def _case(
    tokens: int,
    heads: tuple[int, int],
    dim: int,
    capacity: int,
    dtypes: tuple[DTypeLike, DTypeLike] = (float32, float32),
    batch: tuple[int, ...] = (),
    **more: object,
) -> Case:
    """`heads` and `dtypes` are those of the queries and of the cache."""
    lengths = np.asarray(more.get("length", capacity))
    cache = _Cache(_random((*batch, capacity, heads[1], dim), dtypes[1]), lengths)
    return Case(q=_random((*batch, tokens, heads[0], dim), dtypes[0]), k=cache, v=cache, **more)


def _on_device(*lengths: int) -> np.ndarray:
    return np.array(lengths, int32)


def _pattern(*shape: int) -> np.ndarray:
    """A mask that hides two keys in five, and not the same ones from every query."""
    return np.arange(math.prod(shape)).reshape(shape) % 7 % 5 < 3


def _step(
    tokens: int,
    heads: tuple[int, int],
    dim: int,
    capacity: int,
    position: int | np.ndarray,
    dtypes: tuple[DTypeLike, DTypeLike] = (float32, float32),
    batch: tuple[int, ...] = (),
    **more: object,
) -> Case:
    """A case of self_attention."""
    cache = _Cache(_random((*batch, capacity, heads[1], dim), dtypes[1]), np.asarray(position))
    qkv = _random((*batch, tokens, heads[0] + 2 * heads[1], dim), dtypes[0])
    return Case(qkv=qkv, keys=cache, values=cache, position=position, **more)


_HALVES, _BFLOATS, _MIXED = (float16, float16), ("bfloat16", "bfloat16"), (float32, float16)

CASES = [
    _case(1, (1, 1), 1, 1),
    _case(0, (2, 1), 8, 3),
    _case(2, (2, 1), 0, 3),
    _case(2, (2, 1), 8, 0, causal=False),
    _case(7, (6, 2), 13, 11, length=9),
    _case(3, (2, 2), 16, 2, causal=False, scale=-0.7),
    # Scores far outside the range of exp.
    _case(2, (2, 1), 8, 9, scale=100.0),
    # Past one tile of keys; past one slice of columns; past what the fast GPU variants hold.
    _case(2, (2, 1), 8, 140, length=_on_device(131)),
    _case(1, (2, 1), 136, 2),
    _case(1, (1, 1), 257, 2),
    # A length on the device can't be refused: it is clamped, and a query with no keys gives zeros.
    *(_case(3, (1, 1), 8, 4, length=_on_device(length)) for length in (-1, 2, 99)),
    _case(1, (4, 1), 16, 140, _HALVES, length=_on_device(133)),
    _case(35, (4, 2), 8, 70, _HALVES, length=67),
    _case(3, (2, 1), 72, 5, _HALVES, causal=False),
    _case(3, (2, 2), 10, 6, _HALVES, length=_on_device(2)),
    # Large scores, whose rounding to half would show.
    _case(4, (2, 1), 16, 9, _HALVES, scale=3.0),
    _case(2, (4, 2), 16, 9, _MIXED, length=7),
    # Sequences of their own lengths, windows and masks. One query's mask hides every key.
    _case(3, (4, 2), 8, 12, batch=(2,), length=_on_device(11, 4), window=5),
    _case(2, (2, 1), 8, 5, batch=(2,), causal=False, mask=np.array([[True], [False]])),
    _case(
        5, (2, 1), 16, 150, _HALVES, (2,), length=_on_device(141, 3), window=70, mask=_pattern(2, 2, 5, 150)
    ),
    _case(3, (2, 2), 24, 9, _HALVES, causal=False, scale=-0.7, mask=Random((2, 1, 9), float16, -4, 4)),
    _case(9, (2, 1), 16, 20, _BFLOATS, length=19),
    _case(17, (2, 1), 13, 140, length=135, window=115, mask=_pattern(17, 140)),
    # The largest score keeps rising, by less and by more than the MMA's weights have room for.
    Case(
        q=np.array([0.1, 1, -1], float16).repeat(8).reshape(1, 3, 8),
        k=np.linspace(0, 20, 70, dtype=float16).repeat(8).reshape(70, 1, 8),
        v=Random((70, 1, 8), float16),
    ),
    # The dot products overflow a half, and so does the sum of the values.
    Case(
        q=np.full((1, 1, 16), 200, float16),
        k=np.full((9, 1, 16), 200, float16),
        v=Random((9, 1, 16), float16, 50_000, 60_000),
    ),
]

LARGE_CASES = [
    case
    for dtypes in ((float32, float32), _HALVES, _BFLOATS, _MIXED)
    for case in (
        _case(1, (32, 8), 128, 8192, dtypes, length=_on_device(8001)),
        _case(1, (9, 3), 64, 2048, dtypes, length=300),
        _case(67, (24, 8), 128, 512, dtypes, length=300),
        _case(515, (8, 8), 64, 515, dtypes),
        _case(200, (4, 1), 256, 300, dtypes, causal=False),
        _case(130, (4, 2), 80, 130, dtypes),
        _case(1, (14, 2), 64, 900, dtypes, (3,), length=_on_device(900, 1, 517), window=600),
        _case(300, (4, 2), 160, 400, dtypes, (2,), length=_on_device(399, 310), window=200),
        _case(150, (3, 3), 32, 150, dtypes, (4,), causal=False, mask=_pattern(4, 1, 1, 150)),
        _case(150, (4, 2), 128, 270, dtypes, mask=_random((4, 150, 270), dtypes[0])),
    )
]

TUNING_CASES = [
    _case(1, (32, 8), 128, 8192, _HALVES, length=_on_device(8192)),
    _case(1, (32, 8), 128, 8192, _MIXED, length=_on_device(8192)),
    *(_case(tokens, (32, 8), 128, tokens, _HALVES) for tokens in (1024, 2048)),
]

SELF_CASES = [
    _step(0, (2, 1), 8, 3, 1),
    _step(1, (2, 1), 16, 3, 0),
    _step(3, (4, 2), 10, 7, 2, interleaved=True, scale=-0.7),
    _step(1, (4, 2), 32, 9, _on_device(8), interleaved=True, divisors=Random(16, low=1, high=8)),
    # A position on the device can't be refused: rows outside the caches are dropped.
    *(_step(tokens, (1, 1), 16, 4, _on_device(at)) for tokens, at in ((1, -1), (1, 2**31 - 1), (3, 2))),
    _step(1, (6, 2), 48, 12, _on_device(9), _MIXED, theta=100_000.0),
    _step(2, (2, 1), 16, 5, 3, _HALVES),
    _step(1, (2, 1), 16, 9, _on_device(7, 0, 9), _BFLOATS, (3,), window=3),
    _step(2, (2, 1), 16, 6, _on_device(1, 4), batch=(2,)),
    *(_step(tokens, (2, 1), dim, 4, 1, theta=None) for tokens, dim in ((1, 16), (2, 17))),
    # Too many keys for one work-group, with a new row in the first part, in a later one and outside.
    _step(1, (2, 1), 256, 1030, _on_device(0, 70, 1030), _HALVES, (3,)),
]

SELF_LARGE_CASES = [
    case
    for dtypes in ((float32, float32), _HALVES, _BFLOATS, _MIXED)
    for case in (
        _step(1, (9, 3), 64, 2048, _on_device(1501), dtypes, theta=100_000.0),
        _step(
            1,
            (32, 8),
            128,
            8192,
            _on_device(5000),
            dtypes,
            divisors=Random(64, low=1, high=8),
            out=_random((1, 32, 128), dtypes[0]),
        ),
        _step(1, (32, 8), 128, 8192, _on_device(5000), dtypes),
        _step(67, (9, 3), 64, 512, 200, dtypes),
        _step(1, (8, 2), 128, 3000, _on_device(2999, 5, 1700), dtypes, (3,), window=2048),
    )
]

SELF_TUNING_CASES = [_step(1, (9, 3), 64, 2048, _on_device(250), _MIXED)]
