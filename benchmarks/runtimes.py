"""Every registered operation on two runtimes of one device, with the same variant and settings on both.

python benchmarks/runtimes.py cuda opencl:gpu
python benchmarks/runtimes.py vulkan opencl:gpu --device-clock
python benchmarks/runtimes.py sycl opencl:intel

Each side replays a graph of calls, on copies of the inputs that together outgrow the cache. So a time has
the driver's cost of a launch in it, and not Python's cost of an operation. That cost hides a short kernel's
own speed, which `--device-clock` shows: the device is kept busy until the whole graph has been submitted.
"""

import argparse
import functools
import multiprocessing
import os
import statistics
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from race import BRISK_ROUNDS, Rival, Row, gpurt_graph, heading, race, report

import gpurt
from gpurt.ops import registry
from gpurt.ops.case import on_device
from gpurt.tuning.queries import query_of, size_of, types_of

TARGETS = {"cuda": 0.95, "sycl": 0.9, "vulkan": 0.6}
MOST_ELEMENTS = 26_000_000  # Larger cases take seconds to make and to check on the host.
PAST_THE_CACHE = {"gpu": 192 << 20, "cpu": 96 << 20}
MOST_CALLS = 128
CPU_SECONDS = 2.0  # A CPU's times vary more, so a race is run again until this much is spent.

DELAY = """
kernel void delay(int steps, global uint *state)
{
    uint x = *state;
    for (int i = 0; i < steps; i++)
        x = x * x + i;
    *state = x;
}
"""
DELAY_STEPS = [1 << power for power in range(21, 27)]


@dataclass(frozen=True)
class Trial:
    """One large case of one operation. It can be sent to another process."""

    name: str
    index: int

    @property
    def op(self) -> gpurt.Op[...]:
        return registry.find(self.name)

    @property
    def case(self) -> gpurt.Case:
        return self.op.large_cases[self.index]

    def __str__(self) -> str:
        return self.name + repr(self.case).removeprefix("Case")


def representatives(trials: Sequence[Trial]) -> list[Trial]:
    """The largest of an operation's cases, and a middling one of other types."""
    by_size = sorted(trials, key=lambda trial: (size_of(trial.case), -trial.index))
    *smaller, largest = [trial for trial in by_size if size_of(trial.case) <= MOST_ELEMENTS] or by_size[:1]
    others = [trial for trial in smaller if types_of(trial.case) != types_of(largest.case)]
    return [largest, *others[len(others) // 2 :][:1]]


def uploaded(values: dict[str, Any], runtime: gpurt.Runtime) -> dict[str, Any]:
    return {name: on_device(value, runtime) for name, value in values.items()}


def confine(ours: gpurt.DeviceInfo) -> None:
    """Leaves every runtime only the variants that ours can run, also where one operation calls another."""
    lacks = gpurt.Variant.lacks
    gpurt.Variant.lacks = lambda variant, device: lacks(variant, ours) or lacks(variant, device)


def setting(op: gpurt.Op[...], values: dict[str, Any], baseline: gpurt.Runtime) -> dict[str, str]:
    """The `variant=` that the baseline chooses."""
    asked = query_of(op, uploaded(values, baseline)) if op.variants else None
    if asked is None:
        return {}
    chosen = gpurt.Variant.choose(asked.variants, baseline.device, tuned=asked.tuned, default=asked.default)
    return {"variant": chosen.label}


def checked(trial: Trial, values: dict[str, Any], runtimes: Sequence[gpurt.Runtime]) -> dict[str, str]:
    """Runs a trial on each runtime, the baseline last, and gives its setting if the results are right."""
    chosen, right = setting(trial.op, values, runtimes[1]), None
    for runtime in runtimes:
        buffers = trial.op(**uploaded(values, runtime), **chosen)
        result = [each.read() for each in (buffers if isinstance(buffers, tuple) else [buffers])]
        if right is None or not all(map(np.array_equal, result, right)):
            if mismatch := trial.op.judge(result if len(result) > 1 else result[0], values):
                raise SystemExit(f"{trial} is wrong on {runtime.device.spec}: {mismatch}")
            right = result
    return chosen


def checked_in_worker(trial: Trial, specs: tuple[str, ...]) -> dict[str, str]:
    return checked(trial, trial.case.values(), _opened(specs))


@functools.cache
def _opened(specs: tuple[str, ...]) -> list[gpurt.Runtime]:
    runtimes = [gpurt.open(spec) for spec in specs]
    confine(runtimes[0].device)
    return runtimes


def prepared(
    trials: Sequence[Trial], runtimes: Sequence[gpurt.Runtime], threads: Executor, *, in_workers: bool
) -> Iterator[tuple[Trial, dict[str, Any], dict[str, str]]]:
    """Each trial with its inputs and its setting, once its results have been checked."""
    if not in_workers:
        for trial in trials:
            values = trial.case.values()
            yield trial, values, checked(trial, values, runtimes)
        return
    # Beside a GPU the host's cores are free. Workers check, and leave what they built in the disk cache.
    specs = tuple(runtime.device.spec for runtime in runtimes)
    os.environ.update(OMP_NUM_THREADS="2", OPENBLAS_NUM_THREADS="2")
    workers = min(len(trials), len(os.sched_getaffinity(0)), 16)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as processes:
        settings = processes.map(checked_in_worker, trials, [specs] * len(trials))
        inputs = threads.map(lambda trial: trial.case.values(), trials)
        ready = list(zip(trials, inputs, settings, strict=True))
    yield from ready


def copied(value: Any, original: Any, runtime: gpurt.Runtime) -> Any:
    """An argument again, in other memory. A copy on the device is quicker than an upload."""
    if isinstance(value, list):
        return [copied(*pair, runtime) for pair in zip(value, original, strict=True)]
    if not isinstance(value, gpurt.Buffer):
        return on_device(original, runtime)
    copy = runtime.empty(value.shape, value.dtype)
    copy.copy_from(value)
    return copy


def graphs(
    op: gpurt.Op[...], values: dict[str, Any], runtimes: Sequence[gpurt.Runtime], threads: Executor
) -> tuple[dict[str, Rival], int]:
    """A graph on each runtime, and the calls in each."""
    room = PAST_THE_CACHE["gpu" if runtimes[0].device.kind == "gpu" else "cpu"]
    before = runtimes[0].stats.bytes_in_use
    firsts = [uploaded(values, runtime) for runtime in runtimes]
    copies = min(max(room // max(runtimes[0].stats.bytes_in_use - before, 1), 1), MOST_CALLS)
    # Some operations touch little of their inputs, and need more calls to fill a graph.
    traffic = op.traffic(**{k: v for k, v in values.items() if k != "variant"}) if op.traffic else room
    calls = copies * max(min(room // max(traffic, 1), MOST_CALLS) // copies, 1)

    def rival(runtime: gpurt.Runtime, first: dict[str, Any]) -> Rival:
        def again(_: int) -> dict[str, Any]:
            return {name: copied(value, values[name], runtime) for name, value in first.items()}

        sets = [first, *threads.map(again, range(copies - 1))]
        return gpurt_graph(runtime, lambda n: op(**sets[n % copies]), calls)

    return {str(side): rival(*pair) for side, pair in enumerate(zip(runtimes, firsts, strict=True))}, calls


def device_seconds(runtime: gpurt.Runtime, rival: Rival) -> float:
    """The time of one replay that was submitted whole before it began."""
    delay, state = runtime.build(DELAY).kernel("delay"), runtime.zeros(1, np.uint32)
    for steps in DELAY_STEPS:
        busy, replay = delay.launch(gpurt.Grid(global_size=1), steps, state), rival.call(0)
        began_early = busy.done
        runtime.finish()
        if not began_early:
            return replay.elapsed
    raise SystemExit(f"{runtime.device.spec} runs a graph before all of it is submitted")


def on_device_clocks(runtimes: Sequence[gpurt.Runtime], rivals: dict[str, Rival]) -> dict[str, float]:
    """Like `race`. The first round warms up."""
    rounds = [list(map(device_seconds, runtimes, rivals.values())) for _ in range(1 + BRISK_ROUNDS)]
    return dict(zip(rivals, np.median(rounds[1:], axis=0), strict=True))


def timed(runtimes: Sequence[gpurt.Runtime], rivals: dict[str, Rival], *, device_clock: bool) -> list[float]:
    """Each runtime's seconds a replay, in the race whose ratio is the median."""
    deadline, races = time.perf_counter() + (0 if runtimes[0].device.kind == "gpu" else CPU_SECONDS), []
    while not races or time.perf_counter() < deadline:
        races.append(on_device_clocks(runtimes, rivals) if device_clock else race(rivals, brisk=True))
    # A shared machine changes speed between races, so two medians could come from different speeds.
    times = sorted((list(each.values()) for each in races), key=lambda pair: pair[0] / pair[1])
    return times[len(times) // 2]


def rows(
    runtimes: Sequence[gpurt.Runtime], names: Sequence[str], *, every: bool, device_clock: bool
) -> Iterator[Row]:
    """The first runtime against the second."""
    ours, baseline = (runtime.device.spec for runtime in runtimes)
    trials = []
    for name in names or registry.names():
        cases = [Trial(name, index) for index in range(len(registry.find(name).large_cases))]
        if not cases:
            print(f"{name} has no large cases, and is not timed")
        trials += cases if every or not cases else representatives(cases)
    with ThreadPoolExecutor() as threads:
        on_gpu = runtimes[0].device.kind == "gpu"
        for trial, values, chosen in prepared(trials, runtimes, threads, in_workers=on_gpu):
            rivals, calls = graphs(trial.op, values | chosen, runtimes, threads)
            seconds, baseline_seconds = np.divide(timed(runtimes, rivals, device_clock=device_clock), calls)
            del rivals  # Or the next trial would count its memory while this one's is being freed.
            detail = ", ".join([*chosen.values(), f"{seconds * 1e6:.1f} us to {baseline_seconds * 1e6:.1f}"])
            target = TARGETS.get(ours.partition(":")[0])
            yield Row(str(trial), baseline, ours, baseline_seconds / seconds, target, detail)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("spec")
    parser.add_argument("baseline_spec")
    parser.add_argument("--only", action="append", default=[], choices=registry.names(), metavar="OP")
    parser.add_argument("--all", action="store_true", help="every large case, not two of each operation")
    parser.add_argument("--device-clock", action="store_true", help="leave out the host's cost of a launch")
    arguments = parser.parse_args()
    opened = functools.partial(gpurt.open, profile=arguments.device_clock)
    with opened(arguments.spec) as ours, opened(arguments.baseline_spec) as baseline:
        confine(ours.device)
        for runtime in (ours, baseline):
            print(f"{runtime.device.spec}: {heading(runtime.device)}")
        clock = "device's" if arguments.device_clock else "host's"
        print(f"Times are by the {clock} clock")
        measured = []
        for row in rows(
            (ours, baseline), arguments.only, every=arguments.all, device_clock=arguments.device_clock
        ):
            report([row])
            measured.append(row)
    if measured:
        ratios = [row.ratio for row in measured]
        missed = sum(row.target is not None and row.ratio < row.target for row in measured)
        print(
            f"{len(ratios)} cases, by the {clock} clock: least {min(ratios):.2f}, geometric mean "
            f"{statistics.geometric_mean(ratios):.2f}, most {max(ratios):.2f}; {missed} below the target"
        )


if __name__ == "__main__":
    main()
