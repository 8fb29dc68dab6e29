"""The calls that gemm is judged on."""

from itertools import product

import numpy as np
from numpy.typing import DTypeLike

from gpurt import Case, Random
from gpurt_kernels._samples import Bfloats


def _case(
    m: int,
    k: int,
    n: int,
    trans_a: bool = False,
    trans_b: bool = False,
    *,
    dtypes: tuple[DTypeLike, DTypeLike] = (np.float32, np.float32),
    **more: object,
) -> Case:
    flags = {name: True for name, flag in (("trans_a", trans_a), ("trans_b", trans_b)) if flag}
    return Case(
        a=Random((k, m) if trans_a else (m, k), dtypes[0]),
        b=Random((n, k) if trans_b else (k, n), dtypes[1]),
        **flags,
        **more,
    )


def _halves(m: int, k: int, n: int, trans_a: bool = False, trans_b: bool = False, **more: object) -> Case:
    return _case(m, k, n, trans_a, trans_b, dtypes=(np.float16, np.float16), **more)


def _layer(m: int, k: int, n: int, low: float = -1, **more: object) -> Case:
    """A batch of bfloat16 that broadcasts both ways, with a bias and an activation."""
    operands = {"a": Bfloats((2, m, k), low), "b": Bfloats((2, 1, k, n), low), "bias": Bfloats((n,))}
    return Case(**operands, activation="silu", **more)


def _nans(*shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    return np.full(shape, np.nan, dtype)


def _one_large_term(k: int, **more: object) -> Case:
    """Beside it, tensor cores cut the most off every other term."""
    a = np.where(np.arange(k) == 0, 1000, np.random.default_rng(0).uniform(0, 0.02, (128, k)))
    return Case(a=a.astype(np.float16), b=Random((k, 128), np.float16, low=0.5), out=_nans(128, 128), **more)


_FORMS = list(product((False, True), repeat=2))

CASES = [
    # Past one tile each way, with and without rows that vectors can load.
    *(_case(132, 36, 136, *form) for form in _FORMS),
    *(_case(129, 35, 131, *form) for form in _FORMS),
    _case(128, 32, 128),
    _case(1, 1, 1),
    _case(1, 19, 40),
    _case(40, 19, 1),
    _case(8, 12, 7),
    _case(8, 7, 12),
    _case(0, 4, 5),
    _case(4, 5, 0),
    _case(3, 0, 5),
    _case(3, 0, 5, beta=2.0, out=Random((3, 5))),
    _case(20, 24, 36, alpha=-0.3, beta=1.5, out=Random((20, 36))),
    _case(13, 9, 21, True, True, alpha=2.0, beta=1.0, out=Random((13, 21))),
    _case(12, 5, 16, out=_nans(12, 16)),
    _case(7, 5, 9, out=_nans(7, 9)),
    Case(a=_nans(4, 3), b=_nans(3, 5), alpha=0.0, beta=0.5, out=Random((4, 5))),
    Case(a=Random((3, 9, 10)), b=Random((3, 10, 17))),
    Case(a=Random((2, 8, 12)), b=Random((2, 20, 8)), trans_a=True, trans_b=True),
    Case(a=Random((3, 5, 6)), b=Random((6, 7)), beta=-1.0, out=Random((3, 5, 7))),
    Case(a=Random((1, 5, 6)), b=Random((2, 6, 7))),
    Case(a=Random((0, 5, 6)), b=Random((0, 6, 7))),
    Case(a=Random((2, 2, 3, 8)), b=Random((2, 1, 8, 4))),
    # Terms of one sign: a narrow accumulator's error can't cancel. So few results are split along k.
    Case(a=Random((3, 300), low=0.5), b=Random((300, 5), low=0.5)),
    Case(a=Random((19, 1030), low=0.5), b=Random((1030, 16), low=0.5)),
    # Each form and mix of types is a program of its own. These two forms give each operand both layouts.
    _halves(136, 40, 136),
    _halves(129, 35, 67, True, True),
    *(
        _halves(24, k, 16, True, True, alpha=-0.3, beta=1.5, out=Random((24, 16), np.float16))
        for k in (104, 392)
    ),
    _halves(7, 5, 9, out=_nans(7, 9, dtype=np.float16)),
    _halves(1, 1, 1),
    _halves(0, 8, 8),
    _halves(3, 0, 5, beta=2.0, out=Random((3, 5), np.float16)),
    Case(a=Random((3, 9, 10), np.float16), b=Random((10, 16), np.float16)),
    *(
        Case(a=Random((3, k), np.float16, low=0.5), b=Random((k, 5), np.float16, low=0.5))
        for k in (300, 1030)
    ),
    # Products past float16's range, whose sum is within it.
    Case(a=np.array([[256, 256]], np.float16), b=np.array([[256], [-256]], np.float16)),
    # So is each epilogue, and each count of batch axes that can't be merged.
    Case(
        a=Random((2, 1, 2, 20, 24)),
        b=Random((2, 1, 36, 24), np.float16),
        trans_b=True,
        beta=0.5,
        out=Random((2, 2, 2, 20, 36)),
        bias=Random(36),
        activation="gelu",
    ),
    _case(1, 259, 21, False, True),
    _halves(9, 392, 20, True, True, out=_nans(9, 20)),  # Long enough for panels under the strict bound.
    _layer(20, 35, 24, alpha=-0.3, beta=1.5, out=Bfloats((2, 2, 20, 24))),
    _layer(17, 16, 64),
    _layer(3, 264, 16, low=0.5),
]

LARGE_CASES = [
    _case(1024, 1024, 1024),
    _case(1024, 3072, 3072),
    _case(50, 768, 1024),
    _case(50, 768, 2048),
    *(_case(1023, 1025, 1023, *form) for form in _FORMS),
    *(_case(512, 768, 640, *form) for form in _FORMS[1:]),
    Case(a=Random((70_000, 2, 3)), b=Random((70_000, 3, 2))),
    _halves(1024, 3072, 3072),
    _halves(50, 768, 1024),
    _halves(50, 768, 2048),
    _case(2048, 200, 2044),
    *(_case(2047, 67, 2045, *form) for form in _FORMS[::3]),
    Case(a=Random((3, 50, 4100)), b=Random((4100, 70)), beta=1.0, out=Random((3, 50, 70))),
    *(_halves(1535, 257, 1537, *form) for form in _FORMS),
    *(_halves(2047, 393, 2041, *form) for form in _FORMS),
    *(_halves(512, 768, 640, *form) for form in _FORMS),
    _case(50, 768, 1024, False, True, dtypes=(np.float32, np.float16)),
    _case(
        513,
        255,
        511,
        True,
        False,
        dtypes=(np.float16, np.float32),
        beta=1.0,
        out=Random((513, 511), np.float16),
    ),
    # A long sum of one sign, seen in float32: tensor cores truncate, and that error must not pile up.
    Case(
        a=Random((64, 16_384), np.float16, low=0.5),
        b=Random((16_384, 64), np.float16, low=0.5),
        out=_nans(64, 64),
    ),
    *(_one_large_term(k) for k in (64, 384)),
    Case(a=Bfloats((1500, 1024)), b=Bfloats((2056, 1024)), trans_b=True),
    Case(a=Bfloats((4100, 50)), b=Bfloats((4100, 301)), trans_a=True, beta=1.0, out=Bfloats((50, 301))),
    Case(a=Bfloats((64, 4096), low=0.5), b=Bfloats((4096, 64), low=0.5), out=_nans(64, 64)),
    _one_large_term(4096, fast_accumulate=True),
    Case(a=Random((70, 200, 72), np.float16), b=Random((70, 72, 264), np.float16)),
    _halves(3000, 520, 3080, False, True, beta=0.5, out=Random((3000, 3080), np.float16)),
    _halves(1500, 1024, 1102, False, True, beta=1.0, out=Random((1500, 1102))),
    # An epilogue on whole tiles, on a short result, and after splits.
    _case(700, 260, 1028, bias=Random(1028), activation="relu"),
    _case(5, 4100, 1027, False, True, bias=Random(1027, np.float16), activation="silu"),
    *(
        _halves(m, k, n, False, True, bias=Random(n, np.float16), activation="gelu")
        for m, k, n in ((1500, 264, 2056), (150, 2048, 8200), (3, 8192, 517))
    ),
    Case(a=Random((4, 2, 3, 130, 64), np.float16), b=Random((2, 1, 200, 64), np.float16), trans_b=True),
    _halves(24, 1030, 1032, True),
    # Tall, and a batch of tiny ones.
    _case(100_003, 13, 22, True),
    Case(a=Random((3001, 18, 64)), b=Random((3001, 7, 64)), trans_b=True),
]

TUNING_CASES = [
    _case(2048, 2048, 2048),
    _case(1024, 3072, 3072),
    _case(1024, 1024, 1024),
    _case(50, 768, 2048),
    _case(8, 4096, 4096, False, True),
    _case(256, 512, 256, False, True),
    _halves(2048, 2048, 4096),
    _halves(1024, 1024, 1024, False, True),
    _halves(50, 768, 2048, False, True),
]
