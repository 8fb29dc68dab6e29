"""The long forms of the contract's endurance promises. Exits with 1 if memory grows or a result is wrong.

python benchmarks/endurance.py SPEC
"""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import gpurt

SOURCE = "kernel void add(global const int *x, int amount, global int *y) { *y = *x + amount; }"
ONE = gpurt.Grid(global_size=1)
THREADS = 8

MOST_GROWTH = 8 << 20
"""From the end of a loop's first fifth to its end. A leak of 11 bytes a launch exceeds it."""


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def launches(kernel: gpurt.Kernel, total: gpurt.Buffer, count: int) -> None:
    for _ in range(count):
        kernel.launch(ONE, total, 1, total)


def allocations(kernel: gpurt.Kernel, total: gpurt.Buffer, count: int) -> None:
    for size in np.random.default_rng(0).integers(1, 4096, count).tolist():
        scratch = kernel.runtime.empty(size, np.int32)
        kernel.launch(ONE, total, 1, scratch)
        total.copy_from(scratch[:1])


def threads(kernel: gpurt.Kernel, total: gpurt.Buffer, count: int) -> None:
    rt = kernel.runtime

    def work(_: int) -> int:
        queue, own = rt.queue(), rt.zeros(1, np.int32)
        for _ in range(count // THREADS):
            previous, own = own, rt.empty(1, np.int32, queue=queue)
            kernel.launch(ONE, previous, 1, own, queue=queue)
        return int(own.read(queue=queue)[0])

    with ThreadPoolExecutor(THREADS) as pool:
        kernel.launch(ONE, total, sum(pool.map(work, range(THREADS))), total)


def endures(spec: str, loop: Callable[[gpurt.Kernel, gpurt.Buffer, int], None], count: int) -> bool:
    """Each step of a loop adds 1 to the total. Nothing waits between its fifths."""
    with gpurt.open(spec) as rt:
        kernel, total = rt.build(SOURCE).kernel("add"), rt.zeros(1, np.int32)
        start, sizes = time.perf_counter(), []
        for _ in range(5):
            loop(kernel, total, count // 5)
            sizes.append(resident_bytes())
        right, growth = total.read()[0] == count, sizes[-1] - sizes[0]
        print(
            f"{loop.__name__:12}{count:>10,} in {time.perf_counter() - start:5.1f} s, "
            f"result {'right' if right else 'WRONG'}, pool {rt.stats.bytes_held / 2**20:.1f} MiB, "
            f"resident MiB by fifths: {', '.join(f'{size / 2**20:.1f}' for size in sizes)}"
        )
    return bool(right) and growth <= MOST_GROWTH


def main(spec: str) -> int:
    loops = ((launches, 1_000_000), (allocations, 100_000), (threads, 80_000))
    return 0 if all([endures(spec, loop, count) for loop, count in loops]) else 1  # noqa: C419


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
