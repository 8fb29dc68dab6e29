"""Private memory, which is kept as values for as long as no access needs its bytes."""

import numpy as np

from gpurt.clc.tree import Variable
from gpurt.clc.types import Type
from gpurt_reference.batch import Active, Site
from gpurt_reference.memory.regions import Access, Region
from gpurt_reference.memory.watches import Life
from gpurt_reference.values import Value, collapsed, reinterpreted


class PrivateRegion(Region):
    """A private array, struct or variable whose address is taken.

    Most accesses have one offset in all work-items, as in `acc[i][j]` under loops. For those, *cells* hold
    the values themselves, for one set of active work-items. Bytes are made only when an access needs them.
    """

    def __init__(self, number: int, variable: Variable, *, checked: bool) -> None:
        super().__init__(number, variable, checked=checked)
        self.life: Life | None = None
        self._holder: Active | None = None
        self._cells: dict[int, tuple[Access, Value]] = {}
        self._dirty: set[int] = set()
        self._covered = bytearray(self.size)

    def addresses(self, active: Active, offset: Value) -> Value:
        return active.ids * self.stride + offset

    def declare(self, active: Active) -> None:
        """A new lifetime begins, in which nothing is written yet."""
        if active.whole:
            self._storage = None
        if active.whole or active is self._holder:
            self._dirty.clear()
        self._spill(active)
        if self._storage is not None:
            self._blank(self._storage, active.ids)

    def load(self, active: Active, offset: Value, access: Access) -> Value:
        if type(offset) is not int:
            self._spill(active)
            return super().load(active, offset, access)
        cell = self._cells.get(offset)
        if cell is not None and active is self._holder and cell[0].layout == access.layout:
            return cell[1]
        if (whole := self._whole(active)) is not None:
            self.validate(active, offset, access, strict=self.checked)
            value = reinterpreted(whole[offset : offset + access.size], access.size, access.type)
            return collapsed(value) if type(value) is np.ndarray and value.ndim == 1 else value
        self._claim(active, offset, access)
        value = super().load(active, offset, access)
        if type(value) is np.ndarray and value.ndim == 1:
            value = collapsed(value)
        self._cells[offset] = access, value
        return value

    def store(self, active: Active, offset: Value, access: Access, value: Value) -> None:
        if type(offset) is not int:
            self._spill(active)
            super().store(active, offset, access, value)
            return
        cell = self._cells.get(offset)
        if cell is None or active is not self._holder or cell[0].layout != access.layout:
            self._claim(active, offset, access)
        active.batch.stores += 1
        self._cells[offset] = access, value
        self._dirty.add(offset)

    def _whole(self, active: Active) -> Value:
        """The variable's bytes if one cell has them all, as that of a struct passed by value does."""
        value: Value = self._cells[0][1] if 0 in self._cells else None
        is_bytes = type(value) is np.ndarray and value.ndim == 2 and value.itemsize == 1
        return value if is_bytes and len(value) == self.size and active is self._holder else None

    def inspect(self, active: Active, offset: int, kind: Type, site: Site) -> Value:
        """A value for a report, which may be made in the middle of an access: so this leaves no cell."""
        self._spill(self._holder)
        return super().load(active, offset, Access(kind, kind.size, 1, site, "read"))

    def _claim(self, active: Active, offset: int, access: Access) -> None:
        """Makes room for a new cell."""
        self.validate(active, offset, access, strict=self.checked)
        end = offset + access.size
        if active is not self._holder or self._covered.find(1, offset, end) >= 0:
            self._spill(active)
        self._covered[offset:end] = b"\1" * access.size

    def _spill(self, active: Active | None) -> None:
        """Turns the cells into bytes, and hands the empty cache to `active`."""
        cells, dirty = self._cells, self._dirty
        self._cells, self._dirty = {}, set()
        for offset, (access, value) in cells.items():
            self._covered[offset : offset + access.size] = bytes(access.size)
            if offset in dirty and self._holder is not None:
                super().store(self._holder, offset, access, value)
        self._holder = active
