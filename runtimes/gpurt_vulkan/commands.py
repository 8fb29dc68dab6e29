"""Commands as values, which are recorded into a command buffer only when that is about to be submitted."""

import ctypes
from collections.abc import Callable, Iterable, Sequence
from ctypes import byref
from typing import NamedTuple

from gpurt_vulkan import api, structs
from gpurt_vulkan.api import Call
from gpurt_vulkan.device import Device
from gpurt_vulkan.memory import Heap, Region

_STAGES = api.PIPELINE_STAGE_COMPUTE_SHADER_BIT | api.PIPELINE_STAGE_TRANSFER_BIT
_WRITES = api.ACCESS_SHADER_WRITE_BIT | api.ACCESS_TRANSFER_WRITE_BIT
_READS = api.ACCESS_SHADER_READ_BIT | api.ACCESS_TRANSFER_READ_BIT
_WORD = 4
_SEED_BYTES = 4096


class Work(NamedTuple):
    """One command. `held` lives until it has ended, and `then` is called once it is seen to have."""

    calls: Sequence[Call] = ()
    held: object = None
    then: Callable[[], None] | None = None
    again: Sequence[Call] = ()
    """Fewer calls that will do where it follows itself, if there are such."""


class Commands:
    """Makes copies and fills. Kernels reach memory by address, so a barrier covers all of it."""

    def __init__(self, device: Device, constants: Heap) -> None:
        self._vk = device.vk
        self._constants = constants
        self.barrier = self._barrier(_STAGES, _READS | _WRITES)
        self.to_host = self._barrier(
            api.PIPELINE_STAGE_HOST_BIT, api.ACCESS_HOST_READ_BIT | api.ACCESS_HOST_WRITE_BIT
        )

    def copy(self, target: Region, source: Region) -> Work:
        return Work([self.barrier, self._copy(target, source)])

    def fill(self, target: Region, pattern: bytes) -> Work:
        """Vulkan fills only whole words, with one word. The rest is copied from a seed."""
        word = (pattern * _WORD)[:_WORD]
        if pattern != (word * 2)[: len(pattern)]:
            return self._fill_by_doubling(target, pattern)
        head = min(-target.offset % _WORD, target.nbytes)
        tail = (target.nbytes - head) % _WORD
        calls, seed = [self.barrier], None
        if body := target.nbytes - head - tail:
            value = ctypes.c_uint32.from_buffer_copy(word)
            calls.append(self._vk.command("CmdFillBuffer", target.buffer, target.offset + head, body, value))
        if head or tail:
            seed = self._constants.holding(word)
            edges = target.part(0, head), target.part(head + body, tail)
            calls += [self._copy(edge, seed.region) for edge in edges if edge.nbytes]
        return Work(calls, seed)

    def _fill_by_doubling(self, target: Region, pattern: bytes) -> Work:
        filled = min(target.nbytes, _SEED_BYTES)
        seed = self._constants.holding(pattern * (filled // len(pattern)))
        calls = [self.barrier, self._copy(target.part(0, filled), seed.region)]
        while more := min(filled, target.nbytes - filled):
            calls += [self.barrier, self._copy(target.part(filled, more), target)]
            filled += more
        return Work(calls, seed)

    def _copy(self, target: Region, source: Region) -> Call:
        run = structs.BufferCopy(srcOffset=source.offset, dstOffset=target.offset, size=target.nbytes)
        return self._vk.command("CmdCopyBuffer", source.buffer, target.buffer, 1, byref(run))

    def _barrier(self, stages: int, accesses: int) -> Call:
        barrier = structs.MemoryBarrier(srcAccessMask=_WRITES, dstAccessMask=accesses)
        return self._vk.command("CmdPipelineBarrier", _STAGES, stages, 0, 1, byref(barrier), 0, None, 0, None)


class CommandBuffer:
    """A primary one is submitted once for each recording. A secondary one is a graph, which others run."""

    def __init__(self, device: Device, *, secondary: bool = False) -> None:
        self._device = device
        level = api.COMMAND_BUFFER_LEVEL_SECONDARY if secondary else api.COMMAND_BUFFER_LEVEL_PRIMARY
        self.handles = structs.array(ctypes.c_uint64, device.command_buffer(self, level))
        self._beginning = structs.CommandBufferBeginInfo(
            flags=api.COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT
            if secondary
            else api.COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT,
            pInheritanceInfo=structs.CommandBufferInheritanceInfo() if secondary else None,
        )

    def record(self, works: Iterable[Work]) -> None:
        device, handle = self._device, ctypes.c_void_p.from_param(self.handles[0])
        with device.lock:
            device.check(device.vk.BeginCommandBuffer(handle, byref(self._beginning)), "recording commands")
            before = None
            for work in works:
                for function, arguments in (work is before and work.again) or work.calls:
                    function(handle, *arguments)
                before = work
            device.check(device.vk.EndCommandBuffer(handle), "recording commands")


def graph(device: Device, works: Sequence[Work]) -> Work:
    """All of `works` as one command, recorded once."""
    recorded = CommandBuffer(device, secondary=True)
    recorded.record(works)
    return Work([device.vk.command("CmdExecuteCommands", 1, recorded.handles)], (recorded, works))
