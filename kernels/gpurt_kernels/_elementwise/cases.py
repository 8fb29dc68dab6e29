"""The calls that the element-wise operations are judged on."""

import numpy as np
from numpy import float16, float32, int32

from gpurt import Case, Random
from gpurt_kernels._samples import Bfloats

_EXTREMES = [0, -0.0, 1e-30, 9, -9, -13, 20, -20, 89, -89, -104, -170, -180, 1e13, -1e13, 3e38, -3e38]
_SPECIAL = np.array([*_EXTREMES, np.inf, -np.inf, np.nan], float32)
_INTEGERS = Random(67, int32, -(2**31), 2**31)

_BROADCASTS = [
    ((), ()),
    ((0, 3), (3,)),
    ((1031,), (1031,)),
    ((5, 24), (24,)),
    ((5, 13), (5, 1)),
    ((), (3, 16)),
    ((7, 1), (1, 9)),
    ((2, 1, 3, 1, 8), (4, 1, 2, 8)),
]

BINARY = [
    *(Case(x=Random(x), y=Random(y)) for x, y in _BROADCASTS),
    Case(x=_SPECIAL, y=_SPECIAL[::-1].copy()),
    Case(x=Random(1031, float16, -400, 400), y=Random(1031, float16, -400, 400)),
    Case(x=Random((3, 1), float16), y=Random((3, 11), float16)),
    Case(x=Random((3, 40), float16), y=Random(40)),
    Case(x=_INTEGERS, y=_INTEGERS),
    Case(x=Random((3, 1), int32), y=Random(11, int32)),
]

SCALE = [
    *(Case(x=Random(shape), alpha=-0.3) for shape in ((), (0, 2), (3, 347))),
    Case(x=_SPECIAL, alpha=0.0),
    Case(x=Random(67, float16), alpha=1e5),
    Case(x=_INTEGERS, alpha=2**24 + 1),
]

CAST = [
    *(Case(x=Random(shape), dtype="float16") for shape in ((), (0, 2), (3, 347))),
    # Ties, the edge of overflow, and subnormal halves.
    Case(
        x=np.array([2049, 2051, 65519, 65520, 2**-25, 3 * 2**-25, 1e-6, *_SPECIAL], float32), dtype="float16"
    ),
    Case(x=np.arange(0, 65536, 61).astype(np.uint16).view(float16), dtype="float32"),
    Case(x=np.array([0.9, -0.9, 2.5, -3.5, 2**31, -(2**31), 2**31 - 128, *_SPECIAL], float32), dtype="int32"),
    Case(x=_INTEGERS, dtype="float32"),
    Case(x=np.array([1 + 2**-8, 1 + 3 * 2**-8, 3.4e38, *_SPECIAL], float32), dtype="bfloat16"),
]

SWIGLU = [
    *(Case(gate=Random(shape, low=-8, high=8), up=Random(shape)) for shape in ((), (0, 2), (3, 347))),
    Case(gate=_SPECIAL, up=np.array([[0.5], [-1e30]], float32)),
    Case(gate=Random((3, 43), float16, -20, 20), up=Random((3, 43), float16, -100, 100)),
    Case(gate=Bfloats((3, 48), -8, 8)),
    Case(gate=Random(64, float16, -8, 8), up=Random(64)),
    *(Case(gate=Random(shape, low=-8, high=8)) for shape in ((2, 0), (22,), (2, 3, 32))),
]

GELU = [
    Case(x=x, approximate=approximate)
    for approximate in (False, True)
    for x in (Random(()), Random(0), Random((3, 347), low=-7, high=7), _SPECIAL, Random(67, float16, -7, 7))
]

# Each mix of types is a build, so these few stand for the generator. The large cases have more.
SUBTRACT = [
    *(Case(x=Random(x), y=Random(y)) for x, y in _BROADCASTS),
    Case(x=_INTEGERS, y=Random((2, 1), np.int64, -(2**63), 2**63)),
]
PAIRS = [Case(x=Random((5, 13)), y=Random(13)), Case(x=_SPECIAL[:, None], y=_SPECIAL)]
WHERE = [Case(condition=np.arange(13) % 3 > 0, x=Random(shape, float16), y=-np.inf) for shape in (13, (5, 1))]
UNARY = [Case(x=x) for x in (Random(0), Random((3, 347), low=-7, high=7), _SPECIAL)]

_LARGE = [*(Random((67, 3072), dtype, -6, 6) for dtype in (float32, float16)), Bfloats((67, 3072), -6, 6)]

LARGE_BINARY = [
    *(Case(x=x, y=x) for x in _LARGE),
    Case(x=Random((2048, 4096)), y=Random(4096, float16), out=Random((2048, 4096), float16)),
    Case(x=Random((70_000, 3), int32), y=Random((70_000, 1), int32)),
]
LARGE_PAIRS = [*LARGE_BINARY[:-1], Case(x=Random((70_000, 3)), y=0.1)]
LARGE_WHERE = [Case(condition=np.arange(3072) % 5 > 0, x=x, y=Random((67, 1))) for x in _LARGE]
LARGE_UNARY = [Case(x=x) for x in _LARGE]
LARGE_SCALE = [Case(x=x, alpha=0.1) for x in _LARGE]
LARGE_CAST = [
    Case(x=Random((67, 3072), source, -70, 70), dtype=target)
    for source in (float32, float16, int32)
    for target in ("float32", "float16", "int32", "bfloat16", "uint8", "int64", "bool")
]
LARGE_SWIGLU = [Case(gate=x, up=x) for x in _LARGE]
LARGE_GELU = [
    *(Case(x=x, approximate=approximate) for x in _LARGE for approximate in (False, True)),
    Case(x=np.linspace(-16, 8, 50_001, dtype=float32)),
]
