"""Runtimes that are wrong on purpose: the reference, with one primitive changed."""

import ctypes
import os
import time
from dataclasses import replace

import gpurt
from gpurt_reference import ReferenceRuntime


def named(name):
    """Gives a runtime class the one device `name:0`."""

    def decorate(runtime):
        device = replace(ReferenceRuntime._list_devices()[0], spec=f"{name}:0", name=name)
        runtime._list_devices = classmethod(lambda cls: [device])
        return runtime

    return decorate


def regridded(name, change):
    @named(name)
    class Regridded(ReferenceRuntime):
        def _launch(self, queue, kernel, geometry, values):
            return super()._launch(queue, kernel, change(geometry), values)

    return Regridded


def groups_as_size(geometry):
    groups = [size // local for size, local in zip(geometry.size, geometry.local_size, strict=True)]
    return geometry._replace(size=gpurt.Grid.covering(groups, geometry.local_size).global_size)


axes_reversed = regridded("axes_reversed", lambda g: g._make(each[::-1] for each in g))
y_z_swapped = regridded("y_z_swapped", lambda g: g._make(each[:1] + each[:0:-1] for each in g))
groups_as_global_size = regridded("groups_as_global_size", groups_as_size)
offset_ignored = regridded("offset_ignored", lambda g: g._replace(offset=(0,) * len(g.size)))


@named("view_offset_dropped")
class ViewOffsetDropped(ReferenceRuntime):
    def _launch(self, queue, kernel, geometry, values):
        moved = [self._region(v.storage, 0, v.size) if hasattr(v, "storage") else v for v in values]
        return super()._launch(queue, kernel, geometry, moved)


@named("lazy")
class Lazy(ReferenceRuntime):
    """Right: a launch runs only when something needs it. So a missing wait shows on every run."""

    def _create_queue(self):
        return []

    def _run(self, queue):
        while queue:
            super()._launch(None, *queue.pop(0))

    def _launch(self, queue, kernel, geometry, values):
        queue.append((kernel, geometry, values))
        return queue

    def _copy(self, queue, target, source):
        self._run(queue)
        super()._copy(None, target, source)
        return queue

    def _fill(self, queue, target, pattern):
        self._run(queue)
        super()._fill(None, target, pattern)
        return queue

    def _mark(self, queue, after):
        for event in after:
            self._run(event)
        return queue

    def _done(self, event):
        self._run(event)
        return True


@named("read_does_not_wait")
class ReadDoesNotWait(Lazy):
    def _done(self, event):
        return True


@named("after_ignored")
class AfterIgnored(Lazy):
    def _mark(self, queue, after):
        return queue


@named("crashes")
class Crashes(ReferenceRuntime):
    """On a grid of one group."""

    def _launch(self, queue, kernel, geometry, values):
        if geometry.size == geometry.local_size:
            os.write(2, b"the driver's last words\n")
            ctypes.string_at(0)
        return super()._launch(queue, kernel, geometry, values)


@named("hangs")
class Hangs(ReferenceRuntime):
    """On a grid of one group."""

    def _launch(self, queue, kernel, geometry, values):
        while geometry.size == geometry.local_size:
            time.sleep(1)
        return super()._launch(queue, kernel, geometry, values)


@named("does_not_start")
class DoesNotStart(ReferenceRuntime):
    def __init__(self, device):
        raise gpurt.RuntimeUnavailable("the context can't be made")


@named("cries_unsupported")
class CriesUnsupported(ReferenceRuntime):
    def _compile(self, snapshot):
        raise gpurt.UnsupportedError("no doubles today", feature="fp64")


class CrashesOnListing(ReferenceRuntime):
    @classmethod
    def _list_devices(cls):
        os.abort()
