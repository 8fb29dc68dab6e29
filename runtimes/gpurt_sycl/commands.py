"""Work with its operands in the form that SYCL takes, so that it can be submitted any number of times."""

import sys
from collections.abc import Callable, Sequence
from ctypes import c_void_p
from typing import Self, TypeAlias

from gpurt_sycl.interface import Event, failure, library

Submit: TypeAlias = Callable[[c_void_p], Event]
"""Submits to a queue."""

_FILLS = {1: "DPCTLQueue_Memset", 2: "DPCTLQueue_Fill16", 4: "DPCTLQueue_Fill32", 8: "DPCTLQueue_Fill64"}


class Region(int):
    """A run of USM. It is its own address, so that ctypes takes it as a kernel's argument."""

    nbytes: int

    def __new__(cls, address: int, nbytes: int) -> Self:
        region = super().__new__(cls, address)
        region.nbytes = nbytes
        return region


def copy(target: int, source: int, nbytes: int) -> Submit:
    memcpy = library().DPCTLQueue_Memcpy
    return lambda queue: submitted(memcpy(queue, target, source, nbytes), "copying memory")


def fill(target: Region, pattern: bytes) -> Submit:
    function = getattr(library(), _FILLS[len(pattern)])
    value, count = int.from_bytes(pattern, sys.byteorder), target.nbytes // len(pattern)
    return lambda queue: submitted(function(queue, target, value, count), "filling a buffer")


def barrier(queue: c_void_p, after: Sequence[Event]) -> Event:
    events = (c_void_p * len(after))(*after)
    address = library().DPCTLQueue_SubmitBarrierForEvents(queue, events, len(after))
    return submitted(address, "ordering queues")


def submitted(address: int | None, doing: str) -> Event:
    if address is None:
        raise failure(doing)
    return Event(address)
