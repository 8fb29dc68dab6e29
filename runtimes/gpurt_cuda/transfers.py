"""Copies between the host and the device, through pinned memory.

The bus is several times as fast as one core's copy into or out of pinned memory. So a large transfer is cut
into slabs, and a few threads each move their share, while the bus moves the others'.
"""

import ctypes
import os
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from cuda.bindings import driver

from gpurt.backend import Bytes
from gpurt_cuda.context import Context
from gpurt_cuda.streams import Events

_SLAB_BYTES = 4 << 20
_MOST_THREADS = 4


class _Slab(NamedTuple):
    address: int
    array: Bytes


class Staging:
    def __init__(self, context: Context, events: Events) -> None:
        self._context = context
        self._events = events
        self._spare: list[_Slab] = []

    def write(self, stream: Any, address: int, host: Bytes) -> None:
        def move(slab: _Slab, start: int, part: Bytes) -> None:
            slab.array[: part.size] = part
            operands = address + start, slab.address, part.size
            self._run("copying to the device", driver.cuMemcpyHtoDAsync, operands, stream)

        self._in_slabs(host, move)

    def read(self, stream: Any, address: int, host: Bytes) -> None:
        def move(slab: _Slab, start: int, part: Bytes) -> None:
            operands = slab.address, address + start, part.size
            self._run("copying from the device", driver.cuMemcpyDtoHAsync, operands, stream)
            part[:] = slab.array[: part.size]

        self._in_slabs(host, move)

    def close(self) -> None:
        while self._spare:
            self._context.dispose(driver.cuMemFreeHost, self._spare.pop().address)

    def _run(self, doing: str, function: Any, operands: tuple[int, int, int], stream: Any) -> None:
        try:
            self._context.call(doing, function, *operands, stream)
        finally:  # Even after Ctrl-C, the slab may be used again only when the bus is done with it.
            event = self._events.record(stream)
            self._events.wait(event.handle)

    def _in_slabs(self, host: Bytes, move: Callable[[_Slab, int, Bytes], None]) -> None:
        starts = range(0, host.size, _SLAB_BYTES)
        unclaimed = iter(starts)
        failures: list[BaseException] = []

        def work() -> None:
            slab = None
            try:
                slab = self._slab()
                for start in unclaimed:
                    if not failures:
                        move(slab, start, host[start : start + _SLAB_BYTES])
            except BaseException as error:
                failures.append(error)
            if slab is not None:
                self._spare.append(slab)

        others = min(len(starts) // 2, _MOST_THREADS, os.cpu_count() or 1) - 1
        threads = [threading.Thread(target=work, name="gpurt transfer") for _ in range(others)]
        for thread in threads:
            thread.start()
        work()
        for thread in threads:
            thread.join()
        if failures:
            raise failures[0]

    def _slab(self) -> _Slab:
        try:
            return self._spare.pop()
        except IndexError:
            address = int(self._context.call("pinning memory", driver.cuMemHostAlloc, _SLAB_BYTES, 0))
            return _Slab(address, np.ctypeslib.as_array((ctypes.c_uint8 * _SLAB_BYTES).from_address(address)))
