"""Indices and positions in buffers. Kernels take them as int32, so int64 ones are narrowed first."""

import numpy as np

from gpurt import ArgumentError, Buffer
from gpurt_kernels._generators.elements import INT32
from gpurt_kernels._generators.formula import Formula
from gpurt_kernels._generators.mapping import mapped
from gpurt_kernels._operands import INDICES, as_int32

_SATURATED = Formula("convert_int_sat(x)", {"x": "long"}, "int")


def narrowed(indices: Buffer) -> Buffer:
    """An index that is out of range stays so."""
    return indices if indices.dtype == np.int32 else mapped(_SATURATED, {"x": indices}, INT32, None)


def as_counter(name: str, value: object, *written: Buffer, sequences: int = 1) -> tuple[int, Buffer | None]:
    """A number or a buffer, as a kernel's two parameters: the buffer counts unless null."""
    if not isinstance(value, Buffer):
        return as_int32(name, value), None
    if value.dtype not in INDICES or (value.size != 1 and value.shape != (sequences,)):
        each = f", or be [{sequences}] with one for each sequence" * (sequences != 1)
        raise ArgumentError(
            f"{name} is {value.dtype} of shape {value.shape}; "
            f"as a buffer it must hold one int32 or int64{each}"
        )
    if any(map(value.overlaps, written)):
        raise ArgumentError(f"the result overlaps {name}; keep that in a buffer of its own")
    return 0, narrowed(value)
