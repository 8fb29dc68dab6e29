"""Hands checked work to a back end, or to the graph being recorded, and knows what is still running."""

from __future__ import annotations

import atexit
import ctypes
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from gpurt.backend import Backend, Handle
from gpurt.errors import ArgumentError, DeviceError, Forked
from gpurt.grid import Geometry
from gpurt.queue import After, Event, Queue

if TYPE_CHECKING:
    from gpurt.graph import Graph

# Drivers' own waits ignore Ctrl-C, so waiting is polling. Sleeping for a fraction of the time spent so
# far bounds both the overshoot and the CPU time that is taken from a CPU driver.
_SPIN_SECONDS = 100e-6
_SLEEP_FRACTION = 1 / 32
_LONGEST_SLEEP = 2e-3

_SCHEDULERS: weakref.WeakSet[Scheduler] = weakref.WeakSet()


class Scheduler:
    """`lock` is held from the check of a command's buffers to its enqueueing, and never while waiting."""

    def __init__(self, backend: Backend, *, profiling: bool) -> None:
        self.backend = backend
        self.profiling = profiling
        self.lock = threading.RLock()
        self.closed = False
        self.forked = False
        self.launches = 0
        self.tracing: object = None
        self.recordings: dict[int, Graph] = {}
        self.default_queue = Queue(self, backend._create_queue())
        self.side_queue = Queue(self, backend._create_queue())
        """Prepares new buffers, so that making one does not wait for the user's work."""
        self._latest: dict[Queue, Handle] = {}
        self._transfers = 0
        _SCHEDULERS.add(self)

    def check_usable(self) -> None:
        if self.forked:
            raise Forked
        if self.closed:
            raise ArgumentError("the runtime is closed, and its buffers and kernels with it; open a new one")

    @property
    def recording(self) -> Graph | None:
        """The graph that the calling thread is recording."""
        return self.recordings.get(threading.get_ident())

    def submit(
        self,
        primitive: Callable[..., Handle],
        operands: tuple[Any, ...],
        uses: Sequence[object],
        queue: Queue | None,
        after: After,
        launches: int = 0,
    ) -> Event:
        """Enqueues `primitive(queue, *operands)`, which touches the buffers in `uses`. Needs `lock`."""
        if self.closed:
            self.check_usable()
        queue = self.default_queue if queue is None else self._own_queue(queue)
        events = self._own_events(after) if after else ()
        if self.recordings and (graph := self.recording):
            graph._add(primitive, operands, uses, events, launches)
            return Event(self, None, None)
        if events:
            self._latest[queue] = self.backend._mark(queue._handle, _handles(events))
        self._latest[queue] = event = primitive(queue._handle, *operands)
        self.launches += launches
        return Event(self, event, event)

    def launch(
        self,
        kernel: Handle,
        geometry: Geometry,
        values: Sequence[Any],
        uses: Sequence[object],
        queue: Queue | None,
        after: After,
    ) -> Event:
        """`submit` for a launch, with a short way for the usual one."""
        if queue is not None or after or self.recordings or self.closed:
            return self.submit(self.backend._launch, (kernel, geometry, values), uses, queue, after, 1)
        queue = self.default_queue
        self._latest[queue] = event = self.backend._launch(queue._handle, kernel, geometry, values)
        self.launches += 1
        return Event(self, event, event)

    def pace(self, queue: Queue | None) -> None:
        """Comes before each command, outside `lock`: waits while the queue holds too much work."""

    def mark(self, queue: Queue | None, after: After) -> Event:
        with self.lock:
            return self.submit(self.backend._mark, ((),), (), queue, after)

    def wait_for(self, queue: Queue | None, after: After) -> Handle:
        """Waits for a queue's work so far and for `after`. Gives the queue's handle."""
        with self.lock:
            self.check_usable()
            queue = self.default_queue if queue is None else self._own_queue(queue)
            events = _handles(self._own_events(after or ()))
            if queue in self._latest:
                events.append(self._latest[queue])
        self.wait_until(lambda: all(map(self.done, events)))
        return queue._handle

    @contextmanager
    def transfer(self, queue: Queue | None, after: After) -> Iterator[Handle]:
        """Waits for a queue and `after`, then lends the queue for a blocking copy.

        The long wait comes first because it can be interrupted; a copy that holds host memory can't.
        """
        handle = self.wait_for(queue, after)
        with self.lock:
            self.check_usable()
            self._transfers += 1
        try:
            yield handle
        finally:
            with self.lock:
                self._transfers -= 1

    def done(self, event: Handle) -> bool:
        if self.forked:
            raise Forked
        return self.backend._done(event)

    def ended(self, event: Handle) -> bool:
        """Like `done`, but work that failed has ended too."""
        with suppress(DeviceError):
            return self.backend._done(event)
        return True

    def outstanding(self) -> dict[Queue, Handle]:
        """The latest event of each queue whose work may still be running, or has failed."""
        with self.lock:
            for queue, event in list(self._latest.items()):
                with suppress(DeviceError):
                    if self.backend._done(event):
                        del self._latest[queue]
            return dict(self._latest)

    def finish(self) -> None:
        self.check_usable()
        events = self.outstanding().values()
        self.wait_until(lambda: all(map(self.done, events)))

    def close(self) -> None:
        """Refuses new work, and waits for the rest."""
        with self.lock:
            self.closed = True
        self.drain()
        self._latest.clear()

    def drain(self) -> None:
        """Waits until nothing is running, whether it ends well or not."""
        events = self.outstanding().values()
        self.wait_until(lambda: not self._transfers and all(map(self.ended, events)))

    @staticmethod
    def wait_until(condition: Callable[[], bool]) -> None:
        start = time.perf_counter()
        while not condition():
            waited = time.perf_counter() - start
            if waited > _SPIN_SECONDS:
                time.sleep(min(waited * _SLEEP_FRACTION, _LONGEST_SLEEP))

    def _own_queue(self, queue: object) -> Queue:
        if not isinstance(queue, Queue):
            raise ArgumentError(f"queue is a {type(queue).__name__}; it must come from rt.queue()")
        if queue._scheduler is not self:
            raise ArgumentError("the queue belongs to another runtime; make one with this runtime's queue()")
        return queue

    def _own_events(self, after: object) -> list[Event]:
        events: list[Any] = list(after) if isinstance(after, Iterable) else [after]
        for event in events:
            if not isinstance(event, Event):
                raise ArgumentError(f"after holds a {type(event).__name__}; it takes events")
            if event._scheduler is not self:
                raise ArgumentError("an event in after belongs to another runtime; wait() for it instead")
        return events


def _handles(events: Sequence[Event]) -> list[Handle]:
    handles = [event._last for event in events]
    if any(handle is None for handle in handles):
        raise ArgumentError("an event in after is of recorded work; use the one that graph.replay() returns")
    return handles


def _disown_after_fork() -> None:
    for scheduler in _SCHEDULERS:
        scheduler.forked = scheduler.closed = True
        scheduler.lock = threading.RLock()  # A thread that the child lacks may have held the old one.
        _abandon(scheduler)


def _drain_at_exit() -> None:
    """Memory must not be freed under a running kernel: wait for it or, after Ctrl-C, free nothing."""
    interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    for scheduler in list(_SCHEDULERS):
        if not scheduler.forked:
            try:
                if not interrupted:
                    scheduler.drain()
            except KeyboardInterrupt:
                interrupted = True
            if interrupted:
                _abandon(scheduler)


def _abandon(scheduler: Scheduler) -> None:
    """Keeps a runtime from ever being collected, so that no destructor calls its driver."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(scheduler))


atexit.register(_drain_at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_after_fork)
