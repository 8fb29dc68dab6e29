"""Checks a launch's arguments against the kernel's parameters, and puts them as back ends take them."""

from __future__ import annotations

import functools
import operator
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from gpurt.backend.signature import SCALARS, Layout, Parameter, Signature
from gpurt.dtypes import element_type
from gpurt.errors import ArgumentError
from gpurt.host import number_as
from gpurt.memory.buffer import Buffer
from gpurt.programs import image_arguments
from gpurt.programs.varying import Varying, VaryingBytes

if TYPE_CHECKING:
    from gpurt.runtime import Runtime

Binder: TypeAlias = Callable[[Any], Any]
_Refusal: TypeAlias = Callable[[str], ArgumentError]


@dataclass(frozen=True)
class Local:
    """The argument for a `local` pointer: this many bytes for each work-group."""

    nbytes: int

    def __post_init__(self) -> None:
        if not hasattr(self.nbytes, "__index__") or self.nbytes < 0:
            raise ArgumentError(f"Local takes a count of bytes, not {self.nbytes!r}")
        object.__setattr__(self, "nbytes", operator.index(self.nbytes))


class Address(tuple[Any]):
    """Holds the region of another library's array, which is already checked against its parameter."""


_BIND = """
def bind(arguments):
    try:
        [{names}] = arguments
        return ({values})
    except (ValueError, OverflowError, struct.error):
        pass
    return explain(arguments)
"""
_ANY = "check{i}(v{i}), "
_SCALAR = "pack{i}(v{i}) if type(v{i}) in plain{i} else " + _ANY
_POINTER = (
    "v{i}._region if type(v{i}) is Buffer and v{i}._dtype is dtype{i} and v{i}._runtime is runtime "
    "and not v{i}._offset % {alignment} and v{i}._allocation.block else " + _ANY
)


def binder(signature: Signature, runtime: Runtime) -> Callable[[tuple[Any, ...]], Sequence[Any]]:
    """A function that checks and converts a launch's arguments.

    A call for each would cost half as much as the launch, so the usual arguments are tested in line, in
    generated code. Only numbers go into its source.
    """
    parameters = signature.parameters
    checks = [_binder(signature.name, each, runtime) for each in parameters]

    def explain(arguments: tuple[Any, ...]) -> Sequence[Any]:
        if len(arguments) != len(parameters):
            names = ", ".join(parameter.name for parameter in parameters)
            raise ArgumentError(
                f"kernel '{signature.name}' takes {len(parameters)} arguments ({names}), "
                f"but got {len(arguments)}"
            )
        return tuple(check(argument) for check, argument in zip(checks, arguments, strict=True))

    scope: dict[str, Any] = {"Buffer": Buffer, "runtime": runtime, "struct": struct, "explain": explain}
    values = []
    for i, parameter in enumerate(parameters):
        layout, scope[f"check{i}"], form = parameter.layout, checks[i], _ANY
        if layout and parameter.address_space in ("global", "constant"):
            form, scope[f"dtype{i}"] = _POINTER, layout.dtype
        elif layout and parameter.address_space == "private" and layout.lanes == 1 and not layout.dtype.names:
            form, (scope[f"pack{i}"], scope[f"plain{i}"]) = _SCALAR, _packer(layout.dtype)
        values.append(form.format(i=i, alignment=int(layout.alignment) if layout else 1))
    exec(_BIND.format(names=", ".join(f"v{i}" for i in range(len(values))), values="".join(values)), scope)
    return image_arguments.with_descriptors(scope["bind"], signature, runtime)


def _binder(kernel: str, parameter: Parameter, runtime: Runtime) -> Binder:
    """A function that checks and converts one argument."""
    space = "" if parameter.address_space == "private" or parameter.access else f"{parameter.address_space} "
    subject = f"parameter '{parameter.name}' of kernel '{kernel}' is {space}{parameter.type}"
    layout = parameter.layout
    if layout and layout.name != parameter.type.rstrip("*") and not layout.dtype.names:
        subject += f" ({layout.name}{'*' if space else ''})"

    def refusal(problem: str) -> ArgumentError:
        return ArgumentError(f"{subject}, but {problem}")

    if image_arguments.is_opaque(parameter):
        return image_arguments.binder(parameter, runtime, subject)
    if parameter.address_space == "local":
        return _local(refusal)
    if space:
        return _pointer(layout, runtime, refusal)
    if layout is None:
        return _opaque(refusal)
    if layout.dtype.names is not None:
        return _record(layout, refusal)
    return _scalar(layout.dtype, refusal) if layout.lanes == 1 else _vector(layout, refusal)


@functools.lru_cache(maxsize=1024)
def takes(layout: Layout | None, dtype: np.dtype[Any]) -> bool:
    """Whether a pointer to `layout` may be given a buffer of `dtype`. numpy's "V1" is untyped bytes."""
    if layout is None or layout.name in ("char", "uchar") or dtype in (layout.dtype, np.dtype("V1")):
        return True
    given = set(_leaves(dtype))
    kinds = {leaf for _, leaf in given}
    if layout.dtype.names is None:
        return kinds == {layout.dtype}
    wanted = set(_leaves(layout.dtype))
    if dtype.names is None:  # Raw bytes, or the only type that the struct holds.
        return dtype == np.uint8 or kinds == {leaf for _, leaf in wanted}
    ours, theirs = dict(layout.dtype.fields or {}), dict(dtype.fields or {})
    if dtype.itemsize != layout.size or any(
        theirs[name][1] != ours[name][1] for name in ours if name in theirs
    ):
        return False
    # A field that the kernel lacks is fine if it lies in the kernel's padding. One of the kernel's need not
    # be given whole, which allows for unions and for the fourth lane of a `float3`.
    present = _bytes_under(given)
    return not _bytes_under(wanted) & _bytes_under(given - wanted) and all(
        at in present for _, at, *_ in ours.values()
    )


def _bytes_under(leaves: set[tuple[int, np.dtype[Any]]]) -> set[int]:
    return {start + byte for start, leaf in leaves for byte in range(leaf.itemsize)}


def _leaves(dtype: np.dtype[Any], start: int = 0) -> Iterator[tuple[int, np.dtype[Any]]]:
    """The offset and type of each real number in a `dtype`, as a kernel stores it: bfloat16 as `ushort`."""
    if dtype.fields is not None:
        for name in dtype.names or ():
            yield from _leaves(dtype.fields[name][0], start + dtype.fields[name][1])
    elif dtype.shape or element_type(dtype).kind == "complex":
        element = dtype.base if dtype.shape else np.finfo(dtype).dtype
        for offset in range(start, start + dtype.itemsize, element.itemsize):
            yield from _leaves(element, offset)
    else:
        yield start, SCALARS.get(element_type(dtype).c_name or "", dtype) if dtype.isnative else dtype


def _pointer(layout: Layout | None, runtime: Runtime, refusal: _Refusal) -> Binder:
    alignment = layout.alignment if layout else 1

    def bind(value: Any) -> Any:
        if value is None:
            return None
        if type(value) is Address:
            return value[0]
        if not isinstance(value, Buffer):
            cure = (
                "pass rt.upload(array)"
                if isinstance(value, np.ndarray)
                else "pass a Buffer, or None for null"
            )
            raise refusal(f"it got a {type(value).__name__}; {cure}")
        if value._runtime is not runtime:
            raise refusal("its buffer belongs to another runtime; upload the data to this one")
        if value._allocation.block is None:
            raise refusal("its buffer is used after free()")
        if not value.is_contiguous:
            raise refusal(
                f"its view is not contiguous (shape {value.shape}, strides {value.strides}); "
                "pass view.contiguous(), or view.span() and the strides"
            )
        if layout and not takes(layout, value._dtype):
            raise refusal(f"its buffer holds {value._dtype}; it needs {layout.dtype}, so convert the data")
        if value._offset % alignment and value._size:
            raise refusal(
                f"its view starts at byte {value._offset}, and that type must be aligned to {alignment}; "
                "move the view, or take a pointer to scalars and use vload"
            )
        return value._region

    return bind


def _packer(dtype: np.dtype[Any]) -> tuple[Callable[[Any], bytes], set[type]]:
    """The quick way to a scalar's bytes, and the types of value that it checks properly."""
    return struct.Struct(f"={element_type(dtype).struct_code}").pack, {bool, int, float, dtype.type}


def _scalar(dtype: np.dtype[Any], refusal: _Refusal) -> Binder:
    pack, plain = _packer(dtype)

    def bind(value: Any) -> bytes:
        if type(value) in plain:
            try:
                return pack(value)
            except (struct.error, OverflowError):
                pass
        if type(value) is Varying:
            return VaryingBytes.of(value.map(bind))
        try:
            return number_as(value, dtype).tobytes()
        except ValueError as error:
            raise refusal(str(error)) from None

    return bind


def _vector(layout: Layout, refusal: _Refusal) -> Binder:
    lane = _scalar(layout.dtype, refusal)

    def bind(value: Any) -> bytes:
        if isinstance(value, np.ndarray | np.generic):
            is_whole = element_type(value.dtype).kind in ("complex", "struct")
            if is_whole and value.nbytes == layout.size and takes(layout, value.dtype):
                return value.tobytes()
            if isinstance(value, np.ndarray) and value.ndim == 1:
                value = list(
                    value[: layout.lanes] if value.size * layout.dtype.itemsize == layout.size else value
                )
        if not isinstance(value, Sequence) or isinstance(value, str | bytes) or len(value) != layout.lanes:
            raise refusal(f"it did not get {layout.lanes} numbers; pass them as a tuple or a numpy array")
        return b"".join(map(lane, value)).ljust(layout.size, b"\0")

    return bind


def _record(layout: Layout, refusal: _Refusal) -> Binder:
    accepted = layout.dtype

    def bind(value: Any) -> bytes:
        nonlocal accepted
        if type(value) in (np.ndarray, np.void) and value.dtype is accepted and value.size == 1:
            return bytes(value.tobytes())
        if not isinstance(value, np.ndarray | np.void) or value.size != 1 or value.dtype.names is None:
            raise refusal(f"it got a {type(value).__name__}; pass one numpy value of dtype {layout.dtype}")
        if not takes(layout, value.dtype):
            raise refusal(f"the value's fields lie as in {value.dtype}; the kernel needs {layout.dtype}")
        accepted = value.dtype
        return value.tobytes()

    return bind


def _opaque(refusal: _Refusal) -> Binder:
    def bind(value: Any) -> bytes:
        if not isinstance(value, np.ndarray | np.generic) or value.dtype.hasobject:
            raise refusal("gpurt can't resolve that type; pass a numpy value with exactly its bytes")
        return value.tobytes()

    return bind


def _local(refusal: _Refusal) -> Binder:
    def bind(value: Any) -> Local:
        if not isinstance(value, Local):
            raise refusal(f"it got a {type(value).__name__}; pass gpurt.Local(nbytes)")
        return value

    return bind
