"""The ways to run attention, and what each can hold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from gpurt import Variant
from gpurt_kernels._attention.problem import Problem
from gpurt_kernels._launching import ceil_div

_LONGEST_SHORT = 2**30

_Setting = Mapping[str, int]


@dataclass(frozen=True, eq=False)
class Way(Variant):
    takes: Callable[[Problem], bool] = field(default=lambda problem: True, kw_only=True, repr=False)
    block: Callable[[_Setting], tuple[int, int]] = field(default=lambda _: (1, 0), kw_only=True, repr=False)
    """The rows and the columns of the result that a work-group takes. 0 stands for all columns."""
    dim_step: int = field(default=0, kw_only=True, repr=False)
    """If a row's sums are kept in registers, each multiple of this is a build of its own."""
    tile_bytes: Callable[[_Setting, int], int] = field(default=lambda *_: 0, kw_only=True, repr=False)
    """The local memory that grows with that padded dim."""

    @property
    def on_tensor_cores(self) -> bool:
        return not self.features.isdisjoint(("mma", "panel_mma"))

    def padded(self, dim: int) -> int:
        return ceil_div(dim, self.dim_step) * self.dim_step if self.dim_step else dim

    def holds(self, problem: Problem) -> bool:
        room = problem.q.runtime.device.local_memory
        return (
            problem.dim <= self.parameters.get("MOST_DIM", problem.dim)
            and self.takes(problem)
            and self.tile_bytes(self.parameters, self.padded(problem.dim)) <= room
        )

    def blocks(self, problem: Problem) -> int:
        """The work-groups that one part of the keys takes."""
        rows, columns = self.block(self.parameters)
        across = ceil_div(problem.dim, columns) if columns else 1
        return problem.all_heads * ceil_div(problem.rows, rows) * across


def team(problem: Problem) -> int:
    """A power of two whose members, with 8 columns each, cover dim. Under 8 there are too many to merge."""
    return max(1 << (problem.dim // 8 - 1).bit_length(), 8)


def _is_short(problem: Problem) -> bool:
    lanes = min(problem.q.runtime.device.sub_group_sizes, default=0)
    whole = problem.aligned and problem.dim % 8 == 0
    return whole and team(problem) <= lanes and problem.k.shape[1] <= _LONGEST_SHORT


def _has_halves(problem: Problem) -> bool:
    return problem.aligned_halves and problem.rows > 0


def _has_tiles(problem: Problem) -> bool:
    """Whether tile maps can describe the keys and values, too."""
    axes = (axis for cache in (problem.k, problem.v) for axis in zip(cache.shape, cache.strides, strict=True))
    return _has_halves(problem) and all(size == 1 or min(size, step) > 0 for size, step in axes)


def _panel_bytes(setting: _Setting, dim: int) -> int:
    return 128 * ceil_div(dim, 64) * (64 * setting["CREWS"] + 2 * setting["STAGES"] * setting["TILE"]) + 64


def _matrix_needs(setting: _Setting) -> dict[str, int] | None:
    if setting["SLABS"] * setting["TILE"] > 64:  # The scores would not fit in the registers.
        return None
    return {"work_group_size": 32 * setting["SUB_GROUPS"]}


def _short_needs(setting: _Setting) -> dict[str, int] | None:
    if setting["GROUP"] * setting["AHEAD"] > 2048:  # The keys and values would not fit in the registers.
        return None
    return {"work_group_size": setting["GROUP"], "local_memory": 36 * setting["GROUP"] + 3 * 256 * 4}


def _tiled_variant(name: str, quads: int) -> Way:
    return Way(
        name,
        kinds=("gpu",),
        work_group_size=128,
        local_memory=quads * (4 * 256 * 4 + 16 * 128 + 64) + 48 * 128 + 128,
        parameters={"QUADS": quads, "MOST_DIM": 256, "GROUPS_A_UNIT": 4},
        tunable={"GROUPS_A_UNIT": (2, 4, 8)},
        block=lambda _: (4 * quads, 128),
    )


PANELS = Way(
    "panels",
    kinds=("gpu",),
    features=frozenset({"panel_mma"}),
    parameters={"CREWS": 1, "TILE": 64, "STAGES": 3, "MOST_DIM": 256, "GROUPS_A_UNIT": 1},
    tunable={"CREWS": (1, 2), "TILE": (64, 128), "STAGES": (2, 3, 4)},
    derive=lambda setting: {"work_group_size": 128 * setting["CREWS"]},
    takes=_has_tiles,
    block=lambda setting: (64 * setting["CREWS"], 0),
    dim_step=32,
    tile_bytes=_panel_bytes,
)
MATRIX = Way(
    "matrix",
    kinds=("gpu",),
    features=frozenset({"mma"}),
    parameters={"SUB_GROUPS": 4, "SLABS": 2, "TILE": 32, "MOST_DIM": 256, "GROUPS_A_UNIT": 2},
    tunable={"SUB_GROUPS": (4, 8), "SLABS": (1, 2), "TILE": (16, 32, 64)},
    derive=_matrix_needs,
    takes=_has_halves,
    block=lambda setting: (16 * setting["SUB_GROUPS"] * setting["SLABS"], 0),
    dim_step=32,
    tile_bytes=lambda setting, dim: 8 * setting["TILE"] * (dim + 8),
)
MATRIX_DECODE = Way(
    "matrix_decode",
    kinds=("gpu",),
    features=frozenset({"mma"}),
    parameters={"SUB_GROUPS": 8, "MOST_DIM": 256, "GROUPS_A_UNIT": 1},
    tunable={"SUB_GROUPS": (4, 8, 12), "GROUPS_A_UNIT": (1, 2)},
    derive=lambda setting: {"work_group_size": 32 * setting["SUB_GROUPS"]},
    takes=_has_halves,
    block=lambda _: (8, 0),
    dim_step=64,
    tile_bytes=lambda setting, dim: 32 * setting["SUB_GROUPS"] * (dim + 2),
)
SHORT = Way(
    "short",
    kinds=("gpu",),
    features=frozenset({"shuffle"}),
    parameters={"GROUP": 256, "AHEAD": 8, "MOST_DIM": 256},
    tunable={"GROUP": (256, 512), "AHEAD": (2, 4, 8)},
    derive=_short_needs,
    takes=_is_short,
)
DECODE = _tiled_variant("decode", 1)
PROMPT = _tiled_variant("prompt", 4)
NARROW = Way(
    "narrow",
    kinds=("gpu",),
    work_group_size=128,
    local_memory=2 * 2048 * 4,
    parameters={"GROUP": 128, "MOST_DIM": 64, "GROUPS_A_UNIT": 2},
    takes=lambda problem: problem.rows > 32 and problem.dim > 0,
    block=lambda setting: (setting["GROUP"], 0),
    dim_step=32,
)
SERIAL = Way("serial", kinds=("cpu",), parameters={"ROWS": 16, "MOST_DIM": 256})
PORTABLE = Way("portable")
VARIANTS = (PANELS, MATRIX, MATRIX_DECODE, SHORT, DECODE, PROMPT, NARROW, SERIAL, PORTABLE)
