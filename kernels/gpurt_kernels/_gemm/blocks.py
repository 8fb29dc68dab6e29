"""The variant for products with a short side, and the estimate of time that chooses its tile."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gpurt import Variant
from gpurt_kernels._gemm import timing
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
SETTINGS = (BLOCKS, BLOCKS.at(GROUP=256), BLOCKS.at(GROUP=256, ITEM_M=8))


class Tile(NamedTuple):
    """As blocks.cl takes it."""

    matrices: int
    down: int
    across: int
    deep: int
    teams: int


Division = tuple[Tile, timing.Groups, int]
"""The tile, the work-groups, and the values of k in a split."""


def division(setting: Variant, problem: Problem) -> Division:
    return estimate(setting, problem)[1]


def estimate(setting: Variant, problem: Problem) -> tuple[float, Division]:
    """The least time, and its division."""
    return min((_microseconds(setting, problem, each), each) for each in _divisions(setting, problem))


def is_one_slice(problem: Problem, division: Division) -> bool:
    """Whether to build the kernel for that case, which helps only where groups must take turns."""
    tile, groups, span = division
    return span <= 4 * tile.deep and math.prod(groups) > problem.units


def _divisions(setting: Variant, problem: Problem) -> Iterator[Division]:
    (count, m, k, n), group = problem.shape, setting.parameters["GROUP"]
    stack = setting.parameters["ITEM_M"] // 4
    for stacks in _sides(ceil_div(m, 4 * stack), 4 // stack if m <= n else 2, group // 2):
        for across in _sides(ceil_div(n, 4), 2, group // stacks):
            tile = _filled(setting, problem, stack * stacks, across)
            tiles, runs = ceil_div(m, 4 * tile.down) * ceil_div(n, 4 * across), ceil_div(count, tile.matrices)
            for span in timing.spans(k, 4 * tile.deep, tiles * runs, _resident(setting) * problem.units):
                yield tile, (tiles, max(ceil_div(k, span), 1), runs), span


def _resident(setting: Variant, *, one_slice: bool = False) -> int:
    """The work-groups that a compute unit has registers for."""
    items = 512 if setting.parameters["ITEM_M"] > 4 else 1024 if one_slice else 640
    return items // setting.work_group_size


def _sides(blocks: int, least: int, most: int) -> set[int]:
    """Powers of two, each cut down to what still covers the side in as many tiles."""
    blocks = max(blocks, 1)
    return {
        ceil_div(blocks, ceil_div(blocks, 1 << power))
        for power in range(least.bit_length() - 1, most.bit_length())
    }


def _filled(setting: Variant, problem: Problem, down: int, across: int) -> Tile:
    """The deepest slices, then the most matrices, then the most teams that a work-group has room for."""
    group, members = setting.parameters["GROUP"], down * across * 4 // setting.parameters["ITEM_M"]
    count, _, k, _ = problem.shape
    room = group // max(down, across)
    # Slices of a power of two keep to the cache's lines.
    deep = max(ceil_div(k, 4), 1) if k <= 4 * room else 1 << room.bit_length() - 1
    matrices = max(min(room // deep, group // members, count // problem.units), 1)
    return Tile(matrices, down, across, deep, min(group // (matrices * members), deep))


def _microseconds(setting: Variant, problem: Problem, division: Division) -> float:
    """Work is counted in runs of 32 work-items."""
    (tile, groups, span), (a, b, out) = division, problem.in_quads
    stack, in_quads = setting.parameters["ITEM_M"] // 4, out or groups[1] > 1
    slices, steps, rows = (
        span / (4 * tile.deep),
        ceil_div(tile.deep, tile.teams),
        ceil_div(4 * stack, tile.teams),
    )
    summing = ceil_div(tile.matrices * tile.down // stack * tile.across * tile.teams, 32)
    each_slice = summing * steps * (0.0063 + 0.0075 * stack) + 0.005
    for operand, lines, aligned in ((problem.a, tile.down, a), (problem.b, tile.across, b)):
        cache_lines = 8 / min(tile.deep if operand.along_k else lines, 8)
        fetching = ceil_div(tile.matrices * lines * tile.deep, 32)
        each_slice += fetching * (0.0135 + 0.0097 * cache_lines) * (1 if aligned else 1.12)
    ending = summing * rows * (0.016 if in_quads else 0.023)
    busy = 0.033 * setting.work_group_size / 32 + slices * each_slice + ending
    waits = slices * (0.2 + 0.075 * steps * stack) + 0.022 * tile.teams + rows * (0.09 if in_quads else 0.27)
    alone = 0.72 + waits + 0.75 * busy

    # Groups that start early crowd onto the units that come free first, which lengthens a short last round.
    resident, turns = _resident(setting, one_slice=slices == 1), ceil_div(math.prod(groups), problem.units)
    crowding = 1 + 0.37 * (-turns % resident) / turns if turns > 1 else 1
    return timing.of_launch(problem, groups, busy=busy * crowding, alone=alone, resident=resident)
