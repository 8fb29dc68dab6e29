"""The calls that qmatmul is judged on."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpurt import Case, Random
from gpurt_kernels._samples import Bfloats
from gpurt_kernels._weights.host import QuantizedWeights
from gpurt_kernels._weights.quantization import quantize
from gpurt_kernels._weights.samples import RandomWeights

_HALF, _SINGLE = np.float16, np.float32
_INT8: dict[str, Any] = {"activations": "int8"}


def _case(
    m: int, k: int, n: int, dtype: DTypeLike, format: str = "int4", group: int = 32, **more: Any
) -> Case:
    x = Bfloats((m, k)) if dtype == "bfloat16" else Random((m, k), dtype)
    return Case(x=x, weights=RandomWeights(format, (n, k), group), **more)


def _extremes(format: str) -> QuantizedWeights:
    """Codes at both ends of their range: with x of one value, sums in shorts come nearest to overflowing."""
    return quantize(np.repeat([[1.0], [-1.0]], 64, axis=1), format)


def _with_infinity() -> np.ndarray:
    x = np.ones((3, 40), _HALF)
    x[1, 35] = np.inf
    return x


CASES = [
    # Each group size, past one run of blocks for each slice, and with blocks left over.
    _case(1, 416, 40, _HALF, group=128),
    _case(1, 300, 33, _SINGLE, group=64),
    _case(3, 160, 9, _HALF, group=64, **_INT8),
    _case(1, 150, 17, _SINGLE, group=128, **_INT8),
    # A row long enough for the MMA to sum a whole group by itself.
    _case(10, 1576, 3, _HALF, group=128),
    # Past each variant's tile of tokens, with and without rows that vectors can load.
    *(_case(33, k, 35, _HALF) for k in (72, 136)),
    _case(10, 36, 40, _SINGLE, group=128),
    _case(35, 28, 7, _HALF, **_INT8),
    _case(1, 1, 1, _HALF),
    _case(0, 8, 5, _HALF),
    _case(2, 8, 0, _SINGLE, **_INT8),
    _case(2, 0, 5, _HALF, beta=2.0, out=Random((2, 5), _HALF)),
    _case(2, 0, 5, _SINGLE, "q4_0", **_INT8),
    _case(2, 40, 19, _HALF, "q4_0", alpha=-0.3, beta=1.5, out=Random((2, 19), _SINGLE)),
    _case(1, 40, 19, _SINGLE, alpha=2.0, beta=1.0, out=Random((1, 19), _HALF)),
    _case(2, 9, 11, _HALF, out=np.full((2, 11), np.nan, _HALF)),
    Case(x=np.full((2, 8), np.nan, _HALF), weights=RandomWeights("int4", (3, 8)), alpha=0.0),
    Case(x=Random(50, _HALF), weights=RandomWeights("q4_0", (6, 50))),
    Case(x=np.zeros((1, 32), _SINGLE), weights=RandomWeights("int4", (3, 32)), **_INT8),
    Case(x=Random((1, 32), low=-1e-4, high=1e-4), weights=RandomWeights("int4", (3, 32)), **_INT8),
    Case(x=_with_infinity(), weights=RandomWeights("int4", (3, 40)), **_INT8),
    # Terms of one sign: a narrow accumulator's error can't cancel.
    Case(x=Random((1, 320), _HALF, low=0.5), weights=quantize(np.full((2, 320), 0.3)), out=Random((1, 2))),
    Case(x=np.ones((1, 640), _HALF), weights=quantize(np.full((2, 640), 0.3))),
    *(Case(x=np.ones((1, 64), _SINGLE), weights=_extremes(name), **_INT8) for name in ("q4_0", "q8_0")),
    _case(1, 160, 13, _SINGLE, "q8_0"),
    _case(3, 136, 13, _HALF, "q8_0"),
    _case(2, 40, 13, _HALF, "q8_0", **_INT8),
    *(
        case
        for name in ("q4_k", "q6_k")
        for case in (
            _case(1, 512, 11, _SINGLE, name),
            _case(3, 256, 11, _HALF, name),
            _case(2, 256, 11, _HALF, name, **_INT8),
        )
    ),
    # Each format costs every variant a build. Q5_0's codes load as these do, and it has large cases.
    _case(2, 256, 11, _HALF, "q5_k", **_INT8),
    _case(11, 136, 12, "bfloat16", beta=0.5, out=Bfloats((11, 12)), bias=Bfloats((12,)), activation="gelu"),
]

_MODEL = [(3072, 256), (3072, 8192), (8192, 3072), (3072, 3072)]
_RAGGED = [(36, 40), (28, 40), (144, 168), (3060, 3072)]

LARGE_CASES = [
    *(_case(m, k, n, _HALF, group=128) for k, n in _MODEL + _RAGGED for m in (1, 28)),
    *(_case(m, 3072, 3072, dtype, **_INT8) for m, dtype in ((1, _SINGLE), (28, _HALF))),
    *(_case(m, 3060, 3072, _SINGLE, group=64) for m in (1, 28)),
    *(_case(m, 3072, 3072, _HALF, name) for name in ("q4_0", "q8_0", "q4_k") for m in (1, 28)),
    *(
        case
        for name, k in (("q5_0", 616), ("q5_k", 1536))
        for case in (
            _case(1, k, 1000, _SINGLE, name),
            _case(28, k, 1000, _HALF, name),
            _case(35, k, 1000, _HALF, name, **_INT8),
        )
    ),
    _case(16, 4096, 14336, _HALF, group=128),
    _case(1, 3072, 105_900, _HALF, "q6_k"),
    _case(300, 1024, 1000, _HALF, "q6_k", **_INT8),
    _case(70_000, 32, 40, _HALF),
    # Prompts: tiles that are whole and shared, with edges in tokens, rows and columns.
    *(_case(m, 2304, 1100, _HALF, "q4_0") for m in (40, 90, 250, 1000)),
    _case(4200, 520, 1601, _HALF, group=64, beta=1.0, out=Random((4200, 1601), _HALF)),
    _case(300, 1023, 1000, _HALF, out=Random((300, 1000)), fast_accumulate=True, bias=Random(1000)),
    _case(300, 1024, 1000, _SINGLE, "q4_k", bias=Random(1000), activation="silu"),
    *(
        _case(m, 1024, 1000, dtype, name)
        for name in ("q5_0", "q8_0", "q4_k", "q5_k", "q6_k")
        for m, dtype in ((1, "bfloat16"), (70, "bfloat16"), (70, _HALF))
    ),
]

TUNING_CASES = [
    *(_case(m, 4096, 14336, _HALF, group=128) for m in (1, 8, 16, 32)),
    *(_case(m, 4096, 4096, _HALF, group=128) for m in (1, 8, 16, 32, 256)),
    *(_case(m, 4096, 14336, _SINGLE, group=128) for m in (1, 8)),
]
