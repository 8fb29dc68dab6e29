"""Runs commands in order and in batches. A timeline semaphore counts those that have ended."""

import ctypes
import time
from collections import deque
from collections.abc import Mapping, Sequence
from ctypes import byref, c_uint32, c_uint64
from typing import NamedTuple

from gpurt_vulkan import api, structs
from gpurt_vulkan.api import Call
from gpurt_vulkan.commands import CommandBuffer, Work
from gpurt_vulkan.device import Device
from gpurt_vulkan.structs import array

# A submission costs as much as several launches. The first command after a wait goes alone, so that the
# device starts at once, and the batches then grow.
_GROWTH = 4
_LARGEST_BATCH = 64
_MOST_SPARE = 8  # Command buffers. A device that falls behind may have had thousands in use.

_SPIN_SECONDS = 2e-4  # A small copy ends sooner than a thread that waits in the driver wakes.
_WAIT_NANOSECONDS = 20_000_000  # Ctrl-C is seen between two of the driver's waits.
_RUNNING = "running queued work"


class _Batch(NamedTuple):
    last: int
    commands: CommandBuffer
    works: Sequence[Work]


class Stream:
    """Commands are numbered from 1. One thread at a time may add them, while any may ask about them."""

    def __init__(self, device: Device, queue: int, to_host: Call) -> None:
        self._device = device
        self._queue = queue
        self._ending = Work([to_host])
        timeline = structs.SemaphoreTypeCreateInfo(semaphoreType=api.SEMAPHORE_TYPE_TIMELINE)
        self._semaphore = device.create(self, "Semaphore", pNext=timeline)
        self._added = self._submitted = self._ended = 0
        self._pending: list[Work] = []
        self._running: deque[_Batch] = deque()
        self._spare: list[CommandBuffer] = []
        self._awaited: dict[int, int] = {}
        """The value that the next batch waits for, on each of other streams' semaphores."""
        self._recorded, self._signalled = array(c_uint64, 0), array(c_uint64, 0)
        self._usual_submission = self._submission({})
        self._batch_size = 1
        self._changing = False
        """The collector may run a program's destructor in the middle of a change, and that may poll."""

    def add(self, work: Work) -> int:
        self._added += 1
        self._pending.append(work)
        if len(self._pending) >= self._batch_size:
            self._batch_size = min(self._batch_size * _GROWTH, _LARGEST_BATCH)
            self.flush()
            self._device.sweep()
        return self._added

    def follow(self, other: "Stream", number: int) -> None:
        """Makes later commands wait for one of another stream's.

        That is submitted first, so that streams can share a queue of the driver's.
        """
        if other is not self and number > other._ended:
            with self._device.lock:
                other.flush()
                self.flush()
                self._awaited[other._semaphore] = max(number, self._awaited.get(other._semaphore, 0))

    def has_ended(self, number: int) -> bool:
        if number > self._ended:
            self.flush(poll=True, up_to=number)
        return number <= self._ended

    def wait(self, number: int) -> None:
        device, patience = self._device, time.perf_counter() + _SPIN_SECONDS
        while not self.has_ended(number):
            if time.perf_counter() < patience:
                continue
            info = structs.SemaphoreWaitInfo(
                semaphoreCount=1,
                pSemaphores=array(c_uint64, self._semaphore),
                pValues=array(c_uint64, number),
            )
            device.check(device.vk.WaitSemaphores(device.handle, byref(info), _WAIT_NANOSECONDS), _RUNNING)

    def finish(self) -> None:
        self.wait(self._added)

    def flush(self, *, poll: bool = False, up_to: int | None = None) -> None:
        with self._device.lock:
            if self._changing or self._device.closed:
                return
            try:
                self._changing = True
                if self._pending and (up_to is None or up_to > self._submitted):
                    self._submit(self._pending[:])
                if poll or not self._spare:
                    self._retire()
                if poll and self._ended == self._added:
                    self._batch_size = 1
            finally:
                self._changing = False

    def _submit(self, works: Sequence[Work]) -> None:
        device, count = self._device, len(works)
        commands = self._spare.pop() if self._spare else CommandBuffer(device)
        commands.record([*works, self._ending])
        batch = _Batch(self._submitted + count, commands, works)
        self._signalled[0], self._recorded[0] = batch.last, commands.handles[0]
        submit = device.vk.QueueSubmit
        submission = self._submission(self._awaited) if self._awaited else self._usual_submission
        # Python delivers Ctrl-C only around calls, so the books and the driver can't come to differ here.
        del self._pending[:count]
        self._running += [batch]
        self._submitted, self._awaited = batch.last, {}
        if submit(self._queue, 1, submission, None):
            device.check(api.ERROR_DEVICE_LOST, _RUNNING)  # Whatever the cause, this work will never end.

    def _submission(self, awaited: Mapping[int, int]) -> object:
        """Of whatever `_recorded` and `_signalled` hold when it is used."""
        values = structs.TimelineSemaphoreSubmitInfo(
            waitSemaphoreValueCount=len(awaited),
            pWaitSemaphoreValues=array(c_uint64, *awaited.values()),
            signalSemaphoreValueCount=1,
            pSignalSemaphoreValues=self._signalled,
        )
        info = structs.SubmitInfo(
            pNext=values,
            waitSemaphoreCount=len(awaited),
            pWaitSemaphores=array(c_uint64, *awaited),
            pWaitDstStageMask=array(c_uint32, *[api.PIPELINE_STAGE_ALL_COMMANDS_BIT] * len(awaited)),
            commandBufferCount=1,
            pCommandBuffers=self._recorded,
            signalSemaphoreCount=1,
            pSignalSemaphores=array(c_uint64, self._semaphore),
        )
        return byref(info)

    def _retire(self) -> None:
        device, value = self._device, ctypes.c_uint64()
        device.check(
            device.vk.GetSemaphoreCounterValue(device.handle, self._semaphore, byref(value)), _RUNNING
        )
        if value.value > self._submitted:  # A driver may end all waits so, once the device is lost.
            device.check(api.ERROR_DEVICE_LOST, _RUNNING)
        while self._running and self._running[0].last <= value.value:
            batch = self._running.popleft()
            if len(self._spare) < _MOST_SPARE:
                self._spare.append(batch.commands)
            else:
                device.end(batch.commands)
            for work in batch.works:
                if work.then:
                    work.then()
        self._ended = value.value
