"""Cuts a grid into the launches that CUDA's limits on group counts allow."""

import struct
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from gpurt.grid import Axes, Geometry

PLACE = struct.Struct("=9Q2I")
"""Each kernel's hidden last parameter: the offset, the first group, the whole grid's groups, the rank."""


class Piece(NamedTuple):
    dimensions: Axes
    """The three group counts, then the three local sizes, as `cuLaunchKernel` takes them."""
    place: bytes


def pieces(geometry: Geometry, max_groups: Axes) -> Iterator[Piece]:
    groups, local_size, offset = geometry
    for first in product(*(range(0, count, most) for count, most in zip(groups, max_groups, strict=True))):
        counts = map(min, max_groups, (count - start for count, start in zip(groups, first, strict=True)))
        yield Piece((*counts, *(local_size or ())), PLACE.pack(*offset, *first, *groups, geometry.rank, 0))
