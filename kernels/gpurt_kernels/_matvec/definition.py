"""What matvec means, in numpy: gemm of a matrix with one column."""

from gpurt_kernels._accuracy import Array
from gpurt_kernels._gemm import definition as gemm


def product(
    a: Array, x: Array, trans: bool = False, alpha: float = 1, beta: float = 0, out: Array | None = None
) -> Array:
    return gemm.product(a, x[:, None], trans, False, alpha, beta, _column(out))[:, 0]


def bound(
    a: Array, x: Array, trans: bool = False, alpha: float = 1, beta: float = 0, out: Array | None = None
) -> Array:
    return gemm.bound(a, x[:, None], trans, False, alpha, beta, _column(out))[:, 0]


def flops(a: Array, **_: object) -> int:
    return 2 * a.size


def traffic(
    a: Array, x: Array, trans: bool = False, beta: float = 0, out: Array | None = None, **_: object
) -> int:
    return gemm.traffic(a, x[:, None], trans, False, beta, out)


def _column(vector: Array | None) -> Array | None:
    return None if vector is None else vector[:, None]
