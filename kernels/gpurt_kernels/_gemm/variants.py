"""The ways to run gemm, and the choice among them."""

from collections.abc import Sequence

import numpy as np

from gpurt import Variant
from gpurt_kernels._gemm import blocks, panels, streams, tiles
from gpurt_kernels._gemm.blocks import BLOCKS
from gpurt_kernels._gemm.packed import PACKED
from gpurt_kernels._gemm.panels import PANELS
from gpurt_kernels._gemm.problem import Problem
from gpurt_kernels._gemm.streams import STREAMS
from gpurt_kernels._gemm.tiles import COOPERATIVE, TENSOR, TILED

PORTABLE = Variant("portable")

VARIANTS = (PANELS, TENSOR, TILED, BLOCKS, COOPERATIVE, PACKED, STREAMS, PORTABLE)

_SETTINGS = {
    TENSOR: tiles.TENSOR_SETTINGS,
    COOPERATIVE: tiles.COOPERATIVE_SETTINGS,
    TILED: tiles.TILED_SETTINGS,
    BLOCKS: blocks.SETTINGS,
}
"""Those that an estimate of time chooses among."""

_LEAST_PANEL_DEPTH = 384
"""A product of panels may cut 19 epsilons off its sum. A shorter k's strict bound has no room for that."""

_SMALL_WORK = 1 << 22
"""Products of up to so many multiply-adds share one setting, and so one build."""
_SHORT_SIDE = 64
_TINY_SIDE = 16
"""A batch of such matrices would leave the tensor cores' tiles nearly empty."""


def choose(problem: Problem, name: str | None) -> Variant:
    """A named variant that can't take this call gives way to the usual choice."""
    device, able = problem.out.runtime.device, _able(problem)
    best = _best(problem, able)
    tuned = "gemm", _class_of(problem, best)
    if name is not None:
        chosen = Variant.choose(VARIANTS, device, name, tuned=tuned, default=tiles.TILED_SETTINGS)
        if named := [each for each in able if each.name == chosen.name]:
            default = _best(problem, named) or tiles.TILED_SETTINGS
            return Variant.choose(named, device, name, tuned=tuned, default=default)
    return Variant.choose(able, device, tuned=tuned, default=best or ())


def _able(problem: Problem) -> list[Variant]:
    """Tensor cores take 16 bits, and a float32 operand is never narrowed."""
    a, b = problem.a.buffer.dtype, problem.b.buffer.dtype
    narrow = a.itemsize == b.itemsize == 2
    conditions = {
        PANELS: narrow and (problem.fast or problem.k >= _LEAST_PANEL_DEPTH),
        TENSOR: narrow,
        COOPERATIVE: a == b == np.float16,
        TILED: True,
        BLOCKS: min(problem.a.extent, problem.b.extent) <= _SHORT_SIDE,
        PACKED: True,
        STREAMS: streams.takes(problem.shape),
        PORTABLE: True,
    }
    return [variant for variant, is_able in conditions.items() if is_able]


def _best(problem: Problem, variants: Sequence[Variant]) -> Variant | None:
    """The setting that should be fastest, of these variants. None leaves it to their order."""
    device, (count, m, k, n) = problem.out.runtime.device, problem.shape
    if device.kind != "gpu":
        return STREAMS if STREAMS in variants and streams.suits(problem) else None

    def fitting(*wanted: Variant) -> list[Variant]:
        settings = (each for one in wanted if one in variants for each in _SETTINGS.get(one, [one]))
        return [each for each in settings if each.lacks(device) is None]

    def microseconds(setting: Variant) -> float:
        estimate = blocks.estimate if setting.name == BLOCKS.name else tiles.estimate
        return estimate(setting, problem)[0]

    is_tiny = count >= problem.units and max(m, n) <= _TINY_SIDE and fitting(BLOCKS)
    if not is_tiny and fitting(PANELS):
        return panels.fastest(problem.shape, problem.units, fast=problem.fast)
    on_tensor_cores = [] if is_tiny else fitting(TENSOR) or fitting(COOPERATIVE)
    settings = on_tensor_cores or fitting(BLOCKS, TILED)
    is_small = count * m * n * max(k, 64) <= _SMALL_WORK
    return min(settings[:1] if is_small else settings, key=microseconds, default=None)


def _class_of(problem: Problem, best: Variant | None) -> str:
    """For the tuner: the operands' type, and the shapes that start from the same setting."""
    types = max(problem.a.buffer.dtype, problem.b.buffer.dtype, key=lambda dtype: dtype.itemsize).name
    if best is None or best is STREAMS:
        return f"{types} {'few rows' if best else 'any'}"
    if best.name == BLOCKS.name:
        return "{} blocks {GROUP}x{ITEM_M}".format(types, **best.parameters)
    strict = " strict" if best.name != TILED.name and not problem.fast else ""
    return "{} {TILE_M}x{TILE_N}{}".format(types, strict, **best.parameters)
