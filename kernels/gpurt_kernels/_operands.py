"""The checks that all operations make of their arguments."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpurt import ArgumentError, Buffer

FLOATS = (np.dtype(np.float32), np.dtype(np.float16))

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def check_buffers(operation: str, dtypes: Sequence[np.dtype[Any]], **buffers: object) -> None:
    """All must be buffers of one runtime, each of one of `dtypes`."""
    runtime = None
    for name, buffer in buffers.items():
        if not isinstance(buffer, Buffer):
            raise ArgumentError(f"{operation}: {name} is a {type(buffer).__name__}; pass rt.upload(array)")
        if buffer.dtype not in dtypes:
            wanted = " or ".join(map(str, dtypes))
            raise ArgumentError(f"{operation}: {name} holds {buffer.dtype}; convert it to {wanted}")
        runtime = runtime or buffer.runtime
        if buffer.runtime is not runtime:
            raise ArgumentError(f"{operation}: {name} belongs to another runtime; upload all operands to one")


def check_output(operation: str, out: Buffer, shape: tuple[int, ...], **inputs: Buffer) -> None:
    if out.shape != shape:
        raise ArgumentError(f"{operation}: out has shape {out.shape}, but the result has {shape}")
    for name, buffer in inputs.items():
        if out.overlaps(buffer):
            raise ArgumentError(
                f"{operation}: out overlaps {name}, which is still being read; use another buffer"
            )


def result_buffer(
    operation: str, out: Buffer | None, shape: tuple[int, ...], *, in_place: bool = False, **inputs: Buffer
) -> Buffer:
    """`out` once checked, or else a new buffer of the widest input's type.

    With `in_place`, `out` may be exactly an input. Call `check_buffers` on all of them first.
    """
    if out is None:
        widest = max(inputs.values(), key=lambda buffer: buffer.dtype.itemsize)
        return widest.runtime.empty(shape, widest.dtype)
    others = {name: buffer for name, buffer in inputs.items() if not (in_place and coincide(out, buffer))}
    check_output(operation, out, shape, **others)
    return out


def coincide(x: Buffer, y: Buffer) -> bool:
    """Whether two buffers are the same elements of the same memory."""
    if x is y:
        return True
    if x.size != y.size or x.dtype != y.dtype or not x.overlaps(y):
        return False
    return x.reshape(x.size)[:1].overlaps(y.reshape(y.size)[:1])


def as_float32(operation: str, name: str, value: object) -> float:
    """The number as a kernel will see it."""
    if not isinstance(value, numbers.Real):
        raise ArgumentError(f"{operation}: {name} is a {type(value).__name__}; it must be a number")
    number: Any = value
    if _LARGEST_FLOAT32 < abs(number if isinstance(number, int) else float(number)) < np.inf:
        raise ArgumentError(f"{operation}: {name} is past the largest float32, {_LARGEST_FLOAT32:.3g}")
    return float(np.float32(number))


def as_flag(operation: str, name: str, value: object) -> bool:
    """Refuses what is merely true, such as BLAS's "N"."""
    if not isinstance(value, int | np.integer | np.bool_) or value not in (0, 1):
        raise ArgumentError(f"{operation}: {name} is {value!r}; it must be true or false")
    return bool(value)
