"""The reference runtime's primitives. All work is done by the time a primitive returns."""

import threading
import time
import warnings
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress as ignoring
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from gpurt import clc
from gpurt.backend import HOST, Bytes, Compiled, LoadedKernel
from gpurt.backend.device import DeviceInfo
from gpurt.backend.findings import Finding
from gpurt.backend.primitives import KernelAccess
from gpurt.backend.signature import Signature
from gpurt.backend.snapshot import Snapshot
from gpurt.clc.tree import Position, Unit
from gpurt.clc.types import Pointer
from gpurt.errors import ArgumentError, KernelFault, KernelWarning, OutOfMemory, UnsupportedError
from gpurt.files import PathLike
from gpurt.grid import Geometry, padded
from gpurt.runtime import Runtime
from gpurt_reference.batch import NDRange
from gpurt_reference.checks import constants
from gpurt_reference.checks.findings import Findings
from gpurt_reference.checks.queues import Clock, Extent, Order, Queue
from gpurt_reference.memory.storage import Storage
from gpurt_reference.memory.views import Argument, View
from gpurt_reference.profiles import PROFILES, sub_group_size, target

if TYPE_CHECKING:  # The first build loads the compiler. Most processes only list the devices.
    from gpurt_reference.compile.program import Kernel, Program

_VIEW_ALIGNMENT = 128
"""Where a view may start without `offset_views`: the size of `long16`, the least that OpenCL asks."""

_ORDERING = ("_create_queue", "_timed_queue", "_mark", "_done")


@dataclass(frozen=True)
class _Span:
    """An event: when its work began and ended, and the commands that it comes after."""

    start: float
    end: float
    clock: Clock


def _with_aliases_joined(values: Sequence[Any]) -> list[Any]:
    """One array may be borrowed twice. The checker sees races only between views of one storage."""
    joined = list(values)
    shared = [
        (v.storage.address + v.start, i)
        for i, v in enumerate(values)
        if isinstance(v, View) and v.storage.shared
    ]
    groups: list[list[tuple[int, int]]] = []
    end = 0
    for address, index in sorted(shared):
        if address >= end:
            groups.append([])
        groups[-1].append((address, index))
        end = max(end, address + values[index].size)
    for group in groups:
        if len({values[index].storage for _, index in group}) > 1:
            low = group[0][0]
            storage = Storage.at(low, max(address + values[index].size for address, index in group) - low)
            for address, index in group:
                joined[index] = replace(values[index], storage=storage, start=storage.origin + address - low)
    return joined


class ReferenceRuntime(Runtime):
    """Runs a kernel's own source in numpy, and raises `KernelFault` where it does something undefined.

    With `check=True` some kinds of fault are only warnings. With `"all"` every kind is an error, and with a
    set of kinds only those are looked for. With `False` only bounds and hangs are checked. With `keep_going`
    errors go to `findings` and are not raised. `suppress` is a file of findings to leave out.

    `max_steps` is the most times that a loop may go round; without it, a loop is also a hang once it has made
    no progress for ten seconds.
    """

    interface_version = 1
    takes_all_hints = True
    reuses_memory = False

    def __init__(
        self,
        device: DeviceInfo,
        *,
        profile: bool = False,
        check: bool | Literal["all"] | Collection[str] = True,
        max_steps: int | None = None,
        keep_going: bool = False,
        suppress: PathLike | None = None,
    ) -> None:
        whole = isinstance(max_steps, int | np.integer) and not isinstance(max_steps, bool)
        if max_steps is not None and not (whole and max_steps > 0):
            raise ArgumentError(f"max_steps is {max_steps!r}; it must be a positive integer")
        self._running = threading.RLock()
        """A transfer may come from any thread, and must not meet a launch halfway."""
        self._findings = Findings(check, keep_going, suppress)
        self._checked = self._findings.checked
        # A subclass that has queues or events of its own orders its commands in ways that are not seen here.
        own = all(getattr(type(self), name) is getattr(ReferenceRuntime, name) for name in _ORDERING)
        self._follows_queues = own and "queue-race" in self._findings.kinds
        self._launches = 0
        self._max_steps = None if max_steps is None else int(max_steps)
        self._warned: set[Position] = set()
        super().__init__(device, profile=profile)

    @cached_property
    def _order(self) -> Order:
        return Order()

    @classmethod
    def _list_devices(cls) -> Sequence[DeviceInfo]:
        return PROFILES

    def _found(self) -> list[Finding]:
        return self._findings.listed()

    def _create_queue(self) -> Queue:
        return self._order.queue()

    def _allocate(self, nbytes: int) -> Storage:
        try:
            return Storage.aligned(nbytes, defined=not self._checked)
        except MemoryError:
            raise OutOfMemory(f"the host can't supply {nbytes:,} bytes; use smaller buffers") from None

    def _release(self, memory: Storage) -> None:
        memory.release()

    def _region(self, memory: Storage, offset: int, nbytes: int) -> View:
        return View(memory, memory.origin + offset, nbytes)

    def _with_access(self, region: View, access: KernelAccess) -> View:
        return replace(region, access=access)

    def _dlpack_device(self) -> tuple[int, int]:
        return HOST

    def _address(self, region: View) -> int:
        region.storage.shared = True
        region.storage.define(region.start, region.size)
        return region.storage.address + region.start

    def _borrow(self, address: int, nbytes: int) -> Storage:
        return Storage.at(address, nbytes)

    def _timed_queue(self, queue: Queue, timed: bool) -> Queue:
        return queue

    def _write(self, queue: Queue, target: View, host: Bytes) -> None:
        def write() -> list[Extent]:
            target.storage.data[target.span] = host
            target.storage.define(target.start, target.size)
            return [target.extent(writes=True)]

        with self._running:
            self._transfer(queue, "a write by the host", write)

    def _read(self, queue: Queue, source: View, host: Bytes) -> None:
        def read() -> list[Extent]:
            host[:] = source.storage.data[source.span]
            return [source.extent(writes=False)]

        self._transfer(queue, "a read by the host", read)

    def _transfer(self, queue: Queue, command: str, work: Callable[[], list[Extent]]) -> None:
        try:
            self._command(queue, command, work)
        finally:
            self._host_waited([queue], ())

    def _copy(self, queue: Queue, target: View, source: View) -> _Span:
        def copy() -> list[Extent]:
            target.storage.data[target.span] = source.storage.data[source.span]
            if source.storage.defined is None or target.storage.shared:
                target.storage.define(target.start, target.size)
            else:
                target.storage.marks()[target.span] = source.storage.defined[source.span]
            return [target.extent(writes=True), source.extent(writes=False)]

        with self._running:
            return self._command(queue, "a copy", copy)

    def _fill(self, queue: Queue, target: View, pattern: bytes) -> _Span:
        def fill() -> list[Extent]:
            word = np.frombuffer(pattern, f"u{len(pattern)}")
            target.storage.data[target.span].view(word.dtype)[:] = word
            target.storage.define(target.start, target.size)
            return [target.extent(writes=True)]

        with self._running:
            return self._command(queue, "a fill", fill)

    def _written(self, region: View) -> NDArray[np.bool_] | None:
        if not self._checked:
            return None
        defined = region.storage.defined
        return np.ones(region.size, np.bool_) if defined is None else defined[region.span] != 0

    def _discard(self, region: View) -> None:
        if self._checked:
            region.storage.marks()[region.span] = 0

    def _compile(self, snapshot: Snapshot) -> Compiled:
        from gpurt_reference.compile.scope import unsupported

        unit, widths = clc.parse(snapshot.source, target(self.device)), self.device.sub_group_sizes
        for function in unit.functions.values():
            if function.required_sub_group_size not in (None, *widths):
                wanted = f"sub-groups of {function.required_sub_group_size}"
                raise unsupported(
                    f"{wanted} on {self.device.spec}, whose sizes are {widths}", function.position
                )
        return Compiled(self._program_of(unit), unit.signatures, log=unit.log)

    def _program_of(self, unit: Unit) -> "Program":
        from gpurt_reference.compile.program import Program

        return Program(unit, findings=self._findings, max_steps=self._max_steps)

    def _kernel(self, program: "Program", signature: Signature) -> LoadedKernel:
        kernel = program.kernel(signature.name)
        return LoadedKernel(kernel, self.device.max_work_group_size, kernel.info.local_bytes)

    def _launch(self, queue: Queue, kernel: "Kernel", geometry: Geometry, values: Sequence[Any]) -> _Span:
        for value in values if "offset_views" not in self.device.features else ():
            if isinstance(value, View) and (value.start - value.storage.origin) % _VIEW_ALIGNMENT:
                raise UnsupportedError(
                    f"a view starts at byte {value.start}, but a device without offset_views can give a "
                    f"kernel only multiples of {_VIEW_ALIGNMENT}; pass the whole buffer and an offset",
                    feature="offset_views",
                )
        self._warn_of_constants(kernel, values)
        size = padded(geometry.size, 1)
        local = padded(geometry.local_size or (), 1)
        ndrange = NDRange(
            rank=len(geometry.size),
            num_groups=tuple(items // each for items, each in zip(size, local, strict=True)),
            local_size=local,
            offset=padded(geometry.offset, 0),
            sub_group_size=kernel.info.function.required_sub_group_size or sub_group_size(self.device),
        )
        name, run = (
            kernel.info.function.name,
            partial(self._run_work_items, kernel, ndrange, _with_aliases_joined(values)),
        )
        with self._running:
            self._launches += 1
            return self._command(queue, f"kernel {name}", run, name)

    def _run_work_items(
        self, kernel: "Kernel", ndrange: NDRange, arguments: Sequence[Argument]
    ) -> list[Extent]:
        from gpurt_reference.launch import Launch

        launch = Launch(kernel, ndrange, arguments, self._launches, thrifty=not self._order.has_own_queues)
        launch.run()
        return launch.extents()

    def _warn_of_constants(self, kernel: "Kernel", values: Sequence[Any]) -> None:
        function, sizes = kernel.info.function, {each: each.type.size for each in kernel.program.constants}
        for parameter, view in zip(function.parameters, values, strict=True):
            if isinstance(parameter.type, Pointer) and parameter.type.space == "constant":
                sizes[parameter] = view.size if view else 0
        for at, problem in constants.excesses(self.device, function, sizes):
            if at not in self._warned:
                self._warned.add(at)
                warnings.warn(f"{at.file}:{at.line}:{at.column}: {problem}", RuntimeWarning, stacklevel=1)

    def _mark(self, queue: Queue, after: Sequence[_Span]) -> _Span:
        now = time.perf_counter()
        return _Span(
            now, now, self._order.mark(queue, [e.clock for e in after]) if self._follows_queues else {}
        )

    def _host_waited(self, queues: Sequence[Queue] | None, events: Sequence[_Span]) -> None:
        if self._follows_queues:
            self._order.waited(queues, [event.clock for event in events])

    def _done(self, event: _Span) -> bool:
        return True

    def _elapsed(self, first: _Span, last: _Span) -> float:
        return last.end - first.start

    def _command(
        self, queue: Queue, command: str, work: Callable[[], list[Extent]], kernel: str = ""
    ) -> _Span:
        """`work` gives the bytes that it has touched."""
        start, clock = time.perf_counter(), cast(Clock, {})
        try:
            extents = work()
            if self._follows_queues:
                report = partial(self._findings.report, kernel, self._launches if kernel else 0)
                clock = self._order.run(queue, command, extents, report)
        except MemoryError:
            raise OutOfMemory(
                "the host has too little memory for the reference runtime to follow this; use smaller buffers"
            ) from None
        except KernelFault:
            with ignoring(KernelWarning):  # A filter that raises warnings must not hide the error.
                self._findings.warn()
            raise
        span = _Span(start, time.perf_counter(), clock)
        self._findings.warn()
        return span
