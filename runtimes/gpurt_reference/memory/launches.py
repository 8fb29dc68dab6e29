"""A kernel that calls `gpurt_await_earlier_launch` runs beside the launch before it until that call."""

from weakref import WeakKeyDictionary

import numpy as np

from gpurt_reference.batch import Active, Batch, Site
from gpurt_reference.checks import reports
from gpurt_reference.memory.regions import Access, Region
from gpurt_reference.values import Value

_waited: WeakKeyDictionary[Batch, Value] = WeakKeyDictionary()
"""A flag for each work-item."""


def await_earlier(active: Active, site: Site) -> None:
    if active.batch not in _waited:
        _waited[active.batch] = np.zeros(active.batch.count, np.bool_)
    _waited[active.batch][active.ids] = True


def watch(region: Region) -> None:
    region.on_read += (_has_waited,)
    region.on_write += (_has_waited,)


def _has_waited(region: Region, active: Active, offset: Value, access: Access) -> None:
    flags = _waited.get(active.batch)
    early = np.True_ if flags is None else ~flags[active.ids]
    if early.any():
        deed = f"{reports.VERBS[access.kind]} {region.name} while the launch before this one may still run"
        cure = "call gpurt_await_earlier_launch before any access to global memory"
        active.batch.report(reports.by_all("race", active, early, access.site, deed, cure))
