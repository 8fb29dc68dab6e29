"""Copies between the host and the device, through pinned memory.

The bus is several times as fast as one core's copy into or out of pinned memory. So a large transfer is cut
into slabs, and a few threads each move their share, while the bus moves the others'.
"""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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

        def work(busy: threading.Lock) -> None:
            with busy:
                try:
                    for start in unclaimed:
                        if not failures:
                            with self._slab() as slab:
                                move(slab, start, host[start : start + _SLAB_BYTES])
                except BaseException as error:
                    failures.append(error)

        count = min(len(starts) // 2, _MOST_THREADS, os.cpu_count() or 1) - 1
        others = [threading.Lock() for _ in range(count)]
        try:
            with suppress(RuntimeError):  # Python starts no thread once it is exiting.
                for busy in others:
                    threading.Thread(target=work, args=(busy,), name="gpurt transfer").start()
            work(threading.Lock())
            _wait_until_free(others)
        except BaseException as error:  # Even after Ctrl-C, no thread may go on with the caller's memory.
            failures.insert(0, error)
            _wait_until_free(others)
        if failures:
            raise failures[0]

    @contextmanager
    def _slab(self) -> Iterator[_Slab]:
        try:
            slab = self._spare.pop()
        except IndexError:
            address = int(self._context.call("pinning memory", driver.cuMemHostAlloc, _SLAB_BYTES, 0))
            slab = _Slab(address, np.ctypeslib.as_array((ctypes.c_uint8 * _SLAB_BYTES).from_address(address)))
        try:
            yield slab
        finally:
            self._spare.append(slab)


def _wait_until_free(locks: list[threading.Lock]) -> None:
    """Unlike `Thread.join`, this can be done again after Ctrl-C."""
    for lock in locks:
        with lock:
            pass
