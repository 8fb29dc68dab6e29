"""Arithmetic on pointers, and accesses through pointers that may lead work-items to different regions."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from gpurt.clc.types import Space
from gpurt_reference.batch import Active, Batch
from gpurt_reference.checks import reports, uses
from gpurt_reference.checks.definedness import componentwise
from gpurt_reference.checks.faults import Fault
from gpurt_reference.memory.regions import Access, Region, Watch
from gpurt_reference.values import (
    NULL,
    REGION_SHIFT,
    Address,
    Indices,
    Undefined,
    Value,
    each,
    gather,
    scatter,
    spoiled,
    zero,
)

_HALF_REGION = 1 << REGION_SHIFT - 1
_INT64 = 1 << 63


def advanced(pointer: Value, count: Value, size: int) -> Value:
    """`pointer` moved by `count` times `size` bytes."""
    kind = type(count)
    if kind is Undefined or type(pointer) is Undefined:
        return componentwise(lambda start, steps: advanced(start, steps, size), pointer, count)
    offset = pointer.offset
    if kind is np.ndarray:
        step = count.astype(np.int64)
        step *= size
        if type(offset) is not int or offset:
            step += offset
        return Address(pointer.region, step)
    step = int(count) * size
    if type(offset) is int:
        return Address(pointer.region, (offset + step + _INT64) % (2 * _INT64) - _INT64)
    return Address(pointer.region, offset + ((step + _INT64) % (2 * _INT64) - _INT64))


def _region_numbers(number: Value) -> Value:
    """Rounds to the nearest, since an offset may be negative."""
    return number + _HALF_REGION >> REGION_SHIFT


def _find(batch: Batch, number: int) -> Region | None:
    try:
        return batch.regions[number]
    except KeyError:
        return None


def identity(batch: Batch, pointer: Address) -> Value:
    """The pointer as the kernel may see it: two views of one allocation give one byte the same number."""
    number = pointer.number()
    for view, span in batch.aliases.items():
        number = number + (_region_numbers(number) == view) * np.int64(span - view << REGION_SHIFT)
    return number


def within(batch: Batch, space: Space, pointer: Address) -> Address:
    """The pointer where it came from something in `space`, and null elsewhere."""
    if pointer.region is not None:
        return pointer if pointer.region.space == space else NULL
    numbers = _region_numbers(pointer.offset)
    kept = [n for n in np.unique(numbers).tolist() if (region := _find(batch, n)) and region.space == space]
    return Address.of_number(np.where(np.isin(numbers, kept), pointer.offset, 0))


def _by_region(active: Active, pointer: Address) -> Iterator[tuple[Region | int, Indices | None, Value]]:
    """Where a pointer leads to no region, its region's number stands in."""
    if pointer.region is not None:
        yield pointer.region, None, pointer.offset
        return
    numbers = np.atleast_1d(_region_numbers(pointer.offset))
    distinct = np.unique(numbers).tolist()
    for number in distinct:
        selection = None if len(distinct) == 1 else np.flatnonzero(numbers == number)
        if (region := _find(active.batch, number)) is None:
            yield number, selection, None
        else:
            addresses = pointer.offset if selection is None else pointer.offset[selection]
            yield region, selection, addresses - region.base


def _leads_nowhere(active: Active, access: Access, *, null: bool) -> Fault:
    what = "a null pointer" if null else "a pointer that leads to no buffer or variable"
    cure = "pass a buffer that is not empty, or test the pointer" if null else "check its casts"
    deed = f"{reports.VERBS[access.kind]} through {what}"
    return reports.by_all("out-of-bounds", active, np.True_, access.site, deed, cure)


def parts(
    active: Active, pointer: Value, access: Access, *, reported: bool = False
) -> Iterator[tuple[Region, Indices | None, Value]]:
    """Each region that a pointer leads to, the work-items that go there (None for all), and their offsets.

    Those that go out of bounds are left out, and are reported unless this access has been `reported` before.
    """
    if type(pointer) is Undefined:
        deed = f"{reports.VERBS[access.kind]} at an address that depends on {{}}"
        kept, pointer = np.flatnonzero(~uses.lost(active, access.site, pointer, deed)), pointer.value
        if len(kept) < active.count:
            rest = parts(active.narrowed(kept), gather(pointer, kept), access) if len(kept) else ()
            yield from ((region, kept if some is None else kept[some], at) for region, some, at in rest)
            return
    for region, selection, offset in _by_region(active, pointer):
        if not isinstance(region, int) and not np.count_nonzero(outside := region.outside(offset, access)):
            yield region, selection, offset
            continue
        part = active if selection is None else active.narrowed(selection)
        if isinstance(region, int):
            if not reported:
                active.batch.report(_leads_nowhere(part, access, null=region == 0))
            continue
        if not reported:
            active.batch.report(region.out_of_bounds(part, offset, access))
        if len(inside := np.flatnonzero(~each(np.bool_(outside), part.count))):
            yield region, inside if selection is None else selection[inside], offset[inside]


def _watches(region: Region, access: Access) -> Iterable[Watch]:
    if access.kind == "atomic":
        return dict.fromkeys(region.on_read + region.on_write)
    return region.on_write if access.kind == "write" else region.on_read


def in_each_region(
    work: Callable[..., Value], active: Active, pointer: Value, access: Access, *values: Value
) -> Value:
    """Calls `work(region, active, offset, access, *values)` for each of the `parts`. Joins the results."""
    whole, missed = None, None
    for region, selection, offset in parts(active, pointer, access):
        part = active if selection is None else active.narrowed(selection)
        refusals = [watch(region, part, offset, access) for watch in _watches(region, access)]
        if any(refusals):
            continue
        if selection is None:
            return work(region, active, offset, access, *values)
        result = work(region, part, offset, access, *[gather(value, selection) for value in values])
        whole = None if result is None else scatter(whole, result, selection, active.count, in_place=True)
        missed = np.ones(active.count, np.bool_) if missed is None else missed
        missed[selection] = False
    if access.kind == "write" or not (missed is None or np.count_nonzero(missed)):
        return whole
    if missed is None:
        return spoiled(zero(access.type), active.ids)
    return scatter(
        whole, spoiled(zero(access.type), active.ids[missed]), np.flatnonzero(missed), active.count
    )


def load(active: Active, pointer: Value, access: Access) -> Value:
    if type(pointer) is Address and pointer.region is not None and not pointer.region.on_read:
        try:
            return pointer.region.load(active, pointer.offset, access)
        except Fault:  # Some are out of bounds, and nothing is done yet.
            pass
    return in_each_region(lambda region, *rest: region.load(*rest), active, pointer, access)


def store(active: Active, pointer: Value, access: Access, value: Value) -> None:
    if type(pointer) is Address and pointer.region is not None and not pointer.region.on_write:
        try:
            return pointer.region.store(active, pointer.offset, access, value)
        except Fault:
            pass
    in_each_region(lambda region, *rest: region.store(*rest), active, pointer, access, value)
    return None
