"""Rules that bind only some regions: `const`, a buffer's flags, and a variable's life.

Each is a watch, which sees every access to its region. Other regions pay nothing.
"""

from functools import partial
from typing import Any, cast

import numpy as np

from gpurt.clc.tree import Variable
from gpurt.clc.types import Pointer
from gpurt.errors import FaultKind
from gpurt_reference.batch import Active
from gpurt_reference.checks import reports
from gpurt_reference.memory.regions import Access, Region, Watch
from gpurt_reference.values import Value


class Through:
    """A region as one pointer, and those made from it, see it: with one more watch."""

    def __init__(self, region: Region, watch: Watch) -> None:
        self.inner = region
        self.on_read, self.on_write = (*region.on_read, watch), (*region.on_write, watch)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)


def _report(
    kind: FaultKind,
    why: str,
    cure: str,
    declared: Variable,
    region: Region,
    active: Active,
    offset: Value,
    access: Access,
) -> bool:
    """Says whether the access is to be left out: a dead variable's value could only cause more faults."""
    name = region.name_of(int(np.ravel(offset)[0]), access.size)
    deed, notes = f"{reports.VERBS[access.kind]} {name}, {why}", [(declared.position, "it is declared here")]
    is_error = active.batch.report(
        reports.by_all(kind, active, np.True_, access.site, deed, cure, name, notes)
    )
    return is_error and kind == "dangling"


def protect(region: Region, variable: Variable, flags: str | None = None) -> None:
    """With `flags`, the region is what a kernel's parameter points to. Without, it is the variable itself."""
    kind, cure = variable.type, "leave it unchanged, or declare it so that it may be written"
    if flags is not None and isinstance(kind, Pointer):
        constant, const = kind.space == "constant", kind.const
    else:
        constant, const = variable.space == "constant", variable.const
    if flags in ("read_only", "write_only"):
        why = f"but its buffer is {flags.replace('_', '-')} for kernels"
        watch = partial(_report, "read-only", why, "give the buffer other flags", variable)
        region.on_read += (watch,) * (flags == "write_only")
        region.on_write += (watch,) * (flags == "read_only")
    if (constant or const) and flags != "read_only":
        why = "which is in constant memory" if constant else "which is const"
        region.on_write += (partial(_report, "read-only", why, cure, variable),)


class Life:
    """Watches a private variable whose address may be kept."""

    def __init__(self, region: Region, variable: Variable) -> None:
        self._variable = variable
        self._number = 0
        region.on_read += (self._in_scope,)
        region.on_write += (self._in_scope,)
        self._region = self.region = region
        """Where a pointer that is taken now leads."""

    def renew(self) -> None:
        """All work-items declare the variable again, so the pointers that they hold are to its last life."""
        self._number += 1
        self.region = cast(Region, Through(self._region, partial(self._in_this_life, self._number)))

    def _is_alive(self, active: Active, access: Access) -> bool:
        batch = active.batch
        sites = [batch.caller or access.site, *(site for site, _ in batch.calls)]
        return any(self._variable in site.living for site in sites)

    def _in_scope(self, region: Region, active: Active, offset: Value, access: Access) -> bool:
        return not self._is_alive(active, access) and self._dangles(region, active, offset, access)

    def _in_this_life(
        self, number: int, region: Region, active: Active, offset: Value, access: Access
    ) -> bool:
        is_renewed = number != self._number and self._is_alive(active, access)
        return is_renewed and self._dangles(region, active, offset, access)

    def _dangles(self, region: Region, active: Active, offset: Value, access: Access) -> bool:
        cure = "declare the variable in a block that outlasts the pointer, or pass its value"
        return _report(
            "dangling", "whose life has ended", cure, self._variable, region, active, offset, access
        )
