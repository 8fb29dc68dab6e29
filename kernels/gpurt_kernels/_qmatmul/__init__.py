"""Multiplication by quantized weights."""

from gpurt import After, Buffer, Op, Queue
from gpurt_kernels._operands import FLOATS
from gpurt_kernels._plans import Plans
from gpurt_kernels._qmatmul import cases, definition, variants
from gpurt_kernels._qmatmul.plan import Plan
from gpurt_kernels._qmatmul.problem import Problem
from gpurt_kernels._weights.device import DeviceWeights
from gpurt_kernels._weights.reading import read_weights

_plans: Plans[Plan] = Plans()


def _qmatmul(
    x: Buffer,
    weights: DeviceWeights,
    *,
    activations: str = "float",
    alpha: float = 1,
    beta: float = 0,
    out: Buffer | None = None,
    queue: Queue | None = None,
    after: After = (),
    variant: str | None = None,
) -> Buffer:
    """out = alpha x weights^T + beta out, for x [..., K] and quantized weights [N, K].

    With `activations="int8"`, each group of x is first quantized. As in BLAS, `out` is not read when
    beta is 0, and x does not count when alpha is 0.
    """

    def plan() -> Plan:
        return Plan.of(Problem.checked(x, weights, activations, alpha, beta, out), variant)

    return _plans.get(weights, x, out, (activations, alpha, beta, variant), plan).run(x, out, queue, after)


qmatmul = Op(
    "qmatmul",
    _qmatmul,
    definition=definition.product,
    bound=definition.bound,
    flops=definition.flops,
    traffic=definition.traffic,
    cases=cases.CASES,
    large_cases=cases.LARGE_CASES,
    tuning_cases=cases.TUNING_CASES,
    variants=variants.VARIANTS,
    dtypes={"x": FLOATS, "out": FLOATS},
    readers={"weights": read_weights},
)
