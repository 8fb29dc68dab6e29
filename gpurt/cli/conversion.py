"""Brings a file's array to the type that a parameter needs, and says so."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt import ArgumentError
from gpurt.cli.values import File
from gpurt.files import Stored
from gpurt.host import contiguous


def converted(name: str, file: File, stored: Stored, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    """Floats may be rounded; no other change of a value is made. With no `dtype`, the type stays."""
    array = contiguous(stored.array)
    changes = [] if stored.array.dtype.isnative else ["big-endian to this machine's byte order"]
    if not stored.array.flags.c_contiguous:
        changes.append("Fortran order to C order")
    if dtype is not None and dtype != array.dtype:
        if not stored.is_table:
            changes.append(f"{array.dtype} to {dtype}")
        array = _cast(name, file, array, dtype)
    if changes:
        warnings.warn(f"{name}: {file} was converted from {', '.join(changes)}", stacklevel=2)
    return array


def _cast(name: str, file: File, array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if array.dtype.kind not in "biuf":
        raise ArgumentError(
            f"{name}: {file} holds {array.dtype}, which can't become {dtype}; save real numbers"
        )
    with np.errstate(all="ignore"):
        result = array.astype(dtype)
        lost = np.isinf(result) & np.isfinite(array) if dtype.kind == "f" else result != array
    if lost.any():
        index = np.unravel_index(np.argmax(lost), array.shape)
        raise ArgumentError(
            f"{name} needs {dtype}, but {file} holds {array.dtype}, and its element "
            f"{list(map(int, index))}, {array[index]}, does not fit; convert the file as you mean it"
        )
    return result
