"""The pool keeps to its limit and to the queues' order."""

import numpy as np

from gpurt import ArgumentError, OutOfMemory
from gpurt_conformance.contract.expect import equal, holds, refused, true
from gpurt_conformance.contract.promise import Reopen, promise
from gpurt_conformance.contract.work import RAMP, add, add_slowly, ramp_and_zeros

_LIMIT = 1_000_000


@promise
def past_the_limit_is_out_of_memory_and_the_runtime_stays_usable(reopen: Reopen) -> None:
    with reopen(memory_limit=_LIMIT) as rt:
        everything = rt.empty(_LIMIT, np.uint8)
        with refused(OutOfMemory, "memory_limit", "1,000,000"):
            rt.empty(1, np.uint8)
        everything.free()
        source, target = ramp_and_zeros(rt)
        add(source, 1, target)
        holds(target, RAMP + 1)
    with refused(ArgumentError, "memory_limit"):
        reopen(memory_limit="1G")


@promise
def spare_and_busy_memory_is_given_up_before_running_out(reopen: Reopen) -> None:
    with reopen(memory_limit=_LIMIT) as rt:
        total = rt.zeros(100, np.int32)
        for words in range(130_000, 230_000, 20_000):  # Each takes more than half, and has its own size.
            scratch = rt.empty(words, np.int32)[:100]
            add_slowly(total, 1, scratch)
            add(scratch, 0, total)
            del scratch
            true(rt.stats.bytes_held <= _LIMIT, f"{rt.stats.bytes_held} bytes are within the limit")
        holds(total, 5)
        total.free()
        rt.trim()
        equal(rt.stats.bytes_held, 0, "after trim()")


@promise
def scratch_never_takes_memory_that_another_queue_uses(reopen: Reopen) -> None:
    with reopen() as rt:
        worker, other = rt.queue(), rt.queue()
        source, target = ramp_and_zeros(rt)
        add_slowly(source, 1, target, queue=worker)
        del source
        for queue in (other, None):
            rt.empty(100, np.int32, queue=queue).fill(-1, queue=queue)
        holds(target.read(queue=worker), RAMP + 1)


@promise
def a_graph_keeps_its_memory_under_pressure_and_gives_it_back(reopen: Reopen) -> None:
    with reopen(memory_limit=_LIMIT) as rt:
        source, target = ramp_and_zeros(rt)
        with rt.record() as graph:
            scratch = rt.empty(150_000, np.int32)[:100]
            add_slowly(source, 1, scratch)
            add(scratch, 1, target)
        del scratch
        with refused(OutOfMemory):
            rt.empty(150_000, np.int32)
        graph.replay()
        del graph
        rt.empty(150_000, np.int32).fill(-1, queue=rt.queue())
        holds(target, RAMP + 2)
