"""An open device: the public half of a runtime, which checks, caches and records for every back end."""

import math
import sys
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpurt import host
from gpurt.backend import Backend
from gpurt.buffer import Buffer
from gpurt.builder import Builder
from gpurt.device import DeviceInfo
from gpurt.graph import Graph
from gpurt.memory import Allocation, Pool
from gpurt.options import BuildOptions, PathLike
from gpurt.program import Program
from gpurt.queue import After, Queue
from gpurt.scheduler import Scheduler


@dataclass(frozen=True)
class Stats:
    """A runtime's counts at one moment."""

    builds: int
    """Runs of the compiler."""
    cache_hits: int
    """Calls of `build` that memory or the disk answered."""
    launches: int
    bytes_in_use: int
    """The size of the buffers that are neither freed nor dropped."""


class Runtime(Backend):
    """What `gpurt.open` gives. It and all that it makes are safe to share between threads.

    A subclass supplies the primitives of `gpurt.backend.Backend`. Its `__init__` takes its own options as
    keywords, gets ready for those primitives, and calls this one last.
    """

    def __init__(self, device: DeviceInfo, *, profile: bool = False) -> None:
        self._device_info = device
        self._builder = Builder(self)
        self._scheduler = Scheduler(self, profiling=profile)
        self._pool = Pool(self._scheduler, device)

    @property
    def device(self) -> DeviceInfo:
        return self._device_info

    @property
    def stats(self) -> Stats:
        self._pool.collect()
        builder = self._builder
        return Stats(builder.builds, builder.cache_hits, self._scheduler.launches, self._pool.bytes_in_use)

    @property
    def default_queue(self) -> Queue:
        """Where work goes that is given no `queue=`."""
        return self._scheduler.default_queue

    def build(
        self,
        source: PathLike,
        defines: Mapping[str, object] | None = None,
        include_dirs: PathLike | Iterable[PathLike] | None = None,
        options: str | Iterable[str] | None = None,
    ) -> Program:
        """Builds OpenCL C, given as text or as a `pathlib.Path`. Building the same again is a look-up.

        In `defines` a float becomes a float32 literal, a bool 1 or 0, and a string goes in as it is.
        """
        self._scheduler.check_usable()
        return self._builder.build(source, BuildOptions.checked(defines, include_dirs, options))

    def empty(
        self, shape: host.ShapeLike, dtype: DTypeLike = np.float32, *, queue: Queue | None = None
    ) -> Buffer:
        """A buffer whose contents are undefined.

        `queue` promises that it is first used there. It may then take over memory that the queue's earlier
        work still uses, which is what keeps scratch cheap in a loop that never waits.
        """
        sizes, element = host.shape_of(shape), host.dtype_of(dtype)
        first = None if queue is None else self._scheduler._own_queue(queue)
        graph = self._scheduler.recording  # A replay may run on any queue.
        block = self._pool.allocate(
            math.prod(sizes) * element.itemsize, first if self.reuses_memory and not graph else None
        )
        allocation = Allocation(block)
        if graph:
            graph._own(allocation)
        return Buffer(self, allocation, 0, sizes, element)

    def zeros(
        self,
        shape: host.ShapeLike,
        dtype: DTypeLike = np.float32,
        *,
        queue: Queue | None = None,
        after: After = (),
    ) -> Buffer:
        """A buffer of zeros, ready for any queue. With `queue=` or `after=`, or in a graph, it is a fill."""
        buffer = self.empty(shape, dtype)
        if queue is not None or after or self._scheduler.recording:
            buffer._fill(b"\0", queue, after)
        else:
            buffer._fill(b"\0", self._scheduler.side_queue, ()).wait()
        return buffer

    def upload(self, array: ArrayLike, *, queue: Queue | None = None, after: After = ()) -> Buffer:
        """A buffer with the array's values, ready for any queue. The array may be changed at once."""
        values = host.contiguous(array)
        buffer = self.empty(values.shape, values.dtype)
        buffer._transfer(self._write, values, self._scheduler.side_queue if queue is None else queue, after)
        return buffer

    def queue(self) -> Queue:
        """A new queue, independent of all others."""
        with self._scheduler.lock:
            self._scheduler.check_usable()
            return Queue(self._scheduler, self._create_queue())

    def record(self) -> AbstractContextManager[Graph]:
        """In the `with` block, this thread's launches, copies and fills go into a graph and do not run."""
        return Graph(self._scheduler)._recording()

    def finish(self) -> None:
        """Waits for the work so far on every queue."""
        self._scheduler.finish()
        self._pool.collect()

    def close(self) -> None:
        """Waits for all work, then frees everything. Closing again does nothing."""
        if self._scheduler.closed:
            return
        self._scheduler.close()
        self._pool.close()
        self._builder.close()
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        # After Ctrl-C, waiting for a kernel that may never end would take a second one.
        if kind is None or not issubclass(kind, KeyboardInterrupt):
            self.close()

    def __del__(self) -> None:
        # A driver's objects free their memory as they are collected, even under a running kernel.
        if hasattr(self, "_pool") and not sys.is_finalizing():
            self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.device.spec}: {self.device.name}>"
