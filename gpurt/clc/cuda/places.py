"""Places that C++ can't read or write as OpenCL C does, and assignments to them as plainer ones."""

import math
from dataclasses import dataclass, replace
from typing import cast

from gpurt.clc import tree
from gpurt.clc.conversions import constant, converted
from gpurt.clc.cuda.declarations import is_native
from gpurt.clc.tree import Expression
from gpurt.clc.types import INT, Pointer, Type, Vector

PADDING = -1
"""A lane that a swizzle of a swizzle takes from beyond the inner one's three."""

_WORDS = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong"}
_EFFECTS = (tree.Assign, tree.Update, tree.Call, tree.Primitive, tree.BlockExpression, tree.CompoundLiteral)


@dataclass(frozen=True)
class _Access:
    """A place is `plain` unless it is part of a whole whose volatility or misalignment C++ is not told."""

    alignment: int
    volatile: bool = False
    plain: bool = True


def _access(place: Expression) -> _Access | None:
    """None for a value that has no address."""
    natural = place.type.alignment
    match place:
        case tree.Name(variable=variable):
            return _Access(natural, variable.volatile)
        case tree.CompoundLiteral() | tree.String():
            return _Access(natural)
        case tree.Index(pointer=pointer) | tree.Dereference(pointer=pointer):
            while isinstance(pointer, tree.PointerOffset):
                pointer = pointer.pointer
            if isinstance(pointer, tree.Decay):
                return _access(pointer.array)
            type = cast(Pointer, pointer.type)
            return _Access(min(type.target_alignment or natural, natural), type.volatile)
        case tree.Member(record=whole, field=field):
            return _part(whole, math.gcd(natural, field.offset), field.volatile)
        case tree.Swizzle(vector=whole) | tree.Lane(vector=whole):
            return _part(whole, natural, False)
    return None


def _part(whole: Expression, alignment: int, volatile: bool) -> _Access | None:
    outer = _access(whole)
    if outer is None:
        return None
    volatile |= outer.volatile
    plain = outer.plain and outer.alignment == whole.type.alignment and not volatile
    return _Access(min(outer.alignment, alignment), volatile, plain)


def word_of(place: Expression) -> str | None:
    """The unit in which a place must be copied, if C++'s own access would be misaligned or not volatile."""
    access = _access(place)
    if access is None:
        return None
    if access == _Access(place.type.alignment, access.volatile and is_native(place.type)):
        return None
    return "volatile " * access.volatile + _WORDS[min(access.alignment, 8)]


def flattened(node: Expression) -> Expression:
    """Lanes of a swizzle as lanes of the vector under it."""
    while isinstance(node, tree.Swizzle | tree.Lane) and isinstance(inner := node.vector, tree.Swizzle):
        at = node.position
        if isinstance(node, tree.Swizzle):
            lanes = tuple(
                inner.lanes[lane] if 0 <= lane < len(inner.lanes) else PADDING for lane in node.lanes
            )
            node = tree.Swizzle(node.type, at, inner.vector, lanes)
        else:
            numbers = tuple(constant(INT, lane, at) for lane in inner.lanes)
            table = tree.VectorLiteral(Vector(INT, len(numbers)), at, numbers)
            node = tree.Lane(node.type, at, inner.vector, tree.Lane(INT, at, table, node.index))
    return node


def is_scattered(place: Expression) -> bool:
    """Whether a place is several lanes, which have no one address."""
    return isinstance(place, tree.Swizzle) and len(place.lanes) > 1


class Steps:
    """Builds an expression out of statements and variables of its own."""

    def __init__(self, at: tree.Position) -> None:
        self._at = at
        self._statements: list[tree.Statement] = []

    def keep(self, name: str, value: Expression) -> Expression:
        variable = tree.Variable(name, value.type, "private", self._at, value.type.alignment)
        self._statements.append(tree.Declare(self._at, variable, value))
        return tree.Name(value.type, self._at, variable)

    def do(self, expression: Expression) -> None:
        self._statements.append(tree.Evaluate(self._at, expression))

    def giving(self, value: Expression) -> Expression:
        if not self._statements:
            return value
        return tree.BlockExpression(
            value.type, self._at, tree.Block(self._at, tuple(self._statements)), value
        )

    def settled(self, place: Expression) -> Expression:
        """The same place, in a form that can be evaluated again."""
        if not any(isinstance(node, _EFFECTS) for node in tree.descendants(place)):
            return place
        if isinstance(place, tree.Swizzle):
            return replace(place, vector=self.settled(place.vector))
        access = _access(place) or _Access(place.type.alignment)
        pointer = Pointer(place.type, "generic", volatile=access.volatile, target_alignment=access.alignment)
        return tree.Dereference(
            place.type, self._at, self.keep("place", tree.AddressOf(pointer, self._at, place))
        )


def as_assignment(node: tree.Update, *, used: bool) -> Expression:
    """`place op= value` as `place = place op value`."""
    at, steps = node.position, Steps(node.position)
    place = steps.settled(flattened(node.place))
    old = steps.keep("old", place) if node.postfix and used else place
    combined: Expression
    if isinstance(node.computed, Pointer):
        combined = tree.PointerOffset(
            node.computed, at, "+" if node.operator == "+" else "-", old, node.value
        )
    else:
        combined = tree.Binary(node.computed, at, node.operator, converted(old, node.computed), node.value)
    assignment = tree.Assign(node.type, at, place, converted(combined, node.type))
    if old is place:
        return steps.giving(assignment)
    steps.do(assignment)
    return steps.giving(old)


def lane_by_lane(place: tree.Swizzle, value: Expression) -> Expression:
    """An assignment to several lanes as one to each."""
    at, steps = place.position, Steps(place.position)
    element: Type = cast(Vector, place.type).element
    vector, value = steps.settled(place.vector), steps.keep("lanes", value)
    for index, lane in enumerate(place.lanes):
        if lane != PADDING:
            target, source = (
                tree.Swizzle(element, at, vector, (lane,)),
                tree.Swizzle(element, at, value, (index,)),
            )
            steps.do(tree.Assign(element, at, target, source))
    return steps.giving(value)
