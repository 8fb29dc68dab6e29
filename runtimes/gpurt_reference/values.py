"""What an expression evaluates to, for many work-items at once.

Work-items run along the last axis. A scalar is a numpy scalar where all agree, else an array `(items,)`. A
vector is `(components, items)` and a struct, union or array is its bytes, `(size, items)`; where all agree
that axis has length 1. A value is never changed once it is made, unless its sole owner lets `scatter` do so.
"""

import mmap
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpurt.clc.tree import Position
from gpurt.clc.types import Array, Pointer, Record, Scalar, Type, Vector

if TYPE_CHECKING:
    from gpurt_reference.checks.integers import Cause
    from gpurt_reference.memory.regions import Region

Value: TypeAlias = Any
Indices: TypeAlias = NDArray[np.int64]
DType: TypeAlias = np.dtype[Any]

UNSIGNED: dict[int, DType] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
SIGNED: dict[int, DType] = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}

REGION_SHIFT = 40
"""As a number, a pointer is its region's number shifted by this, plus its offset: it keeps its provenance."""

_ORIGINS_KEPT = 8

_LONG_ROW = 256
"""numpy transposes a few rows longer than this several times more slowly than it copies each."""

_MAPPED_BYTES = 1 << 22
"""From this size numpy asks for huge pages, and one touched byte would cost megabytes."""


@dataclass(eq=False, slots=True)
class Address:
    """A pointer: a byte offset, an `int` or an int64 for each work-item, into the region it came from.

    With no region, `offset` is the pointer as a number, and may lead each work-item to another region.
    """

    region: "Region | None"
    offset: Value

    @classmethod
    def of_number(cls, number: Value) -> "Address":
        return cls(None, number.astype(np.int64) if number.ndim else int(number.astype(np.int64)))

    def number(self) -> Value:
        return np.int64(self.offset) + (0 if self.region is None else self.region.base)


NULL = Address(None, 0)


@dataclass(frozen=True, eq=False)
class Origin:
    """Where never-written bits came from: the work-items that took them (None for all), and from what."""

    position: Position
    ids: Indices | None
    name: Callable[[int], str]


@dataclass(frozen=True, eq=False)
class Poison:
    """Where meaningless bits came from: the work-items that hold them (None for any), and the operation.

    With no `cause` they come from a fault that has been reported, and their use is no new one.
    """

    ids: Indices | None
    cause: "Cause | None" = None

    def covers(self, ids: Indices) -> Value:
        return np.True_ if self.ids is None else np.isin(ids, self.ids)


@dataclass(eq=False, slots=True)
class Undefined:
    """A value with never-written or poisoned bits in some work-item. `bits` is unsigned, and marks them.

    In a work-item that one of the `origins` poisons, they count as poisoned.
    """

    value: Value
    bits: Value
    origins: tuple[Origin | Poison, ...]


def marked(value: Value, bits: Value, *sources: Value) -> Value:
    """`value` with `bits` undefined, which come from `sources`. A plain value if there are none."""
    if not np.count_nonzero(bits):
        return value
    origins = tuple(dict.fromkeys(o for each in sources if type(each) is Undefined for o in each.origins))
    # Poison that lost its origin would pass for never-written.
    oldest = [Poison(None, o.cause) for o in origins[:-_ORIGINS_KEPT] if type(o) is Poison][:1]
    return Undefined(value, bits, (*oldest, *origins[-_ORIGINS_KEPT:]))


def spoiled(value: Value, ids: Indices | None = None) -> Undefined:
    """A plain value in place of one that a reported fault has lost."""
    return Undefined(value, ~undefined_bits(value), (Poison(ids),))


def passed_around(value: Value) -> Value:
    """The value, for a function that may give its bits to other work-items."""
    if type(value) is not Undefined:
        return value
    origins = tuple(Poison(None, o.cause) if type(o) is Poison else o for o in value.origins)
    return Undefined(value.value, value.bits, origins)


def plain(value: Value) -> Value:
    return value.value if type(value) is Undefined else value


def as_number(value: Value) -> Value:
    """A plain value, with a pointer's number in place of the pointer."""
    return value.number() if type(value) is Address else value


def undefined_bits(value: Value) -> Value:
    if type(value) is Undefined:
        return value.bits
    if type(value) is Address:
        return np.uint64(0)
    unsigned = UNSIGNED[value.dtype.itemsize]
    return np.zeros((len(value), 1), unsigned) if value.ndim == 2 else unsigned.type(0)


def form(kind: Type) -> tuple[DType, int | None]:
    """The dtype of a type's values and their count of rows, which is None for a scalar or pointer."""
    match kind:
        case Scalar():
            return kind.dtype, None
        case Vector():
            return kind.element.dtype, kind.lanes
        case Pointer():
            return SIGNED[8], None
    return UNSIGNED[1], kind.size


def zero(kind: Type) -> Value:
    if isinstance(kind, Pointer):
        return NULL
    dtype, rows = form(kind)
    return dtype.type(0) if rows is None else np.zeros((rows, 1), dtype)


def sparse_zeros(count: int, dtype: DType) -> Value:
    """Zeros that take memory only where they are written."""
    if count * dtype.itemsize < _MAPPED_BYTES:
        return np.zeros(count, dtype)
    try:
        return np.frombuffer(mmap.mmap(-1, count * dtype.itemsize, access=mmap.ACCESS_COPY), dtype)
    except OSError as error:
        raise MemoryError(error.strerror) from None


def significant(kind: Type, in_unions: np.ufunc) -> NDArray[np.uint8]:
    """0xFF for each byte of a type that is not padding. `in_unions` joins the masks of a union's members."""
    mask = np.zeros(kind.size, np.uint8)
    match kind:
        case Array():
            return np.tile(significant(kind.element, in_unions), kind.length)
        case Record():
            for index, field in enumerate(kind.fields):
                member = np.zeros_like(mask)
                member[field.offset : field.offset + field.type.size] = significant(field.type, in_unions)
                mask = in_unions(mask, member) if kind.union and index else mask | member
        case Vector():
            mask[: kind.element.size * kind.lanes] = 0xFF
        case _:
            mask[:] = 0xFF
    return mask


def collapsed(array: Value) -> Value:
    """One scalar in place of an array of equal integers: loop counters stay cheap after a branch."""
    first = array[0]
    if first == array[-1] and array.dtype.kind != "f" and not np.count_nonzero(array != first):
        return first
    return array


def each(value: Value, count: int) -> Value:
    """A plain value with an entry for each of `count` work-items."""
    shape = () if type(value) is int else value.shape
    if shape and shape[-1] == count:
        return value
    spread = np.empty((*shape[:-1], count), np.int64 if type(value) is int else value.dtype)
    spread[...] = value
    return spread


def gather(value: Value, selection: Indices) -> Value:
    """The value in the selected work-items."""
    kind = type(value)
    if kind is np.ndarray:
        if value.ndim == 1:
            return collapsed(value.take(selection))
        return value if value.shape[1] == 1 else value.take(selection, axis=1)
    if kind is Address and type(value.offset) is not int:
        offset = gather(value.offset, selection)
        return Address(value.region, offset if offset.ndim else int(offset))
    if kind is Undefined:
        return marked(gather(value.value, selection), gather(value.bits, selection), value)
    return value


def scatter(old: Value, new: Value, selection: Indices, count: int, *, in_place: bool = False) -> Value:
    """`old`, over `count` work-items, with `new` in the selected ones. With None, the others don't matter."""
    if type(new) is Undefined or type(old) is Undefined:
        value = scatter(plain(old), plain(new), selection, count, in_place=in_place)
        old_bits = None if old is None else undefined_bits(old)
        bits = scatter(old_bits, undefined_bits(new), selection, count, in_place=in_place)
        return marked(value, bits, old, new)
    if type(new) is Address:
        if old is None or old.region is new.region:
            region, before, after = new.region, 0 if old is None else old.offset, new.offset
        else:
            region, before, after = None, old.number(), new.number()
        return Address(region, scatter(before, after, selection, count, in_place=in_place))
    if old is None:
        merged = np.zeros((*new.shape[:-1], count), new.dtype)
    else:
        merged = each(old, count)
        if merged is old and not in_place:
            merged = old.copy()
    if merged.ndim == 1:
        merged[selection] = new
    else:
        merged[:, selection] = new
    return merged


def rows_of(value: Value) -> Value:
    """A plain number or vector with two axes."""
    return value if value.ndim == 2 else value.reshape(1, -1)


def joined(*parts: Value) -> Value:
    """The rows of plain values, one under another."""
    blocks = [rows_of(part) for part in parts]
    width = max(block.shape[1] for block in blocks)
    whole = np.empty((sum(len(block) for block in blocks), width), blocks[0].dtype)
    start = 0
    for block in blocks:
        whole[start : start + len(block)] = block
        start += len(block)
    return whole


def row(value: Value, index: int) -> Value:
    """One row of a plain value, as a scalar."""
    return value[index, 0] if value.shape[1] == 1 else value[index]


def recast(value: Value, size: int, dtype: DType, rows: int | None) -> Value:
    """The `size` bytes of a plain value, padded with zeros, as values of another form."""
    value = as_number(value)
    if value.ndim < 2 and rows is None:
        return value.view(dtype)
    source = rows_of(value)
    packed = np.zeros((source.shape[1], size // source.itemsize), source.dtype)
    if source.shape[1] > _LONG_ROW >= len(source):
        for index, values in enumerate(source):
            packed[:, index] = values
    else:
        packed[:, : len(source)] = source.T
    result = packed.view(dtype).T
    return row(result, 0) if rows is None else result[:rows]


def reinterpreted(value: Value, size: int, kind: Type) -> Value:
    """The `size` bytes of any value, as a value of type `kind`."""
    dtype, rows = form(kind)
    if type(value) is Undefined:
        bits = recast(value.bits, size, UNSIGNED[dtype.itemsize], rows)
        return marked(reinterpreted(value.value, size, kind), bits, value)
    result = recast(value, size, dtype, rows)
    return Address.of_number(result) if isinstance(kind, Pointer) else result


def bytes_of(size: int) -> Array:
    return Array(Scalar("uchar"), size)
