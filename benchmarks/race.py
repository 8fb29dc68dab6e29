"""Times rivals the same way: by the host's clock, from an idle device to an idle device, taking turns."""

import functools
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pyopencl as cl

import gpurt

ROUNDS = 9
SAMPLE_SECONDS = 0.1
# BLAS and driver threads spin for a while after their work; a rival must not be timed beside them.
PAUSE_SECONDS = 0.15


@dataclass(frozen=True)
class Rival:
    """`call(n)` queues the work for the n-th time, and `finish()` waits for all of it."""

    call: Callable[[int], object]
    finish: Callable[[], object] = lambda: None


def race(rivals: Mapping[str, Rival], calls: int | None = None) -> dict[str, float]:
    """Each rival's median seconds a call. A sample is `calls` calls, or enough to fill its time."""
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
        counts[name] = calls or max(round(SAMPLE_SECONDS / sample(name, 2)), 1)
    samples: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(ROUNDS):
        for name in rivals:
            time.sleep(PAUSE_SECONDS)
            sample(name, 1)
            samples[name].append(sample(name, counts[name]))
    return {name: statistics.median(times) for name, times in samples.items()}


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
