"""Grids that dpctl can't launch: those with an offset, and those of more work-items than an `int` counts.

A program is built a second time, with work-item functions that read a launch's place in the grid from a
few words of USM. Their address is a constant in the source: a variable at program scope would need
OpenCL C 2.0, in which not every older kernel compiles.
"""

import itertools
import math
import struct
from collections.abc import Callable, Iterator
from ctypes import c_void_p
from importlib import resources

from gpurt.grid import Axes, Geometry, padded
from gpurt_sycl import commands
from gpurt_sycl.commands import Region
from gpurt_sycl.interface import Event

MOST_ITEMS = 2**31 - 1

_WORD = struct.Struct("Q")
_WORDS = 9  # As in placement.h.


def needed(geometry: Geometry) -> bool:
    return any(geometry.offset) or math.prod(geometry.size) > MOST_ITEMS


def pieces(size: Axes, local_size: Axes) -> Iterator[tuple[Axes, Axes]]:
    """The start and size of boxes of whole work-groups that tile a range. The last axis is cut least."""
    steps: list[int] = []
    room = MOST_ITEMS // math.prod(local_size)
    for items, group in zip(size[::-1], local_size[::-1], strict=True):
        groups = min(items // group, room)
        steps.insert(0, groups * group)
        room //= groups
    for start in itertools.product(*(range(0, items, step) for items, step in zip(size, steps, strict=True))):
        yield start, tuple(min(step, items - at) for step, items, at in zip(steps, size, start, strict=True))


class Placement:
    """A runtime has one set of words, so launches that read them take turns, whatever their queues."""

    def __init__(self, allocate: Callable[[int], int]) -> None:
        self.address = allocate(_WORDS * _WORD.size)
        self._held: dict[int, int] = {}
        self._latest: list[Event] = []

    @property
    def prelude(self) -> str:
        header = resources.files(__package__).joinpath("placement.h").read_text()
        return f"#define GPURT_PLACEMENT {self.address:#x}UL\n{header}"

    def launch(self, queue: c_void_p, geometry: Geometry, launch_piece: Callable[[Geometry], Event]) -> Event:
        """`launch_piece` submits, to the same queue, a kernel that was built with `prelude`."""
        size, local_size, offset = geometry
        commands.barrier(queue, self._latest)
        first = None
        for start, extent in pieces(size, local_size or ()):
            self._set(queue, (*padded(offset[::-1], 0), *padded(start[::-1], 0), *padded(size[::-1], 1)))
            event = launch_piece(Geometry(extent, local_size, ()))
            self._latest = [event]
            event.first_piece, first = first, first or event
        return event

    def _set(self, queue: c_void_p, words: Axes) -> None:
        for index, word in enumerate(words):
            if self._held.get(index) != word:
                self._held.pop(index, None)  # Ctrl-C may come between any two of these lines.
                target = Region(self.address + index * _WORD.size, _WORD.size)
                self._latest = [commands.fill(target, _WORD.pack(word))(queue)]
                self._held[index] = word
