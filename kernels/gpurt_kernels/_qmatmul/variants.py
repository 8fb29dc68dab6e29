"""The ways to run qmatmul, and the choice among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gpurt import Variant
from gpurt_kernels._qmatmul.problem import Problem
from gpurt_kernels._qmatmul.tiling import FAMILIES, loses_to_slabs

WARP = BAND = 32
RUN_COLUMNS = 128
"""As `slices.h` has them."""

_INTEGERS_LOCAL_BYTES = 28 << 10


@dataclass(frozen=True, eq=False)
class Way(Variant):
    """The variants of one family share a source."""

    family: str = field(kw_only=True)


def local_bytes(family: str, parameters: Mapping[str, int], bands: int, slices: int) -> int:
    """Of a GPU variant's group. The slices' sums take the place of their stages of x."""
    sums = (1 if family == "mma" else 4) * bands * BAND * 4
    stages = parameters["STAGED"] * 2 * RUN_COLUMNS * 2
    return slices * parameters["TOKENS"] * max(sums, stages)


def _sliced(family: str, tokens: int, **tunable: Sequence[int]) -> Way:
    """The first of each tunable is its default.

    REGISTERS limits NVIDIA's compiler. BANDS and SLICES are the host's alone, and 0 leaves them to the shape.
    """
    return Way(
        f"{family}_{tokens}",
        kinds=("gpu",),
        features=frozenset({"mma"} if family == "mma" else ()),
        work_group_size=2 * WARP,
        parameters={"TOKENS": tokens, "AHEAD": int(tokens != 2), "STAGED": 0, "BANDS": 0}
        | {name: values[0] for name, values in tunable.items()},
        tunable={**tunable, "SLICES": (0, 2, 4, 8)},
        derive=lambda parameters: {"local_memory": local_bytes(family, parameters, 1, 2)},
        family=family,
    )


_MMA_2 = _sliced("mma", 2, REGISTERS=(72, 64))
_MMA_8 = _sliced("mma", 8, REGISTERS=(128, 96))
_MMA_16, _MMA_32 = (
    _sliced("mma", tokens, REGISTERS=(128,), STAGED=(1, 0), BANDS=(0, 4)) for tokens in (16, 32)
)
_LANES_1 = _sliced("lanes", 1, REGISTERS=(96, 128))
_LANES_8 = _sliced("lanes", 8, REGISTERS=(168,))
_VECTORS = Way(
    "vectors",
    kinds=("cpu",),
    local_memory=_INTEGERS_LOCAL_BYTES,
    parameters={"STRIPS": 2, "FEW": 4, "TOKENS": 32},
    tunable={"STRIPS": (2, 3, 4), "FEW": (2, 4)},
    family="vectors",
)
_PORTABLE = Way("portable", work_group_size=32, parameters={"GROUP": 32}, family="portable")
_PANELS, _TENSOR = (
    Way(
        family,
        kinds=("gpu",),
        features=frozenset({feature}),
        work_group_size=4 * WARP,
        local_memory=FAMILIES[family].local_memory,
        tunable={"TOKENS": (0, *sorted({tile.tokens for tile in FAMILIES[family].tiles}))},
        family=family,
    )
    for family, feature in (("panels", "panel_mma"), ("tensor", "mma"))
)
_SLABS = Way("slabs", kinds=("gpu",), work_group_size=2 * WARP, family="slabs")
VARIANTS = (
    _PANELS,
    _TENSOR,
    _MMA_2,
    _MMA_8,
    _MMA_16,
    _MMA_32,
    _SLABS,
    _LANES_1,
    _LANES_8,
    _VECTORS,
    _PORTABLE,
)

_UNSTAGED = {way: way.at(STAGED=0) for way in (_MMA_16, _MMA_32)}
"""For so few rows that no group has two bands to share x."""

_FEWEST_FOR_SLABS = 64
"""With fewer tokens, writing the weights out and reading them again costs more than gemm saves."""


def chosen(problem: Problem, name: str | None) -> Way:
    """A named variant that would be wrong for this call gives way to the first that is right."""
    device, m = problem.weights.runtime.device, problem.m
    # The MMA takes 16 bits, and float32 x is never narrowed.
    narrow, has_work = problem.kernel_dtype.itemsize == 2, bool(problem.out.size and problem.alpha)
    tiled = [_PANELS, _TENSOR] * (has_work and problem.may_round)
    mma = next((way for way in (_MMA_2, _MMA_8, _MMA_16) if m <= way.parameters["TOKENS"]), _MMA_32)
    slabs = [_SLABS] * (has_work and not problem.int8)
    plain = [_LANES_1 if m <= 2 else _LANES_8, _VECTORS, _PORTABLE]
    if name is not None:
        way = Way.choose(VARIANTS, device, name)
        able = [*tiled, *[mma] * narrow, *slabs, *plain]
        if way.family in {each.family for each in able}:
            return way
        return next(each for each in (*[mma] * narrow, *plain) if each.lacks(device) is None)
    others = slabs * (m >= _FEWEST_FOR_SLABS) + plain
    if not narrow:
        size = "few" if m <= 2 else "many" if m < _FEWEST_FOR_SLABS else "prompt"
        return Way.choose(others, device, tuned=("qmatmul", f"float32, {size}"))
    if tiled and m > 8:
        size = "rounded, many" if m < _FEWEST_FOR_SLABS else "rounded, prompt"
        decodes = m >= _FEWEST_FOR_SLABS and _PANELS.lacks(device) is None and loses_to_slabs(problem)
        return Way.choose((*tiled, mma, *others), device, tuned=("qmatmul", size), default=slabs * decodes)
    tokens, units = mma.parameters["TOKENS"], device.compute_units
    thin = mma in _UNSTAGED and problem.weights.shape[0] * max(m, tokens) <= BAND * tokens * units
    shape = f"halves, tiles of {tokens}" + ", narrow" * thin
    return Way.choose(
        (mma, *others), device, tuned=("qmatmul", shape), default=_UNSTAGED[mma] if thin else ()
    )
