"""The variants of transpose, and their launches."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from gpurt import Buffer, Variant
from gpurt_kernels._generators.arithmetic import converted
from gpurt_kernels._launching import (
    are_aligned,
    build,
    ceil_div,
    group_size,
    is_serial,
    launch_groups,
    launch_tasks,
    power_of_two,
)

_TILES, _ELEMENTS, _SERIAL = (
    Path(__file__).with_name(f"{name}.cl") for name in ("tiles", "elements", "serial")
)

MOST_AXES = 4

_LEAST_TILED_SIDE, _LEAST_TILED_AREA = 32, 4096
"""Smaller matrices would leave most of a tile of blocks empty."""

_LEAST_HEIGHT, _LEAST_ROW_BYTES, _LEAST_AREA = 64, 24, 1024
"""A GPU gathers a flatter, narrower or smaller matrix: its cache holds what neighbours will read."""

_FEW_ELEMENTS, _LEAST_HEIGHT_OF_FEW = 1 << 20, 8
"""Up to this size, a gather's latency counts for more than the empty part of a flat tile."""

_GROUP, _EACH = 128, 8

_CPU_TILE, _CPU_DEEP_TILE = 4096, 16_384
"""Elements. Entries of several are read in x's own order, so their tile need not fit the nearest cache."""


def _needs(setting: Mapping[str, int]) -> dict[str, int] | None:
    blocks = setting["DOWN"] * setting["ACROSS"]
    return None if blocks > 512 else {"work_group_size": blocks, "local_memory": 128 * blocks}


TILES = Variant(
    "tiles",
    kinds=("gpu",),
    parameters={"DOWN": 16, "ACROSS": 16},
    tunable={"DOWN": (16, 32), "ACROSS": (8, 16, 32)},
    derive=_needs,
)
PORTABLE = Variant("portable")
VARIANTS = (TILES, PORTABLE)


@dataclass(frozen=True)
class _Matrices:
    """x as [outer][inner][height][width][depth], whose height and width change places. See matrices.h."""

    shape: tuple[int, ...]
    depth: int
    x_strides: tuple[int, ...]
    out_strides: tuple[int, ...]

    @classmethod
    def of(cls, shape: tuple[int, ...], order: tuple[int, ...]) -> Self:
        depth = 1
        if order[-1] == len(order) - 1:
            shape, order, depth = shape[:-1], order[:-1], shape[-1]
        padding, last = MOST_AXES - len(shape), MOST_AXES - 1
        shape, order = (1,) * padding + shape, (*range(padding), *(axis + padding for axis in order))
        sizes = [shape[axis] for axis in order]
        x_strides = [depth * math.prod(shape[axis + 1 :]) for axis in range(MOST_AXES)]
        out_strides = {axis: depth * math.prod(sizes[place + 1 :]) for place, axis in enumerate(order)}
        batch = [axis for axis in order[:-1] if axis != last]
        return cls(
            tuple(shape[axis] for axis in (*batch, order[-1], last)),
            depth,
            (*(x_strides[axis] for axis in (*batch, order[-1])), 0),
            (*(out_strides[axis] for axis in (*batch, last)), 0),
        )

    def tile(self, area: int, *, shortest: int = 1) -> tuple[int, int]:
        """Powers of two from `shortest` on: nearly a square, unless the matrix is flatter or narrower."""
        height, width = (power_of_two(max(side, shortest)) for side in self.shape[2:])
        width = min(width, max(power_of_two(math.isqrt(area)), area // height))
        return area // width, width

    def cut(self, tile: tuple[int, int], x: Buffer, out: Buffer) -> tuple[int, tuple[object, ...]]:
        """The number of tiles, and the arguments for MATRICES."""
        outer, inner, height, width = self.shape
        down, across = ceil_div(height, tile[0]), ceil_div(width, tile[1])
        arguments = (down, across, height, width, inner, self.x_strides, x, self.out_strides, out)
        return outer * inner * down * across, arguments


def transposed(x: Buffer, order: tuple[int, ...], out: Buffer, variant: str | None) -> Buffer:
    runtime, device, view = x.runtime, x.runtime.device, x.permute(order)
    if variant is not None:
        Variant.choose(VARIANTS, device, variant)
    if x.dtype != out.dtype:
        return converted(view, out.dtype, out)

    # A mere copy is one entry of a matrix, or none. With another kernel, PoCL would compile for a new shape.
    as_copy = (min(x.size, 1), 1, max(x.size, 1)), (1, 0, 2)
    matrices = _Matrices.of(*(as_copy if view.is_contiguous else _merged(x.shape, order)))
    bits = np.dtype(f"u{x.dtype.itemsize}")
    (height, width), depth, moved = matrices.shape[2:], matrices.depth, (x.view(bits), out.view(bits))
    if is_serial(device):
        tile = matrices.tile(_CPU_TILE if depth == 1 else power_of_two(ceil_div(_CPU_DEEP_TILE, depth)))
        tiles, arguments = matrices.cut(tile, *moved)
        kernel = build(runtime, _SERIAL, x=bits).kernel("transpose_serial")
        elements = min(height * width, math.prod(tile)) * depth
        launch_tasks(kernel, tiles, *tile, depth, *arguments, vectors=elements // 8)
        return out
    if depth > 1:
        return converted(view, out.dtype, out)

    is_large = min(height, width) >= _LEAST_TILED_SIDE and height * width >= _LEAST_TILED_AREA
    if is_large and bits.itemsize in (2, 4) and are_aligned(x, out, steps=(height, width)):
        chosen = Variant.choose(VARIANTS, device, variant, tuned=("transpose", f"{bits.itemsize} bytes"))
        if chosen.name == TILES.name:
            down, across = (16 // bits.itemsize * chosen.parameters[side] for side in ("DOWN", "ACROSS"))
            tiles, arguments = matrices.cut((down, across), *moved)
            kernel = build(runtime, _TILES, chosen.parameters, x=bits).kernel("transpose_tiles")
            launch_groups(kernel, tiles, chosen.work_group_size, *arguments)
            return out

    is_flat = height < (_LEAST_HEIGHT_OF_FEW if x.size <= _FEW_ELEMENTS else _LEAST_HEIGHT)
    if is_flat or width * bits.itemsize < _LEAST_ROW_BYTES or height * width < _LEAST_AREA:
        return converted(view, out.dtype, out)
    group = group_size(device, _GROUP)
    each = min(_EACH, group)
    tile = matrices.tile(group * each, shortest=each)  # So neither side is longer than the group.
    tiles, arguments = matrices.cut(tile, *moved)
    defines = {"GROUP": group, "EACH": each, "IS_WIDE": bits.itemsize == 8}
    kernel = build(runtime, _ELEMENTS, defines, x=bits).kernel("transpose_elements")
    launch_groups(kernel, tiles, group, *(side.bit_length() - 1 for side in tile), *arguments)
    return out


def _merged(shape: tuple[int, ...], order: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The same transposition, with no axis of 1, and one axis for each run that stay neighbours."""
    kept = [axis for axis, size in enumerate(shape) if size > 1]
    shape, order = tuple(shape[axis] for axis in kept), tuple(kept.index(a) for a in order if a in kept)
    firsts = [axis for place, axis in enumerate(order) if not place or order[place - 1] != axis - 1]
    starts = sorted(firsts)
    sizes = (math.prod(shape[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=True))
    return tuple(sizes), tuple(map(starts.index, firsts))
