"""A call of attention, checked and put in the terms that every variant uses."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpurt import ArgumentError, Buffer
from gpurt_kernels._launching import LONGEST_AXIS
from gpurt_kernels._operands import FLOATS, as_counter, as_flag, as_float32, check_operands, result_buffer
from gpurt_kernels._tasks import are_aligned


@dataclass(frozen=True)
class Problem:
    q: Buffer
    k: Buffer
    v: Buffer
    out: Buffer
    causal: bool
    length: int
    """How many keys count, once what `length_buffer` holds is added."""
    length_buffer: Buffer | None
    scale: float

    @classmethod
    def checked(
        cls,
        q: Buffer,
        k: Buffer,
        v: Buffer,
        causal: bool,
        length: int | Buffer | None,
        scale: float | None,
        out: Buffer | None,
    ) -> Self:
        check_operands("attention", FLOATS, out, q=q, k=k, v=v)
        if q.ndim != 3 or k.ndim != 3 or k.shape != v.shape or q.shape[2] != k.shape[2]:
            raise ArgumentError(
                f"attention: q has shape {q.shape}, k {k.shape} and v {v.shape}; "
                "q must be [tokens, heads, dim], and both k and v [capacity, kv_heads, dim]"
            )
        check_shapes("attention", q.shape, k.shape)
        causal = as_flag("attention", "causal", causal)
        scale = as_scale("attention", scale, q.shape[2])
        out = result_buffer("attention", out, q.shape, q=q, k=k, v=v)
        count, buffer = as_counter("attention", "length", len(k) if length is None else length, out)
        if not 0 <= count <= len(k):
            raise ArgumentError(f"attention: length is {count}; it must be from 0 to the {len(k)} rows of k")
        if buffer is None and causal and count < len(q):
            raise ArgumentError(
                f"attention: length is {count}, but the {len(q)} causal queries are the last of those rows; "
                "count them in it, or pass causal=False"
            )
        return cls(q, k, v, out, causal, count, buffer, scale)

    @property
    def kv_heads(self) -> int:
        return self.k.shape[1]

    @property
    def dim(self) -> int:
        return self.q.shape[2]

    @property
    def rows(self) -> int:
        """The queries that read each KV head."""
        return self.out.shape[0] * self.out.shape[1] // self.kv_heads if self.out.size else 0

    @property
    def most_keys(self) -> int:
        return self.length if self.length_buffer is None else len(self.k)

    @property
    def aligned(self) -> bool:
        return are_aligned(self.q, self.k, self.v, self.out, steps=(self.dim,))

    @property
    def aligned_halves(self) -> bool:
        return self.q.dtype == self.k.dtype == self.v.dtype == np.float16 and self.aligned

    @property
    def arguments(self) -> tuple[object, ...]:
        """For ATTENTION_PARAMETERS."""
        tokens, heads, dim = self.out.shape
        shape = (tokens, heads, max(self.kv_heads, 1), dim, len(self.k), self.causal)
        rest = (self.length, self.length_buffer, self.scale, self.aligned)
        return (*shape, *rest, self.q, self.k, self.v, self.out)


def as_scale(operation: str, scale: float | None, dim: int) -> float:
    return max(dim, 1) ** -0.5 if scale is None else as_float32(operation, "scale", scale)


def check_shapes(operation: str, q: tuple[int, ...], k: tuple[int, ...]) -> None:
    (tokens, heads, dim), (capacity, kv_heads, _) = q, k
    if heads and (not kv_heads or heads % kv_heads):
        raise ArgumentError(f"{operation}: q has {heads} heads, which must be a multiple of k's {kv_heads}")
    if max(tokens * heads, capacity, dim) > LONGEST_AXIS:
        raise ArgumentError(
            f"{operation}: q has shape {q} and k {k}; "
            f"tokens times heads, the capacity and dim may each be at most {LONGEST_AXIS}"
        )
