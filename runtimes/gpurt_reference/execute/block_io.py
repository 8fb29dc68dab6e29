"""The rules of Intel's block reads and writes. The accesses themselves are plain ones, in the library."""

import numpy as np

from gpurt.errors import FaultKind
from gpurt_reference.batch import Active, Site
from gpurt_reference.checks import reports
from gpurt_reference.execute import collectives
from gpurt_reference.memory import pointers
from gpurt_reference.values import Address, Value, each, gather

_WHAT = "block read or write"


def start(active: Active, site: Site, place: Value, alignment: int, *, checked: bool) -> Value:
    """The pointer or coordinates of each sub-group's block. If the lanes disagree, the first one decides."""
    ndrange = active.batch.ndrange
    width = ndrange.sub_group_size
    teams = active.ids - active.local_ids % width
    leaders = np.searchsorted(teams, teams)
    if checked:
        collectives.require_all(active, "sub-group", site, _WHAT)
        numbers = each(
            pointers.identity(active.batch, place) if type(place) is Address else place, active.count
        )
        rest = ndrange.group_size % width
        rules: tuple[tuple[FaultKind, Value, str, str], ...] = (
            (
                "barrier-divergence",
                active.local_ids >= ndrange.group_size - rest,
                f"makes this {_WHAT} in a sub-group that has only {rest} of its {width} lanes",
                f"make the work-group's size a multiple of {width}",
            ),
            (
                "barrier-divergence",
                numbers != numbers[leaders],
                f"gives this {_WHAT} another place than the first of its sub-group does",
                "pass the start of the whole block: each lane's own offset is added for it",
            ),
            (
                "misaligned",
                numbers[leaders] % alignment != 0,
                f"makes this {_WHAT} at a place that is not a multiple of {alignment} bytes",
                "align the block: to 4 bytes if it is read from a buffer or written to an image, else to 16",
            ),
        )
        for kind, broken, deed, cure in rules:
            if np.count_nonzero(broken):
                active.batch.report(reports.by_all(kind, active, broken, site, deed, cure))
    return gather(place, leaders)
