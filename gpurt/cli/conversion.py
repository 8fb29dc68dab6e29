"""Brings a value from the command line to the type that its parameter needs, and says what that changed."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt import ArgumentError, Case, Op, Parameter, element_type, files
from gpurt.backend.image import KIND_OF_TYPE, SAMPLER_TYPE
from gpurt.cli import images, values
from gpurt.cli.values import Empty, File
from gpurt.files import Stored
from gpurt.host import array_as, contiguous, number_as
from gpurt.programs.arguments import takes

_FLOAT64 = np.dtype(np.float64)
_ARRAY_FORMS = "a file, or zeros:, empty: or random:DTYPE:SHAPE"


def for_parameter(parameter: Parameter, text: str, seed: int) -> Any:
    name, layout, space = parameter.name, parameter.layout, parameter.address_space
    if parameter.type == SAMPLER_TYPE:
        return images.sampler(name, text)
    if parameter.type in KIND_OF_TYPE:
        return images.image(parameter, text, seed)
    value = values.parse(name, text, seed)
    if isinstance(value, str) and space in ("global", "constant"):
        value = File(*values.split_key(text))
    if not isinstance(value, File):
        if isinstance(value, tuple) and space == "private" and layout and layout.dtype.names:
            return _struct(name, value, layout.dtype)
        _check_kind(parameter, text, value)
        return value

    stored = files.read(value.path, value.key).flattened
    native, wanted = stored.array.dtype.newbyteorder("="), None
    if layout is not None and layout.dtype.names is None:
        if stored.is_table or not takes(layout, native):
            wanted = layout.dtype
        elif layout.size == 1 and native.itemsize > 1:
            warnings.warn(f"{name}: {value} holds {native}, which the kernel gets as raw bytes", stacklevel=2)
    array = _converted(name, value, stored, wanted)
    if space == "private":
        return array.reshape(()) if array.size == 1 else array.reshape(-1)
    return array


def _struct(name: str, numbers: tuple[object, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    fields = dtype.names or ()
    try:
        return np.array(
            tuple(number_as(n, dtype[field]) for n, field in zip(numbers, fields, strict=True)), dtype
        )
    except ValueError:
        raise ArgumentError(
            f"{name} is {dtype}; give a number that fits each field, or a .npy file"
        ) from None


def _check_kind(parameter: Parameter, text: str, value: object) -> None:
    """The core would refuse these too, but with a cure in Python's terms."""
    match parameter.address_space:
        case "local":
            fits, cure = text.startswith("local:"), "local:BYTES"
        case "private":
            fits, cure = isinstance(value, int | float | tuple | np.ndarray), "a number, or 1,2 for a vector"
        case _:
            fits = value is None or isinstance(value, np.ndarray | Empty)
            cure = f"null, {_ARRAY_FORMS}"
    if not fits:
        raise ArgumentError(f"{parameter.name}={text}: the parameter is {parameter.type}; give {cure}")


def for_op(op: Op[...], given: Mapping[str, Any]) -> dict[str, Any]:
    """A table has no type of its own, so one of whole numbers becomes float64 beside fractions, if it may."""
    found = {name: _for_op(op, name, value) for name, value in given.items()}
    tables = {name for name, each in found.items() if isinstance(each, Stored) and each.is_table}
    arguments = {name: _bare(each) for name, each in found.items()}
    takers = {name: each for name, each in arguments.items() if _FLOAT64 in op.dtypes.get(name, ())}
    if any(
        isinstance(each, float | np.ndarray) and element_type(np.result_type(each)).is_float
        for each in takers.values()
    ):
        arguments |= {name: takers[name].astype(_FLOAT64) for name in tables & takers.keys()}
    return arguments


def _bare(value: Any) -> Any:
    return value.array if isinstance(value, Stored) else value


def _for_op(op: Op[...], name: str, value: Any) -> Any:
    """An operation's cases show what kind of value each parameter takes."""
    examples = [case.arguments[name] for case in op.cases if case.arguments.get(name) is not None]
    if examples and all(isinstance(each, tuple) for each in examples) and isinstance(value, int):
        return (value,)
    if isinstance(value, list) or (examples and all(isinstance(each, list) for each in examples)):
        return [
            _bare(_one_for_op(op, name, each)) for each in (value if isinstance(value, list) else [value])
        ]
    if name in op.readers and name not in op.dtypes and not isinstance(value, File | str):
        raise ArgumentError(f"{op.name} takes {name} only from a file, such as `gpurt quantize` writes")
    return _one_for_op(op, name, value)


def _one_for_op(op: Op[...], name: str, value: Any) -> Any:
    if isinstance(value, str) and (name in op.dtypes or name in op.readers):
        value = File(*values.split_key(value))
    if isinstance(value, int | float) and name in op._varying:
        return value
    if isinstance(value, int | float | tuple) and all(
        hasattr(case.arguments.get(name), "shape") for case in op.cases or [Case()]
    ):
        raise ArgumentError(f"{op.name} takes an array for {name}, not a number; give {_ARRAY_FORMS}")
    if not isinstance(value, File):
        return value
    if name in op.readers:
        read = op.readers[name](value.path, value.key)
        return _op_array(op, name, value, Stored(read)) if isinstance(read, np.ndarray) else read
    stored = files.read(value.path, value.key)
    return Stored(_op_array(op, name, value, stored), is_table=stored.is_table)


def _op_array(op: Op[...], name: str, file: File, stored: Stored) -> NDArray[Any]:
    examples = [case.arguments.get(name) for case in op.cases]
    arrays: list[Any] = [each for each in examples if hasattr(each, "dtype") and hasattr(each, "shape")]
    accepted = op.dtypes.get(name) or tuple(dict.fromkeys(each.dtype for each in arrays))
    native = stored.array.dtype.newbyteorder("=")
    # Integers stay integers where the operation takes both; a table's numbers have no type to keep,
    # but a mask of ones and zeros must not become one that is added.
    is_float = element_type(native).is_float
    has_kind = not stored.is_table or np.dtype(bool) in accepted
    alike = [dtype for dtype in accepted if element_type(dtype).is_float == is_float and has_kind]
    dtype = None if native in accepted or not accepted else (alike or accepted)[0]
    takes_vectors = any(len(each.shape) == 1 for each in arrays)
    return _converted(name, file, stored.flattened if takes_vectors else stored, dtype)


def _converted(name: str, file: File, stored: Stored, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    """Floats may be rounded; no other change of a value is made. With no `dtype`, the type stays."""
    array = contiguous(stored.array)
    changes = [] if stored.array.dtype.isnative else ["big-endian to this machine's byte order"]
    if not stored.array.flags.c_contiguous:
        changes.append("Fortran order to C order")
    if dtype is not None and dtype != array.dtype:
        if not stored.is_table:
            changes.append(f"{array.dtype} to {dtype}")
        try:
            array = array_as(array, dtype)
        except ValueError as error:
            raise ArgumentError(
                f"{name}: {file} holds {array.dtype}, and {error}; convert it yourself"
            ) from None
    if changes:
        warnings.warn(f"{name}: {file} was converted from {', '.join(changes)}", stacklevel=2)
    return array
