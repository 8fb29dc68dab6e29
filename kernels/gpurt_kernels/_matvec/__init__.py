"""The product of a matrix and a vector."""

from gpurt import After, Buffer, Op, Queue
from gpurt_kernels._matvec import cases, definition, variants
from gpurt_kernels._matvec.plan import Plan
from gpurt_kernels._matvec.problem import Problem
from gpurt_kernels._operands import FLOATS
from gpurt_kernels._plans import Plans

_plans: Plans[Plan] = Plans()


def _matvec(
    a: Buffer,
    x: Buffer,
    *,
    trans: bool = False,
    alpha: float = 1,
    beta: float = 0,
    out: Buffer | None = None,
    queue: Queue | None = None,
    after: After = (),
    variant: str | None = None,
) -> Buffer:
    """out = alpha op(a) x + beta out, summed in float32 whatever the storage.

    As in BLAS, `out` is not read when beta is 0, nor `a` and `x` when alpha is 0.
    """

    def plan() -> Plan:
        problem = Problem.checked(a, x, trans, alpha, beta, out)
        chosen = variants.choose(problem, variant)
        return variants.PLANNERS[chosen.name](problem, chosen)

    return _plans.get(a, x, out, (trans, alpha, beta, variant), plan).run(a, x, out, queue, after)


matvec = Op(
    "matvec",
    _matvec,
    definition=definition.product,
    bound=definition.bound,
    flops=definition.flops,
    traffic=definition.traffic,
    cases=cases.CASES,
    large_cases=cases.LARGE_CASES,
    tuning_cases=cases.TUNING_CASES,
    variants=variants.VARIANTS,
    dtypes=dict.fromkeys(("a", "x", "out"), FLOATS),
)
