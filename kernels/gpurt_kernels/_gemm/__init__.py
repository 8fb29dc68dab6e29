"""General matrix multiplication."""

from gpurt import Buffer, operation
from gpurt_kernels._gemm import cases, definition, launches, variants
from gpurt_kernels._gemm.problem import Problem
from gpurt_kernels._operands import LAYER_FLOATS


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
    strided=("a", "b"),
)
def gemm(
    a: Buffer,
    b: Buffer,
    *,
    trans_a: bool = False,
    trans_b: bool = False,
    alpha: float = 1,
    beta: float = 0,
    out: Buffer | None = None,
    bias: Buffer | None = None,
    activation: str | None = None,
    fast_accumulate: bool = False,
    variant: str | None = None,
) -> Buffer:
    """out = activation(alpha op(a) op(b) + beta out + bias), summed in float32 whatever the storage.

    Axes before the last two are a batch, and broadcast as in `np.matmul`. `bias` has one value for each
    column, and `activation` is "relu", "gelu" or "silu". As in BLAS, `out` is not read when beta is 0, nor
    `a` and `b` when alpha is 0.

    Tensor cores, which truncate, may keep the sums of 16-bit operands if the result has 16 bits too, or with
    `fast_accumulate`.
    """
    problem = Problem.checked(a, b, trans_a, trans_b, alpha, beta, out, fast_accumulate, bias, activation)
    stacked = problem.stacked()
    launches.run(stacked, variants.choose(stacked, variant))
    return problem.out
