"""Global offsets, which SYCL 2020 deprecates and dpctl does not take.

A program is built a second time, with `get_global_id` and `get_global_offset` reading the offset from a
few words of USM. Their address is a constant in the source: a variable at program scope would need
OpenCL C 2.0, in which not every older kernel compiles.
"""

import struct
from collections.abc import Callable

from gpurt.grid import Axes
from gpurt_sycl import commands
from gpurt_sycl.commands import Region, Submit
from gpurt_sycl.interface import Event

_WORD = struct.Struct("Q")

_PRELUDE = """
size_t gpurt_global_offset(uint axis) {{
    return axis < get_work_dim() ? ((global const ulong *){address:#x}UL)[axis] : 0;
}}
size_t gpurt_global_id(uint axis) {{ return get_global_id(axis) + gpurt_global_offset(axis); }}
#define get_global_offset gpurt_global_offset
#define get_global_id gpurt_global_id
"""


class Offsets:
    """A runtime has one set of words, so launches that read them take turns, whatever their queues."""

    def __init__(self, allocate: Callable[[int], int]) -> None:
        self.address = allocate(3 * _WORD.size)
        self._latest: list[Event] = []

    @property
    def prelude(self) -> str:
        return _PRELUDE.format(address=self.address)

    def shifted(self, launch: Submit, offset: Axes) -> Submit:
        """`launch`, of a kernel built with `prelude`, at an offset that is listed x first."""
        fills = [
            commands.fill(Region(self.address + axis * _WORD.size, _WORD.size), _WORD.pack(start))
            for axis, start in enumerate(offset)
        ]

        def submit(queue: int) -> Event:
            commands.barrier(queue, self._latest)
            for step in (*fills, launch):
                self._latest = [step(queue)]
            return self._latest[0]

        return submit
