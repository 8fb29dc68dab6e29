"""Streams, and events that cost a call to the driver only if somebody can still ask about them."""

import threading
from typing import Any

from cuda.bindings import driver

from gpurt_cuda.context import Context
from gpurt_cuda.handles import Handles, Owned

_NOT_READY = driver.CUresult.CUDA_ERROR_NOT_READY
_NON_BLOCKING = int(driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
_TIMED = int(driver.CUevent_flags.CU_EVENT_DEFAULT)
_UNTIMED = int(driver.CUevent_flags.CU_EVENT_DISABLE_TIMING)


class LazyEvent:
    """The end of one command: the runtime's event.

    Recording a CUDA event would add half to the cost of a launch, and nearly all events are dropped
    unread. So `end` is recorded only when the event is asked about, or the core wants it kept.
    Recording late is never wrong: it can only make a wait longer.
    """

    stream: Owned
    start: Owned | None = None
    end: Owned | None = None


class Events:
    """A runtime's CUDA events. Dropped ones are used again."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._by_flags = {flags: Handles(context, driver.cuEventDestroy) for flags in (_TIMED, _UNTIMED)}
        self._lock = threading.Lock()
        self._relay: Owned | None = None

    def record(self, stream: Any, *, timed: bool = False) -> Owned:
        """An event for the work so far on any stream of the context."""
        event = self._spare(_TIMED if timed else _UNTIMED)
        if driver.cuEventRecord(event.handle, stream)[0]:
            self._context.call("marking a queue", driver.cuEventRecord, event.handle, stream)
        return event

    def record_context(self) -> Owned:
        """An event for the work so far on every stream of the context, other libraries' too."""
        context, event = self._context, self._spare(_UNTIMED)
        with context.capture_lock:
            context.call("marking the device", driver.cuCtxRecordEvent, context.handle, event.handle)
        return event

    def end_of(self, lazy: LazyEvent) -> Any:
        if lazy.end is None:
            with self._lock:
                lazy.end = lazy.end or self.record(lazy.stream.handle)
        return lazy.end.handle

    def has_ended(self, lazy: LazyEvent) -> bool:
        event = self.end_of(lazy)
        (status,) = driver.cuEventQuery(event)
        if status and status != _NOT_READY:
            self.wait(event)
        return bool(status != _NOT_READY)

    def wait(self, event: Any) -> None:
        self._context.call("running queued work", driver.cuEventSynchronize, event)

    def order(self, stream: Any, event: Any) -> None:
        """Makes the stream's later work wait for the event."""
        self._context.call("ordering queues", driver.cuStreamWaitEvent, stream, event, 0)

    def hand_over(self, source: int, target: int) -> None:
        """Makes one stream's later work wait for another's so far. A wait takes the event as it is then."""
        with self._lock:
            self._relay = self._relay or self._spare(_UNTIMED)
            event = self._relay.handle
            if driver.cuEventRecord(event, source)[0] or driver.cuStreamWaitEvent(target, event, 0)[0]:
                self._context.call("marking a queue", driver.cuEventRecord, event, source)
                self.order(target, event)

    def seconds(self, first: LazyEvent, last: LazyEvent) -> float:
        if first.start is None or last.start is None:
            return 0.0
        ends = first.start.handle, self.end_of(last)
        return max(float(self._context.call("timing an event", driver.cuEventElapsedTime, *ends)), 0) * 1e-3

    def close(self) -> None:
        for handles in self._by_flags.values():
            handles.close()

    def _spare(self, flags: int) -> Owned:
        handles, call = self._by_flags[flags], self._context.call
        return handles.reuse() or handles.own(call("making an event", driver.cuEventCreate, flags))


class Stream:
    """A queue. It does not wait for the legacy default stream, nor that for it."""

    __slots__ = ("_events", "_owned", "handle", "timed")

    def __init__(self, context: Context, handles: Handles, events: Events, *, timed: bool) -> None:
        self.timed = timed
        """Whether commands get the two events that time them."""
        self.handle = context.call("making a queue", driver.cuStreamCreate, _NON_BLOCKING)
        self._owned = handles.own(self.handle)
        self._events = events

    def begin(self) -> LazyEvent:
        """Call before each command, and `finish` with the result after it."""
        lazy = LazyEvent()  # An `__init__` would cost a twentieth of a launch.
        lazy.stream = self._owned
        if self.timed:
            lazy.start = self._events.record(self.handle, timed=True)
        return lazy

    def finish(self, lazy: LazyEvent) -> LazyEvent:
        if lazy.start is not None:
            lazy.end = self._events.record(self.handle, timed=True)
        return lazy
