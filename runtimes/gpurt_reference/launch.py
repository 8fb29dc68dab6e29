"""One launch: binds the arguments to regions, and runs the grid a batch of work-groups at a time."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import cast

import numpy as np

from gpurt import Local
from gpurt.backend.image import ImageLayout
from gpurt.backend.primitives import STRIDED_COPY
from gpurt.clc.tree import Variable
from gpurt.clc.types import Pointer
from gpurt_reference.batch import Active, Batch, Fences, NDRange, Regions
from gpurt_reference.checks.faults import Fault
from gpurt_reference.checks.handovers import OrderedHistory
from gpurt_reference.checks.ordering import Ordering
from gpurt_reference.checks.queues import Extent, Footprint
from gpurt_reference.checks.races import History
from gpurt_reference.compile.program import Kernel, deep_and_quiet
from gpurt_reference.execute import copies
from gpurt_reference.memory import launches, watches
from gpurt_reference.memory.regions import Region
from gpurt_reference.memory.storage import Storage
from gpurt_reference.memory.views import Argument, View
from gpurt_reference.values import NULL, Address, Value, reinterpreted

_BATCH_ITEMS = 16384
"""Enough to hide the cost of a numpy call, and few enough for the values in use to stay in the cache."""

_SWAPPING_BATCH_ITEMS = 512
"""Contending for one address, only one work-item a step gets through, so a batch costs its size squared."""

_BATCH_LOCAL_BYTES = 2 << 20
_BATCH_PRIVATE_BYTES = 32 << 20

# Once it has freed a block this large, glibc keeps as much on its heap. Until then it gives the memory of a
# batch's values back to the system, and each new value costs page faults.
np.empty(16 << 20, np.uint8)


class Launch:
    """`number` counts the runtime's launches. For `thrifty`, see `Footprint`."""

    def __init__(
        self,
        kernel: Kernel,
        ndrange: NDRange,
        arguments: Sequence[Argument],
        number: int = 0,
        *,
        thrifty: bool = True,
    ) -> None:
        self._kernel = kernel
        self._program = kernel.program
        self._module = kernel.program.module
        self._range = ndrange
        self._kinds = self._module.findings.kinds
        self._report = partial(self._module.findings.report, kernel.info.function.name, number)
        self._thrifty = thrifty
        self._footprints: list[Footprint] = []
        first = len(self._module.numbers) + 1
        self._bound = dict(enumerate(zip(kernel.info.function.parameters, arguments, strict=True), first))
        self._shared: dict[int, Region] = {}
        self._aliases: dict[int, int] = {}
        self._ordering = Ordering(ndrange) if kernel.hands_over and "race" in self._kinds else None
        self._bind_views()
        self._describe_images(arguments)

    def _history(
        self, space: str, storage: Storage, span: tuple[int, int], *, read_only: bool = False
    ) -> History | None:
        alone = self._range.group_count * self._range.group_size == 1
        asynchronous = self._kernel.info.primitives & {"async_copy", "item_copy", "tile_load", "tile_store"}
        if "race" not in self._kinds or (alone and not asynchronous):
            return None
        ordering = None if space == "image" else self._ordering
        make = History if ordering is None else partial(OrderedHistory, ordering, space)
        return make(storage.data, span, self._range, self._module.sites, read_only=read_only)

    def _footprint(self, storage: Storage, span: tuple[int, int], name: str) -> Footprint | None:
        if "queue-race" not in self._kinds:
            return None
        self._footprints.append(Footprint(storage, span, name, thrifty=self._thrifty))
        return self._footprints[-1]

    def extents(self) -> list[Extent]:
        """What it has read and written."""
        return [extent for footprint in self._footprints for extent in footprint.extents()]

    def _bind_views(self) -> None:
        """Views of one allocation share a history, and a spanning region for pointers made from numbers."""
        by_storage: dict[Storage, list[tuple[int, Variable, View]]] = defaultdict(list)
        for number, (parameter, view) in self._bound.items():
            if isinstance(view, View):
                by_storage[view.storage].append((number, parameter, view))
        for storage, views in by_storage.items():
            number, lowest, view = min(views, key=lambda bound: bound[2].start)
            low, high = view.start, max(view.start + view.size for *_, view in views)
            kinds = [cast(Pointer, parameter.type) for _, parameter, _ in views]
            read_only = all(kind.const or kind.space == "constant" for kind in kinds)
            space = "image" if lowest in dict(self._kernel.info.function.images) else "global"
            history = self._history(space, storage, (low, high), read_only=read_only)
            names = " or ".join(parameter.name for _, parameter, _ in views)
            footprint = self._footprint(storage, (low, high), f"the buffer behind {names}")
            own, checked = len(views), self._module.checked
            if len(views) > 1:
                spanning = number + len(self._bound)
                self._aliases |= {number: spanning for number, *_ in views}
                views.append((spanning, lowest, View(storage, low, high - low)))
            for index, (number, parameter, view) in enumerate(views):
                region = self._shared[number] = self._program.make_region(
                    number, parameter, checked=checked, size=view.size, storage=storage, start=view.start
                )
                region.history, region.footprint = history, footprint
                region.takes_undefined = self._kernel.info.function.name == STRIDED_COPY
                if index < own and "read-only" in self._kinds:
                    watches.protect(region, parameter, view.access)
                if "launch_await" in self._kernel.info.primitives and "race" in self._kinds:
                    launches.watch(region)

    def _describe_images(self, arguments: Sequence[Argument]) -> None:
        function = self._kernel.info.function
        descriptors = arguments[len(arguments) - len(function.images) :]
        for (image, kind), descriptor in zip(function.images, descriptors, strict=True):
            region = self._shared[min(self._bound) + function.parameters.index(image)]
            region.image = ImageLayout.described(kind, cast(bytes, descriptor))

    def _region(self, groups: int, number: int) -> Region:
        if number in self._shared:
            return self._shared[number]
        if number in self._program.variables:
            region = self._program.region(number)
        else:
            parameter, local = self._bound[number]
            if not isinstance(local, Local):
                raise KeyError(number)
            region = self._program.make_region(
                number, parameter, checked=self._module.checked, size=local.nbytes
            )
        if region.space == "local":
            storage = region.allocate(groups)
            region.history = self._history("local", storage, (0, storage.size))
        elif region.space == "global":
            storage, span = self._program.statics[number], (0, region.size)
            region.history = self._history("global", storage, span)
            region.footprint = self._footprint(storage, span, region.name)
            self._shared[number] = region
        return region

    def _argument(self, batch: Batch, number: int) -> Value:
        parameter, given = self._bound[number]
        if isinstance(given, bytes):
            return reinterpreted(np.frombuffer(given, np.uint8)[:, None], len(given), parameter.type)
        return NULL if given is None else Address(batch.regions[number], 0)

    def _groups_per_batch(self) -> int:
        kernel, size = self._kernel, self._range.group_size
        if kernel.may_spin:
            return 1  # In lock step, a work-group that spins would hold up the one that it waits for.
        given = sum(argument.nbytes for _, argument in self._bound.values() if isinstance(argument, Local))
        items = (
            _SWAPPING_BATCH_ITEMS
            if kernel.info.primitives & {"atomic_cmpxchg", "ordered_cmpxchg"}
            else _BATCH_ITEMS
        )
        items = min(items, _BATCH_PRIVATE_BYTES // max(kernel.private_bytes, 1))
        return max(min(items // size, _BATCH_LOCAL_BYTES // max(kernel.info.local_bytes + given, 1)), 1)

    def _abandon(self, fault: Fault) -> None:
        """If it is to keep going, what the batch has left unwritten must cause no further finding."""
        self._report(fault, fatal=True)
        for parameter, view in self._bound.values():
            if isinstance(view, View) and not cast(Pointer, parameter.type).const:
                view.storage.define(view.start, view.size)

    def run(self, sample: range | None = None) -> None:
        """Runs the work-groups with these linear ids, or all."""
        ids = range(self._range.group_count) if sample is None else sample
        routine, step = self._module.routines[self._kernel.info.function.name], self._groups_per_batch()
        with deep_and_quiet():
            self._program.initialize()
            for done in range(0, len(ids), step):
                groups = min(step, len(ids) - done)
                batch = Batch(
                    self._range,
                    ids[done],
                    groups,
                    Regions(partial(self._region, groups)),
                    self._aliases,
                    self._report,
                    ids.step,
                )
                if self._kernel.info.function.images:
                    batch.fences["image"] = Fences(self._range, ids[done], groups)
                if self._ordering is not None:
                    self._ordering.attach(batch)
                try:
                    arguments = [self._argument(batch, number) for number in self._bound]
                    routine(Active(batch, np.arange(batch.count)), arguments)
                    copies.require_ended(batch)
                except Fault as fault:
                    self._abandon(fault)
                    if fault.kind == "hang":  # The other groups would take as long to find out.
                        return
                finally:
                    batch.regions.clear()  # Private regions refer back to the batch, as does the frame.
                    batch.frame = None
                    if batch.printed:
                        batch.printed.sort(key=itemgetter(0))
                        sys.stdout.write("".join(text for _, text in batch.printed))
                for region in self._shared.values():
                    if region.history is not None:
                        region.history.end_batch()
