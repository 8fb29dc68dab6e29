"""The variant for Hopper's tensor cores, and the estimate of time that chooses its tile and its splits."""

from collections.abc import Mapping
from typing import NamedTuple

from gpurt import Variant
from gpurt_kernels._gemm.problem import Problem, Shape
from gpurt_kernels._gemm.timing import slowest
from gpurt_kernels._launching import ceil_div

_LOCAL_MEMORY = 227 * 1024 - 64
"""What a work-group may have, less the arrivals."""
_MOST_SUMS = {1: 192, 2: 192, 3: 128}
"""The registers that a work-item can spare for sums, by the count of warpgroups."""


def _stage_bytes(setting: Mapping[str, int]) -> int:
    lines = setting["TILE_M"] + 64 * ceil_div(setting["TILE_N"], 64)
    return 2 * setting["STAGES"] * lines * setting["TILE_K"]


def out_panels(setting: Mapping[str, int]) -> int:
    """How many times 64 columns of a 16-bit result fit beside the stages."""
    room = (_LOCAL_MEMORY - _stage_bytes(setting)) // (128 * setting["TILE_M"])
    return min(room, ceil_div(setting["TILE_N"], 64))


def _has_registers(setting: Mapping[str, int], *, fast: bool) -> bool:
    """Unless the tensor cores keep the sums, a product takes room beside them."""
    panels = setting["TILE_M"] // 64 // setting["CREWS"] + (not fast)
    return panels * setting["TILE_N"] // 2 <= _MOST_SUMS[setting["CREWS"]]


def _needs(setting: Mapping[str, int]) -> dict[str, int] | None:
    fits = setting["TILE_M"] / setting["CREWS"] in (64, 128) and _stage_bytes(setting) <= _LOCAL_MEMORY
    if not (fits and _has_registers(setting, fast=True)):
        return None
    memory = _stage_bytes(setting) + 128 * setting["TILE_M"] * out_panels(setting) + 8 * setting["STAGES"]
    return {"work_group_size": 128 * setting["CREWS"], "local_memory": memory}


PANELS = Variant(
    "panels",
    kinds=("gpu",),
    features=frozenset({"panel_mma"}),
    parameters={"TILE_M": 64, "TILE_N": 128, "TILE_K": 64, "CREWS": 1, "STAGES": 4, "FILL": 2},
    tunable={
        "TILE_M": (64, 128, 192, 256),
        "TILE_N": range(64, 257, 32),
        "TILE_K": (64, 128),
        "CREWS": (1, 2, 3),
        "STAGES": (3, 4, 5, 6),
        "FILL": (1, 2),
    },
    derive=_needs,
)

_CANDIDATES = tuple(
    PANELS.at(TILE_M=m, TILE_N=n, TILE_K=k, CREWS=warpgroups, STAGES=stages, FILL=1)
    for m, n, k, warpgroups, stages in (
        (64, 64, 128, 1, 6),
        (64, 96, 128, 1, 4),
        (64, 128, 128, 1, 4),
        (64, 160, 64, 1, 6),
        (128, 96, 64, 2, 6),
        (128, 128, 64, 2, 6),
        (128, 160, 64, 2, 5),
        (128, 192, 64, 2, 4),
        (128, 224, 64, 2, 4),
        (128, 256, 64, 2, 4),
        (192, 192, 64, 3, 4),
        (256, 192, 64, 2, 3),
    )
)
"""Enough shapes of tile that one of them nearly fills the compute units in its last round."""
_LARGEST_STRICT = PANELS.at(TILE_M=256, CREWS=2)
"""The largest tile that leaves registers for a product beside its sums."""
_SHORT_RESULT = PANELS.at(TILE_M=256, TILE_N=160, CREWS=2, FILL=1)
"""Only for exchanged operands: otherwise it spills, and takes 10 to 40% longer than its estimate."""

_LEAST_SPAN = 256


class Division(NamedTuple):
    swapped: bool
    """Whether the kernel computes the result's transpose."""
    groups: tuple[int, int]
    """Those that share the tiles, and the splits."""
    tiles: int
    span: int
    """The values of k in a split."""


def fastest(shape: Shape, units: int, *, fast: bool) -> Variant:
    candidates = _CANDIDATES if fast else (*_CANDIDATES, _LARGEST_STRICT)
    candidates += (_SHORT_RESULT,) * _best(_SHORT_RESULT.parameters, shape, units)[1]
    able = (each for each in candidates if _has_registers(each.parameters, fast=fast))
    return min(able, key=lambda each: _best(each.parameters, shape, units))


def least_microseconds(shape: Shape, units: int) -> float:
    """Of a product whose sums the tensor cores may keep."""
    return _best(fastest(shape, units, fast=True).parameters, shape, units)[0]


def division(setting: Variant, shape: Shape, units: int) -> Division:
    groups = setting.parameters["FILL"] * units
    _, swapped, span = _best(setting.parameters, shape, groups)
    tiles, splits = _tiles(setting.parameters, _seen(shape, swapped)), max(ceil_div(shape.k, span), 1)
    return Division(swapped, (min(tiles, groups // splits), splits), tiles, span)


def wants_a_turned(problem: Problem) -> bool:
    """Short rows that are no whole cache lines slow every copy of a tile. Turning a small `a` costs less."""
    a, (_, m, k, n) = problem.a, problem.shape
    is_small = m < 512 <= min(k, n) and 8 * m <= n
    return is_small and m % 64 != 0 and not a.along_k and a.buffer.is_contiguous


def _seen(shape: Shape, swapped: bool) -> Shape:
    return shape._replace(m=shape.n, n=shape.m) if swapped else shape


def _tiles(setting: Mapping[str, int], shape: Shape) -> int:
    return shape.batch * ceil_div(shape.m, setting["TILE_M"]) * ceil_div(shape.n, setting["TILE_N"])


def _best(setting: Mapping[str, int], shape: Shape, units: int) -> tuple[float, bool, int]:
    """The least time, whether it is swapped, and its span."""
    return min(
        (_microseconds(setting, _seen(shape, swapped), units, span, swapped), swapped, span)
        for swapped in (False, True)[: 1 + (shape.m < shape.n)]
        for span in _spans(setting, _seen(shape, swapped), units)
    )


def _spans(setting: Mapping[str, int], shape: Shape, units: int) -> set[int]:
    """K is split only to give idle compute units work."""
    most = max(min(units // max(_tiles(setting, shape), 1), shape.k // _LEAST_SPAN), 1)
    depth = setting["TILE_K"]
    return {max(ceil_div(shape.k, splits * depth), 1) * depth for splits in range(1, most + 1)}


def _microseconds(setting: Mapping[str, int], shape: Shape, units: int, span: int, swapped: bool) -> float:
    """But for the launch. The constants are fitted to timings of 245 shapes on an H200."""
    batch, m, k, n = shape
    tile_m, tile_n = setting["TILE_M"], setting["TILE_N"]
    tiles, splits = _tiles(setting, shape), max(ceil_div(k, span), 1)
    rows, columns = min(tile_m, m), min(tile_n, n)
    # For 64 values of k: the tensor cores, the copies into one compute unit, and a turn of the loop.
    layer = slowest(tile_m * tile_n / 49.5e3, (rows + columns) / 1560, 13.9 / setting["TILE_K"])
    # Swapped, the results leave one by one.
    work = ceil_div(tiles, units // splits) * (
        span / 64 * layer + rows * columns / (6e3 if swapped else 16e3)
    )
    memory, cache = batch * (m * k + n * k + m * n) / 1.85e6, tiles * (rows + columns) * k / 7e6
    return slowest(work, memory, cache) + (1.3 + splits * batch * m * n / 0.63e6 if splits > 1 else 0)
