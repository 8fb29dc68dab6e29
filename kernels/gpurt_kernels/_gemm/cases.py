"""The calls that gemm is judged on."""

from itertools import product

import numpy as np

from gpurt import Case, Random


def _case(m: int, k: int, n: int, trans_a: bool = False, trans_b: bool = False, **more: object) -> Case:
    flags = {name: True for name, flag in (("trans_a", trans_a), ("trans_b", trans_b)) if flag}
    return Case(
        a=Random((k, m) if trans_a else (m, k)), b=Random((n, k) if trans_b else (k, n)), **flags, **more
    )


def _nans(*shape: int) -> np.ndarray:
    return np.full(shape, np.nan, np.float32)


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
    # Terms of one sign: a narrow accumulator's error can't cancel.
    Case(a=Random((3, 300), low=0.5), b=Random((300, 5), low=0.5)),
]

LARGE_CASES = [
    _case(1024, 1024, 1024),
    _case(1024, 3072, 3072),
    _case(50, 768, 1024),
    _case(50, 768, 2048),
    *(_case(1023, 1025, 1023, *form) for form in _FORMS),
    *(_case(512, 768, 640, *form) for form in _FORMS[1:]),
    Case(a=Random((70_000, 2, 3)), b=Random((70_000, 3, 2))),
]
