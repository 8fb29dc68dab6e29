"""A call of gemm, checked and put in the terms that every variant uses."""

import functools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from gpurt import ArgumentError, Buffer
from gpurt_kernels._epilogue import Epilogue
from gpurt_kernels._gemm.batch import Axis, merged, steps_of
from gpurt_kernels._launching import LONGEST_AXIS, has_aligned_rows
from gpurt_kernels._operands import as_flag, as_float32, scaled_result


@dataclass(frozen=True)
class Operand:
    """`a` as `extent` = M lines of K values, or `b` as N such lines."""

    buffer: Buffer
    extent: int
    depth: int
    along_k: bool
    """Whether K is the contiguous axis."""

    @property
    def pitch(self) -> int:
        """The elements from one row of the buffer to the next."""
        rows, columns = self.buffer.shape[-2:]
        return self.buffer.strides[-2] // self.buffer.dtype.itemsize if rows > 1 else columns

    @property
    def strides(self) -> tuple[int, int]:
        """The elements from one line, and one k, to the next."""
        return (self.pitch, 1) if self.along_k else (1, self.pitch)

    @property
    def memory(self) -> Buffer:
        """What a kernel that takes strides is given."""
        return self.buffer if self.buffer.is_contiguous else self.buffer.span()[0]

    @property
    def has_pitch(self) -> bool:
        """Whether `memory` and strides describe it: no kernel takes the index of a first element."""
        view = self.buffer
        return view.is_contiguous or (
            _has_whole_rows(view)
            and "offset_views" in view.runtime.device.features
            and view.span()[1] == 0
            and 0 < self.pitch <= LONGEST_AXIS
        )

    def is_in_vectors(self, components: int) -> bool:
        """Whether every row of every matrix is whole, aligned vectors."""
        steps = self.pitch, *steps_of(self.buffer, 0)
        return has_aligned_rows(self.buffer, components) and not any(step % components for step in steps)


class Shape(NamedTuple):
    batch: int
    m: int
    k: int
    n: int


@dataclass(frozen=True)
class Problem:
    a: Operand
    b: Operand
    out: Buffer
    k: int
    """The terms in each sum: none when alpha is 0."""
    alpha: float
    beta: float
    fast: bool
    """Whether the sums may be kept in tensor cores."""
    epilogue: Epilogue

    @functools.cached_property
    def shape(self) -> Shape:
        return Shape(math.prod(self.out.shape[:-2]), self.a.extent, self.k, self.b.extent)

    @functools.cached_property
    def in_quads(self) -> tuple[bool, bool, bool]:
        """Whether a, b and out can be moved in vectors of four."""
        return self.a.is_in_vectors(4), self.b.is_in_vectors(4), has_aligned_rows(self.out, 4)

    @functools.cached_property
    def units(self) -> int:
        return self.out.runtime.device.compute_units

    @property
    def axes(self) -> list[Axis]:
        return self.axes_of(self.a.buffer, self.b.buffer)

    def axes_of(self, a: Buffer, b: Buffer) -> list[Axis]:
        """The batch, for the operands or for copies of them."""
        batch = self.out.shape[:-2]
        steps = (steps_of(each, len(batch)) for each in (a, b))
        return merged(batch, *steps) if self.is_read else [Axis(self.shape.batch, 0, 0)]

    @property
    def is_read(self) -> bool:
        """Whether any element of the operands counts."""
        return bool(self.k and self.out.size)

    def memory_of(self, operand: Operand) -> Buffer | None:
        return operand.memory if self.is_read else None

    @classmethod
    def checked(
        cls,
        a: Buffer,
        b: Buffer,
        trans_a: bool,
        trans_b: bool,
        alpha: float,
        beta: float,
        out: Buffer | None,
        fast_accumulate: bool = False,
        bias: Buffer | None = None,
        activation: str | None = None,
    ) -> Self:
        alpha, beta = as_float32("alpha", alpha), as_float32("beta", beta)
        left = _operand("a", a, along_k=not as_flag("trans_a", trans_a))
        right = _operand("b", b, along_k=as_flag("trans_b", trans_b))
        if left.depth != right.depth:
            raise ArgumentError(
                f"op(a) is {left.extent}x{left.depth} and op(b) is {right.depth}x{right.extent}; "
                f"the inner sizes {left.depth} and {right.depth} must be equal. Check trans_a and trans_b"
            )
        if a.dtype != b.dtype and a.dtype.itemsize == b.dtype.itemsize:
            raise ArgumentError(f"a holds {a.dtype} and b {b.dtype}; neither holds the other, so convert one")
        out = scaled_result(out, (*_batch(a, b), left.extent, right.extent), beta, a=a, b=b)
        k = left.depth if alpha != 0 else 0
        fast = as_flag("fast_accumulate", fast_accumulate) or out.dtype.itemsize == 2
        return cls(
            left, right, out, k, alpha if k else 0.0, beta, fast, Epilogue.checked(bias, activation, out)
        )

    def stacked(self) -> Self:
        """The same product, with the matrices of `a` that share one of `b` as one tall matrix."""
        a, b = self.a.buffer, self.b.buffer
        rows = math.prod(a.shape[-3:-1])
        shared = b.ndim == 2 or b.shape[-3] == 1
        if not (a.ndim > 2 and shared and self.a.along_k and a.is_contiguous and rows <= LONGEST_AXIS):
            return self
        return replace(
            self,
            a=replace(self.a, buffer=a.reshape(*a.shape[:-3], rows, a.shape[-1]), extent=rows),
            b=replace(self.b, buffer=b if b.ndim == 2 else b[..., 0, :, :]),
            out=self.out.reshape(*self.out.shape[:-3], rows, self.b.extent),
        ).stacked()


def _batch(a: Buffer, b: Buffer) -> tuple[int, ...]:
    try:
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        left, right = (" x ".join(map(str, each.shape[:-2])) for each in (a, b))
        raise ArgumentError(
            f"a has a batch of {left} and b of {right}; from the last axis back, they must be equal or 1"
        ) from None
    if math.prod(batch) > LONGEST_AXIS:
        raise ArgumentError(f"the batch has shape {batch}; it may have at most {LONGEST_AXIS} matrices")
    return batch


def _has_whole_rows(buffer: Buffer) -> bool:
    return buffer.is_contiguous or buffer.shape[-1] == 1 or buffer.strides[-1] == buffer.dtype.itemsize


def _operand(name: str, buffer: Buffer, along_k: bool) -> Operand:
    if buffer.ndim < 2:
        raise ArgumentError(
            f"{name} has shape {buffer.shape}; it must be a matrix or a batch of them, so reshape it"
        )
    if max(buffer.shape) > LONGEST_AXIS:
        raise ArgumentError(f"{name} has shape {buffer.shape}; no axis may be longer than {LONGEST_AXIS}")
    can_start_there = buffer.alignment == 128 or "offset_views" in buffer.runtime.device.features
    if not _has_whole_rows(buffer) and can_start_there:
        transposed = buffer.permute((*range(buffer.ndim - 2), -1, -2))
        buffer, along_k = (transposed, not along_k) if _has_whole_rows(transposed) else (buffer, along_k)
    rows, columns = buffer.shape[-2:]
    return Operand(buffer, rows, columns, True) if along_k else Operand(buffer, columns, rows, False)
