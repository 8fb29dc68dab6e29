"""The pool, on a back end whose work ends only when the test says so."""

import dataclasses
import threading

import pytest

import gpurt
from gpurt_reference import ReferenceRuntime

KIB = 1024


class Stalling(ReferenceRuntime):
    reuses_memory = True
    running = False

    def __init__(self):
        self.live, self.sizes = 0, {}
        small = {"global_memory": 64 * KIB, "max_allocation": 32 * KIB}
        super().__init__(dataclasses.replace(ReferenceRuntime._list_devices()[0], **small))

    def _allocate(self, nbytes):
        self.live += nbytes
        memory = super()._allocate(nbytes)
        self.sizes[id(memory)] = nbytes
        return memory

    def _release(self, memory):
        self.live -= self.sizes[id(memory)]

    def _done(self, event):
        return not self.running


@pytest.fixture
def runtime():
    with Stalling() as opened:
        yield opened
        opened.running = False
    assert opened.live == 0


def memory_of(buffer):
    return buffer._allocation.block.chunk.memory


def test_dropped_memory_is_reused_only_after_work_on_every_queue_has_ended(runtime):
    runtime.running = True
    buffer = runtime.empty(KIB, "uint8")
    first = memory_of(buffer)
    buffer.fill(1, queue=runtime.queue())
    del buffer
    meanwhile = runtime.empty(KIB, "uint8")
    assert memory_of(meanwhile) is not first
    runtime.running = False
    runtime.finish()
    assert memory_of(runtime.empty(KIB, "uint8")) is first


def test_idle_memory_is_bounded(runtime):
    for size in range(1, 7):
        runtime.empty(size * KIB, "uint8")
    assert runtime.stats.bytes_in_use == 0
    assert runtime.live <= 8 * KIB


def test_allocation_waits_when_much_dropped_memory_is_still_in_use(runtime):
    runtime.running = True
    runtime.empty(16 * KIB, "uint8").fill(1)
    timer = threading.Timer(0.05, setattr, (runtime, "running", False))
    timer.start()
    runtime.empty(1, "uint8")
    assert not runtime.running


def test_spare_and_garbage_memory_is_given_up_before_running_out(runtime):
    kept, cycle = runtime.empty(32 * KIB, "uint8"), [runtime.empty(28 * KIB, "uint8")]
    runtime.empty(4 * KIB, "uint8")
    cycle.append(cycle)
    del cycle
    second = runtime.empty(32 * KIB, "uint8")
    with pytest.raises(gpurt.OutOfMemory, match="65,536 of the 65,536"):
        runtime.empty(1, "uint8")
    assert runtime.stats.bytes_in_use == kept.nbytes + second.nbytes


def test_scratch_takes_over_memory_only_from_its_own_queue(runtime):
    runtime.running = True
    queue, other = runtime.queue(), runtime.queue()
    buffer = runtime.empty(KIB, "uint8")
    first = memory_of(buffer)
    buffer.fill(1, queue=queue)
    del buffer
    elsewhere = runtime.empty(KIB, "uint8", queue=other)
    with runtime.record():
        recorded = runtime.empty(KIB, "uint8", queue=queue)
    scratch = runtime.empty(KIB, "uint8", queue=queue)
    assert [memory_of(each) is first for each in (elsewhere, recorded, scratch)] == [False, False, True]
    assert runtime.stats.bytes_in_use == 3 * KIB
