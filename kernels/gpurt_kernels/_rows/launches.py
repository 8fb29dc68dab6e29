"""The variants of the norms and softmax, and how each shares out the rows."""

from pathlib import Path
from typing import Any

import numpy as np

from gpurt import Buffer, DeviceInfo, Variant
from gpurt_kernels._launching import (
    are_aligned,
    build,
    ceil_div,
    group_size,
    is_serial,
    launch_groups,
    launch_tasks,
    power_of_two,
)

_SERIAL, _GROUPS = (Path(__file__).with_name(f"{name}.cl") for name in ("serial", "groups"))

TEAMS = Variant(
    "teams",
    kinds=("gpu",),
    features=frozenset({"shuffle"}),
    work_group_size=128,
    parameters={"GROUP": 128, "TEAMS": 1},
)
SERIAL = Variant("serial", kinds=("cpu",))
PORTABLE = Variant("portable", local_memory=4 * 1024, parameters={"GROUP": 1024, "TEAMS": 0})
VARIANTS = (TEAMS, SERIAL, PORTABLE)

_CHUNK = 256

_KEPT, _SPACED_KEPT = 4, 2
"""A work-item's vectors. Spaced ones take more registers."""

_TINY_ROWS_GROUP = 256
"""With four elements or fewer for a work-item, smaller groups would end faster than a GPU can start them."""

_LEAST_TRIMMED, _MOST_EDGES = 2048, 14
"""From this length on, softmax takes the aligned middle of a ragged row apart from its ends."""


def launch(
    name: str, x: Buffer, vectors: list[Buffer], numbers: tuple[float, ...], out: Buffer, variant: str | None
) -> None:
    runtime, device, operands = x.runtime, x.runtime.device, (x, *vectors, *numbers, out)
    rows, n = (x.size // x.shape[-1], x.shape[-1]) if x.size else (0, 0)

    # The types of operands that a kernel lacks repeat another's, so that the three share programs.
    weight, bias = (vectors or [x])[0], (vectors or [x])[-1]
    types: dict[str, np.dtype[Any]] = {
        "x": x.dtype,
        "weight": weight.dtype,
        "bias": bias.dtype,
        "out": out.dtype,
    }

    may_trim = name == "softmax" and n >= _LEAST_TRIMMED and device.max_work_group_size >= _MOST_EDGES
    spaced = not are_aligned(x, out, *vectors) or (n % 8 > 0 and not may_trim)
    kept = _SPACED_KEPT if spaced else _KEPT
    if is_serial(device) and variant == PORTABLE.name:
        spaced, kept = True, 1  # A CPU's driver builds slowly, so it gets one small form for any row.
    edges = _MOST_EDGES if n % 8 and not spaced else 0
    lanes = min(device.sub_group_sizes, default=0)

    chosen = _choose(name, device, variant, short=max(n, 1) <= 8 * kept * lanes and not edges)
    if chosen.name == SERIAL.name:
        launch_tasks(build(runtime, _SERIAL, **types).kernel(name), rows, n, *operands, vectors=n // 4)
        return

    defines = {**chosen.parameters, "KEPT": kept, "SPACED": spaced}
    if chosen.name == TEAMS.name:
        # A team of a few members or more stores whole sectors at once, if the row has work for them.
        least = min(ceil_div(n, 4), 8, lanes) if spaced else min(n * x.dtype.itemsize // 32, 4, lanes)
        team, group = power_of_two(max(ceil_div(n, 8 * kept), least)), TEAMS.work_group_size
        if spaced and n <= 4 * team:
            group = group_size(device, _TINY_ROWS_GROUP)
            defines |= {"GROUP": group, "KEPT": 1, "COMPONENTS": 2 if n <= 2 else 4}
        kernel = build(runtime, _GROUPS, defines, (), **types).kernel(name)
        launch_groups(kernel, ceil_div(rows * team, group), group, rows, n, team, *operands)
        return

    kernel = build(runtime, _GROUPS, defines, (), **types).kernel(name)
    # Enough work-items to hold a row. A CPU's driver would compile again for each size, so it gets one.
    wanted = 64 if device.kind == "cpu" else 32 * max(ceil_div(n, _CHUNK * kept), 1)
    limits = PORTABLE.parameters["GROUP"], kernel.max_work_group_size, device.max_work_item_sizes[0]
    group = max(min(wanted, *limits), edges)  # If the kernel allows fewer, the call is planned again.
    chunks = ceil_div(n, _CHUNK) if spaced else (n - edges) // _CHUNK
    launch_groups(kernel, rows, group, rows, n, min(chunks, group // 32 * kept), *operands)


def _choose(operation: str, device: DeviceInfo, name: str | None, *, short: bool) -> Variant:
    """If teams are named, but can't hold a row, they leave it to the best variant that can."""
    if short:
        return Variant.choose(VARIANTS, device, name, tuned=(operation, "short rows"))
    if name is not None and (named := Variant.choose(VARIANTS, device, name)).name != TEAMS.name:
        return named
    return Variant.choose((SERIAL, PORTABLE), device, tuned=(operation, "long rows"))
