"""The product of a matrix and a vector."""

from gpurt import ArgumentError, Buffer, operation
from gpurt_kernels._matvec import cases, definition, variants
from gpurt_kernels._operands import LAYER_FLOATS, as_flag, as_float32, scaled_result


@operation(
    definition.product,
    cases.CASES,
    bound=definition.bound,
    flops=definition.flops,
    traffic=definition.traffic,
    large_cases=cases.LARGE_CASES,
    tuning_cases=cases.TUNING_CASES,
    variants=variants.VARIANTS,
    dtypes=LAYER_FLOATS,
)
def matvec(
    a: Buffer,
    x: Buffer,
    *,
    trans: bool = False,
    alpha: float = 1,
    beta: float = 0,
    out: Buffer | None = None,
    variant: str | None = None,
) -> Buffer:
    """out = alpha op(a) x + beta out, summed in float32 whatever the storage.

    As in BLAS, `out` is not read when beta is 0, nor `a` and `x` when alpha is 0.
    """
    alpha, beta = as_float32("alpha", alpha), as_float32("beta", beta)
    trans = as_flag("trans", trans)
    if a.ndim != 2:
        raise ArgumentError(f"a has shape {a.shape}; it must be a matrix, so reshape it")
    n, depth = a.shape[::-1] if trans else a.shape
    if x.shape != (depth,):
        raise ArgumentError(
            f"op(a) is {n}x{depth}, so x must have shape ({depth},), not {x.shape}. "
            "Check trans, or use gemm for several vectors"
        )
    out = scaled_result(out, (n,), beta, a=a, x=x)
    k = depth if alpha != 0 else 0
    problem = variants.Problem(a, x, out, trans, k, alpha if k else 0.0, beta)
    chosen = variants.choose(problem, variant)
    variants.LAUNCHERS[chosen.name](problem, chosen)
    return out
