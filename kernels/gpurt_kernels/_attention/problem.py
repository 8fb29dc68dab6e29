"""A call of attention, checked and put in the terms that every variant uses."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gpurt import ArgumentError, Buffer, Program, Variant
from gpurt_kernels._launching import LONGEST_AXIS, build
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
    """How many keys count, or the most that can if `length_buffer` says so."""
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
        _check_shapes(q, k, v)
        causal = as_flag("attention", "causal", causal)
        scale = max(q.shape[2], 1) ** -0.5 if scale is None else as_float32("attention", "scale", scale)
        out = result_buffer("attention", out, q.shape, q=q, k=k, v=v)
        count, buffer = as_counter("attention", "length", len(k) if length is None else length, out)
        if buffer is not None:
            count = len(k)
        elif not 0 <= count <= len(k):
            raise ArgumentError(f"attention: length is {count}; it must be from 0 to the {len(k)} rows of k")
        elif causal and count < len(q):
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
        return self.q.shape[0] * self.q.shape[1] // self.kv_heads if self.q.size else 0

    @property
    def aligned(self) -> bool:
        return are_aligned(self.q, self.k, self.v, self.out, steps=(self.dim,))

    @property
    def arguments(self) -> tuple[object, ...]:
        """For ATTENTION_PARAMETERS."""
        tokens, heads, dim = self.q.shape
        shape = (tokens, heads, max(self.kv_heads, 1), dim, len(self.k), self.causal)
        rest = (self.length, self.length_buffer, self.scale, self.aligned)
        return (*shape, *rest, self.q, self.k, self.v, self.out)

    def program(self, source: Path, variant: Variant) -> Program:
        types = {"q": self.q.dtype, "k": self.k.dtype, "v": self.v.dtype, "out": self.out.dtype}
        return build(self.q.runtime, source, variant.parameters, **types)


def _check_shapes(q: Buffer, k: Buffer, v: Buffer) -> None:
    if q.ndim != 3 or k.ndim != 3 or k.shape != v.shape or q.shape[2] != k.shape[2]:
        raise ArgumentError(
            f"attention: q has shape {q.shape}, k {k.shape} and v {v.shape}; "
            "q must be [tokens, heads, dim], and both k and v [capacity, kv_heads, dim]"
        )
    (tokens, heads, dim), kv_heads = q.shape, k.shape[1]
    if heads and (not kv_heads or heads % kv_heads):
        raise ArgumentError(f"attention: q has {heads} heads, which must be a multiple of k's {kv_heads}")
    if max(tokens * heads, len(k), dim) > LONGEST_AXIS:
        raise ArgumentError(
            f"attention: q has shape {q.shape} and k {k.shape}; "
            f"tokens times heads, the capacity and dim may each be at most {LONGEST_AXIS}"
        )
