"""How the variants for many tokens are launched."""

from pathlib import Path

import numpy as np

from gpurt import Buffer, Grid, tile_map
from gpurt_kernels._gemm import gemm
from gpurt_kernels._launching import build, ceil_div, has_aligned_rows, strided_grid
from gpurt_kernels._prefetching import prefetched
from gpurt_kernels._qmatmul.problem import Problem
from gpurt_kernels._qmatmul.tiling import Tiling, fastest
from gpurt_kernels._qmatmul.variants import Way
from gpurt_kernels._weights.device import STRIP, decoder, kernel_arguments

_CALL = np.dtype(
    [(name, "i4") for name in ("n", "k", "shift", "m", "height")]
    + [(name, "u4") for name in ("tiles", "whole", "share", "ahead")]
    + [("alpha", "f4"), ("beta", "f4")]
)
_REGISTERS, _MOST_REGISTERS = 64 << 10, 255
"""Of an NVIDIA compute unit, and of a work-item there."""

_SLAB_BYTES, _SLAB_ROWS = 128 << 20, 256
"""A slab is a multiple of those rows, which keeps gemm's tiles whole and the parts of a bias aligned."""


def in_tiles(problem: Problem, way: Way) -> None:
    launch_tiles(problem, way.family, fastest(problem, way.family, way.parameters["TOKENS"]))


def launch_tiles(problem: Problem, family: str, tiling: Tiling) -> None:
    weights, out, runtime, tile = problem.weights, problem.out, problem.out.runtime, tiling.tile
    x, height = _in_chunks(problem.x.reshape((problem.m, -1))), min(problem.m, tile.tokens)
    pieces_tokens = 4 if tile.tokens > 64 else 2 if tile.tokens > 16 else 1
    macros = {"TOKENS": tile.tokens, "BANDS": tile.bands, "RUN": tile.run}
    macros |= {"STAGES": tiling.stages, "EACH": pieces_tokens, "WHOLE_QUADS": has_aligned_rows(out, 4)}
    registers = min(_REGISTERS // (tile.rows * tile.fill) // 8 * 8, _MOST_REGISTERS)
    options = (f"-cl-nv-maxrregcount={registers}",) if "ptx" in runtime.device.features else ()
    source, defines = (
        Path(__file__).with_name(f"{family}.cl"),
        {decoder(weights): 1, **macros, **problem.epilogue.defines},
    )
    program = build(runtime, source, defines, options, x=x.dtype, out=out.dtype)

    codes, scales, *sizes = kernel_arguments(weights)
    ahead = prefetched(tiling.groups * tile.rows * tile.columns * tiling.share // 2, tiling.share)
    numbers = problem.m, height, tiling.tiles, tiling.whole, tiling.share, ahead, problem.alpha, problem.beta
    shared = tiling.tiles - tiling.whole
    partials = runtime.empty((shared + tiling.groups, height, tile.rows), np.float32) if shared else None
    result = np.array((*sizes, *numbers), _CALL), partials, problem.epilogue.bias, out
    program.kernel(f"qmatmul_{family}").launch(
        Grid(num_groups=tiling.groups, local_size=tile.rows),
        *(codes, scales, *result, x, *([tile_map(x.shape, height)] if family == "panels" else [])),
    )
    if shared:
        grid = Grid(num_groups=(ceil_div(height, 4 * pieces_tokens), shared), local_size=(tile.rows, 1))
        program.kernel("qmatmul_add_pieces").launch(grid, *result)


def _in_chunks(x: Buffer) -> Buffer:
    """x, or a copy of it, with rows that are whole, aligned chunks of eight values."""
    if has_aligned_rows(x):
        return x
    padded = x.runtime.zeros((len(x), 8 * ceil_div(x.shape[1], 8)), x.dtype)
    padded[:, : x.shape[1]].copy_from(x)
    return padded


def in_slabs(problem: Problem, way: Way) -> None:
    """Decodes a slab of rows at a time, and leaves the product to gemm."""
    weights, runtime, (n, k), epilogue = (
        problem.weights,
        problem.out.runtime,
        problem.weights.shape,
        problem.epilogue,
    )
    x, out = problem.x.reshape((problem.m, k)), problem.out.reshape((problem.m, n))
    dtype = x.dtype if problem.may_round else np.dtype(np.float32)
    height = min(max(_SLAB_BYTES // (k * dtype.itemsize * _SLAB_ROWS), 1) * _SLAB_ROWS, n)
    room, macros = runtime.empty((height, k), dtype), {decoder(weights): 1, "GROUP": way.work_group_size}
    kernel = build(runtime, Path(__file__).with_name("slabs.cl"), macros, slab=dtype).kernel("qmatmul_slabs")
    for first in range(0, n, height):
        rows, slab = slice(first, first + height), room[: n - first]
        tasks = ceil_div(len(slab), STRIP) * ceil_div(k, 8)
        grid = strided_grid(runtime, ceil_div(tasks, way.work_group_size), way.work_group_size)
        kernel.launch(grid, *kernel_arguments(weights), first, len(slab), slab)
        gemm(
            x,
            slab,
            trans_b=True,
            alpha=problem.alpha,
            beta=problem.beta,
            out=out[:, rows],
            bias=None if epilogue.bias is None else epilogue.bias[rows],
            activation=epilogue.activation,
            fast_accumulate=problem.may_round,
        )
