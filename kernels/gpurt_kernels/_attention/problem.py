"""A call of attention, checked and put in the terms that every variant uses."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpurt import ArgumentError, Buffer
from gpurt_kernels._generators.layouts import strides_in
from gpurt_kernels._launching import LONGEST_AXIS, are_aligned
from gpurt_kernels._operands import as_float32, as_int32


@dataclass(frozen=True)
class Problem:
    """All of q, k, v and out have a batch axis, and contiguous rows."""

    q: Buffer
    k: Buffer
    v: Buffer
    out: Buffer
    causal: bool
    length: int
    """How many keys count, once what `lengths` holds is added."""
    lengths: Buffer | None
    scale: float
    window: int = LONGEST_AXIS
    mask: Buffer | None = None

    @property
    def all_heads(self) -> int:
        """The KV heads of all sequences."""
        return self.k.shape[0] * self.k.shape[2]

    @property
    def tokens(self) -> int:
        return self.q.shape[1]

    @property
    def dim(self) -> int:
        return self.q.shape[3]

    @property
    def rows(self) -> int:
        """The queries that read each KV head."""
        return self.out.size // self.dim // self.all_heads if self.out.size else 0

    @property
    def most_keys(self) -> int:
        """That the queries of a sequence see between them."""
        return min(self.length if self.lengths is None else self.k.shape[1], self.window + self.tokens - 1)

    @functools.cached_property
    def aligned(self) -> bool:
        memories, layouts = zip(*map(_described, (self.q, self.k, self.v)), strict=True)
        return are_aligned(*memories, self.out, steps=(self.dim, *sum(layouts, ())))

    @property
    def aligned_halves(self) -> bool:
        return self.q.dtype == self.k.dtype == self.v.dtype and self.q.dtype.itemsize == 2 and self.aligned

    @property
    def types(self) -> dict[str, np.dtype[Any]]:
        mask = np.dtype(np.uint8) if self.mask is None or self.mask.dtype == bool else self.mask.dtype
        return {name: getattr(self, name).dtype for name in ("q", "k", "v", "out")} | {"mask": mask}

    @property
    def defines(self) -> dict[str, int | str]:
        """For "attention.h"."""
        if self.mask is None:
            return {"MASK": "NO_MASK", "MASK_STEP": 1}
        kind = "BOOL_MASK" if self.mask.dtype == bool else "ADDED_MASK"
        return {"MASK": kind, "MASK_STEP": int(self.mask.shape[3] > 1)}

    @property
    def arguments(self) -> tuple[object, ...]:
        """For ATTENTION_PARAMETERS."""
        _, tokens, heads, dim = self.out.shape
        _, capacity, kv_heads, _ = self.k.shape
        shape = (tokens, heads, max(kv_heads, 1), dim, capacity, self.causal, self.window)
        length = (self.length, self.lengths, self.lengths is not None and self.lengths.size > 1)
        mask = (
            (None, (0,) * 4)
            if self.mask is None
            else _described(self.mask.view(self.types["mask"]), (0, 2, 1))
        )
        operands = (*_described(self.q), *_described(self.k), *_described(self.v), *mask, self.out)
        return (*shape, *length, self.scale, self.aligned, *operands)


def _described(operand: Buffer, axes: tuple[int, ...] = (0, 1, 2)) -> tuple[Buffer, tuple[int, ...]]:
    """Its memory, and its layout. `axes` are those of its sequences, tokens and heads."""
    memory, first = (operand, 0) if operand.is_contiguous else operand.span()
    strides = strides_in(operand, operand.shape)
    return memory, (*(strides[axis] for axis in axes), first)


def batched(operand: Buffer) -> Buffer:
    """With four axes, of which the last is contiguous.

    Without `offset_views` a view's span is its parent, which a launch can't take beside a sub-buffer of it.
    """
    is_stepped = operand.ndim and operand.shape[-1] > 1 and operand.strides[-1] != operand.dtype.itemsize
    if is_stepped or "offset_views" not in operand.runtime.device.features:
        operand = operand.contiguous()
    return operand[(None,) * (4 - operand.ndim)]


def as_scale(scale: float | None, dim: int) -> float:
    return max(dim, 1) ** -0.5 if scale is None else as_float32("scale", scale)


def as_window(window: int | None, causal: bool) -> int:
    if window is None:
        return LONGEST_AXIS
    if as_int32("window", window) < 1:
        raise ArgumentError(f"window is {window}; it counts the query's own row, so it must be at least 1")
    if not causal:
        raise ArgumentError("a window ends at the query's own row, so it needs causal=True; or pass a mask")
    return min(int(window), LONGEST_AXIS)


def sequences_of(q: Buffer) -> int:
    return len(q) if q.ndim == 4 else 1


def as_mask(mask: Buffer | None, q: Buffer, k: Buffer, out: Buffer) -> Buffer | None:
    if mask is None:
        return None
    shape = (sequences_of(q), q.shape[-2], q.shape[-3], k.shape[-3])
    if mask.ndim > 4 or any(
        own not in (1, size) for own, size in zip(mask.shape[::-1], shape[::-1], strict=False)
    ):
        raise ArgumentError(
            f"mask has shape {mask.shape}; it must broadcast to [batch, heads, tokens, capacity], "
            f"which is {shape}"
        )
    if mask.overlaps(out):
        raise ArgumentError("out overlaps mask, which is still being read; use another buffer")
    return batched(mask)


def check_shapes(q: tuple[int, ...], k: tuple[int, ...]) -> None:
    (batch, tokens, heads, dim), (sequences, capacity, kv_heads, _) = (1, *q)[-4:], (1, *k)[-4:]
    if batch != sequences:
        raise ArgumentError(f"there are queries for {batch} sequences, but keys for {sequences}")
    if heads and (not kv_heads or heads % kv_heads):
        raise ArgumentError(f"q has {heads} heads, which must be a multiple of k's {kv_heads}")
    if max(batch * tokens * heads, capacity, dim) > LONGEST_AXIS:
        raise ArgumentError(
            f"q has shape {q} and k {k}; "
            f"the count of queries, the capacity and dim may each be at most {LONGEST_AXIS}"
        )
