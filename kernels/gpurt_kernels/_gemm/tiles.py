"""The variants whose work-groups each compute one fixed tile."""

from collections.abc import Mapping

from gpurt import Variant
from gpurt_kernels._gemm.problem import Shape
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
    parameters={"TILE_M": 64, "TILE_N": 64, "TILE_K": 32, "STAGES": 4, "FILL": 2, "LEAST_SLICES": 16},
    tunable={"TILE_M": (64, 128), "TILE_N": (64, 128), "STAGES": (2, 3, 4), "FILL": (2, 4)},
    derive=_tensor_needs,
)
COOPERATIVE = Variant(
    "cooperative",
    kinds=("gpu",),
    features=frozenset({"cooperative_matrix"}),
    work_group_size=128,
    parameters={"TILE_M": 64, "TILE_N": 64, "TILE_K": 32, "FILL": 2, "LEAST_SLICES": 16},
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
        "LEAST_SLICES": 8,
    },
    tunable={
        "TILE_M": (32, 64, 128),
        "TILE_N": (32, 64, 128),
        "TILE_K": (8, 16, 32, 64),
        "ITEM_M": (8, 16),
        "ITEM_N": (4, 8),
        "TEAMS": (1, 2, 4, 8),
        "FILL": (2, 3),
    },
    derive=_tiled_needs,
)


def division(setting: Variant, shape: Shape, units: int) -> tuple[tuple[int, int, int], int]:
    """The work-groups, as (tiles, splits, batch), and the values of k in a split."""
    parameters, slice_depth = setting.parameters, setting.parameters["TILE_K"]
    tiles = ceil_div(shape.m, parameters["TILE_M"]) * ceil_div(shape.n, parameters["TILE_N"])
    wanted = parameters["FILL"] * units // (tiles * shape.batch) if tiles * shape.batch else 1
    splits = max(min(wanted, shape.k // (parameters["LEAST_SLICES"] * slice_depth)), 1)
    span = max(ceil_div(shape.k, splits * slice_depth), 1) * slice_depth
    return (tiles, max(ceil_div(shape.k, span), 1), shape.batch), span
