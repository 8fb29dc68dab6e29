"""The primitives, on one CUDA device."""

import ctypes
import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cuda.bindings import driver

from gpurt import DeviceError, DeviceInfo, Runtime
from gpurt.backend import Bytes, Command, Compiled, LoadedKernel, Missing
from gpurt.backend.signature import Signature
from gpurt.backend.snapshot import Snapshot
from gpurt.backend.source import Source
from gpurt.grid import Geometry
from gpurt_cuda import graph, memory
from gpurt_cuda.binary import Binary, compiler_identity
from gpurt_cuda.context import primary_context
from gpurt_cuda.devices import discover
from gpurt_cuda.handles import Handles, Owned
from gpurt_cuda.kernel import Launcher
from gpurt_cuda.memory import Region
from gpurt_cuda.streams import Events, LazyEvent, Stream
from gpurt_cuda.transfers import Staging

_DLPACK_CUDA = 2


class _Program(NamedTuple):
    module: Owned
    binary: Binary


def _artifact(architecture: int, source: Source) -> bytes:
    return Binary.compiled(source, architecture).saved()


class CudaRuntime(Runtime):
    interface_version = 1
    takes_all_hints = True
    priority = 20
    convention = "cuda"

    def __init__(self, device: DeviceInfo, *, profile: bool = False) -> None:
        self._card = discover()[0][device]
        self._context = context = primary_context(self._card.ordinal)
        self._events = Events(context)
        self._profile = profile
        self._staging = Staging(context, self._events)
        self._streams = Handles(context, driver.cuStreamDestroy)
        self._modules = Handles(context, driver.cuModuleUnload)
        self._graphs = Handles(context, driver.cuGraphExecDestroy)
        self._capturing = self._create_queue()
        self._prints = self._closed = False
        super().__init__(device, profile=profile)

    @classmethod
    def _list_devices(cls) -> Sequence[DeviceInfo | Missing]:
        devices, missing = discover()
        return [*devices, *missing]

    def _create_queue(self) -> Stream:
        self._streams.sweep()
        return Stream(self._context, self._streams, self._events, timed=self._profile)

    def _timed_queue(self, queue: Stream, timed: bool) -> Stream:
        queue.timed = timed
        return queue

    def _allocate(self, nbytes: int) -> int:
        return int(self._context.call(f"allocating {nbytes:,} bytes", driver.cuMemAlloc, nbytes))

    def _release(self, memory: int) -> None:
        self._context.dispose(driver.cuMemFree, memory)

    def _region(self, address: int, offset: int, nbytes: int) -> Region:
        return memory.region(address + offset, nbytes)

    def _write(self, queue: Stream, target: Region, host: Bytes) -> None:
        self._staging.write(queue.handle, target, host)

    def _read(self, queue: Stream, source: Region, host: Bytes) -> None:
        self._staging.read(queue.handle, source, host)

    def _copy(self, queue: Stream, target: Region, source: Region) -> LazyEvent:
        lazy = queue.begin()
        memory.copy(self._context, queue.handle, target, source)
        return queue.finish(lazy)

    def _fill(self, queue: Stream, target: Region, pattern: bytes) -> LazyEvent:
        lazy = queue.begin()
        memory.fill(self._context, queue.handle, target, pattern)
        return queue.finish(lazy)

    def _compiler_identity(self) -> str:
        return compiler_identity(self._card.architecture)

    def _detached_compiler(self) -> Callable[[Source], bytes]:
        return functools.partial(_artifact, self._card.architecture)

    def _compile(self, snapshot: Snapshot) -> Compiled:
        binary = Binary.compiled(snapshot.source, self._card.architecture)
        return self._loaded(snapshot, binary, binary.saved())

    def _load(self, snapshot: Snapshot, artifact: bytes) -> Compiled:
        return self._loaded(snapshot, Binary.loaded(artifact), None)

    def _loaded(self, snapshot: Snapshot, binary: Binary, artifact: bytes | None) -> Compiled:
        # A module may be unloaded only while none of its kernels runs, and a dropped one gets no more.
        if (dropped := self._modules.dropped) and not self._outstanding():
            self._modules.sweep(dropped)
        module = self._context.call(f"loading {snapshot.source.name}", driver.cuModuleLoadData, binary.image)
        self._prints |= b"vprintf" in binary.image
        signatures = {name: entry.signature for name, entry in binary.entries.items()}
        return Compiled(_Program(self._modules.own(module), binary), signatures, artifact, binary.log)

    def _kernel(self, program: _Program, signature: Signature) -> LoadedKernel:
        entry = program.binary.entries[signature.name]
        launcher = Launcher(self._context, self._card, program.module, entry, self.device.local_memory)
        return LoadedKernel(launcher, launcher.max_work_group_size, launcher.local_memory)

    def _launch(
        self, queue: Stream, kernel: Launcher, geometry: Geometry, values: Sequence[Any]
    ) -> LazyEvent:
        lazy = queue.begin()
        kernel.launch(queue.handle, geometry, values)
        return queue.finish(lazy)

    def _mark(self, queue: Stream, after: Sequence[LazyEvent]) -> LazyEvent:
        lazy = queue.begin()
        for earlier in after:
            self._events.order(queue.handle, self._events.end_of(earlier))
        return queue.finish(lazy)

    def _keep(self, event: LazyEvent) -> None:
        self._events.end_of(event)

    def _done(self, event: LazyEvent) -> bool:
        if self._closed:
            return True
        done = self._events.has_ended(event)
        if done and self._prints:  # What kernels print appears at a wait, and not at a query.
            self._events.wait(self._events.end_of(event))
            if os.name == "posix":
                ctypes.CDLL(None).fflush(None)
        return done

    def _elapsed(self, first: LazyEvent, last: LazyEvent) -> float:
        return self._events.seconds(first, last)

    def _prepare(self, commands: Sequence[Command]) -> Owned:
        self._graphs.sweep()
        return self._graphs.own(graph.instantiated(self._context, self._capturing.handle, commands))

    def _replay(self, queue: Stream, prepared: Owned) -> tuple[LazyEvent, LazyEvent]:
        lazy = queue.begin()
        self._context.call("replaying a graph", driver.cuGraphLaunch, prepared.handle, queue.handle)
        return queue.finish(lazy), lazy

    def _dlpack_device(self) -> tuple[int, int]:
        return _DLPACK_CUDA, self._card.ordinal

    def _address(self, region: Region) -> int:
        return int(region)

    def _borrow(self, address: int, nbytes: int) -> int:
        return address

    def _stream(self, queue: Stream) -> int:
        return int(queue.handle)

    def _hand_over(self, source: int, target: int) -> None:
        self._events.hand_over(source, target)

    def _mark_others(self) -> LazyEvent | None:
        lazy = self._capturing.begin()
        try:
            lazy.end = self._events.record_context()
        except DeviceError:
            if self._context.poisoned:
                return None
            raise
        return lazy

    def _close(self) -> None:
        self._closed = True
        for owner in (self._graphs, self._modules, self._staging, self._events, self._streams):
            owner.close()
