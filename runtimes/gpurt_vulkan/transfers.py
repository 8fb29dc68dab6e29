"""Blocking copies between the host and the device, through staging memory where the host can't reach."""

import ctypes
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

from gpurt.backend import Bytes
from gpurt_vulkan.commands import Commands
from gpurt_vulkan.device import Device
from gpurt_vulkan.memory import CACHED, MAPPED, Heap, Lease, Region
from gpurt_vulkan.streams import Stream

_PIECE_BYTES = 4 << 20
_END: Any = None


def staging_heap(device: Device) -> Heap:
    return Heap(device, 4 * _PIECE_BYTES, MAPPED | CACHED, MAPPED)


class Transfers:
    """The core has waited for the work before a transfer, so these have a stream of their own.

    The device copies one piece while the host copies another.
    """

    def __init__(self, device: Device, stream: Stream, commands: Commands, staging: Heap) -> None:
        self._device = device
        self._stream = stream
        self._commands = commands
        self._staging = staging

    def write(self, target: Region, host: Bytes) -> None:
        if target.host:
            ctypes.memmove(target.host, host.ctypes.data, target.nbytes)
            return
        try:
            for start, piece in self._pieces(target.nbytes):
                region = piece.region
                ctypes.memmove(region.host, host.ctypes.data + start, region.nbytes)
                self._stream.wait(self._start(target.part(start, region.nbytes), region, piece) - 1)
        finally:  # After Ctrl-C too, since the core may then reuse the memory.
            self._stream.finish()

    def read(self, source: Region, host: Bytes) -> None:
        if source.host:
            ctypes.memmove(host.ctypes.data, source.host, source.nbytes)
            return
        started = (
            (self._start(piece.region, source.part(start, piece.region.nbytes), piece), start, piece)
            for start, piece in self._pieces(source.nbytes)
        )
        try:
            for (number, start, piece), _ in pairwise(chain(started, [_END])):
                self._stream.wait(number)
                ctypes.memmove(host.ctypes.data + start, piece.region.host, piece.region.nbytes)
        finally:
            self._stream.finish()

    def _pieces(self, nbytes: int) -> Iterator[tuple[int, Lease]]:
        for start in range(0, nbytes, _PIECE_BYTES):
            yield start, self._staging.lease(min(_PIECE_BYTES, nbytes - start))

    def _start(self, target: Region, source: Region, piece: Lease) -> int:
        with self._device.lock:
            number = self._stream.add(self._commands.copy(target, source)._replace(held=piece))
            self._stream.flush()
            return number
