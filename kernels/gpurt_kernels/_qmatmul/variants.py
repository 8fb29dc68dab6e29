"""The ways to run qmatmul, the choice among them, and how each is launched."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gpurt import After, DeviceInfo, Kernel, Local, Queue, Variant
from gpurt_kernels._launching import build, parts, strided_grid
from gpurt_kernels._qmatmul.problem import Problem
from gpurt_kernels._weights.device import STRIP, decoder

_SOURCES = {name: Path(__file__).with_name(f"{name}.cl") for name in ("mma", "lanes", "vectors", "portable")}

_SLICE = _TILE = 32
_LEAST_SLICES, _MOST_SLICES = 2, 16
_SLICES_A_UNIT = 24
"""With about so many on each compute unit, enough loads are in flight to keep memory busy."""


@dataclass(frozen=True, eq=False)
class Way(Variant):
    """Variants of one family share a program: a change in the number of tokens builds nothing."""

    family: str = field(kw_only=True)
    tokens: int = field(default=0, kw_only=True)
    """The tokens in a GPU variant's tile."""
    slice_bytes: int = field(default=0, kw_only=True)
    """The local memory that each of its slices needs."""


def _sliced(family: str, tokens: int, parameters: dict[str, int]) -> Way:
    slice_bytes = 4 * _TILE * tokens * (1 if family == "mma" else 4)
    return Way(
        f"{family}_{tokens}",
        kinds=("gpu",),
        features=frozenset({"mma"} if family == "mma" else ()),
        work_group_size=_LEAST_SLICES * _SLICE,
        local_memory=_LEAST_SLICES * slice_bytes,
        parameters=parameters,
        family=family,
        tokens=tokens,
        slice_bytes=slice_bytes,
    )


_MMA = [_sliced("mma", tokens, {"RUN_8": 4, "RUN_16": 4, "RUN_32": 2}) for tokens in (8, 16, 32)]
_LANES = [_sliced("lanes", tokens, {"RUN_1": 4, "RUN_8": 1}) for tokens in (1, 8)]
_VECTORS = Way("vectors", kinds=("cpu",), parameters={"STRIPS": 2, "FEW": 4, "TOKENS": 32}, family="vectors")
_PORTABLE = Way("portable", work_group_size=32, parameters={"GROUP": 32}, family="portable")
VARIANTS = (*_MMA, *_LANES, _VECTORS, _PORTABLE)


def run(problem: Problem, name: str | None, queue: Queue | None, after: After) -> None:
    way = _chosen(problem, name)
    if problem.int8:
        problem, after = problem.quantized(np.int16 if way is _VECTORS else np.float16, queue, after), ()
    _LAUNCHERS[way.family](problem, way, queue, after)


def _chosen(problem: Problem, name: str | None) -> Way:
    device, m = problem.x.runtime.device, problem.m
    # The matrix step takes halves, and float32 x is never narrowed.
    in_halves = problem.int8 or problem.x.dtype.itemsize == 2
    lanes = _LANES[m > 2]
    if name is None:
        mma = [_MMA[(m > 8) + (m > 16)]] if in_halves else []
        return Way.choose([*mma, lanes, _VECTORS, _PORTABLE], device)
    way = Way.choose(VARIANTS, device, name)
    return lanes if way.family == "mma" and not in_halves else way


def _kernel(problem: Problem, way: Way, name: str, **defines: int) -> Kernel:
    macros = {decoder(problem.weights): 1, **way.parameters, **defines}
    return build(problem.x.runtime, _SOURCES[way.family], macros).kernel(name)


def _portable(problem: Problem, way: Way, queue: Queue | None, after: After) -> None:
    grid = strided_grid(problem.x.runtime, parts(problem.out.size, way.work_group_size), way.work_group_size)
    _kernel(problem, way, "qmatmul_portable").launch(grid, *problem.arguments(), queue=queue, after=after)


def _vectors(problem: Problem, way: Way, queue: Queue | None, after: After) -> None:
    panels = parts(problem.weights.shape[0], STRIP * way.parameters["STRIPS"])
    grid = strided_grid(problem.x.runtime, panels * parts(problem.m, way.parameters["TOKENS"]), 1)
    kernel = _kernel(problem, way, "qmatmul_vectors_int8" if problem.int8 else "qmatmul_vectors")
    kernel.launch(grid, *problem.arguments(), queue=queue, after=after)


def _slices(problem: Problem, way: Way, queue: Queue | None, after: After) -> None:
    runtime = problem.x.runtime
    defines = {"INT8": problem.int8} if way.family == "mma" else {}
    kernel = _kernel(problem, way, f"qmatmul_{way.name}", **defines)
    tiles = parts(problem.weights.shape[0], _TILE) * parts(problem.m, way.tokens)
    slices = _slice_count(runtime.device, kernel, way, tiles)
    grid = strided_grid(runtime, tiles, slices * _SLICE)
    kernel.launch(grid, *problem.arguments(), Local(slices * way.slice_bytes), queue=queue, after=after)


def _slice_count(device: DeviceInfo, kernel: Kernel, way: Way, tiles: int) -> int:
    """Few tiles get many slices each. Not on a CPU: PoCL compiles again for each size of group."""
    slices = _LEAST_SLICES
    if device.kind != "cpu":
        items = min(kernel.max_work_group_size, device.max_work_item_sizes[0])
        room = device.local_memory - kernel.local_memory
        most = min(_MOST_SLICES, items // _SLICE, room // way.slice_bytes)
        while 2 * slices <= most and slices * tiles < _SLICES_A_UNIT * device.compute_units:
            slices *= 2
    return slices


_LAUNCHERS: dict[str, Callable[[Problem, Way, Queue | None, After], None]] = {
    "mma": _slices,
    "lanes": _slices,
    "vectors": _vectors,
    "portable": _portable,
}
