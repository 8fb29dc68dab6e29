"""What the estimates of time share. All are in microseconds, with constants fitted to timings on an H200."""

import math

from gpurt_kernels._gemm.problem import Problem
from gpurt_kernels._launching import ceil_div

Groups = tuple[int, int, int]
"""The work-groups along the tiles, the splits of k, and the batch."""

_LEAST_SPAN = 96


def slowest(*times: float) -> float:
    """Things that overlap take longer than the slowest of them, the more so the closer they are."""
    return math.sqrt(math.hypot(*(time * time for time in times)))


def of_launch(problem: Problem, groups: Groups, *, busy: float, alone: float, resident: int) -> float:
    """For groups that keep a compute unit `busy` so long, or take so long `alone`, `resident` at a time."""
    (count, m, k, n), splits = problem.shape, groups[1]
    turns = ceil_div(math.prod(groups), problem.units)
    memory = count * (m * k + k * n + m * n) * problem.b.buffer.dtype.itemsize / 3.7e6
    adding = 2 + splits * count * m * n / 0.64e6 if splits > 1 else 0
    return slowest(turns * busy, ceil_div(turns, resident) * alone, memory) + adding


def spans(k: int, depth: int, tiles: int, room: int) -> set[int]:
    """The lengths of a split worth an estimate, for slices of `depth` and `room` for so many groups.

    Splits give idle compute units work, or even out their last turn.
    """
    counts = {1, 2, 3} if tiles < 4 * room else {1}
    counts |= {room * quarters // (4 * max(tiles, 1)) for quarters in (1, 2, 3, 4, 6, 8)}
    most = max(k // _LEAST_SPAN, 1)
    return {depth * max(ceil_div(k, depth * min(max(count, 1), most)), 1) for count in counts}
