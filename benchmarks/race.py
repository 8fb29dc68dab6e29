"""Times rivals the same way: by the host's clock, from an idle device to an idle device, taking turns."""

import functools
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import pyopencl as cl

import gpurt

ROUNDS = 9
SAMPLE_SECONDS = 0.1
# BLAS and driver threads spin for a while after their work; a rival must not be timed beside them.
PAUSE_SECONDS = 0.15
# A GPU's rivals leave no threads spinning, and its times vary less.
BRISK_ROUNDS, BRISK_SAMPLE_SECONDS = 5, 0.02


@dataclass(frozen=True)
class Rival:
    """`call(n)` queues the work for the n-th time, and `finish()` waits for all of it."""

    call: Callable[[int], object]
    finish: Callable[[], object] = lambda: None


@dataclass(frozen=True)
class Row:
    """One line of the speed table, for one runtime. `ratio` is our speed over the peer's."""

    name: str
    peer: str
    spec: str
    ratio: float
    target: float | None
    detail: str = ""
    """Our own figure, with its unit."""


def race(rivals: Mapping[str, Rival], calls: int | None = None, *, brisk: bool = False) -> dict[str, float]:
    """Each rival's median seconds a call. A sample is `calls` calls, or enough to fill its time."""
    rounds, seconds, pause = (
        (BRISK_ROUNDS, BRISK_SAMPLE_SECONDS, 0) if brisk else (ROUNDS, SAMPLE_SECONDS, PAUSE_SECONDS)
    )
    counts, made = {}, dict.fromkeys(rivals, 0)

    def sample(name: str, count: int) -> float:
        rival, start = rivals[name], time.perf_counter()
        for n in range(made[name], made[name] + count):
            rival.call(n)
        rival.finish()
        made[name] += count
        return (time.perf_counter() - start) / count

    for name in rivals:
        sample(name, 1)
        counts[name] = calls or max(round(seconds / sample(name, 2)), 1)
    samples: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name in rivals:
            time.sleep(pause)
            sample(name, 1)
            samples[name].append(sample(name, counts[name]))
    return {name: statistics.median(times) for name, times in samples.items()}


def gpurt_graph(runtime: gpurt.Runtime, call: Callable[[int], object], calls: int) -> Rival:
    """A rival whose every call replays `call(0)` to `call(calls - 1)`, which keeps Python out of the time."""
    call(0)
    with runtime.record() as graph:
        for n in range(calls):
            call(n)
    return Rival(lambda _: graph.replay(), runtime.finish)


def torch_graph(call: Callable[[int], object], calls: int) -> Rival:
    """The same for torch, as a CUDA graph."""
    import torch

    call(0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for n in range(calls):
            call(n)
    return Rival(lambda _: graph.replay(), torch.cuda.synchronize)


def target_for(runtime: gpurt.Runtime, *, cuda: float, opencl: float) -> float | None:
    """A GPU target, which depends on the API."""
    targets = {"cuda": cuda, "opencl": opencl}
    return targets.get(runtime.device.spec.partition(":")[0]) if runtime.device.kind == "gpu" else None


def report(rows: Iterable[Row]) -> None:
    for row in rows:
        ratio = f"{row.ratio:.2f}" if row.target is None else verdict(row.ratio, row.target)
        print(f"{row.spec:14} {row.name}: {row.detail}; against {row.peer} {ratio}", flush=True)


def peer_queue(device: gpurt.DeviceInfo) -> cl.CommandQueue:
    """A plain pyopencl queue on the same device and driver."""
    return cl.CommandQueue(_peer_context(device))


@functools.cache  # On Intel's driver a queue does not keep its context alive.
def _peer_context(device: gpurt.DeviceInfo) -> cl.Context:
    platform = next(each for each in cl.get_platforms() if device.platform.startswith(each.name.strip()))
    native = next(each for each in platform.get_devices() if each.name.strip() == device.name)
    return cl.Context([native])


def heading(device: gpurt.DeviceInfo) -> str:
    return f"{device.name}, {device.compute_units} compute units; {device.platform} {device.driver}"


def verdict(ratio: float, target: float, *, at_most: bool = False) -> str:
    met = ratio <= target if at_most else ratio >= target
    return f"{ratio:.2f} (target {'<=' if at_most else '>='} {target}: {'met' if met else 'MISSED'})"
