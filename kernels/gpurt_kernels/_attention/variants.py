"""The ways to run attention, and what each can hold."""

from collections.abc import Mapping

from gpurt import Buffer, Variant
from gpurt_kernels._attention.problem import Problem
from gpurt_kernels._launching import ceil_div

_LONGEST_SHORT = 2**30


def _matrix_needs(setting: Mapping[str, int]) -> dict[str, int] | None:
    if setting["SLABS"] * setting["TILE"] > 64:  # The scores would not fit in the registers.
        return None
    return {"work_group_size": 32 * setting["SUB_GROUPS"]}


def _short_needs(setting: Mapping[str, int]) -> dict[str, int] | None:
    if setting["GROUP"] * setting["AHEAD"] > 2048:  # The keys and values would not fit in the registers.
        return None
    return {"work_group_size": setting["GROUP"], "local_memory": 36 * setting["GROUP"] + 3 * 256 * 4}


def _tiled_variant(name: str, quads: int) -> Variant:
    return Variant(
        name,
        kinds=("gpu",),
        work_group_size=128,
        local_memory=quads * (4 * 256 * 4 + 16 * 128 + 64) + 48 * 128 + 128,
        parameters={"QUADS": quads, "MOST_DIM": 256, "GROUPS_A_UNIT": 4},
        tunable={"GROUPS_A_UNIT": (2, 4, 8)},
    )


PANELS = Variant(
    "panels",
    kinds=("gpu",),
    features=frozenset({"panel_mma"}),
    parameters={"CREWS": 1, "TILE": 64, "STAGES": 3, "MOST_DIM": 256, "GROUPS_A_UNIT": 1},
    tunable={"CREWS": (1, 2), "TILE": (64, 128), "STAGES": (2, 3, 4)},
    derive=lambda setting: {"work_group_size": 128 * setting["CREWS"]},
)
MATRIX = Variant(
    "matrix",
    kinds=("gpu",),
    features=frozenset({"mma"}),
    parameters={"SUB_GROUPS": 4, "SLABS": 2, "TILE": 32, "MOST_DIM": 256, "GROUPS_A_UNIT": 2},
    tunable={"SUB_GROUPS": (4, 8), "SLABS": (1, 2), "TILE": (16, 32, 64)},
    derive=_matrix_needs,
)
MATRIX_DECODE = Variant(
    "matrix_decode",
    kinds=("gpu",),
    features=frozenset({"mma"}),
    parameters={"SUB_GROUPS": 8, "MOST_DIM": 256, "GROUPS_A_UNIT": 1},
    tunable={"SUB_GROUPS": (4, 8, 12), "GROUPS_A_UNIT": (1, 2)},
    derive=lambda setting: {"work_group_size": 32 * setting["SUB_GROUPS"]},
)
SHORT = Variant(
    "short",
    kinds=("gpu",),
    features=frozenset({"shuffle"}),
    parameters={"GROUP": 256, "AHEAD": 8, "MOST_DIM": 256},
    tunable={"GROUP": (256, 512), "AHEAD": (2, 4, 8)},
    derive=_short_needs,
)
DECODE = _tiled_variant("decode", 1)
PROMPT = _tiled_variant("prompt", 4)
NARROW = Variant(
    "narrow",
    kinds=("gpu",),
    work_group_size=128,
    local_memory=2 * 2048 * 4,
    parameters={"GROUP": 128, "MOST_DIM": 64, "GROUPS_A_UNIT": 2},
)
SERIAL = Variant("serial", kinds=("cpu",), parameters={"ROWS": 16, "MOST_DIM": 256})
PORTABLE = Variant("portable")
VARIANTS = (PANELS, MATRIX, MATRIX_DECODE, SHORT, DECODE, PROMPT, NARROW, SERIAL, PORTABLE)


def holds(variant: Variant, problem: Problem) -> bool:
    device = problem.q.runtime.device
    if problem.dim > variant.parameters.get("MOST_DIM", problem.dim):
        return False
    if variant.name == SHORT.name:
        whole = problem.aligned and problem.dim % 8 == 0
        return (
            whole
            and team(problem) <= min(device.sub_group_sizes, default=0)
            and problem.k.shape[1] <= _LONGEST_SHORT
        )
    if variant.name == NARROW.name:
        return problem.rows > 32 and problem.dim > 0
    if not on_tensor_cores(variant):
        return True
    if variant.name == PANELS.name and not (_has_tiles(problem.k) and _has_tiles(problem.v)):
        return False
    return (
        problem.aligned_halves and problem.rows > 0 and _local_memory(variant, problem) <= device.local_memory
    )


def _has_tiles(cache: Buffer) -> bool:
    """Whether a tile map can describe it."""
    return cache.size > 0 and all(
        size == 1 or step > 0 for size, step in zip(cache.shape, cache.strides, strict=True)
    )


def _local_memory(variant: Variant, problem: Problem) -> int:
    setting, dim = variant.parameters, padded_dim(variant, problem)
    if variant.name == PANELS.name:
        return (
            128 * ceil_div(dim, 64) * (64 * setting["CREWS"] + 2 * setting["STAGES"] * setting["TILE"]) + 64
        )
    if variant.name == MATRIX.name:
        return 8 * setting["TILE"] * (dim + 8)
    return 32 * setting["SUB_GROUPS"] * (dim + 2)


def on_tensor_cores(variant: Variant) -> bool:
    return not variant.features.isdisjoint(("mma", "panel_mma"))


def padded_dim(variant: Variant, problem: Problem) -> int:
    """For the variants that keep a row's sums in registers, where each such size is a build of its own."""
    step = 64 if variant.name == MATRIX_DECODE.name else 32
    return ceil_div(problem.dim, step) * step


def team(problem: Problem) -> int:
    """A power of two whose members, with 8 columns each, cover dim. Under 8 there are too many to merge."""
    return max(1 << (problem.dim // 8 - 1).bit_length(), 8)


def blocks(variant: Variant, problem: Problem) -> int:
    """The work-groups that one part of the keys takes."""
    setting = variant.parameters
    if "QUADS" in setting:
        return problem.all_heads * ceil_div(problem.rows, 4 * setting["QUADS"]) * ceil_div(problem.dim, 128)
    if variant.name == NARROW.name:
        return problem.all_heads * ceil_div(problem.rows, setting["GROUP"])
    rows = 8 if variant.name == MATRIX_DECODE.name else variant.work_group_size // 2 * setting.get("SLABS", 1)
    return problem.all_heads * ceil_div(problem.rows, rows)
