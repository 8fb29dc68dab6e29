"""The reductions, each a pair of formulas. They give the same bits on every run."""

import math
from functools import partial

import numpy as np

from gpurt import ArgumentError, Buffer, DeviceInfo, Variant, element_type, operation
from gpurt_kernels._accuracy import exact, flops_per_element
from gpurt_kernels._generators.arithmetic import common_type, converted, formula_of, type_of_sum
from gpurt_kernels._generators.elements import FLOAT32, INT32, Scalar, scalar_of
from gpurt_kernels._generators.formula import Formula
from gpurt_kernels._generators.numbers import as_identity, checked_buffer
from gpurt_kernels._generators.reducing import Reducer, reduced
from gpurt_kernels._operands import ALL_TYPES, INDICES, LAYER_FLOATS, AnyBuffer, as_axes, result_buffer
from gpurt_kernels._ordered import top_k
from gpurt_kernels._reductions import cases, definition
from gpurt_kernels._reductions.definition import Axes

VARIANTS = (Variant("serial", kinds=("cpu",)), Variant("portable"))

# A float's rank is an integer that falls as it grows. The least of ranks, joined to their indices, is the
# first of the largest values, and its lower word is the answer.
_RANK = "x != x ? 0u : x < 0 ? as_uint(x) : 0x7fffffffu - (as_uint(x) & 0x7fffffffu)"
_FIRST_LARGEST = Reducer(
    Formula(f"(ulong)({_RANK}) << 32 | i", {"x": "float", "i": "uint"}, "ulong", takes_index=True),
    Formula("a < b ? a : b", dict.fromkeys("ab", "ulong"), "ulong"),
    2**64 - 1,
)

_operation = partial(operation, flops=flops_per_element(1), traffic=definition.traffic, strided=True)
_of_any_type = partial(_operation, large_cases=cases.LARGE_AXES, dtypes={"x": ALL_TYPES})


@_operation(
    definition.dot,
    cases.DOT,
    large_cases=cases.LARGE_DOT,
    bound=definition.dot_bound,
    flops=flops_per_element(2),
    dtypes=dict.fromkeys(("x", "y", "out"), LAYER_FLOATS),
    variants=VARIANTS,
)
def dot(x: AnyBuffer, y: AnyBuffer, *, out: AnyBuffer | None = None, variant: str | None = None) -> Buffer:
    """The sum of x * y for two vectors, as a buffer of shape ()."""
    checked_buffer("x", x)
    checked_buffer("y", y)
    if x.ndim != 1 or x.shape != y.shape:
        raise ArgumentError(
            f"x has shape {x.shape} and y {y.shape}; they must be vectors of one length, so reshape them"
        )
    return _summed({"x": x, "y": y}, None, False, out, _is_serial("dot", x.runtime.device, variant))


@_operation(
    definition.total,
    cases.SUM,
    large_cases=cases.LARGE_AXES,
    tuning_cases=cases.LARGE_SUM,
    bound=definition.total_bound,
    dtypes=dict.fromkeys(("x", "out"), LAYER_FLOATS),
    variants=VARIANTS,
)
def sum(
    x: AnyBuffer,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    out: AnyBuffer | None = None,
    variant: str | None = None,
) -> Buffer:
    """The sum over one axis, several or all. Integers give 64 bits."""
    return _summed({"x": x}, axis, keepdims, out, _is_serial("sum", checked_buffer("x", x), variant))


@_of_any_type(definition.largest, cases.MAX, bound=exact)
def max(x: AnyBuffer, axis: Axes = None, *, keepdims: bool = False, out: Buffer | None = None) -> Buffer:
    """The largest value over one axis, several or all. NaN wins."""
    checked_buffer("x", x, out)
    if any(x.shape[each] == 0 for each in as_axes(axis, x.ndim)):
        raise ArgumentError(f"x has shape {x.shape}, and no value is the largest of none")
    dtype = common_type({"x": x}, out)
    scalar = scalar_of(dtype)
    reducer = _reducer("a > b || a != a ? a : b", as_identity(-math.inf, scalar), scalar, {"x": x})
    return reduced(reducer, {"x": x}, axis, keepdims, dtype, out)


@_of_any_type(definition.mean, cases.MEAN, bound=definition.mean_bound)
def mean(x: AnyBuffer, axis: Axes = None, *, keepdims: bool = False, out: Buffer | None = None) -> Buffer:
    """The mean over one axis, several or all: NaN of no values, and a float32 of integers."""
    checked_buffer("x", x, out)
    dtype = x.dtype if element_type(x.dtype).is_float else FLOAT32
    if out is not None and not element_type(out.dtype).is_float:
        raise ArgumentError(f"out holds {out.dtype}; a mean needs a float type")
    scalar = "double" if out is not None and out.dtype == np.float64 else scalar_of(dtype)
    return reduced(_reducer("a + b", 0, scalar, {"x": x}, is_mean=True), {"x": x}, axis, keepdims, dtype, out)


@_operation(
    definition.argmax,
    cases.ARGMAX,
    large_cases=cases.LARGE_ARGMAX,
    dtypes={"x": LAYER_FLOATS, "out": INDICES},
    variants=VARIANTS,
)
def argmax(x: AnyBuffer, *, out: Buffer | None = None, variant: str | None = None) -> Buffer:
    """The int32 index of the largest value along the last axis: the first of equals, and NaN above all."""
    checked_buffer("x", x)
    if not x.ndim or not 0 < x.shape[-1] < 2**31 - 8:
        raise ArgumentError(f"x has shape {x.shape}; it needs a last axis of 1 to {2**31 - 9} values")
    serial = _is_serial("argmax", x.runtime.device, variant)
    out = result_buffer(out, x.shape[:-1], INT32, x=x)
    if scalar_of(x.dtype) != "float":
        first = top_k(x, 1)[1]
    else:
        first = reduced(
            _FIRST_LARGEST, {"x": x}, -1, False, INT32, out if out.dtype == INT32 else None, serial=serial
        )
    return out if first is out else converted(first.reshape(out.shape), out.dtype, out)


def _is_serial(name: str, device: DeviceInfo, variant: str | None) -> bool:
    return Variant.choose(VARIANTS, device, variant, tuned=(name, "any")).name == "serial"


def _summed(
    operands: dict[str, Buffer], axis: Axes, keepdims: bool, out: Buffer | None, serial: bool
) -> Buffer:
    """The sum of the operands' products."""
    dtype, scalar = type_of_sum(operands, out)
    return reduced(
        _reducer("a + b", 0, scalar, operands), operands, axis, keepdims, dtype, out, serial=serial
    )


def _reducer(
    combine: str, identity: float, scalar: Scalar, operands: dict[str, Buffer], *, is_mean: bool = False
) -> Reducer:
    device = next(iter(operands.values())).runtime.device
    terms = formula_of(" * ".join(operands), dict.fromkeys(operands, scalar), scalar, operands, device)
    return Reducer(
        terms, formula_of(combine, dict.fromkeys("ab", scalar), scalar, {}, device), identity, is_mean
    )
