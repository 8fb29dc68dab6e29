"""The calls that the reductions are judged on."""

import numpy as np
from numpy import float16, float32, inf, nan

from gpurt import Case, Random
from gpurt_kernels._samples import Bfloats

_SEVERAL_PARTS = 4099

DOT = [
    *(Case(x=Random(n), y=Random(n)) for n in (0, 1, 13, _SEVERAL_PARTS)),
    Case(x=np.ones(4096, float16), y=np.ones(4096, float16)),
    # Each product overflows a half, and their sum does not.
    Case(x=np.array([256, 256], float16), y=np.array([256, -256], float16)),
    Case(x=Random(301, float16), y=Random(301, float16)),
    # Small terms come while the total is large, and last.
    Case(x=np.repeat(np.array([64, 0.1, -64, 0.5], float16), [256, 64, 256, 3]), y=np.ones(579, float16)),
    Case(x=Random(300, float16, low=0.5), y=Random(300, low=0.5)),
]

SUM = [
    *(Case(x=Random(shape)) for shape in ((), (0, 3), (5, 7), (_SEVERAL_PARTS,))),
    *(Case(x=Random((3, 5, 16)), axis=axis) for axis in (0, 1, -1)),
    *(Case(x=Random((0, 3)), axis=axis) for axis in (0, 1)),
    Case(x=Random((3, 0)), axis=1),
    Case(x=Random((2, 70, 11), low=0.5), axis=-2),
    Case(x=Random((3, 37), low=0.5), axis=1),
    Case(x=np.array([[inf, 1], [inf, -inf], [nan, 0]], float32), axis=1),
    Case(x=Random((2, 300), float16), axis=1),
    Case(x=Random((70, 9), float16), axis=0),
    *(Case(x=Random((601, 72), float16), axis=axis) for axis in (None, 0, 1)),
    *(Case(x=Random(shape, low=0.5), axis=1) for shape in ((2, 301, 3), (1, 301, 3), (3, 601))),
    Case(x=np.array([60_000] * 9 + [-60_000] * 8, float16)),
]

# Between them: rows and columns, in one part and in several, short, folded and strided.
_AXES = [
    *(Case(x=Random(shape)) for shape in ((), (_SEVERAL_PARTS * 9,))),
    *(Case(x=Random((3, 5, 40)), axis=axis) for axis in (0, -1, (0, 2), ())),
    *(Case(x=Random((300, 3), low=0.5), axis=axis, keepdims=True) for axis in (0, 1)),
    Case(x=Random((2, 301, 3)), axis=1),
    Case(x=Random((0, 3)), axis=1),
    Case(x=np.array([[inf, 1], [inf, -inf], [nan, 0], [0, nan]], float32), axis=1),
]
MAX = [*_AXES, Case(x=Random((3, 37), np.int32, -(2**31), -9), axis=1)]
MEAN = [*_AXES, Case(x=Random((0, 3)), axis=0), Case(x=np.full((2, 301), 60_000, float16), axis=1)]


def _peaks(*values: float) -> np.ndarray:
    """One long row that has these values far apart."""
    row = np.zeros(_SEVERAL_PARTS, float32)
    row[np.linspace(77, _SEVERAL_PARTS - 1, len(values)).astype(int)] = values
    return row


_TIES = [[1, 3, 3], [-0.0, 0, 0], [0, -0.0, 0], [-inf] * 3, [inf, nan, nan], [1, -nan, inf], [-3, -2, -2.5]]

ARGMAX = [
    *(Case(x=Random(shape)) for shape in ((1,), (0, 4), (2, 3, 37))),
    *(Case(x=np.array(_TIES, dtype)) for dtype in (float32, float16)),
    Case(x=np.stack([_peaks(1, 2, 2), _peaks(1, 1, 2), _peaks(inf, nan, nan)])),
    Case(x=Random((3, 304), float16, -2, -1)),
]

_FLOATS = (float32, float16)

LARGE_DOT = [Case(x=Random(n, dtype), y=Random(n, dtype)) for n in (3072, 10_000_019) for dtype in _FLOATS]
LARGE_SUM = [
    *(Case(x=Random((1031, 3072), dtype), axis=axis) for axis in (None, 0, 1) for dtype in _FLOATS),
    *(Case(x=Bfloats((1031, 3071)), axis=axis) for axis in (None, 0, 1)),
    *(Case(x=Random((70_000, 3), low=0), axis=axis) for axis in (0, 1)),
]
LARGE_AXES = [
    *LARGE_SUM,
    *(Case(x=Random((31, 64, 7, 7), dtype), axis=(0, 2, 3)) for dtype in (float32, np.uint8)),
]
LARGE_ARGMAX = [
    Case(x=Random(shape, dtype)) for shape in ((105_900,), (28, 32_000), (70_000, 3)) for dtype in _FLOATS
]
