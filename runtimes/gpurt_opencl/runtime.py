"""The primitives, on one OpenCL device."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyopencl as cl
from pyopencl import _cl

from gpurt import DeviceInfo, Runtime, RuntimeUnavailable
from gpurt.backend import Bytes, Command, Compiled, Handle, LoadedKernel, Missing
from gpurt.grid import Geometry
from gpurt.signature import Signature
from gpurt.snapshot import Snapshot
from gpurt_opencl import graph, intel
from gpurt_opencl.compiler import Built, Compiler
from gpurt_opencl.devices import discover
from gpurt_opencl.errors import code_of, failure, translated
from gpurt_opencl.kernel import Launcher
from gpurt_opencl.memory import BufferMemory, SharedMemory


class OpenCLRuntime(Runtime):
    interface_version = 1
    priority = 10

    def __init__(self, device: DeviceInfo, *, profile: bool = False, svm: bool = True) -> None:
        """`svm=False` uses buffer objects, as a device without shared virtual memory must."""
        self._device = discover()[0][device]
        try:
            self._context = cl.Context([self._device])
        except cl.Error as error:
            raise RuntimeUnavailable(f"{device.name} can't be opened ({error}); check its driver") from None
        if not svm:
            device = replace(device, features=device.features - {"offset_views"})
        self._memory = (SharedMemory if "offset_views" in device.features else BufferMemory)(self._context)
        self._compiler = Compiler(self._context, self._device)
        self._borrows_waiter = intel.drives_cpu(self._device)
        self._queue_properties: Any = cl.command_queue_properties.PROFILING_ENABLE if profile else 0
        super().__init__(device, profile=profile)

    @classmethod
    def _list_devices(cls) -> Sequence[DeviceInfo | Missing]:
        devices, missing = discover()
        return [*devices, *missing]

    def _create_queue(self) -> cl.CommandQueue:
        with translated("making a queue"):
            return cl.CommandQueue(self._context, self._device, self._queue_properties)

    def _allocate(self, nbytes: int) -> Handle:
        with translated(f"allocating {nbytes:,} bytes"):
            return self._memory.allocate(nbytes)

    def _release(self, memory: Handle) -> None:
        with translated("freeing memory"):
            memory.release()

    def _region(self, memory: Handle, offset: int, nbytes: int) -> Handle:
        return self._memory.region(memory, offset, nbytes)

    def _write(self, queue: cl.CommandQueue, target: Handle, host: Bytes) -> None:
        with translated("copying to the device"):
            self._memory.write(queue, target, host)

    def _read(self, queue: cl.CommandQueue, source: Handle, host: Bytes) -> None:
        with translated("copying from the device"):
            self._memory.read(queue, source, host)

    def _copy(self, queue: cl.CommandQueue, target: Handle, source: Handle) -> cl.Event:
        with translated("copying a buffer"):
            return self._memory.copy(queue, target, source)

    def _fill(self, queue: cl.CommandQueue, target: Handle, pattern: bytes) -> cl.Event:
        with translated("filling a buffer"):
            return self._memory.fill(queue, target, pattern)

    def _compiler_identity(self) -> str | None:
        return self._compiler.identity()

    def _compile(self, snapshot: Snapshot) -> Compiled:
        with translated(f"building {snapshot.source.name}"):
            return self._compiler.compile(snapshot)

    def _load(self, snapshot: Snapshot, artifact: bytes) -> Compiled | None:
        return self._compiler.load(snapshot, artifact)

    def _kernel(self, program: Built, signature: Signature) -> LoadedKernel:
        with translated(f"loading kernel '{signature.name}'"):
            launcher = Launcher(program.program, signature, self._memory)
            ask = launcher.native.get_work_group_info
            most_items = ask(cl.kernel_work_group_info.WORK_GROUP_SIZE, self._device)
            local_bytes = ask(cl.kernel_work_group_info.LOCAL_MEM_SIZE, self._device)
        if usage := program.usage.get(signature.name):
            most_items = usage.max_work_group_size
            if all(parameter.address_space != "local" for parameter in signature.parameters):
                local_bytes = usage.local_memory
        return LoadedKernel(launcher, most_items, local_bytes)

    def _launch(
        self, queue: cl.CommandQueue, kernel: Launcher, geometry: Geometry, values: Sequence[Any]
    ) -> Handle:
        return kernel.launch(queue, geometry, values)

    def _prepare(self, commands: Sequence[Command]) -> graph.Steps:
        return graph.prepare(commands, self._memory)

    def _replay(self, queue: cl.CommandQueue, prepared: graph.Steps) -> tuple[cl.Event, cl.Event]:
        return graph.replay(queue, prepared)

    def _mark(self, queue: cl.CommandQueue, after: Sequence[cl.Event]) -> cl.Event:
        with translated("ordering queues"):
            for event in after:  # A queue may wait only for work that another has flushed.
                event.command_queue.flush()
            return _cl._enqueue_marker_with_wait_list(queue, after)

    def _done(self, event: cl.Event) -> bool:
        try:
            status: int = event.command_execution_status
            if status == cl.command_execution_status.QUEUED:
                event.command_queue.flush()
        except cl.Error as error:
            status = code_of(error)
        if status < 0:
            raise failure(status, "running queued work")
        done = status == cl.command_execution_status.COMPLETE
        if self._borrows_waiter and not done:
            intel.lend_thread(event)
        return done

    def _elapsed(self, first: cl.Event, last: cl.Event) -> float:
        with translated("timing an event"):
            start: Any = first.get_profiling_info(cl.profiling_info.START)
            end: Any = last.get_profiling_info(cl.profiling_info.END)
        return max(int(end - start), 0) * 1e-9
