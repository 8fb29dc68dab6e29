"""The batch axes of a product, as batch.h walks them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpurt import Buffer


class Axis(NamedTuple):
    """`a` and `b` are the operands' steps along it: 0 for one that is broadcast."""

    size: int
    a: int
    b: int


def steps_of(matrices: Buffer, rank: int) -> tuple[int, ...]:
    """In elements, for each of `rank` batch axes."""
    axes = zip(matrices.shape[:-2], matrices.strides, strict=False)
    own = tuple(stride // matrices.dtype.itemsize if size > 1 else 0 for size, stride in axes)
    return (0,) * (rank - len(own)) + own


def merged(shape: Sequence[int], a: Sequence[int], b: Sequence[int]) -> list[Axis]:
    """As few axes as reach the same matrices in the same order, innermost first. There is always one."""
    axes: list[Axis] = []
    for axis in reversed([Axis(*each) for each in zip(shape, a, b, strict=True) if each[0] > 1]):
        if axes and axis[1:] == (axes[-1].size * axes[-1].a, axes[-1].size * axes[-1].b):
            axes[-1] = axes[-1]._replace(size=axes[-1].size * axis.size)
        else:
            axes.append(axis)
    return axes or [Axis(math.prod(shape), 0, 0)]


def argument(axes: Sequence[Axis]) -> np.void:
    """The kernel's `Batch`."""
    fields = np.dtype([(name, np.int64, (len(axes),)) for name in Axis._fields])
    value: np.void = np.array([tuple(zip(*axes, strict=True))], fields)[0]
    return value
