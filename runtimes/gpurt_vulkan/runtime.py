"""The primitives, on one Vulkan device."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any, NamedTuple

from gpurt import DeviceInfo, Runtime, UnsupportedError
from gpurt.backend import (
    Bytes,
    Command,
    Compiled,
    Geometry,
    LoadedKernel,
    Missing,
    Signature,
    Snapshot,
    Source,
)
from gpurt.backend.device import DeviceKind
from gpurt.clc import spirv
from gpurt.clc.spirv.interface import Translation
from gpurt_vulkan import api, program
from gpurt_vulkan.clock import Clock, Stamps
from gpurt_vulkan.commands import Commands, Work, graph
from gpurt_vulkan.device import Device
from gpurt_vulkan.devices import discover, foreseen_kinds
from gpurt_vulkan.kernel import Kernel
from gpurt_vulkan.memory import CACHED, LOCAL, MAPPED, Block, Heap, Region
from gpurt_vulkan.pipelines import Disk
from gpurt_vulkan.program import Program
from gpurt_vulkan.streams import Stream
from gpurt_vulkan.transfers import Transfers, staging_heap
from gpurt_vulkan.uniforms import Uniforms

_STREAMS = 7
_SLABS = 512  # With what is too large to share one, at most 1,536 allocations fill the device.
_LEAST_SLAB_BYTES = 16 << 20
_CONSTANTS_SLAB_BYTES = 8 << 20


@dataclass(slots=True)
class Queue:
    stream: Stream
    transfers: Transfers
    timed: bool


class Event(NamedTuple):
    stream: Stream
    number: int
    stamps: Stamps | None


class VulkanRuntime(Runtime):
    interface_version = 1
    takes_all_hints = True
    priority = -10
    last_resort = True
    convention = "vulkan"

    def __init__(self, device: DeviceInfo, *, profile: bool = False) -> None:
        self._physical = physical = discover()[0][device]
        if profile and not physical.family.timestampValidBits:
            raise UnsupportedError(f"{device.name} has no timestamps; open it without profile=True")
        self._profile, self._largest_group = profile, device.max_work_group_size
        self._logical = logical = Device(physical)
        unified = physical.properties["deviceType"] != api.PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
        choices = (
            (LOCAL | MAPPED | CACHED, LOCAL) if unified and "mapping" not in physical.without else (LOCAL,)
        )
        self._heap = Heap(logical, max(device.global_memory // _SLABS, _LEAST_SLAB_BYTES), *choices)
        constants = Heap(logical, _CONSTANTS_SLAB_BYTES, LOCAL | MAPPED, MAPPED)
        self._commands = commands = Commands(logical, constants)
        self._uniforms = Uniforms(logical, constants)
        self._clock = Clock(logical)
        staging = staging_heap(logical)

        def stream(queue: int) -> Stream:
            return Stream(logical, queue, commands.to_host)

        def transfers(queue: int) -> Transfers:
            return Transfers(logical, stream(queue), commands, staging)

        *working, last = logical.queues
        self._loading = transfers(last)  # Loading a program must not wait for a kernel.
        # A queue's transfers go to the same queue of the driver's as its work: changing queues is slow.
        turns = islice(cycle(working or [last]), _STREAMS)
        self._turns = cycle([(stream(each), transfers(each)) for each in turns])
        super().__init__(device, profile=profile)

    @classmethod
    def _list_devices(cls) -> Sequence[DeviceInfo | Missing]:
        devices, missing = discover()
        return [*devices, *missing]

    @classmethod
    def _foreseen_kinds(cls) -> Sequence[DeviceKind]:
        return foreseen_kinds()

    def _create_queue(self) -> Queue:
        return Queue(*next(self._turns), self._profile)

    def _timed_queue(self, queue: Queue, timed: bool) -> Queue:
        if not self._physical.family.timestampValidBits:
            raise NotImplementedError
        queue.timed = timed
        return queue

    def _allocate(self, nbytes: int) -> Block:
        return self._heap.allocate(nbytes)

    def _release(self, memory: Block) -> None:
        self._heap.release(memory)

    def _region(self, memory: Block, offset: int, nbytes: int) -> Region:
        return memory.region.part(offset, nbytes)

    def _write(self, queue: Queue, target: Region, host: Bytes) -> None:
        queue.transfers.write(target, host)

    def _read(self, queue: Queue, source: Region, host: Bytes) -> None:
        queue.transfers.read(source, host)

    def _copy(self, queue: Queue, target: Region, source: Region) -> Event:
        return self._enqueue(queue, self._commands.copy(target, source))

    def _fill(self, queue: Queue, target: Region, pattern: bytes) -> Event:
        return self._enqueue(queue, self._commands.fill(target, pattern))

    def _compiler_identity(self) -> str:
        return program.compiler_identity(self._physical.features)

    def _detached_compiler(self) -> Callable[[Source], bytes]:
        return functools.partial(program.artifact_of, self._physical.features)

    def _compile(self, snapshot: Snapshot) -> Compiled:
        translation = spirv.translate(snapshot.source, self._physical.features)
        return self._loaded(translation, program.saved(translation))

    def _load(self, snapshot: Snapshot, artifact: bytes) -> Compiled:
        return self._loaded(program.loaded(artifact), None)

    def _loaded(self, translation: Translation, artifact: bytes | None) -> Compiled:
        handle = Program(translation, self._heap, self._loading)
        return Compiled(handle, translation.signatures, artifact, translation.log)

    def _kernel(self, program: Program, signature: Signature) -> LoadedKernel:
        self._logical.sweep()
        disk = Disk(self._stored, self._store)
        kernel = Kernel(self._logical, disk, self._uniforms, self._commands.barrier, program, signature)
        return LoadedKernel(kernel, self._largest_group, kernel.entry.local_memory)

    def _launch(self, queue: Queue, kernel: Kernel, geometry: Geometry, values: Sequence[Any]) -> Event:
        return self._enqueue(queue, kernel.launch(geometry, values))

    def _mark(self, queue: Queue, after: Sequence[Event]) -> Event:
        for earlier in after:
            queue.stream.follow(earlier.stream, earlier.number)
        event = self._enqueue(queue, Work())
        if not after:  # A program marks what it means to wait for, which later commands must not hold up.
            queue.stream.flush()
        return event

    def _done(self, event: Event) -> bool:
        return self._logical.closed or event.stream.has_ended(event.number)

    def _elapsed(self, first: Event, last: Event) -> float:
        return self._clock.seconds(first.stamps, last.stamps) if first.stamps and last.stamps else 0.0

    def _prepare(self, commands: Sequence[Command]) -> Work | None:
        """Each launch that prints needs a fresh buffer, so the core replays such a graph itself."""
        if any(kind == "launch" and operands[0].prints for kind, operands in commands):
            return None
        makers: dict[str, Callable[..., Work]] = {
            "launch": Kernel.launch,
            "copy": self._commands.copy,
            "fill": self._commands.fill,
        }
        return graph(self._logical, [makers[kind](*operands) for kind, operands in commands])

    def _replay(self, queue: Queue, prepared: Work) -> tuple[Event, Event]:
        event = self._enqueue(queue, prepared)
        queue.stream.flush()
        return event, event

    def _close(self) -> None:
        self._logical.close()

    def _enqueue(self, queue: Queue, work: Work) -> Event:
        stamps = None
        if queue.timed:
            work, stamps = self._clock.timed(work)
        return Event(queue.stream, queue.stream.add(work), stamps)
