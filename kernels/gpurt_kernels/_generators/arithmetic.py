"""The library's own formulas, whose operands are first brought to one type."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpurt import ArgumentError, Buffer, DeviceInfo, element_type
from gpurt_kernels._generators.elements import (
    FLOAT32,
    FLOAT64,
    INT32,
    DType,
    Scalar,
    scalar_of,
    widest_float,
)
from gpurt_kernels._generators.formula import Formula, Operands, buffers_of
from gpurt_kernels._generators.mapping import mapped
from gpurt_kernels._generators.numbers import applied, as_number, checked_buffer, checked_operands, sample
from gpurt_kernels._launching import is_serial
from gpurt_kernels._operands import check_unmixed


def compute(
    code: str,
    out: Buffer | None,
    *,
    integers: str | None = None,
    **operands: Buffer | float,
) -> Buffer:
    """`code` for each element. It takes floats, and with `integers` those too: "wrapped" or "as they are".

    An operand called `condition` is only tested, so it may have any type.
    """
    tests = {"condition": operands.pop("condition")} if "condition" in operands else {}
    device = checked_operands({**tests, **operands}, out)
    dtype = common_type(operands, out, takes_integers=integers is not None)
    scalar = scalar_of(dtype)
    values = {name: as_number(name, each, scalar) for name, each in operands.items()}
    if integers == "wrapped" and not element_type(dtype).is_float:
        # Unsigned arithmetic wraps as numpy's does, where signed overflow is undefined.
        bits = max(32, 8 * dtype.itemsize, 0 if out is None else 8 * out.dtype.itemsize)
        scalar = "uint" if bits == 32 else "ulong"
        values = {name: applied(lambda number: number % 2**bits, each) for name, each in values.items()}
    parameters = {**dict.fromkeys(tests, "bool"), **dict.fromkeys(values, scalar)}
    values = {**{name: as_number(name, each, "bool") for name, each in tests.items()}, **values}
    return mapped(formula_of(code, parameters, scalar, values, device), values, dtype, out)


def converted(x: Buffer, dtype: DType, out: Buffer | None = None) -> Buffer:
    """x as `dtype`. Floats become integers toward zero, saturating; integers wrap."""
    if out is not None and x.dtype == out.dtype and element_type(x.dtype).is_float:
        bits = np.dtype(f"u{x.dtype.itemsize}")  # By way of a float, a NaN would lose its bits.
        converted(x.view(bits), bits, out.view(bits))
        return out
    scalar = scalar_of(x.dtype)
    return mapped(Formula("x", {"x": scalar}, scalar), {"x": x}, dtype, out)


def formula_of(
    code: str, parameters: Mapping[str, Scalar], result: Scalar, operands: Operands, device: DeviceInfo
) -> Formula:
    """For code that means the same on vectors of floats."""
    scalars = {
        result,
        *parameters.values(),
        *(scalar_of(each.dtype) for each in buffers_of(operands).values()),
    }
    return Formula(code, parameters, result, is_serial(device) and scalars == {"float"})


def common_type(operands: Mapping[str, Any], out: Buffer | None, *, takes_integers: bool = True) -> DType:
    """The widest float, or numpy's choice among integers. Numbers and bool follow the others, or `out`."""
    buffers = buffers_of(operands)
    dtypes = {name: each.dtype for name, each in buffers.items()}
    dtype = widest_float(dtypes.values())
    if not takes_integers:
        for name, each in dtypes.items():
            if not element_type(each).is_float:
                raise ArgumentError(f"{name} holds {each}; cast it to a float type first")
    check_unmixed(**{name: each for name, each in buffers.items() if each.dtype != bool}, out=out)
    if dtype is None:
        numbers = [sample(each) for each in operands.values() if not isinstance(each, Buffer)]
        if any(element_type(each).is_integer for each in dtypes.values()):
            dtype = np.result_type(*dtypes.values())
        elif out is not None and (element_type(out.dtype).is_float or (takes_integers and out.dtype != bool)):
            return out.dtype
        elif not takes_integers or not all(isinstance(each, int | np.integer | np.bool_) for each in numbers):
            dtype = FLOAT32
        else:
            dtype = np.dtype(bool) if all(isinstance(each, bool | np.bool_) for each in numbers) else INT32
        if dtype == FLOAT64:
            raise ArgumentError("no type holds both uint64 and signed integers; cast one of them first")
    if out is not None and out.dtype == FLOAT64 != dtype:
        raise ArgumentError(
            f"out holds float64, but this is computed as {scalar_of(dtype)}; cast an input first"
        )
    return dtype


def type_of_sum(operands: dict[str, Buffer], out: Buffer | None) -> tuple[DType, Scalar]:
    """The result's type and the total's. Integers get 64 bits, as in numpy, and wrap as unsigned ones."""
    for name, each in operands.items():
        checked_buffer(name, each, out)
    dtype = common_type(operands, out)
    if element_type(dtype).is_float:
        return dtype, scalar_of(dtype)
    if out is not None and not element_type(out.dtype).is_integer:
        raise ArgumentError(f"out holds {out.dtype}; a sum of {dtype} needs an integer type")
    return np.dtype(np.uint64 if element_type(dtype).kind == "uint" else np.int64), "ulong"
