"""Work recorded once and replayed many times."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from gpurt.backend import Handle
from gpurt.buffer import Buffer
from gpurt.errors import ArgumentError
from gpurt.memory import Allocation, Block
from gpurt.queue import After, Event, Queue
from gpurt.scheduler import Scheduler


class _Command(NamedTuple):
    primitive: Callable[..., Handle]
    operands: tuple[Any, ...]
    launches: int


class Graph:
    """The launches, copies and fills of a `with rt.record()` block, checked and ready to run."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._commands: list[_Command] = []
        self._after: list[Event] = []
        self._borrowed: set[Allocation] = set()
        self._owned: dict[Allocation, Block | None] = {}
        self._complete = False

    def replay(self, *, queue: Queue | None = None, after: After = ()) -> Event:
        """Runs the work on the buffers' present contents: on one queue, in the order of recording."""
        scheduler = self._scheduler
        with scheduler.lock:
            scheduler.check_usable()
            if not self._complete:
                raise ArgumentError(
                    "a graph can be replayed once its `with` block has ended without an error"
                )
            if any(allocation.block is None for allocation in self._borrowed):
                raise ArgumentError("a buffer that this graph uses was freed; record the graph again")
            if outer := scheduler.recording:
                outer._borrowed |= self._borrowed - outer._owned.keys()
                outer._owned |= self._owned
            waits = [*self._after, *scheduler._own_events(after or ())]
            first = last = None
            for primitive, operands, launches in self._commands:
                last = scheduler.submit(primitive, operands, (), queue, () if first else waits, launches)
                first = first or last
            if first is None or last is None:
                return scheduler.mark(queue, waits)
            return Event(scheduler, first._first, last._last)

    @contextmanager
    def _recording(self) -> Iterator[Graph]:
        scheduler = self._scheduler
        scheduler.check_usable()
        if scheduler.recording:
            raise ArgumentError(
                "this thread is already recording; end that block, then replay its graph here"
            )
        thread = threading.get_ident()
        scheduler.recordings[thread] = self
        try:
            yield self
            self._complete = True
        finally:
            del scheduler.recordings[thread]

    def _add(
        self,
        primitive: Callable[..., Handle],
        operands: tuple[Any, ...],
        uses: Sequence[object],
        after: Sequence[Event],
        launches: int,
    ) -> None:
        self._commands.append(_Command(primitive, operands, launches))
        # Events of recorded work need no wait: a replay is in order.
        self._after += [event for event in after if event._last is not None]
        for buffer in uses:
            if isinstance(buffer, Buffer) and buffer._allocation not in self._owned:
                self._borrowed.add(buffer._allocation)

    def _own(self, allocation: Allocation) -> None:
        """Keeps memory made while recording for as long as the graph lives, even past its `free()`."""
        self._owned[allocation] = allocation.block
