"""Lays out a kernel's arguments and ranges for an ND-range launch."""

import ctypes
import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from gpurt.grid import Geometry, padded
from gpurt.signature import Parameter, Signature
from gpurt_sycl import placement
from gpurt_sycl.commands import Submit
from gpurt_sycl.interface import ArgumentKind, Event, NativeKernel, RawArgument, failure, library
from gpurt_sycl.program import Program

_Ranges: TypeAlias = tuple[bytes, bytes, int]
"""The global range, the local range and their rank."""

_RANGE = struct.Struct("3N")
_LOCAL_ACCESSOR = struct.Struct("Ni3N")  # `MDLocalAccessor`: the rank, the element's kind and a range.
_WORDS = {1: ArgumentKind.UINT8, 2: ArgumentKind.UINT16, 4: ArgumentKind.UINT32, 8: ArgumentKind.UINT64}


class Launcher:
    def __init__(self, program: Program, signature: Signature) -> None:
        self._program = program
        self._signature = signature
        self._always_placed = program.has_state
        self._plain = program.kernel(signature)
        self._submit_nd_range = library().DPCTLQueue_SubmitNDRange
        kinds = [_kind(parameter) for parameter in signature.parameters]
        self._kinds = struct.pack(f"{len(kinds)}i", *kinds)
        self._wrapped = [(i, _WRAPPERS[kind]) for i, kind in enumerate(kinds) if kind in _WRAPPERS]
        # An element takes an address, None, or `bytes`, to which it then points: just what `values` holds.
        self._array = ctypes.c_char_p * len(kinds)

    @property
    def max_work_group_size(self) -> int:
        return int(library().DPCTLKernel_GetWorkGroupSize(self._plain))

    def bound(self, geometry: Geometry, values: Sequence[Any]) -> Submit:
        if self._wrapped:
            values = list(values)
            for index, wrap in self._wrapped:
                values[index] = wrap(values[index])
        arguments: Any = self._array(*values)
        arguments.values = values  # Of raw arguments it has only the addresses.
        ranges = _ranges(geometry)
        if ranges is None or self._always_placed:
            return functools.partial(self._submit_placed, self._placed, arguments, geometry)
        return functools.partial(self._submit, self._plain, arguments, ranges)

    def _submit(self, kernel: NativeKernel, arguments: Any, ranges: _Ranges, queue: int) -> Event:
        event = self._submit_nd_range(kernel, queue, arguments, self._kinds, len(arguments), *ranges, None, 0)
        if event is None:
            raise failure(f"launching kernel '{self._signature.name}'")
        return Event(event)

    def _submit_placed(self, kernel: NativeKernel, arguments: Any, geometry: Geometry, queue: int) -> Event:
        return self._program.placement.launch(
            queue, geometry, lambda piece: self._submit(kernel, arguments, _packed(piece), queue)
        )

    @functools.cached_property
    def _placed(self) -> NativeKernel:
        return self._program.kernel(self._signature, placed=True)


def _kind(parameter: Parameter) -> ArgumentKind:
    if parameter.address_space == "private":
        return _WORDS.get(parameter.layout.size, ArgumentKind.RAW) if parameter.layout else ArgumentKind.RAW
    return ArgumentKind.LOCAL_ACCESSOR if parameter.address_space == "local" else ArgumentKind.POINTER


_WRAPPERS: dict[ArgumentKind, Callable[[Any], object]] = {
    ArgumentKind.RAW: lambda value: RawArgument(library().DPCTLRawKernelArg_Create(value, len(value))),
    ArgumentKind.LOCAL_ACCESSOR: lambda local: _LOCAL_ACCESSOR.pack(
        1, ArgumentKind.UINT8, max(local.nbytes, 1), 1, 1
    ),
}


@functools.lru_cache(maxsize=1024)
def _ranges(geometry: Geometry) -> _Ranges | None:
    """None for a grid that SYCL can't take as it is."""
    return None if placement.needed(geometry) else _packed(geometry)


def _packed(geometry: Geometry) -> _Ranges:
    size, local_size, _ = geometry
    return _RANGE.pack(*padded(size, 1)), _RANGE.pack(*padded(local_size or (), 1)), len(size)
