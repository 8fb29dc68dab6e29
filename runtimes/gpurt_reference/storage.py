"""Bytes, and which of their bits have been written."""

import mmap

import numpy as np
from numpy.typing import NDArray

from gpurt_reference.values import UNSIGNED, DType, Value

_MAPPED_BYTES = 1 << 22
"""From this size numpy asks for huge pages, and one touched byte would cost megabytes."""


def sparse_zeros(count: int, dtype: DType) -> Value:
    """Zeros that take memory only where they are written."""
    if count * dtype.itemsize < _MAPPED_BYTES:
        return np.zeros(count, dtype)
    try:
        return np.frombuffer(mmap.mmap(-1, count * dtype.itemsize, access=mmap.ACCESS_COPY), dtype)
    except OSError as error:
        raise MemoryError(error.strerror) from None


class Storage:
    """An allocation, or all the copies of one variable in a batch.

    `defined` has the layout of `data`, with a bit set for each one that holds a defined value. It is None
    while they all do, which spares every access a look at it.
    """

    def __init__(self, size: int, *, defined: bool) -> None:
        self.size = size
        padded = -(-size // 8) * 8
        self.data: NDArray[np.uint8] = sparse_zeros(padded, UNSIGNED[1])
        self.defined: NDArray[np.uint8] | None = None if defined else sparse_zeros(padded, UNSIGNED[1])
        self._defined_since_look = 0

    def marks(self) -> NDArray[np.uint8]:
        """`defined`, made if there is none."""
        if self.defined is None:
            self.defined = np.full(len(self.data), 0xFF, np.uint8)
        return self.defined

    def note_defined(self, nbytes: int) -> None:
        """Drops `defined` once it is full. It is looked at only after as many bytes have been stored."""
        self._defined_since_look += nbytes
        if self.defined is not None and self._defined_since_look >= self.size:
            self._defined_since_look = 0
            if self.defined[: self.size].min(initial=0xFF) == 0xFF:
                self.defined = None

    def define(self, start: int, nbytes: int) -> None:
        if nbytes == self.size:
            self.defined = None
        elif self.defined is not None:
            self.defined[start : start + nbytes] = 0xFF
            self.note_defined(nbytes)

    def release(self) -> None:
        """Frees the bytes, though views of a freed buffer may still refer to this."""
        self.data, self.defined = np.empty(0, np.uint8), None
