"""Device memory that outlives its buffer until the work that may use it has ended, and is then reused."""

from __future__ import annotations

import functools
import gc
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import takewhile

from gpurt.backend import Handle
from gpurt.device import DeviceInfo
from gpurt.errors import OutOfMemory
from gpurt.queue import Queue
from gpurt.scheduler import Scheduler

ALIGNMENT = 128

_MOST_SPARE_BYTES = 1 << 30
_MOST_SPARE_CHUNKS = 4096

# Asking the driver what has ended costs as much as a launch. A few more small chunks make it rare.
_SMALL_BYTES = 1 << 16
_SMALL_CHUNKS_BEFORE_ASKING = 16


@dataclass(eq=False, slots=True)
class Chunk:
    """One allocation of the driver's, or a loan of another library's. Times are the scheduler's clock."""

    memory: Handle
    capacity: int
    nbytes: int = 0
    """The size of its latest buffer, whose region is `region`."""
    region: Handle = None
    taken_at: int = 0
    busy_until: int = 0
    """No later command has used it. This is true only once it is dropped."""
    place: tuple[object, int] | None = None
    """An address space and the first byte's address in it, once another library knows the memory."""
    skew: int = 0
    """The offset of its first byte. Offsets count from an aligned address, which a loan's may not be."""
    borrowed: bool = False
    owner: object = None
    """What keeps a loan valid."""
    exported: bool = False
    """Whether other libraries' work may be using it."""


class Block:
    """A claim on a chunk of memory. Dropping the last reference gives the chunk back."""

    __slots__ = ("_pool", "chunk")

    def __init__(self, chunk: Chunk, pool: Pool) -> None:
        self.chunk = chunk
        self._pool = pool

    def __del__(self) -> None:
        # The collector may run this in any thread at any point, so it takes no lock and calls no driver.
        chunk, pool = self.chunk, self._pool
        if (now := pool._scheduler.clock) != chunk.taken_at:
            chunk.busy_until = now
        if chunk.borrowed and not chunk.exported and chunk.busy_until <= pool._scheduler.passed:
            chunk.owner = None
        pool._dropped.append(chunk)


@dataclass(eq=False, slots=True)
class Allocation:
    """What a buffer and its views share. `block` is None once any of them is freed."""

    block: Block | None


class Export:
    """Another library's claim on memory. It outlasts `free()` and `close()`."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.remains: _Remains | None = None


class _Remains:
    """What is left of a closed runtime, which ends with its last export."""


class Pool:
    """A chunk is in use, then dropped, then spare: busy until the queues pass it, then idle.

    Launches pay nothing for this, and an allocation that finds an idle chunk calls no driver. A chunk that
    another library knows is returning, and not spare, until both sides are done with it.
    """

    def __init__(self, scheduler: Scheduler, device: DeviceInfo) -> None:
        self._scheduler = scheduler
        self._backend = scheduler.backend
        self._device = device
        self._reuses = self._backend.reuses_memory
        self._most_spare = min(device.global_memory // 8, _MOST_SPARE_BYTES)
        self._most_returning = device.global_memory // 8
        self._chunks: set[Chunk] = set()
        self._dropped: deque[Chunk] = deque()
        self._spare: dict[Chunk, None] = {}
        self._bins: dict[int, deque[Chunk]] = {}
        """The spare chunks by capacity, those that are idle first."""
        self._returning: deque[tuple[Chunk, Handle]] = deque()
        self._exports: weakref.WeakSet[Export] = weakref.WeakSet()
        self._spare_bytes = self._returning_bytes = 0
        self.limit = device.global_memory
        self.bytes_in_use = self.bytes_held = 0

    def allocate(self, nbytes: int, queue: Queue | None = None) -> Block:
        """With `queue`, the memory may still be in use by that queue's earlier work."""
        # Sixteen sizes to each power of two: near sizes share chunks, and at most 1/16 is wasted.
        step = 1 << (nbytes.bit_length() - 5) if nbytes > 4096 else ALIGNMENT
        capacity = nbytes + -nbytes % step if self._reuses else nbytes
        scheduler = self._scheduler
        with scheduler.lock:
            if scheduler.closed:
                scheduler.check_usable()
            if self._dropped or self._returning:
                self._sort_dropped()
            if chunk := self._reusable(capacity, queue):
                return self._claim(chunk, nbytes)
        return self._allocate_anew(nbytes, capacity, queue) if nbytes else Block(Chunk(None, 0), self)

    def borrow(self, memory: Handle, nbytes: int, place: tuple[object, int], owner: object) -> Block:
        """Another library's memory. `owner` is kept until no work of this runtime's can use it."""
        # A loop that never waits would otherwise keep all that the other library drops.
        self._scheduler.wait_until(lambda: self.collect() <= self._most_returning)
        with self._scheduler.lock:
            self._scheduler.check_usable()
            chunk = Chunk(memory, nbytes, nbytes, self._backend._region(memory, 0, nbytes))
            chunk.borrowed, chunk.owner, chunk.taken_at = True, owner, self._scheduler.clock
            chunk.place, chunk.skew = place, place[1] % ALIGNMENT
            self._chunks.add(chunk)
            return Block(chunk, self)

    def export(self, block: Block, place: tuple[object, int]) -> Export:
        """`place` is that of the block's first byte."""
        with self._scheduler.lock:
            self._scheduler.check_usable()
            block.chunk.exported, block.chunk.place = True, place
            self._exports.add(export := Export(block))
            return export

    def free(self, allocation: Allocation) -> None:
        with self._scheduler.lock:  # A command that has checked the buffer reaches the clock first.
            allocation.block = None
            if not self._scheduler.closed:
                self._sort_dropped()

    def collect(self) -> int:
        """Moves chunks along, without waiting. Gives the bytes that are still returning."""
        with self._scheduler.lock:
            if self._scheduler.closed:
                return 0
            self._sort_dropped()
            return self._returning_bytes

    def trim(self) -> None:
        """Waits for the work that may use dropped memory, and releases all of that."""
        scheduler = self._scheduler
        with scheduler.lock:
            scheduler.check_usable()
            self._sort_dropped()
            waiting = [*self._spare, *(chunk for chunk, _ in self._returning)]
            others = [event for _, event in self._returning if event is not None]
        latest = max((chunk.busy_until for chunk in waiting), default=0)
        scheduler.wait_until(lambda: scheduler.advance() >= latest and all(map(scheduler.ended, others)))
        with scheduler.lock:
            scheduler.check_usable()
            self._sort_dropped()
            self._release_idle(0, self._spare)

    def close(self, then: Callable[[], None]) -> None:
        """Releases everything and calls `then`: now, or when the last export ends. No work may be running."""
        with self._scheduler.lock:
            for holder in (self._spare, self._bins, self._returning):
                holder.clear()
            self.bytes_in_use = 0
            # Twice, since a loan that is given back may have held an export.
            for _ in range(2):
                self._release_all(self._chunks - {export.block.chunk for export in self._exports})
            exports = list(self._exports)

        def finish() -> None:
            if not self._scheduler.forked:
                self._release_all(set(self._chunks))
                then()

        if exports:
            remains = _Remains()
            weakref.finalize(remains, finish).atexit = False
            for export in exports:
                export.remains = remains
        else:
            finish()

    def _reusable(self, capacity: int, queue: Queue | None) -> Chunk | None:
        """Takes a spare chunk, if one is known to be fit without asking the driver."""
        if not (chunks := self._bins.get(capacity)):
            return None
        if chunks[0].busy_until <= self._scheduler.passed:
            chunk = chunks.popleft()
        elif queue is not None and self._scheduler.works_only_on(queue):
            chunk = chunks.pop()
        else:
            return None
        del self._spare[chunk]
        self._spare_bytes -= capacity
        return chunk

    def _claim(self, chunk: Chunk, nbytes: int) -> Block:
        if chunk.nbytes != nbytes:
            chunk.region, chunk.nbytes = self._backend._region(chunk.memory, 0, nbytes), nbytes
        chunk.taken_at = self._scheduler.clock
        self.bytes_in_use += nbytes
        return Block(chunk, self)

    def _allocate_anew(self, nbytes: int, capacity: int, queue: Queue | None) -> Block:
        if nbytes > self._device.max_allocation:
            raise OutOfMemory(
                f"{nbytes:,} bytes were asked for, but one buffer on {self._device.name} holds at most "
                f"{self._device.max_allocation:,}; split the data"
            )
        if nbytes > self.limit:
            raise OutOfMemory(
                f"{nbytes:,} bytes were asked for, but memory_limit is {self.limit:,}; raise that"
            )
        attempt, collected = functools.partial(self._attempt, nbytes, capacity, queue), False
        while True:
            try:
                return self._scheduler.wait_until(attempt)
            except OutOfMemory:
                if self._make_room():
                    continue
                if collected:
                    raise
            gc.collect()  # Last, since it takes long in a large program.
            collected = True

    def _make_room(self) -> bool:
        """Releases what is idle or, if nothing is, waits for what is busy. False if there is neither."""
        with self._scheduler.lock:
            self._scheduler.check_usable()
            self._sort_dropped()
            if not self._spare and not self._returning:
                return False
            if self._release_idle(0, self._spare):
                return True
        self.trim()
        return True

    def _attempt(self, nbytes: int, capacity: int, queue: Queue | None) -> Block | None:
        """None while too much dropped memory is busy: a loop that never waits would pile it up."""
        with self._scheduler.lock:
            self._scheduler.check_usable()
            self._sort_dropped()
            patience = _SMALL_CHUNKS_BEFORE_ASKING if capacity <= _SMALL_BYTES and queue is None else 0
            if len(self._bins.get(capacity, ())) > patience:
                self._scheduler.advance()
            if chunk := self._reusable(capacity, queue):
                return self._claim(chunk, nbytes)
            if self._has_too_much(self._most_spare):
                self._release_idle(self._most_spare, self._spare)
            if self._has_too_much(self._most_spare) or self._returning_bytes > self._most_returning:
                return None
            return self._claim(self._new_chunk(nbytes, capacity), nbytes)

    def _new_chunk(self, nbytes: int, capacity: int) -> Chunk:
        # CPU drivers promise memory that the machine lacks, and the process dies on touching it.
        room = self.limit - self.bytes_held
        if nbytes > room:
            bound = "on" if self.limit == self._device.global_memory else "that memory_limit allows on"
            raise OutOfMemory(
                f"{nbytes:,} bytes were asked for, but {self.bytes_held:,} of the {self.limit:,} {bound} "
                f"{self._device.name} are taken; free some buffers"
            )
        capacity = capacity if capacity <= min(room, self._device.max_allocation) else nbytes
        chunk = Chunk(self._backend._allocate(capacity), capacity)
        self._chunks.add(chunk)
        self.bytes_held += capacity
        return chunk

    def _sort_dropped(self) -> None:
        while self._dropped:
            # Asked first, so that a driver's refusal loses no chunk.
            others = self._backend._mark_others() if self._dropped[0].exported else None
            chunk = self._dropped.popleft()
            if chunk.place is not None:
                self.bytes_in_use -= 0 if chunk.borrowed else chunk.nbytes
                self._returning.append((chunk, others))
                self._returning_bytes += chunk.capacity
            elif chunk.capacity:
                self.bytes_in_use -= chunk.nbytes
                self._make_spare(chunk)
        if self._returning:
            self._settle_returning()
        most = self._most_spare if self._reuses else 0
        if self._has_too_much(most):
            # Only up to the first busy chunk, or each of many frees would look at them all.
            passed = self._scheduler.advance()
            self._release_idle(most, takewhile(lambda chunk: chunk.busy_until <= passed, self._spare))

    def _has_too_much(self, most_bytes: int) -> bool:
        return self._spare_bytes > most_bytes or len(self._spare) > _MOST_SPARE_CHUNKS

    def _make_spare(self, chunk: Chunk) -> None:
        self._spare[chunk] = None
        self._spare_bytes += chunk.capacity
        if (chunks := self._bins.get(chunk.capacity)) is None:
            chunks = self._bins[chunk.capacity] = deque()
        if chunk.busy_until <= self._scheduler.passed:
            chunks.appendleft(chunk)
        else:
            chunks.append(chunk)

    def _settle_returning(self) -> None:
        scheduler = self._scheduler
        while self._returning:
            chunk, others = self._returning[0]
            if chunk.busy_until > scheduler.passed and chunk.busy_until > scheduler.advance():
                return
            if others is not None and not scheduler.ended(others):
                return
            self._returning.popleft()
            self._returning_bytes -= chunk.capacity
            chunk.exported, chunk.place = False, None
            if chunk.borrowed:
                self._release(chunk)
            else:
                self._make_spare(chunk)

    def _release_idle(self, most_bytes: int, candidates: Iterable[Chunk]) -> bool:
        """Releases idle ones, in their order, until the spare chunks are within bounds. False if none."""
        excess_bytes, excess = self._spare_bytes - most_bytes, len(self._spare) - _MOST_SPARE_CHUNKS
        going: list[Chunk] = []
        for chunk in candidates:
            if excess_bytes <= 0 and len(going) >= excess:
                break
            if chunk.busy_until <= self._scheduler.passed:
                going.append(chunk)
                excess_bytes -= chunk.capacity
        for chunk in going:
            del self._spare[chunk]
            self._spare_bytes -= chunk.capacity
            self._bins[chunk.capacity].remove(chunk)
            if not self._bins[chunk.capacity]:
                del self._bins[chunk.capacity]
            self._release(chunk)
        return bool(going)

    def _release_all(self, chunks: set[Chunk]) -> None:
        if any(chunk.exported for chunk in chunks) and (others := self._backend._mark_others()) is not None:
            self._scheduler.wait_until(lambda: self._scheduler.ended(others))
        for chunk in chunks:
            self._release(chunk)

    def _release(self, chunk: Chunk) -> None:
        self._chunks.remove(chunk)
        chunk.owner = chunk.region = None
        if not chunk.borrowed:
            self.bytes_held -= chunk.capacity
            self._backend._release(chunk.memory)
