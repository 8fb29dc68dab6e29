"""The checks that all operations make of their arguments."""

import numbers
import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from gpurt import ArgumentError, Buffer, element_type

FLOATS = (np.dtype(np.float32), np.dtype(np.float16))
LAYER_FLOATS = (*FLOATS, "bfloat16")
"""What "library.h" loads and stores. The last is given by name, since its dtype would load ml_dtypes."""
NUMBERS = (*LAYER_FLOATS, np.dtype(np.int32))
INDICES = (np.dtype(np.int32), np.dtype(np.int64))
ALL_FLOATS = (*LAYER_FLOATS, np.dtype(np.float64))
ALL_TYPES = (*ALL_FLOATS, *INDICES, "int16", "int8", "uint64", "uint32", "uint16", "uint8", "bool")

AnyBuffer: TypeAlias = Annotated[Buffer, "of any real type"]
"""The function checks it. Its entry in `dtypes` only tells the runner what to convert a file to."""

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_FLOAT32 = struct.Struct("=f")
_FLAGS = (int, np.integer, np.bool_)


def result_buffer(
    out: Buffer | None, shape: tuple[int, ...], dtype: Any = None, *, in_place: bool = False, **inputs: Buffer
) -> Buffer:
    """`out` once checked, or else a new buffer, by default of the widest input's type.

    `in_place` lets `out` be an input. A single value may also go to a vector of one, as positions and ids
    are kept.
    """
    return checked_result(out, shape, dtype, inputs, in_place=in_place)


def checked_result(
    out: Buffer | None,
    shape: tuple[int, ...],
    dtype: Any,
    inputs: Mapping[str, Buffer],
    *,
    in_place: bool = False,
) -> Buffer:
    """`result_buffer` for inputs of any names."""
    if out is None:
        widest = max(inputs.values(), key=lambda buffer: buffer.dtype.itemsize)
        alike = {each.dtype.name for each in inputs.values() if each.dtype.itemsize == widest.dtype.itemsize}
        own = np.float32 if alike == {"float16", "bfloat16"} else widest.dtype  # Neither holds the other.
        return widest.runtime.empty(shape, dtype or own)
    if out.shape != shape and (shape, out.shape) != ((), (1,)):
        raise ArgumentError(f"out has shape {out.shape}, but the result has {shape}")
    for name, buffer in inputs.items():
        if out.overlaps(buffer) and not (in_place and _coincide(out, buffer)):
            raise ArgumentError(f"out overlaps {name}, which is still being read; use another buffer")
    return out


def scaled_result(out: Buffer | None, shape: tuple[int, ...], beta: float, **inputs: Buffer) -> Buffer:
    """`result_buffer` for an operation that adds `beta` times the old result."""
    if out is None and beta != 0:
        raise ArgumentError(f"beta is {beta:g}, which scales the old contents of out; pass out=")
    return result_buffer(out, shape, in_place=False, **inputs)


def _coincide(x: Buffer, y: Buffer) -> bool:
    """Whether two buffers that overlap are the same elements of the same memory."""
    return (_axes(x), x.dtype) == (_axes(y), y.dtype) and x[(0,) * x.ndim].overlaps(y[(0,) * y.ndim])


def _axes(x: Buffer) -> list[tuple[int, int]]:
    """The sizes and strides that matter."""
    if x.is_contiguous:
        return [(x.size, x.dtype.itemsize)]
    return [(size, stride) for size, stride in zip(x.shape, x.strides, strict=True) if size > 1]


def as_float32(name: str, value: object) -> float:
    """The number as a kernel will see it."""
    if not isinstance(value, numbers.Real):
        raise ArgumentError(f"{name} is a {type(value).__name__}; it must be a number")
    try:
        return float(_FLOAT32.unpack(_FLOAT32.pack(float(value)))[0])
    except OverflowError:
        raise ArgumentError(f"{name} is past the largest float32, {_LARGEST_FLOAT32:.3g}") from None


def as_flag(name: str, value: object) -> bool:
    """Refuses what is merely true, such as BLAS's "N"."""
    if not isinstance(value, _FLAGS) or value not in (0, 1):
        given = "a Buffer" if isinstance(value, Buffer) else repr(value)  # A buffer's repr waits.
        raise ArgumentError(f"{name} is {given}; it must be true or false")
    return bool(value)


def as_int32(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise ArgumentError(f"{name} is a {type(value).__name__}; it must be an integer")
    if not -(2**31) <= value < 2**31:
        raise ArgumentError(f"{name} is {value}; it must fit an int32")
    return int(value)


def as_dtype(value: DTypeLike, allowed: Sequence[DTypeLike]) -> np.dtype[Any]:
    with suppress(ArgumentError):
        if (element := element_type(value)).name in map(str, allowed):
            return element.dtype
    *others, last = map(str, allowed)
    raise ArgumentError(f"dtype is {value!r}; it must be {', '.join(others)} or {last}")


def as_axis(value: object, ndim: int) -> int:
    """An axis counted from the first."""
    axis = as_int32("axis", value)
    if not -ndim <= axis < ndim:
        raise ArgumentError(f"there is no axis {axis} in a buffer of {ndim} axes")
    return axis % ndim


def as_axes(value: object, ndim: int) -> tuple[int, ...]:
    """One axis, several, or for None all."""
    given = range(ndim) if value is None else value if isinstance(value, tuple | list) else [value]
    axes = tuple(as_axis(each, ndim) for each in given)
    if len(set(axes)) < len(axes):
        raise ArgumentError(f"axis is {value}; it may list each axis only once")
    return axes


def check_unmixed(**buffers: Buffer | None) -> None:
    types = {name: buffer.dtype for name, buffer in buffers.items() if buffer is not None}
    if len({element_type(dtype).is_float for dtype in types.values()}) > 1:
        held = ", ".join(f"{name} {dtype}" for name, dtype in types.items())
        raise ArgumentError(f"integers and floats do not mix ({held}); cast one kind first")
