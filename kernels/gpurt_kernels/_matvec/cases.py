"""The calls that matvec is judged on."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpurt import Case, Random
from gpurt_kernels._samples import Bfloats


def _case(
    rows: int, columns: int, dtype: DTypeLike, trans: bool = False, low: float = -1, **more: Any
) -> Case:
    x = Random(rows if trans else columns, dtype, low)
    return Case(a=Random((rows, columns), dtype, low), x=x, **({"trans": True} if trans else {}), **more)


def _edges(dtype: DTypeLike, trans: bool) -> list[Case]:
    def case(n: int, k: int, low: float = -1, **more: Any) -> Case:
        return _case(*((k, n) if trans else (n, k)), dtype, trans, low, **more)

    return [
        # Several turns of each loop and a remainder, with and without rows that vectors can load.
        _case(11, 3080, dtype, trans),
        _case(203, 139, dtype, trans),
        case(1, 1),
        case(0, 5),
        case(3, 0, beta=2.0, out=Random(3, dtype)),
        case(24, 16, alpha=-0.3, beta=1.5, out=Random(24, dtype)),
        # Terms of one sign: a narrow accumulator's error can't cancel. The old result is not read.
        case(9, 1500, low=0.5, out=np.full(9, np.nan, dtype)),
    ]


CASES = [
    *(case for dtype in (np.float32, np.float16) for trans in (False, True) for case in _edges(dtype, trans)),
    Case(a=np.full((4, 3), np.nan, np.float32), x=Random(3), alpha=0.0, beta=0.5, out=Random(4)),
    # Products past float16's range, whose sum is within it.
    Case(a=np.array([[256, 256]], np.float16), x=np.array([256, -256], np.float16)),
    Case(a=Random((13, 40), np.float16), x=Random(40)),
    Case(a=Random((13, 40), np.float16), x=Random(13), trans=True),
    Case(a=Bfloats((13, 1064)), x=Bfloats((1064,)), beta=0.5, out=Bfloats((13,))),
    Case(a=Bfloats((13, 43)), x=Bfloats((13,)), trans=True),
]

LARGE_CASES = [
    *(
        _case(*shape, dtype, trans)
        for shape in ((768, 2048), (3072, 20120), (4099, 4097))
        for dtype in (np.float32, np.float16)
        for trans in (False, True)
    ),
    _case(32000, 4096, np.float16),
    _case(49152, 576, np.float16, beta=1.0, out=Random(49152, np.float16)),
    Case(a=Bfloats((4096, 4096)), x=Bfloats((4096,))),
    Case(a=Bfloats((4096, 4096)), x=Bfloats((4096,)), trans=True),
    _case(300_000, 3, np.float32),
    _case(300_000, 3, np.float32, trans=True),
    Case(a=Random((768, 2048)), x=Random(2048, np.float16), out=Random(768, np.float16), beta=1.0),
]

TUNING_CASES = [
    _case(*shape, np.float16)
    for shape in ((960, 576), (576, 1536), (49152, 576), (1024, 4096), (14336, 4096))
]
