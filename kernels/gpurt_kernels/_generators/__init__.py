"""`elementwise` and `reduction`: operations made of the user's own expressions."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from gpurt import (
    After,
    ArgumentError,
    Buffer,
    BuildError,
    DeviceInfo,
    Expression,
    KernelFault,
    Queue,
    operation,
)
from gpurt_kernels._generators.elements import (
    DType,
    Scalar,
    dtype_of,
    scalar_of,
    widest,
    widest_float,
)
from gpurt_kernels._generators.formula import Formula, Operands, buffers_of
from gpurt_kernels._generators.mapping import mapped
from gpurt_kernels._generators.numbers import (
    as_identity,
    as_number,
    checked_operands,
    sample,
    scalars_of,
    wanted_type,
)
from gpurt_kernels._generators.reducing import Reducer, reduced
from gpurt_kernels._launching import is_serial

_MOST_OPERANDS = 32
"""Each takes room among a kernel's arguments, of which CUDA allows 4 KB."""

_KEYWORDS = ("out", "dtype", "queue", "after")

_expression = functools.lru_cache(maxsize=1024)(Expression)


def elementwise(expression: str) -> "Elementwise":
    """An operation that computes an OpenCL C expression for each element, as in `"fmax(x + bias, 0.0f)"`.

    It takes the free names as keywords: buffers, which broadcast, or numbers. The result has the type of
    `out=` or `dtype=`, else of the widest float buffer, else of the expression.
    """
    _check_names(expression, "<expression>", _KEYWORDS)
    return Elementwise(expression)


def reduction(combine: str, identity: float, map: str = "x") -> "Reduction":
    """An operation that computes `map` as `elementwise` would, and reduces that over `axis=`.

    `combine` joins two values `a` and `b`, in any order and grouping, and `identity` changes no value that it
    is joined with. `axis=` is one, several or by default all; `keepdims=True` leaves them with size 1.
    """
    _check_names(map, "<map>", (*_KEYWORDS, "axis", "keepdims"))
    joining = _parsed(combine, "<combine>")
    for name in joining.names:
        if name not in ("a", "b"):
            raise joining.error(name, f"combine may name only a and b; move '{name}' into map=")
    if not isinstance(identity, int | float | np.integer | np.floating | np.bool_):
        raise ArgumentError(
            f"identity is a {type(identity).__name__}; it must be a number, such as -math.inf"
        )
    return Reduction(combine, identity, map)


@dataclass(frozen=True)
class Elementwise:
    """What `elementwise` gives."""

    expression: str

    def __call__(
        self,
        /,
        *,
        out: Buffer | None = None,
        dtype: DTypeLike | None = None,
        queue: Queue | None = None,
        after: After = (),
        **operands: Buffer | float,
    ) -> Buffer:
        given = (*operands,), (*operands.values(),)
        try:
            return _elementwise(self.expression, *given, dtype, out, queue=queue, after=after)
        except KernelFault as fault:
            fault.__traceback__ = None  # It then ends at the user's call.
            raise


@dataclass(frozen=True)
class Reduction:
    """What `reduction` gives."""

    combine: str
    identity: float
    map: str

    def __call__(
        self,
        /,
        *,
        axis: int | tuple[int, ...] | None = None,
        keepdims: bool = False,
        out: Buffer | None = None,
        dtype: DTypeLike | None = None,
        queue: Queue | None = None,
        after: After = (),
        **operands: Buffer | float,
    ) -> Buffer:
        given = (*operands,), (*operands.values(),)
        try:
            return _reduction(self, *given, axis, keepdims, dtype, out, queue=queue, after=after)
        except KernelFault as fault:
            fault.__traceback__ = None
            raise


def _undefined(**_: object) -> NoReturn:
    raise ArgumentError("a user's expression has no definition in numpy to be judged by")


def _planned(function: Callable[..., Buffer]) -> Callable[..., Buffer]:
    function.__name__ = function.__name__.lstrip("_")
    return operation(_undefined, (), strided=True, varying=("values",))(function)


@_planned
def _elementwise(
    text: str, names: tuple[str, ...], values: tuple[Any, ...], dtype: DTypeLike | None, out: Buffer | None
) -> Buffer:
    formula, operands, _, wanted = _prepared(_expression(text, "<expression>"), names, values, dtype, out)
    return mapped(formula, operands, wanted or _usual_type(operands, formula.result), out)


@_planned
def _reduction(
    spec: Reduction,
    names: tuple[str, ...],
    values: tuple[Any, ...],
    axis: object,
    keepdims: object,
    dtype: DTypeLike | None,
    out: Buffer | None,
) -> Buffer:
    terms, operands, device, wanted = _prepared(_expression(spec.map, "<map>"), names, values, dtype, out)
    if not buffers_of(operands):
        raise ArgumentError("no operand is a buffer, so there is nothing to reduce")

    def joining(total: Scalar) -> Formula:
        return _formula(_expression(spec.combine, "<combine>"), device, (("a", total), ("b", total)))

    # The total holds a term, what combine makes of two, and the type that is asked for.
    given = widest(terms.result, scalar_of(wanted)) if wanted else terms.result
    first = joining("float" if given == "half" else given)
    total = scalar_of(dtype_of(widest(given, first.result)))
    combine = replace(joining(total), result=total)
    terms = replace(terms, in_vectors=terms.in_vectors and total == "float")
    reducer = Reducer(terms, combine, as_identity(spec.identity, total))
    return reduced(reducer, operands, axis, keepdims, wanted or _usual_type(operands, first.result), out)


def _parsed(text: str, label: str) -> Expression:
    return (_expression if isinstance(text, str) else Expression)(text, label)


def _check_names(text: str, label: str, keywords: tuple[str, ...]) -> None:
    expression = _parsed(text, label)
    for index, name in enumerate(expression.names):
        if name in keywords:
            raise expression.error(
                name, f"the call has the keyword {name}= itself; give this operand another name"
            )
        if index == _MOST_OPERANDS:
            raise expression.error(name, f"an expression may have {_MOST_OPERANDS} operands; split it")


def _prepared(
    expression: Expression,
    names: tuple[str, ...],
    values: tuple[Any, ...],
    dtype: DTypeLike | None,
    out: Buffer | None,
) -> tuple[Formula, Operands, DeviceInfo, DType | None]:
    """The formula for these operands, them in its order, their device, and the type that is asked for."""
    given = dict(zip(names, values, strict=True))
    if wrong := given.keys() ^ set(expression.names):
        problem = f"got {min(wrong)}= too" if min(wrong) in given else f"did not get {min(wrong)}="
        raise ArgumentError(
            f"{expression.text!r} takes {', '.join(expression.names) or 'nothing'}, but {problem}"
        )
    device = checked_operands(given, out)
    wanted = wanted_type(dtype, out, device)
    scalars = scalars_of({name: given[name] for name in expression.names}, wanted, device)
    try:
        formula = _formula(expression, device, (*scalars.items(),))
    except BuildError as error:
        # C can't choose a `clamp` for a float between two ints, so try Python's ints in the buffers' type.
        common = widest("bool", *(scalars[name] for name in buffers_of(given)))
        scalars |= {name: common for name in scalars if type(sample(given[name])) is int and common != "bool"}
        try:
            formula = _formula(expression, device, (*scalars.items(),))
        except BuildError:
            raise error from None
    operands = {name: as_number(name, given[name], scalar) for name, scalar in scalars.items()}
    return formula, operands, device, wanted


@functools.lru_cache(maxsize=1024)
def _formula(expression: Expression, device: DeviceInfo, scalars: tuple[tuple[str, Scalar], ...]) -> Formula:
    types = dict(scalars)
    names = {name: f"operand{index}" for index, name in enumerate(types)}
    result = expression.type(device, types)
    in_vectors = (
        is_serial(device)
        and {result, *types.values()} == {"float"}
        and expression.takes_vectors(device, types)
    )
    return Formula(expression.code(names), {names[name]: types[name] for name in types}, result, in_vectors)


def _usual_type(operands: Mapping[str, object], result: Scalar) -> DType:
    return widest_float(each.dtype for each in buffers_of(operands).values()) or dtype_of(result)
