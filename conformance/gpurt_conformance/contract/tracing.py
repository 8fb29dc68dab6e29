"""A trace shows builds, copies and kernels, and changes no result."""

import io
import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

from gpurt import ArgumentError, Runtime
from gpurt_conformance.contract.expect import equal, holds, refused, true
from gpurt_conformance.contract.promise import Reopen, promise
from gpurt_conformance.contract.work import RAMP, add, add_slowly, ramp_and_zeros


@contextmanager
def _traced(rt: Runtime, table: io.StringIO) -> Iterator[list[dict[str, Any]]]:
    """The list holds the spans once the block has ended."""
    spans: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        with rt.trace(path, file=table):
            yield spans
        spans += [event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] == "X"]


@promise
def a_trace_has_builds_copies_and_kernels_with_their_times(reopen: Reopen) -> None:
    for profile in (False, True):
        table = io.StringIO()
        with reopen(profile=profile) as rt, _traced(rt, table) as spans:
            source, target = ramp_and_zeros(rt)
            add_slowly(source, 1, target)
            add(target, 1, target)
            source.copy_from(target, queue=rt.queue(), after=add(target, 1, target))
            holds(target, RAMP + 3)
        copies = {("copy", name): 1 for name in ("write", "fill", "copy", "read")}
        expected = {("build", "work.cl"): 1, ("kernel", "add_slowly"): 1, ("kernel", "add"): 2} | copies
        equal(dict(Counter((span["cat"], span["name"]) for span in spans)), expected)
        kernels = [span for span in spans if span["cat"] == "kernel"]
        equal([span["args"]["global_size"] for span in kernels], [[1, 1, 1], [112, 1, 1], [112, 1, 1]])
        true(all(0 <= span[key] < 3.6e9 for span in spans for key in ("ts", "dur")), "times are microseconds")
        true(kernels[0]["dur"] > 0, "a slow kernel takes time")
        true(all(a["ts"] + a["dur"] < b["ts"] + 1e-3 for a, b in pairwise(kernels)), "a queue is in order")
        calls = dict(line.split()[:2] for line in table.getvalue().splitlines())
        equal((calls["add"], calls["add_slowly"]), ("2", "1"), "calls in the table")


@promise
def a_trace_shows_a_replay_kernel_by_kernel(rt: Runtime) -> None:
    source, target = ramp_and_zeros(rt)
    with rt.record() as graph:
        add(source, 1, target)
        add(target, 1, target)
    graph.replay()
    with _traced(rt, io.StringIO()) as spans:
        graph.replay()
    graph.replay()
    equal([span["name"] for span in spans], ["add", "add"])
    holds(target, RAMP + 2)


@promise
def order_holds_across_both_ends_of_a_trace(rt: Runtime) -> None:
    source, target = ramp_and_zeros(rt)
    add_slowly(source, 1, target)
    with rt.trace(file=io.StringIO()):
        add(target, 1, target)
    with refused(ArgumentError, "traced already"), rt.trace(file=io.StringIO()):
        add_slowly(target, 1, target)
        with rt.trace():
            pass
    add(target, 1, target)
    holds(target, RAMP + 4)
