"""The ways to run gemm, what can be tuned in each, and which setting a shape starts from."""

from typing import NamedTuple

import numpy as np

from gpurt import Variant
from gpurt_kernels._gemm import panels, streams
from gpurt_kernels._gemm.blocks import BLOCKS
from gpurt_kernels._gemm.packed import PACKED
from gpurt_kernels._gemm.problem import Problem, Shape
from gpurt_kernels._gemm.tiles import COOPERATIVE, TENSOR, TILED, division
from gpurt_kernels._launching import ceil_div

PORTABLE = Variant("portable")

_FOR_ANY_TYPES = (TILED, BLOCKS, PACKED, streams.STREAMS, PORTABLE)
VARIANTS = (panels.PANELS, TENSOR, TILED, COOPERATIVE, BLOCKS, PACKED, streams.STREAMS, PORTABLE)

_MEDIUM_TILED = TILED.at(TILE_M=64, TILE_N=128, TILE_K=8, ITEM_N=8, TEAMS=1, FILL=3)
_LARGE_TILED = TILED.at(TILE_M=128, TILE_N=128, TILE_K=8, ITEM_M=16, ITEM_N=8, TEAMS=1)
_LARGE_TENSOR = TENSOR.at(TILE_M=128, TILE_N=128, STAGES=2)

_LEAST_PANEL_DEPTH = 384
"""A product of panels may cut 19 epsilons off its sum. A shorter k's strict bound has no room for that."""

_SMALL_WORK = 1 << 24
"""Up to so many multiply-adds, a product is `small` on every device."""


class _Size(NamedTuple):
    """A class of shape. Its first default is the one whose time is estimated."""

    name: str
    defaults: tuple[Variant, ...]
    rate: float
    """Multiply-adds a nanosecond for one compute unit of an H200."""


_SIZES = {
    "float32": (
        _Size("small", (TILED, _MEDIUM_TILED), 110),
        _Size("medium", (_MEDIUM_TILED,), 190),
        _Size("large", (_LARGE_TILED,), 200),
    ),
    "float16": (
        _Size("small", (TENSOR, COOPERATIVE, TILED, _MEDIUM_TILED), 1200),
        _Size("large", (_LARGE_TENSOR, COOPERATIVE, _LARGE_TILED), 1800),
    ),
}

_LAUNCH_NANOSECONDS = 4000
_PARTIAL_SUMS_RATE = 2.5
"""Stored and read again in a nanosecond, by one compute unit."""


def choose(problem: Problem, name: str | None) -> Variant:
    """A named variant that would be wrong for this call gives way to the first that is right."""
    a, b, device = problem.a, problem.b, problem.out.runtime.device
    # Tensor cores take 16 bits, and a float32 operand is never narrowed.
    narrow = a.buffer.dtype.itemsize == b.buffer.dtype.itemsize == 2
    halves = narrow and a.buffer.dtype == np.float16
    in_panels = narrow and (problem.fast or problem.k >= _LEAST_PANEL_DEPTH)
    able = (panels.PANELS,) * in_panels + (TENSOR,) * narrow + (COOPERATIVE,) * halves + _FOR_ANY_TYPES
    types = "float16" if narrow else "float32"
    size = _size_of(types, problem.shape, device.compute_units)
    if in_panels and device.kind == "gpu" and panels.PANELS.lacks(device) is None:
        best = panels.fastest(problem.shape, device.compute_units, fast=problem.fast)
        tile = "{TILE_M}x{TILE_N}".format_map(best.parameters)
        types = a.buffer.dtype.name
        size = size._replace(name=tile if problem.fast else f"{tile} strict", defaults=(best, *size.defaults))
    defaults = tuple(each for each in size.defaults if any(each.name == one.name for one in able))
    size = size._replace(defaults=defaults + (streams.STREAMS,) * streams.suits(problem.shape))
    tuned = "gemm", f"{types} {size.name}"
    if name is None:
        return Variant.choose(able, device, tuned=tuned, default=size.defaults)
    chosen = Variant.choose(VARIANTS, device, name, tuned=tuned, default=size.defaults)
    if any(chosen.name == each.name for each in able):
        return chosen
    instead = next(each for each in able if each.lacks(device) is None)
    return Variant.choose(able, device, instead.name, tuned=tuned, default=size.defaults)


def _size_of(types: str, shape: Shape, units: int) -> _Size:
    """The class whose tiles end soonest. Large ones are quicker, but leave more units idle at the end."""

    def nanoseconds(size: _Size) -> float:
        setting = size.defaults[0]
        (tiles, splits, batch), span = division(setting, shape, units)
        work = setting.parameters["TILE_M"] * setting.parameters["TILE_N"] * span
        adding = _LAUNCH_NANOSECONDS + splits * batch * shape.m * shape.n / (units * _PARTIAL_SUMS_RATE)
        return ceil_div(tiles * splits * batch, units) * work / size.rate + (adding if splits > 1 else 0)

    is_small = shape.batch * shape.m * shape.n * max(shape.k, 64) <= _SMALL_WORK
    return _SIZES[types][0] if is_small else min(_SIZES[types], key=nanoseconds)
