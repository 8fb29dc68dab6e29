"""The variants whose work-groups each compute one fixed tile, and the estimate of their time."""

from collections.abc import Mapping

from gpurt import Variant
from gpurt_kernels._gemm import timing
from gpurt_kernels._gemm.problem import Problem
from gpurt_kernels._launching import ceil_div


def _tiled_needs(setting: Mapping[str, int]) -> dict[str, int] | None:
    m, n, k, teams = (setting[name] for name in ("TILE_M", "TILE_N", "TILE_K", "TEAMS"))
    item = setting["ITEM_M"] * setting["ITEM_N"]
    group, floats = teams * m * n // item, max(2 * k * (m + 4 + n + 4), (teams > 1) * teams * m * n)
    fits = (
        m % (4 * setting["ITEM_M"]) == n % (8 * setting["ITEM_N"]) == 0
        and m * k % (4 * group) == n * k % (4 * group) == 0
    )
    # Shorter loops are mostly barriers, and longer ones overflow the instruction cache.
    promising = group in (128, 256) and m <= 2 * n and 256 <= item * k // teams <= 1024 and floats < 12_000
    return {"work_group_size": group, "local_memory": 4 * floats} if fits and promising else None


def _tensor_needs(setting: Mapping[str, int]) -> dict[str, int] | None:
    stages = setting["STAGES"] * (setting["TILE_M"] + setting["TILE_N"]) * setting["TILE_K"] * 2
    # NVIDIA's OpenCL keeps the first byte, and so the first aligned line.
    return {"local_memory": stages + 128}


def _cooperative_needs(setting: Mapping[str, int]) -> dict[str, int]:
    """The padded slices, whose room then takes a matrix of up to 16 x 16 for each of up to 16 sub-groups."""
    slices = (setting["TILE_M"] + setting["TILE_N"]) * (setting["TILE_K"] + 8) * 2
    return {"local_memory": max(slices, 16 * 16 * 16 * 4)}


TENSOR = Variant(
    "tensor",
    kinds=("gpu",),
    features=frozenset({"mma"}),
    work_group_size=128,
    parameters={"TILE_M": 64, "TILE_N": 64, "TILE_K": 32, "STAGES": 4, "FILL": 4},
    tunable={"TILE_M": (64, 128), "TILE_N": (64, 128), "STAGES": (2, 3, 4), "FILL": (2, 3, 4)},
    derive=_tensor_needs,
)
COOPERATIVE = Variant(
    "cooperative",
    kinds=("gpu",),
    features=frozenset({"cooperative_matrix"}),
    work_group_size=128,
    parameters={"TILE_M": 64, "TILE_N": 64, "TILE_K": 32, "FILL": 2},
    tunable={"TILE_M": (64, 128), "TILE_N": (64, 128), "FILL": (2, 4)},
    derive=_cooperative_needs,
)
TILED = Variant(
    "tiled",
    kinds=("gpu",),
    parameters={
        "TILE_M": 32,
        "TILE_N": 32,
        "TILE_K": 64,
        "ITEM_M": 8,
        "ITEM_N": 4,
        "TEAMS": 8,
        "FILL": 2,
    },
    tunable={
        "TILE_M": (32, 64, 128),
        "TILE_N": (32, 64, 128),
        "TILE_K": (8, 16, 32, 64),
        "ITEM_M": (8, 16),
        "ITEM_N": (4, 8),
        "TEAMS": (1, 2, 4, 8),
        "FILL": (2, 3, 4),
    },
    derive=_tiled_needs,
)


TENSOR_SETTINGS = (
    TENSOR,
    TENSOR.at(TILE_N=128, STAGES=3, FILL=3),
    TENSOR.at(TILE_M=128, TILE_N=128, STAGES=2, FILL=2),
)
COOPERATIVE_SETTINGS = (COOPERATIVE, COOPERATIVE.at(TILE_M=128, TILE_N=128))
TILED_SETTINGS = (
    TILED,
    TILED.at(TILE_N=128, TILE_K=16, TEAMS=1, FILL=4),
    TILED.at(TILE_M=64, TILE_N=64, TILE_K=16, TEAMS=1, FILL=4),
    TILED.at(TILE_M=64, TILE_N=128, TILE_K=8, ITEM_N=8, TEAMS=1, FILL=3),
    TILED.at(TILE_M=128, TILE_N=128, TILE_K=8, ITEM_M=16, ITEM_N=8, TEAMS=1),
)


def division(setting: Variant, problem: Problem) -> tuple[timing.Groups, int]:
    """The work-groups, and the values of k in a split."""
    return estimate(setting, problem)[1:]


def estimate(setting: Variant, problem: Problem) -> tuple[float, timing.Groups, int]:
    """The least time, and its division. FILL is the work-groups that a compute unit holds."""
    parameters, (count, m, k, n) = setting.parameters, problem.shape
    tiles = ceil_div(m, parameters["TILE_M"]) * ceil_div(n, parameters["TILE_N"])
    spans = timing.spans(k, parameters["TILE_K"], tiles * count, parameters["FILL"] * problem.units)
    divisions = (((tiles, max(ceil_div(k, span), 1), count), span) for span in spans)
    return min((_microseconds(setting, problem, *each), *each) for each in divisions)


def _microseconds(setting: Variant, problem: Problem, groups: timing.Groups, span: int) -> float:
    parameters = setting.parameters
    area, lines = parameters["TILE_M"] * parameters["TILE_N"], parameters["TILE_M"] + parameters["TILE_N"]
    slices = span / parameters["TILE_K"]
    if setting.name == TILED.name:
        a, b, out = problem.in_quads
        reads = area / parameters["ITEM_M"] + area / parameters["ITEM_N"]
        each_k = area / 259e3 + reads / 348e3 + lines / (18e3 if a and b else 15e3)
        ending = area / 19e3 * (parameters["TEAMS"] + (0 if out or groups[1] > 1 else 5.5))
        busy = span * each_k + ending + 0.3
        alone = 1.4 + 0.21 * slices + 0.86 * busy
    else:
        # The matrix units, and the copies into one compute unit.
        busy = span * timing.slowest(area / 2e6, lines / 32e3) + area / 13e3
        alone = 1.4 + 0.023 * slices + 1.5 * busy
    return timing.of_launch(problem, groups, busy=busy, alone=alone, resident=parameters["FILL"])
