"""Multiplication by quantized weights."""

import math

from gpurt import ArgumentError, Buffer, operation
from gpurt_kernels._epilogue import Epilogue
from gpurt_kernels._launching import LONGEST_AXIS
from gpurt_kernels._operands import LAYER_FLOATS, as_flag, as_float32, scaled_result
from gpurt_kernels._qmatmul import cases, definition, launches, variants
from gpurt_kernels._qmatmul.problem import Problem
from gpurt_kernels._weights.device import DeviceWeights, check_weights
from gpurt_kernels._weights.reading import read_weights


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
    readers={"weights": read_weights},
)
def qmatmul(
    x: Buffer,
    weights: DeviceWeights,
    *,
    activations: str = "float",
    alpha: float = 1,
    beta: float = 0,
    out: Buffer | None = None,
    bias: Buffer | None = None,
    activation: str | None = None,
    fast_accumulate: bool = False,
    variant: str | None = None,
) -> Buffer:
    """out = activation(alpha x weights^T + beta out + bias), for x [..., K] and quantized weights [N, K].

    With `activations="int8"`, each group of x is first quantized. As in BLAS, `out` is not read when
    beta is 0, and x does not count when alpha is 0. `bias` is [N], and `activation` is "relu", "gelu" or
    "silu".

    If x has 16 bits and so has the result, or with `fast_accumulate`, the weights may be rounded to the type
    of x, and tensor cores, which truncate, may keep the sums.
    """
    check_weights("weights", weights)
    if not isinstance(activations, str) or activations not in ("float", "int8"):
        raise ArgumentError(f'activations is {activations!r}; it must be "float" or "int8"')
    alpha, beta = as_float32("alpha", alpha), as_float32("beta", beta)
    n, k = weights.shape
    if x.shape[-1:] != (k,):
        raise ArgumentError(f"x has shape {x.shape} and the weights {weights.shape}; x must be [..., {k}]")
    m, shape = math.prod(x.shape[:-1]), (*x.shape[:-1], n)
    if m > LONGEST_AXIS:
        raise ArgumentError(f"x has {m} rows; it may have at most {LONGEST_AXIS}")
    out = scaled_result(out, shape, beta, x=x)
    epilogue, fast = Epilogue.checked(bias, activation, out), as_flag("fast_accumulate", fast_accumulate)
    problem = Problem(x, weights, out, m, activations == "int8", alpha if k else 0.0, beta, epilogue, fast)
    way = variants.chosen(problem, variant)
    launches.LAUNCHERS[way.family](problem, way)
    return out
