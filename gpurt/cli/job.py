"""What `run`, `check` and `bench` are asked to do: a kernel or an operation, with its arguments."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpurt import ArgumentError, Buffer, Grid, Image, Kernel, Op, Runtime
from gpurt.backend.image import FORMATS
from gpurt.backend.signature import Layout
from gpurt.cli import values
from gpurt.cli.conversion import for_op, for_parameter
from gpurt.ops import registry
from gpurt.ops.case import on_device


@dataclass
class Call:
    """A job that is ready to run on one runtime."""

    start: Callable[[], object]
    """Queues the work. It may be called again, and recorded."""
    values: dict[str, Any]
    """The arguments, on the host."""
    buffers: dict[str, Buffer | Image]
    outputs: list[str]
    """The names of the buffers that the work may write. An operation's result appears once it has started."""
    layouts: dict[str, Layout] = field(default_factory=dict)
    """The types that a kernel takes its buffers for."""

    @property
    def rounded(self) -> frozenset[str]:
        """The images whose values a device may round either way."""
        images = {name: each for name, each in self.buffers.items() if isinstance(each, Image)}
        return frozenset(name for name, each in images.items() if FORMATS[each.format].type.is_normalized)


@dataclass(frozen=True)
class KernelJob:
    path: Path
    kernel: str | None
    texts: Mapping[str, str]
    seed: int
    grid: Grid
    defines: Mapping[str, object]
    include_dirs: tuple[Path, ...]
    options: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.path}:{self.kernel}" if self.kernel else str(self.path)

    def load(self, runtime: Runtime) -> Kernel:
        """Builds the kernel, and checks that the arguments are those that it takes."""
        program = runtime.build(self.path, self.defines, self.include_dirs, self.options)
        if self.kernel is None and len(program.kernel_names) != 1:
            known = ", ".join(program.kernel_names) or "none"
            raise ArgumentError(f"name the kernel, as {self.path}:KERNEL; the file has {known}")
        kernel = program.kernel(self.kernel or program.kernel_names[0])
        described = {each.name: f"{each.type} {each.name}" for each in kernel.parameters}
        _check_names(f"kernel '{kernel.name}'", self.texts, described, described)
        return kernel

    def prepare(self, runtime: Runtime) -> Call:
        kernel = self.load(runtime)
        parameters = kernel.parameters
        given = {each.name: for_parameter(each, self.texts[each.name], self.seed) for each in parameters}
        placed = {
            each.name: given[each.name]
            if each.address_space == "private"
            else on_device(given[each.name], runtime)
            for each in parameters
        }
        buffers = _buffers(placed)
        return Call(
            lambda: kernel.launch(self.grid, *placed.values()),
            given,
            buffers,
            [
                each.name
                for each in parameters
                if each.name in buffers and not each.const and each.access != "read_only"
            ],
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
        return registry.find(self.name)

    def prepare(self, runtime: Runtime) -> Call:
        return op_call(self.op, op_arguments(self.op, self.texts, self.seed), runtime)


Job = KernelJob | OpJob


def op_arguments(
    op: Op[...], texts: Mapping[str, str], seed: int, hidden: Collection[str] = ("queue", "after")
) -> dict[str, Any]:
    """What `NAME=VALUE` gives an operation, on the host."""
    parameters = [each for each in inspect.signature(op.run).parameters.values() if each.name not in hidden]
    required = [each.name for each in parameters if each.default is each.empty]
    _check_names(op.name, texts, {each.name: each.name for each in parameters}, required)
    return for_op(op, {name: values.parse(name, text, seed) for name, text in texts.items()})


def op_call(op: Op[...], given: dict[str, Any], runtime: Runtime) -> Call:
    placed = {name: on_device(value, runtime) for name, value in given.items()}
    buffers = _buffers(placed)

    def start() -> None:
        buffers.update(op._buffers(op(**placed)))

    return Call(start, given, buffers, list(op.results))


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


def _buffers(placed: Mapping[str, object]) -> dict[str, Buffer | Image]:
    return {name: value for name, value in placed.items() if isinstance(value, Buffer | Image)}
