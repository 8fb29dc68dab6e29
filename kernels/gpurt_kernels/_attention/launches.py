"""How each variant of attention is launched."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from gpurt import Grid, Program, tile_map
from gpurt_kernels._attention import choice, variants
from gpurt_kernels._attention.problem import Problem
from gpurt_kernels._attention.variants import Way
from gpurt_kernels._generators.layouts import strides_in
from gpurt_kernels._launching import build, ceil_div, launch_tasks, strided_grid

_CACHED_BYTES = 16 << 20
"""Of keys and values, that a GPU's cache holds beside what streams through it."""

_SOURCES = {
    each.name: Path(__file__).with_name("tiled.cl" if "QUADS" in each.parameters else f"{each.name}.cl")
    for each in variants.VARIANTS
}
_NO_STEP = (False, False, 0, 0, False, 0, 0, 0, None)


def run(problem: Problem, variant: Way) -> None:
    _LAUNCHERS.get(variant.name, in_blocks)(problem, variant)


def _program(problem: Problem, variant: Way, **more: int) -> Program:
    defines = {name: value for name, value in variant.parameters.items() if name != "GROUPS_A_UNIT"}
    if variant.dim_step:
        defines["DIM"] = variant.padded(problem.dim)
    return build(
        problem.q.runtime, _SOURCES[variant.name], problem.defines | defines | more, (), **problem.types
    )


def short(problem: Problem, variant: Way, step: tuple[object, ...] = _NO_STEP) -> None:
    tasks = problem.all_heads * problem.rows
    grid = strided_grid(problem.q.runtime, tasks, variant.work_group_size)
    _program(problem, variant).kernel("attention_short").launch(
        grid, tasks, variants.team(problem), *step, *problem.arguments
    )


def serial(problem: Problem, variant: Way, step: tuple[object, ...] = _NO_STEP) -> None:
    runtime = problem.q.runtime
    if runtime.device.kind == "gpu" and not runtime.device.simulated:
        # NVIDIA's driver sets aside private memory for every work-item that fits: 14 GB for 16 rows.
        variant = replace(variant, parameters={**variant.parameters, "ROWS": 1})
    # Smaller blocks load the keys more often, which is better than idle cores.
    block = min(
        max(problem.rows * problem.all_heads // runtime.device.compute_units, 1), variant.parameters["ROWS"]
    )
    tasks = problem.all_heads * ceil_div(problem.rows, block)
    _program(problem, variant).kernel("attention_serial").launch(
        strided_grid(runtime, tasks, 1), tasks, block, *step, *problem.arguments
    )


def _portable(problem: Problem, variant: Way) -> None:
    vectors = ceil_div(problem.dim, 8)
    tasks = problem.all_heads * problem.rows * vectors
    kernel = _program(problem, variant).kernel("attention_portable")
    launch_tasks(kernel, tasks, *problem.arguments, vectors=problem.most_keys * vectors)


def in_blocks(problem: Problem, variant: Way, step: tuple[object, ...] = ()) -> None:
    """For the kernels that include "parts.h". Only `matrix_decode` takes a step."""
    runtime, out = problem.q.runtime, problem.out
    program = _program(problem, variant, STEP=1) if step else _program(problem, variant)
    parts = choice.parts(variant, problem)
    groups = variant.blocks(problem) * parts
    partials = [
        runtime.empty((problem.rows * problem.all_heads, parts, width), np.float32) if parts > 1 else None
        for width in (problem.dim, 2)
    ]
    head_bytes = problem.most_keys * problem.dim * (problem.k.dtype.itemsize + problem.v.dtype.itemsize)
    shared = groups > problem.all_heads * parts
    bands = max(ceil_div(problem.all_heads * head_bytes * shared, _CACHED_BYTES), 1)
    arguments = (
        problem.all_heads,
        ceil_div(problem.all_heads, bands),
        parts,
        *partials,
        *step,
        *problem.arguments,
    )

    kernel = program.kernel(f"attention_{_SOURCES[variant.name].stem}")
    if variant.on_tensor_cores:
        maps = _tile_maps(problem, variant) if variant.name == variants.PANELS.name else ()
        kernel.launch(Grid(num_groups=groups, local_size=variant.work_group_size), *maps, *arguments)
    else:
        kernel.launch(strided_grid(runtime, groups, variant.work_group_size), groups, *arguments)
    if parts > 1:
        launch_tasks(program.kernel("attention_merge"), out.size, problem.dim, parts, *partials, out)


def _tile_maps(problem: Problem, variant: Way) -> list[object]:
    arguments: list[object] = []
    for cache, rows in ((problem.k, variant.parameters["TILE"]), (problem.v, 64)):
        by_head = cache.permute(0, 2, 1, 3)
        steps = [step or 8 for step in strides_in(by_head, by_head.shape)[:3]]
        arguments += [cache.span()[0], tile_map(by_head.shape, rows, steps)]
    return arguments


_LAUNCHERS: dict[str, Callable[[Problem, Way], None]] = {
    variants.SHORT.name: short,
    variants.SERIAL.name: serial,
    variants.PORTABLE.name: _portable,
}
