"""Device memory that outlives its buffer until the work that may use it has ended, and is then reused."""

import gc
from collections import OrderedDict, deque
from dataclasses import dataclass
from itertools import islice

from gpurt.backend import Handle
from gpurt.device import DeviceInfo
from gpurt.errors import OutOfMemory
from gpurt.queue import Queue
from gpurt.scheduler import Scheduler

_MOST_SPARE_BYTES = 1 << 30
_MOST_SPARE_CHUNKS = 1024
_RECENT_CHUNKS = 32


@dataclass(frozen=True, eq=False, slots=True)
class _Chunk:
    memory: Handle
    capacity: int


class Block:
    """A claim on a chunk of memory. Dropping the last reference gives the chunk back."""

    __slots__ = ("_chunk", "_dropped", "_nbytes", "memory")

    def __init__(self, chunk: _Chunk | None, nbytes: int, dropped: deque[tuple[_Chunk, int]]) -> None:
        self.memory: Handle = chunk and chunk.memory
        self._chunk = chunk
        self._nbytes = nbytes
        self._dropped = dropped

    def __del__(self) -> None:
        # The collector may run this in any thread at any point, so it takes no lock and calls no driver.
        if self._chunk is not None:
            self._dropped.append((self._chunk, self._nbytes))


@dataclass(eq=False, slots=True)
class Allocation:
    """What a buffer and its views share. `block` is None once any of them is freed."""

    block: Block | None


class Pool:
    """A chunk is in use, then dropped, then draining until the queues pass it, then idle or released.

    Launches pay nothing for this: the work that might use a chunk is only looked up once it is dropped.
    """

    def __init__(self, scheduler: Scheduler, device: DeviceInfo) -> None:
        self._scheduler = scheduler
        self._backend = scheduler.backend
        self._device = device
        self._spare_limit = min(device.global_memory // 8, _MOST_SPARE_BYTES)
        self._chunks: set[_Chunk] = set()
        self._dropped: deque[tuple[_Chunk, int]] = deque()
        self._draining: deque[tuple[_Chunk, dict[Queue, Handle]]] = deque()
        self._idle: OrderedDict[_Chunk, None] = OrderedDict()
        self._idle_by_capacity: dict[int, deque[_Chunk]] = {}
        self._held = self._draining_bytes = self._idle_bytes = 0
        self.bytes_in_use = 0

    def allocate(self, nbytes: int, queue: Queue | None = None) -> Block:
        """With `queue`, the memory may still be in use by that queue's earlier work."""
        if nbytes > self._device.max_allocation:
            raise OutOfMemory(
                f"{nbytes:,} bytes were asked for, but one buffer on {self._device.name} holds at most "
                f"{self._device.max_allocation:,}; split the data"
            )
        if queue is not None and (block := self._take_draining(nbytes, queue)):
            return block
        # A loop that never waits would otherwise pile up dropped buffers without bound.
        self._scheduler.wait_until(lambda: self.collect() <= self._spare_limit)
        try:
            return self._take(nbytes)
        except OutOfMemory:
            gc.collect()
            self._scheduler.wait_until(lambda: self.collect() == 0)
            with self._scheduler.lock:
                self._trim(0)
                return self._take(nbytes)

    def collect(self) -> int:
        """Moves chunks along, without waiting. Gives the bytes that are still draining."""
        with self._scheduler.lock:
            if self._scheduler.closed:
                return 0
            while self._dropped:
                chunk, nbytes = self._dropped.popleft()
                self.bytes_in_use -= nbytes
                self._draining_bytes += chunk.capacity
                self._draining.append((chunk, self._scheduler.outstanding()))
            while self._draining and all(map(self._scheduler.ended, self._draining[0][1].values())):
                chunk, _ = self._draining.popleft()
                self._draining_bytes -= chunk.capacity
                self._idle_bytes += chunk.capacity
                self._idle[chunk] = None
                self._idle_by_capacity.setdefault(chunk.capacity, deque()).append(chunk)
            self._trim(self._spare_limit if self._backend.reuses_memory else 0)
            return self._draining_bytes

    def close(self) -> None:
        """Releases everything. No work may be running."""
        with self._scheduler.lock:
            self._draining.clear()
            self.bytes_in_use = 0
            while self._chunks:
                self._backend._release(self._chunks.pop().memory)

    def _take(self, nbytes: int) -> Block:
        with self._scheduler.lock:
            self._scheduler.check_usable()
            if nbytes == 0:
                return Block(None, 0, self._dropped)
            capacity = self._capacity(nbytes)
            if self._idle_by_capacity.get(capacity):
                chunk = self._idle_by_capacity[capacity].pop()
                del self._idle[chunk]
                self._idle_bytes -= capacity
            elif self._held + capacity > self._device.global_memory:
                # CPU drivers promise memory that the machine lacks, and the process dies on touching it.
                raise OutOfMemory(
                    f"{nbytes:,} bytes were asked for, but {self._held:,} of the "
                    f"{self._device.global_memory:,} on {self._device.name} are taken; free some buffers"
                )
            else:
                chunk = _Chunk(self._backend._allocate(capacity), capacity)
                self._chunks.add(chunk)
                self._held += capacity
            self.bytes_in_use += nbytes
            return Block(chunk, nbytes, self._dropped)

    def _take_draining(self, nbytes: int, queue: Queue) -> Block | None:
        with self._scheduler.lock:
            self._scheduler.check_usable()
            self.collect()
            capacity = self._capacity(nbytes)
            for age, (chunk, users) in enumerate(islice(reversed(self._draining), _RECENT_CHUNKS), 1):
                if chunk.capacity == capacity and users.keys() <= {queue}:
                    del self._draining[-age]
                    self._draining_bytes -= capacity
                    self.bytes_in_use += nbytes
                    return Block(chunk, nbytes, self._dropped)
        return None

    def _capacity(self, nbytes: int) -> int:
        """Sixteen sizes to each power of two: near sizes share chunks, and at most 1/16 is wasted."""
        if not self._backend.reuses_memory:
            return nbytes
        step = max(1 << max(nbytes.bit_length() - 5, 0), 128)
        return min(nbytes + -nbytes % step, self._device.max_allocation)

    def _trim(self, limit: int) -> None:
        """Releases the chunks that have been idle longest."""
        while self._idle_bytes > limit or len(self._idle) > _MOST_SPARE_CHUNKS:
            chunk, _ = self._idle.popitem(last=False)
            self._idle_by_capacity[chunk.capacity].popleft()
            self._idle_bytes -= chunk.capacity
            self._held -= chunk.capacity
            self._chunks.remove(chunk)
            self._backend._release(chunk.memory)
