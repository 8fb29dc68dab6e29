"""Brings a file's array to the type that a parameter needs, and says so."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt import ArgumentError
from gpurt.cli.values import File
from gpurt.files import Stored
from gpurt.host import array_as, contiguous


def converted(name: str, file: File, stored: Stored, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    """Floats may be rounded; no other change of a value is made. With no `dtype`, the type stays."""
    array = contiguous(stored.array)
    changes = [] if stored.array.dtype.isnative else ["big-endian to this machine's byte order"]
    if not stored.array.flags.c_contiguous:
        changes.append("Fortran order to C order")
    if dtype is not None and dtype != array.dtype:
        if not stored.is_table:
            changes.append(f"{array.dtype} to {dtype}")
        try:
            array = array_as(array, dtype)
        except ValueError as error:
            raise ArgumentError(
                f"{name}: {file} holds {array.dtype}, and {error}; convert it yourself"
            ) from None
    if changes:
        warnings.warn(f"{name}: {file} was converted from {', '.join(changes)}", stacklevel=2)
    return array
