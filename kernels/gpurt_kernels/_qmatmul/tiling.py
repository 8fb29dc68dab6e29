"""The tiles of the variants for many tokens, and the estimate of time that chooses among them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from gpurt_kernels._gemm.panels import least_microseconds
from gpurt_kernels._gemm.problem import Shape
from gpurt_kernels._launching import ceil_div
from gpurt_kernels._qmatmul.problem import Problem
from gpurt_kernels._weights.formats import BLOCK, FORMATS, Format


class Tile(NamedTuple):
    """As `tiles.h` has them. A group has a work-item for each row, and `fill` groups share a compute unit."""

    tokens: int
    bands: int
    run: int
    fill: int

    @property
    def rows(self) -> int:
        return 32 * self.bands

    @property
    def columns(self) -> int:
        """Of a run."""
        return BLOCK * self.run


class Tiling(NamedTuple):
    """Of the tiles, `whole` are dealt out, and each group takes `share` runs of the rest."""

    tile: Tile
    stages: int
    tiles: int
    whole: int
    share: int
    groups: int


class Family(NamedTuple):
    """The times are in microseconds, and are fitted to timings of 100 shapes on an H200."""

    tiles: tuple[Tile, ...]
    local_memory: int
    """The most that one group takes."""
    decoding: float
    """Of 128 x 128 weights."""
    multiplying: float
    """Those by one token."""


FAMILIES = {
    "panels": Family(
        (
            *(
                Tile(16, 4, 4, 4),
                Tile(32, 4, 4, 3),
                Tile(64, 4, 4, 2),
                Tile(128, 4, 4, 1),
                Tile(192, 4, 4, 1),
            ),
            *(Tile(tokens, 8, 4, 1) for tokens in (96, 128, 160, 192)),
        ),
        227 << 10,
        0.25,
        0.0038,
    ),
    "tensor": Family(
        (Tile(16, 4, 4, 4), Tile(32, 4, 4, 4), Tile(64, 4, 2, 3), Tile(96, 4, 2, 2), Tile(128, 4, 2, 2)),
        48 << 10,
        0.16,
        0.0098,
    ),
}

_HOPPER_UNIT = 227 << 10
_RESERVED = 1024
"""Of local memory for each group, by the driver and for alignment."""
_FEWEST_STAGES, _MOST_STAGES = 2, 4
_CACHED_WEIGHTS = 32 << 20


def fastest(problem: Problem, name: str, tokens: int) -> Tiling:
    """Among the tiles of at most so many tokens, or for 0 among all."""
    device, form, family = problem.out.runtime.device, FORMATS[problem.weights.format], FAMILIES[name]
    shape = problem.m, *problem.weights.shape
    candidates = [
        tiling
        for tile in family.tiles
        if tile.tokens <= (tokens or tile.tokens) and tile.rows <= device.max_work_group_size
        if (stages := _stages(family, tile, form)) >= _FEWEST_STAGES
        for tiling in tilings(tile, stages, shape, device.compute_units)
    ]
    return min(candidates, key=lambda tiling: _microseconds(family, tiling, shape, device.compute_units))


def loses_to_slabs(problem: Problem) -> bool:
    """Whether it pays to decode a small matrix once, for the sake of gemm's finer choice of tiles."""
    (n, k), m, units = problem.weights.shape, problem.m, problem.out.runtime.device.compute_units
    if n * k > _CACHED_WEIGHTS:
        return False
    own = _microseconds(FAMILIES["panels"], fastest(problem, "panels", 0), (m, n, k), units)
    return 1 + n * k / 2e6 + least_microseconds(Shape(1, m, k, n), units) < own


def _stages(family: Family, tile: Tile, form: Format) -> int:
    """`slot` is the SLOT of `bands.h`. A span's float16 scales take a chunk each."""
    head = len(range(*form.scale_bytes)) // 2 if form.span > BLOCK else 0
    slot = (tile.run * (2 * form.bits + 1) + head + 1) // 4 * 4 + 2
    stage = 2 * tile.tokens * tile.columns + 2 * tile.rows * slot
    return min((min(_HOPPER_UNIT // tile.fill, family.local_memory) - _RESERVED) // stage, _MOST_STAGES)


def tilings(tile: Tile, stages: int, shape: tuple[int, int, int], units: int) -> Iterator[Tiling]:
    """With whole tiles only, and with the last shared in equal runs or in equal parts of a tile."""
    m, n, k = shape
    tiles, runs = ceil_div(m, tile.tokens) * ceil_div(n, tile.rows), ceil_div(k, tile.columns)
    groups = units * tile.fill
    yield Tiling(tile, stages, tiles, tiles, runs, min(groups, tiles))
    if left := tiles % groups:
        for share in sorted({ceil_div(left * runs, groups), ceil_div(runs, groups // left)} - {runs}):
            busy = groups if tiles > left else ceil_div(left * runs, share)
            yield Tiling(tile, stages, tiles, tiles - left, share, busy)


def _microseconds(family: Family, tiling: Tiling, shape: tuple[int, int, int], units: int) -> float:
    """But for the launch. With few warps on a compute unit, a run takes as long as one warp needs for it."""
    (m, _, k), (tile, _, tiles, whole, share, groups) = shape, tiling
    warpgroups, height = ceil_div(groups, units) * tile.bands / 4, min(m, tile.tokens)
    run = tile.run / 4 * math.hypot(0.54, warpgroups * (family.decoding + family.multiplying * tile.tokens))
    runs = ceil_div(k, tile.columns)
    time = ceil_div(whole, groups) * (runs * run + warpgroups * height / 160)
    if whole == tiles:
        return time
    # Shares that cross the ends of tiles make more pieces, and their groups read x out of step.
    shared, crossing = tiles - whole, runs % share > 0
    pieces = ceil_div(shared * runs, share) + crossing * shared
    adding = 2.2 + pieces * height * tile.rows / 0.6e6
    return time + share * run * (1 + crossing * height / tile.rows / 10) + adding
