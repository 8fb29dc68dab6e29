"""The calls that the norms and softmax are judged on."""

import numpy as np
from numpy import float16, float32, inf, nan
from numpy.typing import DTypeLike

from gpurt import Case, Random
from gpurt_kernels._samples import Bfloats

_PAST_THE_REGISTERS = 2091  # Of a group of 64.
_SHAPES = [(1,), (0, 5), (3, 0), (2, 3, 37), (3, 520), (1064,), (_PAST_THE_REGISTERS,)]

_NORM_INPUTS: list[tuple[Random | np.ndarray, DTypeLike]] = [
    *((Random(shape), float32) for shape in _SHAPES),
    (np.array([[0] * 9, [5] * 9, [1e-4, -1e-4, 0] * 3], float32), float32),
    # The variance is lost if it is taken as the mean square less the squared mean.
    (Random((2, 264), low=1000, high=1001), float32),
    (Random((3, 520), float16), float16),
    # The squares overflow a half.
    (Random((2, 37), float16, -30_000, 60_000), float16),
    (Random((2, 264)), float16),
]


def _sized(n: int, *sizes: float) -> np.ndarray:
    """A row for each size, of values up to it."""
    return np.outer(sizes, np.sin(np.arange(n) + 1) * 0.75 + 0.25).astype(float32)


# The squares overflow, and then the sum too, beside an ordinary row; or with no eps, they vanish.
_OUT_OF_RANGE = [
    *((_sized(n, 1e20, 1, 3.4e38), 1e-5) for n in (37, 40, 264)),
    *((_sized(n, 1e-21, 1, 1e-33), 0.0) for n in (37, 40)),
    (np.full((1, 8), 2.0**127, float32), 1e-5),
]

# The squares of the second overflow.
_BFLOATS = [(Bfloats((3, n), -size, size), Bfloats(n)) for n, size in ((264, 1), (37, 1e30))]


def _norm(x: Random | np.ndarray, dtype: DTypeLike, *names: str, **more: object) -> Case:
    return Case(x=x, **dict.fromkeys(names, Random(x.shape[-1], dtype)), **more)


RMSNORM = [
    *(_norm(x, dtype, "weight") for x, dtype in _NORM_INPUTS),
    _norm(Random((2, 16)), float32, "weight", eps=0.5),
    *(_norm(x, float32, "weight", eps=eps) for x, eps in _OUT_OF_RANGE),
    *(Case(x=x, weight=vector) for x, vector in _BFLOATS),
]
LAYERNORM = [
    *(_norm(x, dtype, "weight", "bias") for x, dtype in _NORM_INPUTS),
    _norm(Random((2, 16)), float32, "weight", "bias", eps=0.5),
    *(_norm(x, float32, "weight", "bias", eps=eps) for x, eps in _OUT_OF_RANGE),
    *(Case(x=x, weight=vector, bias=vector) for x, vector in _BFLOATS),
]

_EDGES = [[0, -inf, 1], [-inf, -inf, 5], [-inf] * 3, [3e38, -3e38, 3e38], [-1e4, -1e4, -10_001], [0, nan, 1]]

SOFTMAX = [
    *(Case(x=Random(shape, low=-8, high=8)) for shape in _SHAPES),
    Case(x=Random((9, 2051), float16, -8, 8)),
    Case(x=np.array(_EDGES, float32)),
    Case(x=Random((2, 40), low=900, high=1000)),
    # The largest value comes last, and is far above the rest.
    Case(x=np.array([0] * (_PAST_THE_REGISTERS - 1) + [200], float32)),
    Case(x=Random((3, 304), float16, -3, 3)),
    Case(x=Random((2, 37), float16, 59_000, 60_000)),
    *(Case(x=Bfloats((2, n), -8, 8)) for n in (37, 264)),
    Case(x=Random((2, 264), float16), out=Random((2, 264))),
    Case(x=np.array([each[:2] for each in _EDGES] * 50, float32)),
]

_LARGE = [
    Random(shape, dtype, -6, 6)
    for shape in ((67, 3072), (5, 8192), (3, 105_900), (2, 50_257), (1031, 197), (70_000, 8), (9001, 18))
    for dtype in (float32, float16)
]

LARGE_RMSNORM = [_norm(x, x.dtype, "weight") for x in _LARGE]
LARGE_LAYERNORM = [_norm(x, x.dtype, "weight", "bias") for x in _LARGE]
LARGE_SOFTMAX = [Case(x=x) for x in _LARGE]
