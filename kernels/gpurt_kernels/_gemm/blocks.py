"""The variant for products with a short side, and the estimate of time that chooses its tile."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gpurt import Variant
from gpurt_kernels._gemm.problem import Problem
from gpurt_kernels._launching import ceil_div


def _needs(setting: Mapping[str, int]) -> dict[str, int]:
    return {"work_group_size": setting["GROUP"], "local_memory": 160 * setting["GROUP"]}


BLOCKS = Variant(
    "blocks",
    kinds=("gpu",),
    parameters={"GROUP": 128, "ITEM_M": 4},
    tunable={"GROUP": (64, 128, 256), "ITEM_M": (4, 8)},
    derive=_needs,
)


class Tile(NamedTuple):
    """As blocks.cl takes it."""

    matrices: int
    down: int
    across: int
    deep: int
    teams: int


Division = tuple[Tile, tuple[int, int, int], int]
"""The tile, the work-groups, and the values of k in a split."""


def division(setting: Variant, problem: Problem) -> Division:
    return min(divisions(setting, problem), key=lambda each: microseconds(setting, problem, each))


def divisions(setting: Variant, problem: Problem) -> Iterator[Division]:
    (count, m, k, n), group = problem.shape, setting.parameters["GROUP"]
    stack = setting.parameters["ITEM_M"] // 4
    for stacks in _sides(ceil_div(m, 4 * stack), group // stack):
        for across in _sides(ceil_div(n, 4), group // stacks):
            tile = _filled(setting, problem, stack * stacks, across)
            tiles, runs = ceil_div(m, 4 * tile.down) * ceil_div(n, 4 * across), ceil_div(count, tile.matrices)
            most = min(8 * problem.units // max(tiles * runs, 1), k // max(8 * tile.deep, 128))
            for splits in {1, *(each for each in (2, 3, 4, 6, 8, 12, 16, 24, 32) if each <= most)}:
                span = max(ceil_div(k, splits * 4 * tile.deep), 1) * 4 * tile.deep
                yield tile, (tiles, max(ceil_div(k, span), 1), runs), span


def _sides(blocks: int, most: int) -> set[int]:
    """Powers of two, each cut down to what still covers the side in as many tiles."""
    blocks = max(blocks, 1)
    return {ceil_div(blocks, ceil_div(blocks, 1 << power)) for power in range(most.bit_length())}


def _filled(setting: Variant, problem: Problem, down: int, across: int) -> Tile:
    """The deepest slices, then the most matrices, then the most teams that a work-group has room for."""
    group, members = setting.parameters["GROUP"], down * across * 4 // setting.parameters["ITEM_M"]
    count, _, k, _ = problem.shape
    room = group // max(down, across)
    # Slices of a power of two keep to the cache's lines.
    deep = max(ceil_div(k, 4), 1) if k <= 4 * room else 1 << room.bit_length() - 1
    matrices = max(min(room // deep, group // members, count // problem.units), 1)
    return Tile(matrices, down, across, deep, min(group // (matrices * members), deep))


def microseconds(setting: Variant, problem: Problem, division: Division) -> float:
    tile, (tiles, splits, runs), span = division
    return ceil_div(tiles * splits * runs, problem.units) * (
        2 + span / tile.deep / 4 * (2 + ceil_div(tile.deep, tile.teams))
    ) + 10 * (splits > 1)
