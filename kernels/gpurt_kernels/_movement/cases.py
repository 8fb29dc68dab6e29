"""The calls that transpose, concat and write_rows are judged on."""

from itertools import permutations

import numpy as np
from numpy import float16, float32, int32

from gpurt import Case, Random
from gpurt_kernels._samples import Bfloats

# As floats these would be subnormal, infinite and NaN, quiet and signalling: a move must keep them all.
_BITS = np.array([[1, -1, 0x7F800000, 0x7F800001, 0x7FC00000, -(2**31), 2**24 + 1, 7, 8]] * 2, int32)

TRANSPOSE = [
    *(Case(x=Random(shape)) for shape in ((), (5,), (0, 3), (1, 9), (9, 1), (72, 80), (67, 70))),
    *(Case(x=Random((2, 3, 9, 8)), axes=axes) for axes in ((0, 2, 1, 3), (0, 2, 3, 1), (3, 0, 2, 1))),
    Case(x=Random((3, 4, 11)), axes=(-2, 0, -1)),
    *(Case(x=Random((3, 2, 4, depth)), axes=(2, 1, 0, 3)) for depth in (3, 43)),
    Case(x=Random((5, 1, 3, 2)), axes=(3, 0, 1, 2)),
    Case(x=Random((2, 16, 24), float16), axes=(0, 2, 1)),
    Case(x=Random((2, 136, 64), float16), axes=(0, 2, 1)),
    Case(x=Random((9, 11), float16)),
    *(Case(x=Random((2, 700, width)), axes=(0, 2, 1)) for width in (3, 7)),
    Case(x=Random((5, 9, 31), float16), axes=(1, 2, 0)),
    Case(x=Bfloats((33, 45))),
    Case(x=_BITS),
    *(Case(x=Random((2, *shape), float16), axes=(0, 2, 1)) for shape in ((9, 150), (41, 99), (99, 41))),
]

TUNING_TRANSPOSE = [Case(x=Random((4096, 4096), dtype)) for dtype in (float32, float16)]

CONCAT = [
    Case(buffers=[Random(5)], axis=0),
    Case(buffers=[Random((2, 16)), Random((0, 16)), Random((70, 16))], axis=0),
    Case(buffers=[Random((3, 8)), Random((3, 3)), Random((3, 16)), Random((3, 5))], axis=-1),
    Case(buffers=[Random((2, 3, 1, 4)), Random((2, 3, 5, 4))], axis=2),
    Case(buffers=[Random((0, 2)), Random((0, 3))], axis=1),
    Case(buffers=[Random((4, 8), float16), Random((4, 16), float16)], axis=1),
    Case(buffers=[Random((4, 9), float16), Random((4, 2))], axis=1),
    Case(buffers=[Bfloats((4, 8)), Bfloats((4, 3))], axis=1),
    Case(buffers=[_BITS, _BITS], axis=1),
]

WRITE_ROWS = [
    *(Case(cache=Random((6, 2, 8)), rows=Random((3, 2, 8)), position=at) for at in (0, 2, 4, 6, -1, -3)),
    *(
        Case(cache=Random((6, 5)), rows=Random((3, 5)), position=np.array([at], int32))
        for at in (1, 5, -2, 2**31 - 1, -(2**31))
    ),
    Case(cache=Random(4), rows=Random(20), position=-9),
    Case(cache=Random((4, 3)), rows=Random((0, 3)), position=1),
    Case(cache=Random((0, 3)), rows=Random((2, 3)), position=0),
    Case(cache=Random((5, 16), float16), rows=Random((2, 16), float16), position=3),
    Case(cache=Random((5, 11), float16), rows=Random((2, 11)), position=1),
    Case(cache=Bfloats((5, 16)), rows=Bfloats((2, 16)), position=3),
]

LARGE_TRANSPOSE = [
    *(Case(x=Random(shape, dtype)) for shape in ((3072, 1024), (1023, 2049)) for dtype in (float32, float16)),
    *(Case(x=Random((5, 67, 24, 128), float16), axes=axes) for axes in permutations(range(4))),
    Case(x=Random((70_000, 3, 2)), axes=(0, 2, 1), out=Random((70_000, 2, 3), float16)),
]
LARGE_CONCAT = [
    Case(buffers=[Random((67, 3072), dtype)] * 2, axis=axis)
    for axis in (0, 1)
    for dtype in (float32, float16)
]
LARGE_WRITE_ROWS = [
    Case(cache=Random((2048, 8, 128), float16), rows=Random((tokens, 8, 128), dtype), position=1000)
    for tokens in (1, 67)
    for dtype in (float32, float16)
]
