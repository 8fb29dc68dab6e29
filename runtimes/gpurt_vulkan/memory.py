"""Hands out memory from a few large allocations, since a driver may allow as few as 4,096."""

import ctypes
from bisect import bisect
from contextlib import suppress
from ctypes import byref
from functools import partial
from itertools import product
from typing import NamedTuple

from gpurt import OutOfMemory
from gpurt.backend import ALIGNMENT
from gpurt_vulkan import api, structs
from gpurt_vulkan.device import Device

LOCAL = api.MEMORY_PROPERTY_DEVICE_LOCAL_BIT
MAPPED = api.MEMORY_PROPERTY_HOST_VISIBLE_BIT | api.MEMORY_PROPERTY_HOST_COHERENT_BIT
CACHED = api.MEMORY_PROPERTY_HOST_CACHED_BIT

_USAGE = (
    api.BUFFER_USAGE_TRANSFER_SRC_BIT
    | api.BUFFER_USAGE_TRANSFER_DST_BIT
    | api.BUFFER_USAGE_STORAGE_BUFFER_BIT
    | api.BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
)


class Region(NamedTuple):
    """Bytes as copies name them, as kernels do, and as the host does, or 0 if it can't reach them."""

    buffer: int
    offset: int
    nbytes: int
    address: int
    host: int

    def part(self, start: int, nbytes: int) -> "Region":
        host = self.host and self.host + start
        return Region(self.buffer, self.offset + start, nbytes, self.address + start, host)


class Slab:
    """One allocation of the driver's, under one buffer."""

    def __init__(self, device: Device, nbytes: int, wanted: int) -> None:
        vk, doing = device.vk, f"allocating {nbytes:,} bytes"
        size = nbytes + ALIGNMENT  # A buffer's address may have less alignment.
        usage = _USAGE | api.BUFFER_USAGE_UNIFORM_BUFFER_BIT * bool(wanted & MAPPED)
        buffer = device.create(self, "Buffer", size=size, usage=usage)
        needs = structs.MemoryRequirements()
        vk.GetBufferMemoryRequirements(device.handle, buffer, byref(needs))
        physical = device.physical
        types = (each for each in physical.memory_types(wanted) if needs.memoryTypeBits >> each & 1)
        if (index := next((each for each in types if physical.heap_size(each) >= needs.size), None)) is None:
            raise OutOfMemory(f"{doing}: the device has no memory so large; split the data")
        addressed = structs.MemoryAllocateFlagsInfo(flags=api.MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)
        info = structs.MemoryAllocateInfo(pNext=addressed, allocationSize=needs.size, memoryTypeIndex=index)
        memory = api.created(doing, vk.AllocateMemory, device.handle, byref(info), None)
        device.at_end(self, partial(vk.FreeMemory, device.handle, memory, None))
        device.check(vk.BindBufferMemory(device.handle, buffer, memory, 0), doing)
        host = api.created(doing, vk.MapMemory, device.handle, memory, 0, size, 0) if wanted & MAPPED else 0
        address = vk.GetBufferDeviceAddress(
            device.handle, byref(structs.BufferDeviceAddressInfo(buffer=buffer))
        )
        self.whole = Region(buffer, 0, size, address, host).part(-address % ALIGNMENT, nbytes)
        self.gaps = Gaps(nbytes)


class Gaps:
    """The free runs of a range, as starts and ends in order. Each change is one assignment, for Ctrl-C."""

    def __init__(self, nbytes: int) -> None:
        self._runs = [(0, nbytes)]
        self._nbytes = nbytes

    @property
    def all_free(self) -> bool:
        return self._runs == [(0, self._nbytes)]

    def take(self, nbytes: int) -> int | None:
        """The start of the first run that is long enough."""
        for index, (start, end) in enumerate(self._runs):
            if end - start >= nbytes:
                self._runs[index : index + 1] = [(start + nbytes, end)] if end - start > nbytes else []
                return start
        return None

    def give(self, start: int, nbytes: int) -> None:
        runs, end = self._runs, start + nbytes
        first = last = bisect(runs, (start, end))
        if first and runs[first - 1][1] == start:
            first -= 1
            start = runs[first][0]
        if last < len(runs) and runs[last][0] == end:
            end = runs[last][1]
            last += 1
        runs[first:last] = [(start, end)]


class Block(NamedTuple):
    slab: Slab
    start: int
    region: Region


class Lease:
    """Memory that goes back to its heap once this is dropped."""

    def __init__(self, slab: Slab, region: Region) -> None:
        self.slab, self.region = slab, region


class Heap:
    """Memory with the first of the `choices` of properties that the device has room in."""

    def __init__(self, device: Device, slab_bytes: int, *choices: int) -> None:
        self._device = device
        self._slab_bytes = slab_bytes + -slab_bytes % ALIGNMENT
        self._choices = choices
        self._slabs: list[Slab] = []

    def allocate(self, nbytes: int) -> Block:
        nbytes += -nbytes % ALIGNMENT
        with self._device.lock:
            self._device.sweep()
            if nbytes <= self._slab_bytes // 2:
                for slab in self._slabs:
                    if (start := slab.gaps.take(nbytes)) is not None:
                        return Block(slab, start, slab.whole.part(start, nbytes))
            slab = self._slab_for(nbytes)
            slab.gaps.take(nbytes)
            self._slabs.append(slab)
            return Block(slab, 0, slab.whole.part(0, nbytes))

    def release(self, block: Block) -> None:
        """The first shared slab stays, so that a loop does not allocate and free it at every turn."""
        slab = block.slab
        with self._device.lock:
            slab.gaps.give(block.start, block.region.nbytes)
            shared = (each for each in self._slabs if each.whole.nbytes == self._slab_bytes)
            if slab.gaps.all_free and slab is not next(shared, None):
                self._slabs.remove(slab)
                self._device.end(slab)

    def lease(self, nbytes: int) -> Lease:
        block = self.allocate(nbytes)
        lease = Lease(block.slab, block.region.part(0, nbytes))
        self._device.at_end(lease, partial(self.release, block))
        return lease

    def holding(self, contents: bytes, nbytes: int = 0) -> Lease:
        """Memory that starts with `contents`, from a heap that the host can reach."""
        lease = self.lease(max(nbytes, len(contents)))
        ctypes.memmove(lease.region.host, contents, len(contents))
        return lease

    def _slab_for(self, nbytes: int) -> Slab:
        """Where there is no room for a shared slab, there may still be for the request alone."""
        sizes = [self._slab_bytes, nbytes] if nbytes <= self._slab_bytes // 2 else [nbytes]
        *preferred, last = product(sizes, self._choices)
        for size, wanted in preferred:
            with suppress(OutOfMemory):
                return Slab(self._device, size, wanted)
        return Slab(self._device, *last)
