"""The element-wise operations of a transformer's layers, each a formula. `out` may be exactly an input."""

import math
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from gpurt import ArgumentError, Buffer, operation
from gpurt_kernels._accuracy import flops_per_element
from gpurt_kernels._elementwise import cases, definition
from gpurt_kernels._generators.arithmetic import compute, converted
from gpurt_kernels._generators.numbers import checked_buffer, sample, wanted_type
from gpurt_kernels._operands import LAYER_FLOATS, NUMBERS, AnyBuffer, as_flag, as_float32

_operation = partial(operation, flops=definition.elements, traffic=definition.traffic, strided=True)
_of_two = partial(
    _operation,
    large_cases=cases.LARGE_BINARY,
    dtypes=dict.fromkeys(("x", "y", "out"), NUMBERS),
    varying=("x", "y"),
)


def _gated(g: str, x: str, y: str) -> str:
    """x y sigmoid(g), and 0 y for an x of minus infinity.

    A tiny sigmoid is applied as its two square roots, one to each factor: by itself it would underflow long
    before the product does.
    """
    root = f"exp(-0.5f * fabs({g}))"
    each = f"({g} < 0 ? {root} : 1)"
    return f"({x} < -2000 ? -2000 : {x}) * {each} / (1 + {root} * {root}) * ({y} * {each})"


# (1 + tanh u) / 2 is sigmoid(2u), which does not cancel.
_LINEAR = math.sqrt(8 / math.pi)
_CUBIC = 0.044715 * _LINEAR
_POWER = f"x * ({-_LINEAR / math.log(2)}f + {-_CUBIC / math.log(2)}f * x * x)"

_GELU = {
    ("float", "erf"): "gelu_of(x)",
    ("float", "tanh"): f"(x < -20 ? -20 : x) * inverses(1 + powers_of_two({_POWER}))",
    ("double", "erf"): "0.5 * (x < -40 ? -40 : x) * erfc(x * -M_SQRT1_2)",
    ("double", "tanh"): _gated(f"(x * ({_LINEAR} + {_CUBIC} * x * x))", "x", "1"),
}


@_of_two(definition.add, cases.BINARY, bound=definition.within(0.5, definition.add))
def add(x: Buffer | float, y: Buffer | float, *, out: AnyBuffer | None = None) -> Buffer:
    """x + y, with numpy's broadcasting. Integers wrap."""
    return compute("x + y", out, integers="wrapped", x=x, y=y)


@_of_two(definition.multiply, cases.BINARY, bound=definition.within(0.5, definition.multiply))
def multiply(x: Buffer | float, y: Buffer | float, *, out: AnyBuffer | None = None) -> Buffer:
    """x * y, with numpy's broadcasting. Integers wrap."""
    return compute("x * y", out, integers="wrapped", x=x, y=y)


@_operation(
    definition.swiglu,
    cases.SWIGLU,
    large_cases=cases.LARGE_SWIGLU,
    bound=definition.swiglu_bound,
    flops=flops_per_element(5),
    dtypes=dict.fromkeys(("gate", "up", "out"), LAYER_FLOATS),
)
def swiglu(gate: AnyBuffer, up: AnyBuffer | None = None, *, out: AnyBuffer | None = None) -> Buffer:
    """silu(gate) * up, with numpy's broadcasting. Without `up`, they are the halves of gate's last axis."""
    checked_buffer("gate", gate)
    if up is None:
        if not gate.ndim or gate.shape[-1] % 2:
            raise ArgumentError(
                f"the only operand has shape {gate.shape}; its last axis must be even, to be cut in two"
            )
        width = gate.shape[-1] // 2
        if isinstance(out, Buffer) and out.overlaps(gate):
            raise ArgumentError("out overlaps gate, which is still being read; use another buffer")
        gate, up = gate[..., :width], gate[..., width:]
    return compute(_gated("gate", "gate", "up"), out, gate=gate, up=up)


@_operation(
    definition.scale,
    cases.SCALE,
    large_cases=cases.LARGE_SCALE,
    bound=definition.scale_bound,
    varying=("alpha",),
    dtypes=dict.fromkeys(("x", "out"), NUMBERS),
)
def scale(x: AnyBuffer, alpha: float, *, out: AnyBuffer | None = None) -> Buffer:
    """alpha * x. For integers alpha must be whole, and the product wraps."""
    checked_buffer("x", x, out)
    if isinstance(alpha, Buffer):
        raise ArgumentError("alpha is a Buffer; it must be a number, or use multiply")
    if not isinstance(sample(alpha), int | float | np.generic):
        alpha = as_float32("alpha", alpha)
    return compute("alpha * x", out, integers="wrapped", x=x, alpha=alpha)


@_operation(
    definition.gelu,
    cases.GELU,
    large_cases=cases.LARGE_GELU,
    bound=definition.gelu_bound,
    flops=flops_per_element(4),
    dtypes=dict.fromkeys(("x", "out"), LAYER_FLOATS),
)
def gelu(x: AnyBuffer, approximate: bool = False, *, out: AnyBuffer | None = None) -> Buffer:
    """x times the normal distribution function of x, by erf or, if `approximate`, by tanh."""
    form = "tanh" if as_flag("approximate", approximate) else "erf"
    checked_buffer("x", x)
    return compute(_GELU["double" if x.dtype == np.float64 else "float", form], out, x=x)


@_operation(
    definition.cast,
    cases.CAST,
    large_cases=cases.LARGE_CAST,
    bound=definition.cast_bound,
    flops=flops_per_element(0),
    dtypes=dict.fromkeys(("x", "out"), NUMBERS),
)
def cast(x: AnyBuffer, dtype: DTypeLike, *, out: AnyBuffer | None = None) -> Buffer:
    """x as any real type or bool. Floats become integers toward zero, saturating, and NaN becomes 0."""
    device = checked_buffer("x", x, out)
    target = wanted_type(dtype, out, device)
    if target is None:
        raise ArgumentError("dtype is None; name a type, such as float32")
    return converted(x, target, out)
