"""The calls that rope is judged on."""

import numpy as np
from numpy import float16, float32, int32

from gpurt import Case, Random
from gpurt_kernels._samples import Bfloats

CASES = [
    *(Case(x=Random(shape), position=3) for shape in ((0, 2, 8), (2, 0, 8), (2, 2, 0), (1, 1, 2))),
    *(
        Case(x=Random(shape, dtype), position=position, interleaved=interleaved)
        for interleaved in (False, True)
        for shape, dtype, position in (
            ((3, 2, 6), float32, 0),
            ((2, 11, 26), float32, 7),
            ((2, 3, 128), float32, 131_072),
            ((3, 9, 32), float16, 131_072),
            ((2, 2, 20), float16, 1),
        )
    ),
    Case(x=Random((3, 2, 24)), position=np.array([2**31 - 1], int32), theta=500_000.0),
    *(
        Case(
            x=Random((2, 2, dim)),
            position=131_072,
            interleaved=interleaved,
            divisors=Random(dim // 2, high=40),
        )
        for dim, interleaved in ((26, False), (26, True), (48, False), (48, True))
    ),
    Case(x=Random((1, 1, 8)), position=99, divisors=np.array([np.nan, 0.5, 1e30, np.inf], float32)),
    *(Case(x=Bfloats((2, 3, dim)), position=9) for dim in (20, 32)),
    Case(x=Random((3, 2, 16)), position=-2, theta=1.0),
    Case(x=Random((2, 2, 16)), position=5, out=Random((2, 2, 16), float16)),
]

LARGE_CASES = [
    Case(x=Random((tokens, 24, 128), dtype), position=131_000, theta=500_000.0, interleaved=interleaved)
    for tokens in (1, 1031)
    for dtype in (float32, float16)
    for interleaved in (False, True)
]
