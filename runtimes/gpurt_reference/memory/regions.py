"""The things that a pointer can come from, and checked loads and stores within them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from gpurt.backend.image import ImageLayout
from gpurt.clc.tree import Variable
from gpurt.clc.types import Array, Pointer, Record, Type
from gpurt_reference.batch import Active, Site
from gpurt_reference.checks import images, reports, uses
from gpurt_reference.checks.faults import Fault
from gpurt_reference.checks.queues import Footprint
from gpurt_reference.checks.races import History, Kind, Touch
from gpurt_reference.memory.storage import Blame, Storage
from gpurt_reference.values import (
    REGION_SHIFT,
    UNSIGNED,
    Address,
    Indices,
    Origin,
    Poison,
    Undefined,
    Value,
    bytes_of,
    each,
    form,
    joined,
    marked,
    reinterpreted,
    rows_of,
    significant,
)


@dataclass(frozen=True, eq=False)
class Access:
    """A load or store in the source: `size` bytes that lie `phase` past a multiple of `alignment`."""

    type: Type
    size: int
    alignment: int
    site: Site
    kind: Kind
    phase: int = 0

    @cached_property
    def form(self) -> tuple[np.dtype[np.generic], int | None]:
        return form(self.type)

    @cached_property
    def layout(self) -> str:
        """Equal for accesses that make the same value of the same bytes."""
        return f"{self.form} {self.size} {isinstance(self.type, Pointer)}"

    @cached_property
    def grain(self) -> int:
        """The largest power of two, up to 8, that divides the size and every valid address."""
        bits = self.size | self.alignment | self.phase | 8
        return bits & -bits

    @cached_property
    def packed(self) -> bool:
        return self.grain < self.form[0].itemsize

    @cached_property
    def bytewise(self) -> "Access":
        return replace(self, type=bytes_of(self.size), alignment=1, phase=0)

    @cached_property
    def steps(self) -> Value:
        """The index of each row in memory, counted from the first."""
        return np.arange(self.size // self.form[0].itemsize)[:, None]

    def index(self, addresses: Value, rows: int | None) -> "Value | _Runs":
        """Where its first `rows` lie among the elements of memory."""
        dtype = self.form[0]
        if rows and dtype.itemsize == 1 and type(addresses) is np.ndarray:
            return _Runs(addresses, rows)
        first = addresses >> dtype.itemsize.bit_length() - 1
        return first if rows is None else first + self.steps[:rows]


class _Runs(NamedTuple):
    """A run of bytes for each work-item, as a struct is. numpy moves it far faster whole than by bytes."""

    starts: Indices
    length: int

    def view(self, memory: Value) -> Value:
        """Every run of this length, each as one element."""
        return np.ndarray(len(memory) - self.length + 1, f"V{self.length}", memory, strides=(1,))


def _taken(memory: Value, index: Value) -> Value:
    if type(index) is not _Runs:
        return memory.take(index)
    return index.view(memory)[index.starts].view(memory.dtype).reshape(-1, index.length).T


def _put(memory: Value, index: Value, value: Value) -> None:
    if type(index) is not _Runs:
        memory[index] = value
        return
    runs = index.view(memory)
    rows = np.ascontiguousarray(value.T) if value.ndim == 2 else np.full((1, index.length), value)
    runs[index.starts] = rows.view(runs.dtype)[:, 0]


Watch: TypeAlias = Callable[["Region", Active, Value, Access], bool | None]
"""Is called with the offsets of each access that lies within a region. If it gives True, none is made."""


class Region:
    """A buffer or view, a variable or a string: `size` bytes, from `start` in a storage.

    With a `size`, it is what the parameter `variable` points to. `subject` is the type of that, or of the
    variable. Local and private regions have a copy for each work-group or work-item, `stride` bytes apart.
    """

    image: ImageLayout | None = None
    """Set if it is an image's pixels."""
    takes_undefined = False
    """Set for the target of a copy, where a never-written value stays so, and is not yet used."""

    def __init__(
        self,
        number: int,
        variable: Variable,
        *,
        checked: bool,
        size: int | None = None,
        storage: Storage | None = None,
        start: int = 0,
    ) -> None:
        self.base = (number << REGION_SHIFT) + start
        self.variable = variable
        self.name, self.space, self.subject = variable.name, variable.space, variable.type
        self._pointed_to = size is not None
        if self._pointed_to and isinstance(pointer := variable.type, Pointer):
            self.space, self.subject = "local" if pointer.space == "local" else "global", pointer.target
        self.size = size = self.subject.size if size is None else size
        self.stride = -(-size // 8) * 8
        self.start = start
        self.checked = checked
        self.history: History | None = None
        self.footprint: Footprint | None = None
        self.on_read: tuple[Watch, ...] = ()
        self.on_write: tuple[Watch, ...] = ()
        self._storage = storage

    def allocate(self, copies: int) -> Storage:
        self._storage = Storage(copies * self.stride, defined=not self.checked)
        self._blank(self._storage, slice(None))
        return self._storage

    def storage(self, active: Active) -> Storage:
        """A private region gets its storage only when it needs one."""
        return self._storage or self.allocate(active.batch.count)

    def storage_size(self, active: Active) -> int:
        return active.batch.count * self.stride if self._storage is None else self._storage.size

    def overlaps(self, other: "Region") -> bool:
        if self._storage is None or self._storage is not other._storage:
            return self.base == other.base
        return max(self.start, other.start) < min(self.start + self.size, other.start + other.size)

    def _blank(self, storage: Storage, copies: Value) -> None:
        if self.checked and self.size:
            storage.marks().reshape(-1, self.stride)[copies] = self._defined_at_first
            if storage.blame is not None:
                storage.blame.slots.reshape(-1, self.stride)[copies] = 0

    @cached_property
    def _defined_at_first(self) -> Value:
        """Only the padding."""
        pattern = np.full(self.stride, 0xFF, np.uint8)
        unit = ~significant(self.subject, np.bitwise_or)
        pattern[: self.size] = np.tile(unit, -(-self.size // len(unit)))[: self.size] if len(unit) else 0
        return pattern

    def addresses(self, active: Active, offset: Value) -> Value:
        """Where offsets lie in the storage."""
        if self.space == "local" and active.batch.groups > 1:
            return active.groups * self.stride + offset
        return offset + self.start if self.start else offset

    def name_of(self, offset: int, size: int) -> str:
        """The element at an offset, as the kernel would write it."""
        name, subject = self.name, self.subject
        if self.image and 0 <= offset < self.size:
            return images.pixel_name(name, self.image, offset)
        if isinstance(subject, Array) and not self._pointed_to:
            if offset == 0 and size >= subject.size and subject.length > 1:
                return name
            subject = subject.element
        elif not self._pointed_to:
            if 0 <= offset < self.size:
                return name + reports.element(subject, offset, size)
            name = f"(&{name})"
        index, within = divmod(offset, subject.size or 1)
        return f"{name}[{index}]{reports.element(subject, within, size)}"

    def validate(self, active: Active, offset: Value, access: Access, *, strict: bool) -> bool:
        """Raises a `Fault` if out of bounds. Says whether it is aligned, which if `strict` it must be."""
        last, mask, shift = self.size - access.size, access.alignment - 1, self.start - access.phase
        if type(offset) is int:
            inside, askew = 0 <= offset <= last, (offset + shift) & mask
        else:
            unsigned = offset.view(np.uint64)
            inside = unsigned.item(unsigned.argmax()) <= last
            askew = mask and int(np.bitwise_or.reduce(offset + shift if shift & mask else offset)) & mask
        if not inside:
            raise self.out_of_bounds(active, offset, access)
        if askew and strict:
            active.batch.report(self._misaligned(active, np.atleast_1d(offset), access))
        return not askew

    def load(self, active: Active, offset: Value, access: Access) -> Value:
        if not self.validate(active, offset, access, strict=self.checked) or access.packed:
            return reinterpreted(Region.load(self, active, offset, access.bytewise), access.size, access.type)
        storage, addresses = self.storage(active), self.addresses(active, offset)
        self.note(active, addresses, access, None)
        dtype, rows = access.form
        index = access.index(addresses, rows)
        value = _taken(storage.data.view(dtype), index)
        if access.kind == "peek" and active.batch.forecast is not None:
            value = active.batch.forecast.seen(self.base, active.ids, addresses, value)
        if type(access.type) is Pointer:
            value = Address.of_number(value)
        if storage.defined is None or not self.checked:
            return value
        bits = ~_taken(storage.defined.view(UNSIGNED[dtype.itemsize]), index)
        return self.traced(active, offset, access, value, bits)

    def traced(self, active: Active, offset: Value, access: Access, value: Value, bits: Value) -> Value:
        """A loaded value with its undefined bits, which remember this load."""
        if not np.count_nonzero(bits):
            return value
        takers = np.flatnonzero(each(rows_of(bits).any(axis=0), active.count))

        def name(index: int) -> str:
            return self.name_of(int(each(offset, active.count)[takers[index]]), access.size)

        position = (active.batch.caller or access.site).position
        origins: list[Origin | Poison] = [Origin(position, active.ids[takers], name)]
        if (blame := self.storage(active).blame) is not None:
            origins += blame.load(self._bytes(active, offset, access)[:, takers], active.ids[takers])
        # Those astray may have had to write it.
        if self.space == "local" and active.batch.astray is not None:
            origins.append(Poison(active.ids[active.in_astray_groups()]))
        return Undefined(value, bits, tuple(origins))

    def _bytes(self, active: Active, offset: Value, access: Access) -> Value:
        """For each work-item, a column with the place of each byte in the storage."""
        return each(self.addresses(active, offset), active.count) + np.arange(access.size)[:, None]

    def _note_blame(self, active: Active, offset: Value, access: Access, value: Undefined) -> None:
        storage = self.storage(active)
        if storage.blame is None and Poison in map(type, value.origins):
            storage.blame = Blame(storage.size)
        if storage.blame is not None:
            storage.blame.store(self._bytes(active, offset, access), active.ids, value)

    def store(self, active: Active, offset: Value, access: Access, value: Value) -> None:
        aligned = self.validate(active, offset, access, strict=self.checked)
        if type(value) is Undefined and self.space == "global":
            if not self.takes_undefined:
                value = self.settled(active, offset, access, value)
            elif self.storage(active).shared:
                value = value.value
        if not aligned or access.packed:
            value, access = reinterpreted(value, access.size, access.bytewise.type), access.bytewise
        bits = None
        if type(value) is Undefined:
            self._note_blame(active, offset, access, value)
            value, bits = value.value, _padded(value.bits, access)
        value = value.number() if type(value) is Address else _padded(value, access)
        storage, addresses = self.storage(active), each(self.addresses(active, offset), active.count)
        active.batch.stores += 1
        self.note(active, addresses, access, value)
        index = access.index(addresses, len(value) if value.ndim == 2 else None)
        _put(storage.data.view(value.dtype), index, value)
        unsigned = UNSIGNED[value.itemsize]
        if bits is not None:
            _put(storage.marks().view(unsigned), index, ~bits)
        elif storage.defined is not None:
            _put(storage.defined.view(unsigned), index, ~unsigned.type(0))
            storage.note_defined(active.count * access.size)

    def note(self, active: Active, addresses: Value, access: Access, stored: Value | None) -> None:
        """Puts an access in the footprint and the history, and reports the race that it makes."""
        history, reads = self.history, access.kind in ("read", "peek")
        if self.footprint is not None:
            self.footprint.mark(addresses, access.size, access.grain, not reads)
        if history is None:
            return
        touch = self.touch(active, addresses, access)
        if reads:
            history.read(touch)
        else:
            history.write(
                touch, None if stored is None else np.ascontiguousarray(each(stored, active.count).T)
            )
        if history.clash is not None:
            clash, history.clash = history.clash, None
            offset = clash.address % self.stride if self.space == "local" else clash.address - self.start
            name, space = self.name_of(offset, access.size), "image" if self.image else self.space
            active.batch.report(reports.race(active, clash, name, space))

    def touch(self, active: Active, addresses: Value, access: Access) -> Touch:
        batch = active.batch
        site, fences = batch.caller or access.site, batch.fences["image" if self.image else self.space]
        kind = "peek" if batch.peeking and access.kind == "read" else access.kind
        return Touch(kind, site, addresses, access.size, access.grain, active.keys, active.clock, fences)

    def settled(self, active: Active, offset: Value, access: Access, value: Undefined) -> Value:
        """Reports a store of undefined bits, and gives what to store.

        Padding, and what lies beyond a union's smallest member, may be undefined, and stays so. But poison
        has been written, and must not pass for never-written in a copy of the buffer.
        """
        mask: Value = ~value.bits.dtype.type(0)
        if isinstance(access.type, Record | Array):
            mask = significant(access.type, np.bitwise_and)[:, None]

        def deed(index: int) -> str:
            return f"stores {{}} to {self.name_of(int(each(offset, active.count)[index]), access.size)}"

        uses.settled(active, access.site, marked(value.value, value.bits & mask, value), deed)
        poisoned = Poison in map(type, value.origins)
        return value.value if poisoned else marked(value.value, value.bits & ~mask, value)

    def outside(self, offset: Value, access: Access) -> Value:
        return (offset < 0) | (offset > self.size - access.size)

    def out_of_bounds(self, active: Active, offset: Value, access: Access) -> Fault:
        offsets = np.atleast_1d(offset)
        wrong = self.outside(offsets, access)
        index = reports.first_set(wrong)
        offset = int(offsets[index])
        name = self.name_of(max(offset, self.size) if offset >= 0 else offset, access.size)
        unit = self.subject
        if isinstance(unit, Array) and not self._pointed_to:
            unit = unit.element
        count, rest = divmod(self.size, unit.size or 1)
        extent = f"{self.size} bytes" if rest else f"{count} element{'' if count == 1 else 's'}"
        deed = f"{reports.VERBS[access.kind]} {name}, but {self.name} has {extent}"
        cure = "check the index, and the size that the array is declared with"
        if self._pointed_to and self.space == "local":
            cure = "check the index, and that gpurt.Local is given a size in bytes"
        elif self._pointed_to:
            cure = "check the index; if the grid is larger than the data, skip the work-items past its end"
        return reports.by_all("out-of-bounds", active, wrong, access.site, deed, cure, name)

    def _misaligned(self, active: Active, offsets: Value, access: Access) -> Fault:
        excesses = (offsets + self.start - access.phase) % access.alignment
        index = reports.first_set(excesses)
        name = self.name_of(int(offsets[index]), 1)
        deed = (
            f"{reports.VERBS[access.kind]} {access.type} at {name}, through a pointer that is "
            f"{excesses[index]} past a multiple of {access.alignment} bytes"
        )
        cure = "align the address, or use vloadN and vstoreN, which need only an element's alignment"
        return reports.by_all("misaligned", active, excesses, access.site, deed, cure, name)


def _padded(value: Value, access: Access) -> Value:
    """A three-component vector fills the room of four."""
    if value.ndim == 2 and len(value) < len(access.steps):
        return joined(value, value.dtype.type(0))
    return value
