"""A fault as a value, and as a compiler would put it: what happened, each line involved, and the cure."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

import numpy as np

from gpurt.clc import tree
from gpurt.clc.tree import Position
from gpurt.clc.types import Scalar, Vector
from gpurt.errors import FaultKind, KernelFault, excerpt
from gpurt_reference.batch import Batch, Site
from gpurt_reference.frame import Frame
from gpurt_reference.values import Indices, Origin, Undefined, Value, gather, plain

if TYPE_CHECKING:
    from gpurt_reference.memory.private import PrivateRegion

_MOST_VARIABLES = 8
_FRONT_ENDS_OWN = ("__value_", "__descriptor_")


@dataclass(frozen=True)
class Context:
    """The calls that led to a site, and its expression's variables in the work-items `ids`."""

    calls: tuple[tuple[Site, str], ...] = ()
    variables: dict[str, Value] = field(default_factory=dict)
    ids: Indices | None = None

    @classmethod
    def at(cls, batch: Batch, site: Site) -> "Context":
        frame, node = batch.frame, (batch.caller or site).node
        if frame is None or node is None:
            return cls(tuple(batch.calls))
        places = [each for each in tree.descendants(node) if isinstance(each, tree.Name | tree.Member)]
        places.sort(key=lambda each: (each.position.line, each.position.column))
        variables = dict(filter(None, (_named_value(frame, each, site) for each in places)))
        return cls(tuple(batch.calls), variables, frame.active.ids)

    def functions(self, kernel: str) -> list[str]:
        """From the kernel inwards, by the names that the source gives them."""
        return [kernel, *(re.sub(r"^__overload_\d+_", "", name) for _, name in self.calls)]

    def notes(self, kernel: str, item: int | None) -> Iterator[str]:
        *callers, innermost = [f"kernel {kernel}", *self.functions(kernel)[1:]]
        values = []
        if self.ids is not None and item in self.ids:
            index = np.flatnonzero(self.ids == item)[:1]
            values = [f"{name} {_state(gather(value, index))}" for name, value in self.variables.items()]
        yield f"note: in {innermost}" + (f", where {', '.join(values[:_MOST_VARIABLES])}" if values else "")
        for caller, (site, _) in zip(callers[::-1], self.calls[::-1], strict=True):
            yield f"{_place(site.position)}: note: called from {caller}"


def _named_value(frame: Frame, place: tree.Expression, site: Site) -> tuple[str, Value] | None:
    """For a number or vector that is a private variable, or a member of one."""
    kind, members, offset = place.type, "", 0
    while isinstance(place, tree.Member):
        members = f".{place.field.name}{members}" if place.field.name else members
        offset += place.field.offset
        place = place.record
    if not isinstance(kind, Scalar | Vector) or not isinstance(place, tree.Name):
        return None
    variable = place.variable
    if variable.space != "private" or variable.name.startswith(_FRONT_ENDS_OWN):
        return None
    if variable in frame.call.blanks:
        return None if members else (variable.name, frame[variable])
    for region in frame.active.batch.regions.values():
        if region.variable is variable:
            value = cast("PrivateRegion", region).inspect(frame.active, offset, kind, site)
            return variable.name + members, value
    return None


def _state(value: Value) -> str:
    if type(value) is Undefined and np.all(value.bits) and all(type(o) is Origin for o in value.origins):
        return "has no value"
    return f"= {shown(plain(value))}"


def shown(value: Value) -> str:
    """One work-item's number or vector."""
    components = [str(component) for component in np.ravel(value)]
    return components[0] if len(components) == 1 else f"({', '.join(components)})"


def _place(at: Position) -> str:
    return ":".join(str(part) for part in (at.file, at.line, at.column) if part)


@dataclass(eq=False)
class Fault(Exception):
    """The first of `lines` says what happened, and the others are notes.

    Give it to `Batch.report` where the kernel can go on. Raise it where it can't.
    """

    kind: FaultKind
    lines: Sequence[tuple[Position, str]]
    cure: str
    work_items: Sequence[tuple[int, ...]] = ()
    address: str | None = None
    context: Context = field(default_factory=Context)
    item: int | None = None
    """The id of the work-item whose variables are shown."""
    count: int = 1
    cause: Hashable = None
    """Faults with equal causes are one mistake, which is reported at the first line where it shows."""
    echo: bool = False
    """Whether it may only follow from a fault that is already reported."""

    def message(self, kernel: str) -> str:
        parts = []
        for index, (at, text) in enumerate(self.lines):
            parts.append(f"{_place(at)}: {'note' if index else self.kind}: {text}")
            parts += [excerpt(at.line, at.text, at.column or None)] if at.text else []
        if kernel and self.work_items:
            parts += self.context.notes(kernel, self.item)
        return "\n".join([*parts, f"help: {self.cure}"])

    def error(self, kernel: str) -> KernelFault:
        at = self.lines[0][0]
        return KernelFault(
            self.message(kernel),
            kind=self.kind,
            file=at.file,
            line=at.line,
            source_lines=tuple(at.text for at, _ in self.lines),
            work_items=tuple(self.work_items),
            address=self.address,
        )
