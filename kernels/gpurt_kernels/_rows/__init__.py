"""The operations over a last axis: rmsnorm, layernorm and softmax. `out` may be exactly x."""

from functools import partial

from gpurt import ArgumentError, Buffer, operation
from gpurt_kernels._accuracy import flops_per_element
from gpurt_kernels._operands import LAYER_FLOATS, as_float32, result_buffer
from gpurt_kernels._rows import cases, definition
from gpurt_kernels._rows.launches import VARIANTS, launch

_LONGEST_ROW = 2**31 - 2**16  # Kernels count columns in `int`, up to the end of the last round.

_operation = partial(operation, traffic=definition.traffic, variants=VARIANTS, dtypes=LAYER_FLOATS)


@_operation(
    definition.rmsnorm,
    cases.RMSNORM,
    large_cases=cases.LARGE_RMSNORM,
    bound=definition.rmsnorm_bound,
    flops=flops_per_element(4),
)
def rmsnorm(
    x: Buffer, weight: Buffer, eps: float = 1e-6, *, out: Buffer | None = None, variant: str | None = None
) -> Buffer:
    """x / sqrt(mean(x^2) + eps) * weight, over the last axis."""
    return _run("rmsnorm", x, {"weight": weight}, (_as_eps(eps),), out, variant)


@_operation(
    definition.layernorm,
    cases.LAYERNORM,
    large_cases=cases.LARGE_LAYERNORM,
    bound=definition.layernorm_bound,
    flops=flops_per_element(7),
)
def layernorm(
    x: Buffer,
    weight: Buffer,
    bias: Buffer,
    eps: float = 1e-5,
    *,
    out: Buffer | None = None,
    variant: str | None = None,
) -> Buffer:
    """(x - mean) / sqrt(variance + eps) * weight + bias, over the last axis."""
    vectors = {"weight": weight, "bias": bias}
    return _run("layernorm", x, vectors, (_as_eps(eps),), out, variant)


@_operation(
    definition.softmax,
    cases.SOFTMAX,
    large_cases=cases.LARGE_SOFTMAX,
    bound=definition.softmax_bound,
    flops=flops_per_element(5),
)
def softmax(x: Buffer, *, out: Buffer | None = None, variant: str | None = None) -> Buffer:
    """exp(x) / sum(exp(x)) over the last axis. x may hold -inf, and values of any size."""
    return _run("softmax", x, {}, (), out, variant)


def _as_eps(eps: float) -> float:
    value = as_float32("eps", eps)
    if not value >= 0:
        raise ArgumentError(f"eps is {eps}; it must be 0 or more")
    return value


def _run(
    name: str,
    x: Buffer,
    vectors: dict[str, Buffer],
    numbers: tuple[float, ...],
    out: Buffer | None,
    variant: str | None,
) -> Buffer:
    if not x.ndim or x.shape[-1] > _LONGEST_ROW:
        raise ArgumentError(f"x has shape {x.shape}; it needs a last axis of at most {_LONGEST_ROW}")
    row = x.shape[-1:]
    for role, vector in vectors.items():
        if vector.shape != row:
            raise ArgumentError(f"{role} has shape {vector.shape}; it must be {row}, as a row of x")
    out = result_buffer(out, x.shape, in_place=True, x=x, **vectors)
    launch(name, x, [*vectors.values()], numbers, out, variant)
    return out
