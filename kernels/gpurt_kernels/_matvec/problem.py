"""A call of matvec, checked and put in the terms that every variant uses."""

from dataclasses import dataclass
from typing import Self

from gpurt import ArgumentError, Buffer
from gpurt_kernels._operands import FLOATS, as_flag, as_float32, check_buffers, scaled_result


@dataclass(frozen=True)
class Problem:
    a: Buffer
    x: Buffer
    out: Buffer
    trans: bool
    k: int
    """The terms in each sum: none when alpha is 0."""
    alpha: float
    beta: float

    @classmethod
    def checked(
        cls, a: Buffer, x: Buffer, trans: bool, alpha: float, beta: float, out: Buffer | None
    ) -> Self:
        check_buffers("matvec", FLOATS, a=a, x=x, **({} if out is None else {"out": out}))
        alpha, beta = as_float32("matvec", "alpha", alpha), as_float32("matvec", "beta", beta)
        trans = as_flag("matvec", "trans", trans)
        if a.ndim != 2:
            raise ArgumentError(f"matvec: a has shape {a.shape}; it must be a matrix, so reshape it")
        n, depth = a.shape[::-1] if trans else a.shape
        if x.shape != (depth,):
            raise ArgumentError(
                f"matvec: op(a) is {n}x{depth}, so x must have shape ({depth},), not {x.shape}. "
                "Check trans, or use gemm for several vectors"
            )
        out = scaled_result("matvec", out, (n,), beta, a=a, x=x)
        k = depth if alpha != 0 else 0
        return cls(a, x, out, trans, k, alpha if k else 0.0, beta)
