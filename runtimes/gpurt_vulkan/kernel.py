"""Packs a kernel's arguments, and cuts its grid into the dispatches that the device's limits allow."""

import ctypes
import struct
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from gpurt import LaunchError
from gpurt.backend import Geometry, Signature
from gpurt.clc import spirv
from gpurt.clc.spirv.interface import PRINTF_HEADER, Format, Hidden
from gpurt_vulkan import api
from gpurt_vulkan.api import Call
from gpurt_vulkan.commands import Work
from gpurt_vulkan.device import Device
from gpurt_vulkan.memory import Lease, Region
from gpurt_vulkan.pipelines import Disk, Pipelines
from gpurt_vulkan.program import Program
from gpurt_vulkan.uniforms import Uniforms

# In the order in which they follow the arguments, with their codes for `Packer`.
_HIDDEN: dict[Hidden, str] = {
    "printf": "Q",
    "data": "Q",
    "work_dim": "Q",
    "global_offset": "s",
    "num_groups": "s",
    "first_group": "s",
}
_TRIPLE = struct.Struct("=3Q")
_PRINTF_BYTES = 1 << 20
_LEAST_LOCAL_ALIGNMENT = 16  # Kernels cast a pointer to scalars to one to vectors.
_REMEMBERED_GRIDS = 256


class Packer:
    """Lays some of a list's values at their offsets. `fields` has an offset and a code for each such index.

    The code is a `struct` one for a number, or "s" for bytes, which may take all the room up to the next.
    """

    def __init__(self, fields: Mapping[int, tuple[int, str]], nbytes: int) -> None:
        self._order = sorted(fields, key=fields.__getitem__)
        starts = [*(fields[index][0] for index in self._order), nbytes]
        layout = f"={starts[0]}x"
        for index, end in zip(self._order, starts[1:], strict=True):
            start, code = fields[index]
            layout += f"{end - start}s" if code == "s" else f"{code}{end - start - struct.calcsize(code)}x"
        self._pack = struct.Struct(layout).pack

    def __call__(self, values: Sequence[Any]) -> bytes:
        return self._pack(*[values[index] for index in self._order])


class _Piece(NamedTuple):
    dispatch: Call
    hidden: tuple[Any, ...]
    """Those of `_HIDDEN` from "data" on."""


class Kernel:
    def __init__(
        self,
        device: Device,
        disk: Disk,
        uniforms: Uniforms,
        barrier: Call,
        program: Program,
        signature: Signature,
    ) -> None:
        self._device, self._uniforms, self._barrier, self._program = device, uniforms, barrier, program
        self._name = signature.name
        self.entry = entry = program.translation.entries[signature.name]
        self.prints = "printf" in entry.hidden
        self._pipelines = Pipelines(device, disk, uniforms, signature.name, entry)
        self._plans: dict[tuple[Geometry, int, int], tuple[Call, list[_Piece]]] = {}
        self._latest: tuple[Geometry | None, Sequence[Any], Work] = (None, (), Work())
        self._local_alignments = {
            index: max(each.layout.alignment if each.layout else 0, _LEAST_LOCAL_ALIGNMENT)
            for index, each in enumerate(signature.parameters)
            if each.address_space == "local"
        }

        codes = {
            index: "I" if each.address_space == "local" else "Q"
            for index, each in enumerate(signature.parameters)
            if each.address_space != "private" or each.access
        }
        arguments = {index: (offset, codes.get(index, "s")) for index, offset in enumerate(entry.offsets)}
        hidden = {
            index: (entry.hidden[name], code)
            for index, (name, code) in enumerate(_HIDDEN.items(), len(arguments))
            if name in entry.hidden
        }
        spills = entry.argument_bytes > 0
        self._spilled = Packer(arguments, entry.argument_bytes) if spills else None
        self._pushed = Packer(hidden if spills else arguments | hidden, entry.push_bytes)
        self._push, self._range = device.vk.command(
            "CmdPushConstants", self._pipelines.layout, api.SHADER_STAGE_COMPUTE_BIT, 0, entry.push_bytes
        )

    def launch(self, geometry: Geometry, values: Sequence[Any]) -> Work:
        latest_geometry, latest_values, work = self._latest
        if geometry is not latest_geometry or values != latest_values:
            work = self._work(geometry, values)
            if not self.prints:
                self._latest = geometry, values, work
        return work

    def _work(self, geometry: Geometry, values: Sequence[Any]) -> Work:
        fields = [value.address if type(value) is Region else value or 0 for value in values]
        local_bytes = self._place_locals(fields) if self._local_alignments else 0
        key = (geometry, geometry.rank, local_bytes)
        bind, pieces = self._plans.get(key) or self._plan(*key)

        text = block = then = None
        if self.prints:
            text = self._uniforms.constants.holding(
                PRINTF_HEADER.pack(0, _PRINTF_BYTES), PRINTF_HEADER.size + _PRINTF_BYTES
            )
            then = partial(_print, self._program.translation.formats, text)
        calls = [self._barrier, bind]
        if self._spilled:
            show, block = self._uniforms.bound(self._pipelines.layout, self._spilled(fields))
            calls.append(show)
        fields.append(text and text.region.address)
        for dispatch, hidden in pieces:
            if self.entry.push_bytes:
                calls.append((self._push, (*self._range, self._pushed([*fields, *hidden]))))
            calls.append(dispatch)
        again = (self._barrier, calls[-1]) if len(pieces) == 1 else ()
        return Work(calls, (self._pipelines, self._program, block), then, again)

    def _plan(self, geometry: Geometry, rank: int, local_bytes: int) -> tuple[Call, list[_Piece]]:
        pipeline = self._pipelines.get(geometry.local_size or (), local_bytes)
        bind = self._device.vk.command("CmdBindPipeline", api.PIPELINE_BIND_POINT_COMPUTE, pipeline)
        if len(self._plans) >= _REMEMBERED_GRIDS:
            self._plans.clear()
        plan = self._plans[geometry, rank, local_bytes] = (bind, list(self._pieces(geometry)))
        return plan

    def _pieces(self, geometry: Geometry) -> Iterator[_Piece]:
        groups, _, offset = geometry
        whole = (self._program.data_address, geometry.rank, _TRIPLE.pack(*offset), _TRIPLE.pack(*groups))
        axes = [
            [(first, min(most, count - first)) for first in range(0, count, most)]
            for count, most in zip(groups, self._device.physical.max_groups, strict=True)
        ]
        for runs in product(*axes):
            first, counts = zip(*runs, strict=True)
            yield _Piece(self._device.vk.command("CmdDispatch", *counts), (*whole, _TRIPLE.pack(*first)))

    def _place_locals(self, fields: list[Any]) -> int:
        """Puts an offset in the place of each `Local`, and gives the bytes that they take together."""
        end = 0
        for index, alignment in self._local_alignments.items():
            start = end + -end % alignment
            fields[index], end = start, start + fields[index].nbytes
        excess = self.entry.local_memory + end - self._device.physical.limits.maxComputeSharedMemorySize
        if excess > 0:
            raise LaunchError(
                f"kernel '{self._name}' needs {excess} bytes of local memory more than the device has, "
                "once each argument is aligned; use smaller tiles"
            )
        return max(end, 1)  # No array may be empty.


def _print(formats: tuple[Format, ...], text: Lease) -> None:
    start = text.region.host
    used, room = PRINTF_HEADER.unpack(ctypes.string_at(start, PRINTF_HEADER.size))
    if used:
        sys.stdout.write(
            spirv.printed(formats, ctypes.string_at(start, PRINTF_HEADER.size + min(used, room)))
        )
        sys.stdout.flush()
