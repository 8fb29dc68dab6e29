"""The calls that embedding is judged on."""

import numpy as np

from gpurt import Case, Random
from gpurt_kernels._samples import Bfloats
from gpurt_kernels._weights.samples import RandomWeights

_EDGES = np.array([0, 36, 37, -1, 5, 5, 2**31 - 1, -(2**31), 39], np.int32)
"""For a table of 37 rows: both ends, a repeat, and ids outside it, one of them in its padding."""


def _ids(shape: int | tuple[int, ...], rows: int) -> Random:
    return Random(shape, np.int32, 0, rows)


CASES = [
    Case(table=Random((37, 70)), ids=_EDGES),
    Case(table=Random((37, 64), np.float16), ids=_EDGES),
    Case(table=Random((5, 19), np.float16), ids=_ids((2, 3), 5), dtype="float32"),
    Case(table=Random((5, 19)), ids=_ids(4, 5), dtype="float16"),
    Case(table=Random((5, 8)), ids=_ids(4, 5), out=np.full((4, 8), np.nan, np.float16)),
    Case(table=Bfloats((37, 24)), ids=_EDGES),
    Case(table=Random((5, 19)), ids=_ids(4, 5), dtype="bfloat16"),
    Case(table=Random((1, 1)), ids=_ids((), 1)),
    Case(table=Random((5, 8)), ids=_ids(0, 5)),
    Case(table=Random((0, 8)), ids=_EDGES),
    Case(table=Random((5, 0)), ids=_ids(2, 5)),
    *(Case(table=RandomWeights("int4", (37, 150), group), ids=_EDGES) for group in (32, 64, 128)),
    Case(table=RandomWeights("int4", (0, 8)), ids=_EDGES),
    Case(table=RandomWeights("q4_0", (37, 96)), ids=_EDGES, dtype="float16"),
    *(Case(table=RandomWeights(name, (37, 96)), ids=_EDGES) for name in ("q5_0", "q8_0")),
    *(Case(table=RandomWeights(name, (37, 512)), ids=_EDGES) for name in ("q4_k", "q5_k", "q6_k")),
]

LARGE_CASES = [
    Case(table=Random((8000, 3072), np.float16), ids=_ids(67, 8000)),
    Case(table=RandomWeights("int4", (8192, 3072), 128), ids=_ids(67, 8192), dtype="float16"),
    Case(table=RandomWeights("q6_k", (8192, 3072)), ids=_ids(1024, 8192)),
]
