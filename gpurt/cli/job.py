"""What `run`, `check` and `bench` are asked to do: a kernel or an operation, with its arguments."""

import inspect
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt import ArgumentError, Buffer, Grid, Op, Runtime, files
from gpurt.arguments import takes
from gpurt.case import on_device
from gpurt.cli import values
from gpurt.cli.conversion import converted
from gpurt.cli.values import Empty, File
from gpurt.op import operation
from gpurt.signature import Layout, Parameter

RESULT = "out"
"""The name of an operation's result."""


@dataclass
class Call:
    """A job that is ready to run on one runtime."""

    start: Callable[[], object]
    """Queues the work. It may be called again, and recorded."""
    values: dict[str, Any]
    """The arguments, on the host."""
    buffers: dict[str, Buffer]
    outputs: list[str]
    """The names of the buffers that the work may write. An operation's result appears once it has started."""
    layouts: dict[str, Layout] = field(default_factory=dict)
    """The types that a kernel takes its buffers for."""


@dataclass(frozen=True)
class KernelJob:
    path: Path
    kernel: str | None
    texts: Mapping[str, str]
    seed: int
    grid: Grid
    include_dirs: tuple[Path, ...]
    options: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.path}:{self.kernel}" if self.kernel else str(self.path)

    def prepare(self, runtime: Runtime) -> Call:
        program = runtime.build(self.path, include_dirs=self.include_dirs, options=self.options)
        if self.kernel is None and len(program.kernel_names) != 1:
            known = ", ".join(program.kernel_names) or "none"
            raise ArgumentError(f"name the kernel, as {self.path}:KERNEL; the file has {known}")
        kernel = program.kernel(self.kernel or program.kernel_names[0])
        parameters = kernel.parameters
        described = {each.name: f"{each.type} {each.name}" for each in parameters}
        _check_names(f"kernel '{kernel.name}'", self.texts, described, described)

        given = {each.name: _for_parameter(each, self.texts[each.name], self.seed) for each in parameters}
        placed = {
            each.name: given[each.name]
            if each.address_space == "private"
            else _placed(given[each.name], runtime)
            for each in parameters
        }
        buffers = _buffers(placed)
        return Call(
            lambda: kernel.launch(self.grid, *placed.values()),
            given,
            buffers,
            [each.name for each in parameters if each.name in buffers and not each.const],
            {each.name: each.layout for each in parameters if each.layout},
        )


@dataclass(frozen=True)
class OpJob:
    name: str
    texts: Mapping[str, str]
    seed: int

    def __str__(self) -> str:
        return self.name

    @property
    def op(self) -> Op[...]:
        return operation(self.name)

    def prepare(self, runtime: Runtime) -> Call:
        op = self.op
        parameters = inspect.signature(op.run).parameters
        known = {name: name for name in parameters if name not in ("queue", "after")}
        _check_names(
            op.name, self.texts, known, [n for n in known if parameters[n].default is inspect.Parameter.empty]
        )
        given = {
            name: _for_op(op, name, values.parse(name, text, self.seed)) for name, text in self.texts.items()
        }
        return op_call(op, given, runtime)


Job = KernelJob | OpJob


def op_call(op: Op[...], given: dict[str, Any], runtime: Runtime) -> Call:
    placed = {name: _placed(value, runtime) for name, value in given.items()}
    buffers = _buffers(placed)

    def start() -> None:
        buffers[RESULT] = op(**placed)

    return Call(start, given, buffers, [RESULT])


def _check_names(
    callee: str, given: Collection[str], known: Mapping[str, str], required: Iterable[str]
) -> None:
    takes_these = f"it takes {', '.join(known.values()) or 'none'}"
    if unknown := [name for name in given if name not in known]:
        raise ArgumentError(f"{callee} has no parameter '{unknown[0]}'; {takes_these}")
    if absent := [name for name in required if name not in given]:
        raise ArgumentError(
            f"{callee} is missing {', '.join(f'{name}=VALUE' for name in absent)}; {takes_these}"
        )


def _buffers(placed: Mapping[str, object]) -> dict[str, Buffer]:
    return {name: value for name, value in placed.items() if isinstance(value, Buffer)}


def _placed(value: Any, runtime: Runtime) -> Any:
    if isinstance(value, list):
        return [_placed(each, runtime) for each in value]
    return runtime.empty(value.shape, value.dtype) if isinstance(value, Empty) else on_device(value, runtime)


def _for_parameter(parameter: Parameter, text: str, seed: int) -> Any:
    name, layout, space = parameter.name, parameter.layout, parameter.address_space
    value = values.parse(name, text, seed)
    if isinstance(value, str) and space in ("global", "constant"):
        value = File(*values.split_key(text))
    if not isinstance(value, File):
        _check_kind(parameter, text, value)
        return value

    stored = files.read(value.path, value.key)
    numeric = layout is not None and layout.dtype.names is None
    native = stored.array.dtype.newbyteorder("=")
    keep = layout is None or not numeric or (takes(layout, native) and not stored.is_table)
    if keep and numeric and layout and layout.size == 1 and native.itemsize > 1:
        warnings.warn(f"{name}: {value} holds {native}, which the kernel gets as raw bytes", stacklevel=2)
    array = converted(name, value, stored, None if keep or layout is None else layout.dtype)
    if space == "private":
        return array.reshape(()) if array.size == 1 else array.reshape(-1)
    return array.reshape(-1) if stored.is_table and 1 in array.shape else array


def _check_kind(parameter: Parameter, text: str, value: object) -> None:
    """The core would refuse these too, but with a cure in Python's terms."""
    match parameter.address_space:
        case "local":
            fits, cure = text.startswith("local:"), "local:BYTES"
        case "private":
            fits, cure = isinstance(value, int | float | tuple | np.ndarray), "a number, or 1,2 for a vector"
        case _:
            fits = value is None or isinstance(value, np.ndarray | Empty)
            cure = "a file, null, or zeros:, empty: or random:DTYPE:SHAPE"
    if not fits:
        raise ArgumentError(f"{parameter.name}={text}: the parameter is {parameter.type}; give {cure}")


def _for_op(op: Op[...], name: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_for_op(op, name, each) for each in value]
    if isinstance(value, str) and (name in op.dtypes or name in op.readers):
        value = File(*values.split_key(value))
    if not isinstance(value, File):
        return value
    if name in op.readers:
        read = op.readers[name](value.path, value.key)
        return _op_array(op, name, value, files.Stored(read)) if isinstance(read, np.ndarray) else read
    return _op_array(op, name, value, files.read(value.path, value.key))


def _op_array(op: Op[...], name: str, file: File, stored: files.Stored) -> NDArray[Any]:
    examples = [case.arguments.get(name) for case in op.cases]
    arrays: list[Any] = [each for each in examples if hasattr(each, "dtype") and hasattr(each, "shape")]
    accepted = op.dtypes.get(name) or tuple(dict.fromkeys(each.dtype for each in arrays))
    native = stored.array.dtype.newbyteorder("=")
    # Integers stay integers where the operation takes both; a table's numbers have no type to keep.
    alike = [
        dtype for dtype in accepted if (dtype.kind == "f") == (native.kind == "f") and not stored.is_table
    ]
    dtype = None if native in accepted or not accepted else (alike or accepted)[0]
    array = converted(name, file, stored, dtype)
    as_vector = stored.is_table and 1 in array.shape and any(len(each.shape) == 1 for each in arrays)
    return array.reshape(-1) if as_vector else array
