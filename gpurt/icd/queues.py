"""Command queues, and the user events that hold commands back.

A command goes to the runtime within the call that enqueues it. One that depends on a user event is kept, and
goes within the call that sets that event.
"""

import itertools
import time
from collections.abc import Callable, Sequence
from typing import TypeAlias

import gpurt
from gpurt.icd import events, host
from gpurt.icd.api import implements
from gpurt.icd.constants import CL
from gpurt.icd.contexts import Context, Member
from gpurt.icd.devices import QUEUE_PROPERTIES, Device, the_device
from gpurt.icd.errors import code_of, require
from gpurt.icd.events import SIGNALS, Clock, Event
from gpurt.icd.host import uint, wide

Work: TypeAlias = Callable[[gpurt.Queue, Sequence[gpurt.Event]], gpurt.Event]
"""Gives a command to one of the runtime's queues, after these events."""
Order: TypeAlias = tuple[int, int, int]
"""The length and address of a wait list, and the place for the command's event."""

_LANES = 8
"""An out-of-order queue deals its commands to this many of the runtime's, which leaves them unordered."""

_kept: list[tuple["Queue", Event, Work, list[Event], int]] = []
"""Oldest first, so a command follows all that it waits for. `SIGNALS.changed` guards it."""


class Queue(Member):
    invalid = CL.INVALID_COMMAND_QUEUE

    def __init__(self, context: Context, properties: int) -> None:
        self.context = context
        self.properties = properties
        self._in_order = not properties & CL.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
        self._lanes = [context.runtime.queue() for _ in range(1 if self._in_order else _LANES)]
        timed = properties & CL.QUEUE_PROFILING_ENABLE
        self._turns = itertools.cycle([(lane, Clock() if timed else None) for lane in self._lanes])
        self._gate: Event | None = None
        """What later commands must follow and their lane does not see to: a kept command, or a barrier."""

    def enqueue(self, kind: int, work: Work, order: Order, blocking: int = False) -> None:
        count, handles, place = order
        waits = self._wait_list(count, handles) if count or handles else []
        event = Event(self.context, self, kind)
        if waits or self._gate or not self._in_order:
            self._enqueue_after(event, work, waits)
        else:
            self._submit(event, work, (), 0)
        if blocking:
            events.wait_for([event])
        if place:
            host.MEMORY[place : place + 8] = event.handed_out().to_bytes(8, "little")

    def join(self, kind: int, order: Order) -> None:
        """A marker or a barrier. Without a wait list it follows all earlier commands."""

        def work(lane: gpurt.Queue, after: Sequence[gpurt.Event]) -> gpurt.Event:
            others = [] if order[0] else [each.mark() for each in self._lanes if each is not lane]
            return lane.mark(after=[*after, *others])

        self.enqueue(kind, work, order)

    def finish(self) -> None:
        for event in self._held():
            event.wait()
        for lane in self._lanes:
            lane.finish()
        SIGNALS.catch_up()

    def resume(self, event: Event, work: Work, waits: list[Event], queued: int) -> None:
        """Submits a kept command. Its caller has gone, so an error becomes its status."""
        try:
            self._submit_after(event, work, waits, queued)
        except Exception as error:
            event.status = code_of(error, "a command that waited for a user event")
        event.held = False
        if self._gate is event and (self._in_order or event.status < 0):
            self._gate = None

    def _wait_list(self, count: int, handles: int) -> list[Event]:
        require(count and handles, CL.INVALID_EVENT_WAIT_LIST, "the wait list and its length disagree")
        waits = [Event.of(handle, CL.INVALID_EVENT_WAIT_LIST) for handle in host.words(handles, count)]
        self.check_beside(*waits)
        return waits

    def _held(self) -> list[Event]:
        with SIGNALS.changed:
            return [event for queue, event, *_ in _kept if queue is self and event.held]

    def _enqueue_after(self, event: Event, work: Work, waits: list[Event]) -> None:
        with SIGNALS.changed:
            if not (waits or self._in_order) and event.kind in (CL.COMMAND_MARKER, CL.COMMAND_BARRIER):
                waits = self._held()
            if self._gate:
                waits.append(self._gate)
            if held := any(each.held for each in waits):
                event.held = True
                _kept.append((self, event, work, waits, time.perf_counter_ns()))
                if self._in_order or event.kind == CL.COMMAND_BARRIER:
                    self._gate = event
        if not held:
            self._submit_after(event, work, waits, 0)
            if not self._in_order and event.kind == CL.COMMAND_BARRIER and event.work:
                self._gate = event

    def _submit_after(self, event: Event, work: Work, waits: list[Event], queued: int) -> None:
        if any(each.status < 0 for each in waits):
            event.status = CL.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
        else:
            self._submit(event, work, [each.work for each in waits if each.work], queued)

    def _submit(self, event: Event, work: Work, after: Sequence[gpurt.Event], queued: int) -> None:
        (lane, clock), session = next(self._turns), self.context.session
        submitted = time.perf_counter_ns() if clock else 0
        if session.checks:
            with session.checking():
                event.work = work(lane, after)
        else:
            event.work = work(lane, after)
        if clock:
            clock.add(event, queued or submitted, submitted)
        event.status = CL.SUBMITTED


@implements("clCreateCommandQueue")
def _create(context: Context, device: Device, properties: int) -> int:
    require(not properties & ~QUEUE_PROPERTIES, CL.INVALID_VALUE, "OpenCL 1.2 has no such queue property")
    return Queue(context, properties).handed_out()


@implements("clCreateCommandQueueWithProperties")
def _create_from_list(context: Context, device: Device, address: int) -> int:
    """It is OpenCL 2.0's, but the headers deprecate the older call, so many 1.2 programs make this one."""
    properties = host.properties(address, (CL.QUEUE_PROPERTIES,), CL.INVALID_VALUE)
    return _create(context, device, properties.get(CL.QUEUE_PROPERTIES, 0))


@implements("clGetCommandQueueInfo")
def _info(queue: Queue, name: int) -> bytes | None:
    return {
        CL.QUEUE_CONTEXT: wide(queue.context.handle),
        CL.QUEUE_DEVICE: wide(the_device().handle),
        CL.QUEUE_REFERENCE_COUNT: uint(queue.references),
        CL.QUEUE_PROPERTIES: wide(queue.properties),
    }.get(name)


@implements("clFlush")
def _flush(queue: Queue) -> None:
    """All that can run has been submitted."""


implements("clFinish")(Queue.finish)


@implements("clEnqueueMarkerWithWaitList")
def _marker(queue: Queue, order: Order) -> None:
    queue.join(CL.COMMAND_MARKER, order)


@implements("clEnqueueBarrierWithWaitList", "clEnqueueBarrier")
def _barrier(queue: Queue, order: Order = (0, 0, 0)) -> None:
    queue.join(CL.COMMAND_BARRIER, order)


@implements("clEnqueueMarker")
def _old_marker(queue: Queue, place: int) -> None:
    require(place, CL.INVALID_VALUE, "event is NULL")
    _marker(queue, (0, 0, place))


@implements("clEnqueueWaitForEvents")
def _old_barrier(queue: Queue, count: int, handles: int) -> None:
    queue.check_beside(*events.listed(count, handles))
    _barrier(queue, (count, handles, 0))


@implements("clCreateUserEvent")
def _create_user_event(context: Context) -> int:
    event = Event(context, None, CL.COMMAND_USER)
    event.status, event.held = CL.SUBMITTED, True
    return event.handed_out()


@implements("clSetUserEventStatus")
def _set_status(user: Event, status: int) -> None:
    require(user.kind == CL.COMMAND_USER, CL.INVALID_EVENT, "that is a command's event")
    require(status <= CL.COMPLETE, CL.INVALID_VALUE, "the status must be CL_COMPLETE or negative")
    with SIGNALS.changed:
        require(user.held, CL.INVALID_OPERATION, "the status has been set before")
        user.status, user.held = status, False
        for queue, event, work, waits, queued in _kept:
            if not any(each.held for each in waits):
                queue.resume(event, work, waits, queued)
        # Dropping a command may call a destructor, which is the program's code: not under the lock.
        before = _kept.copy()
        _kept[:] = [each for each in before if each[1].held]
        SIGNALS.changed.notify_all()
    SIGNALS.watch()
