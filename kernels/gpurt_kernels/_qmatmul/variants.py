"""The ways to run qmatmul, the choice among them, and the kernel and grid of each."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from gpurt import DeviceInfo, Grid, Kernel, Variant
from gpurt_kernels._launching import build, parts, strided_grid
from gpurt_kernels._qmatmul.problem import Problem
from gpurt_kernels._weights.device import STRIP, decoder

_SLICE = _TILE = 32
_LEAST_SLICES = 2
_SLICES_IN_WAVES = 4
"""For groups that can't all run at once with more than the least."""


@dataclass(frozen=True, eq=False)
class Way(Variant):
    """The variants of one family share a program: a change in the number of tokens builds nothing."""

    family: str = field(kw_only=True)
    tokens: int = field(default=0, kw_only=True)
    """The tokens in a GPU variant's tile."""

    @property
    def source(self) -> Path:
        return Path(__file__).with_name(f"{self.family}.cl")


def _sliced(family: str, tokens: int, parameters: dict[str, int]) -> Way:
    partials = parameters[f"SLICES_{tokens}"] * (1 if family == "mma" else 4)
    return Way(
        f"{family}_{tokens}",
        kinds=("gpu",),
        features=frozenset({"mma"} if family == "mma" else ()),
        work_group_size=_LEAST_SLICES * _SLICE,
        local_memory=partials * tokens * _TILE * 4,
        parameters=parameters,
        family=family,
        tokens=tokens,
    )


_MMA_PARAMETERS = {"RUN_8": 2, "RUN_16": 2, "RUN_32": 1, "SLICES_8": 8, "SLICES_16": 8, "SLICES_32": 4}
_LANES_PARAMETERS = {"RUN_1": 4, "RUN_8": 2, "SLICES_1": 16, "SLICES_8": 4}

_MMA = [_sliced("mma", tokens, _MMA_PARAMETERS) for tokens in (8, 16, 32)]
_LANES = [_sliced("lanes", tokens, _LANES_PARAMETERS) for tokens in (1, 8)]
_VECTORS = Way("vectors", kinds=("cpu",), parameters={"STRIPS": 2, "FEW": 4, "TOKENS": 32}, family="vectors")
_PORTABLE = Way("portable", work_group_size=32, parameters={"GROUP": 32}, family="portable")
VARIANTS = (*_MMA, *_LANES, _VECTORS, _PORTABLE)


def chosen(problem: Problem, name: str | None) -> Way:
    device, m = problem.weights.runtime.device, problem.m
    # The matrix step takes halves, and float32 x is never narrowed.
    in_halves = problem.int8 or problem.x_is_half
    lanes = _LANES[m > 2]
    if name is None:
        mma = [_MMA[(m > 8) + (m > 16)]] if in_halves else []
        return Way.choose([*mma, lanes, _VECTORS, _PORTABLE], device)
    way = Way.choose(VARIANTS, device, name)
    return lanes if way.family == "mma" and not in_halves else way


def _kernel(problem: Problem, way: Way, name: str, **defines: int) -> Kernel:
    macros = {decoder(problem.weights): 1, **way.parameters, **defines}
    return build(problem.weights.runtime, way.source, macros).kernel(name)


def _portable(problem: Problem, way: Way) -> tuple[Kernel, Grid]:
    groups = parts(problem.m * problem.weights.shape[0], way.work_group_size)
    grid = strided_grid(problem.weights.runtime, groups, way.work_group_size)
    return _kernel(problem, way, "qmatmul_portable"), grid


def _vectors(problem: Problem, way: Way) -> tuple[Kernel, Grid]:
    panels = parts(problem.weights.shape[0], STRIP * way.parameters["STRIPS"])
    grid = strided_grid(problem.weights.runtime, panels * parts(problem.m, way.parameters["TOKENS"]), 1)
    return _kernel(problem, way, "qmatmul_vectors_int8" if problem.int8 else "qmatmul_vectors"), grid


def _slices(problem: Problem, way: Way) -> tuple[Kernel, Grid]:
    runtime, halves = problem.weights.runtime, problem.int8 or problem.x_is_half
    kernel = _kernel(problem, way, f"qmatmul_{way.name}", INT8=problem.int8, HALVES=halves)
    tiles = parts(problem.weights.shape[0], _TILE) * parts(problem.m, way.tokens)
    return kernel, strided_grid(runtime, tiles, _slice_count(runtime.device, kernel, way, tiles) * _SLICE)


def _slice_count(device: DeviceInfo, kernel: Kernel, way: Way, tiles: int) -> int:
    """As many as lets all groups run at once. The kernel's largest group shows what one unit can hold."""
    if device.kind == "cpu":
        return _LEAST_SLICES  # PoCL compiles again for each size of group.
    room = min(kernel.max_work_group_size, device.max_work_item_sizes[0]) // _SLICE
    fitting = room // parts(max(tiles, 1), device.compute_units)
    wanted = fitting if fitting > _LEAST_SLICES else _SLICES_IN_WAVES
    return max(min(wanted, room, way.parameters[f"SLICES_{way.tokens}"]), 1)


LAUNCHES: dict[str, Callable[[Problem, Way], tuple[Kernel, Grid]]] = {
    "mma": _slices,
    "lanes": _slices,
    "vectors": _vectors,
    "portable": _portable,
}
