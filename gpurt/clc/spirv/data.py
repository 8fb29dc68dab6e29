"""The bytes of a program's own variables and strings. The front end evaluates only scalars."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from gpurt.clc import tree
from gpurt.clc.conversions import component_count, is_float
from gpurt.clc.errors import unsupported
from gpurt.clc.spirv.code import scalar_of
from gpurt.clc.spirv.memory import WIDEST_ACCESS
from gpurt.clc.tree import Expression
from gpurt.clc.types import Array, Pointer, Record, Scalar, Type, Vector, rounded_up

_UNARY = {"-": np.negative, "~": np.invert}
ARITHMETIC = tree.Constant | tree.Convert | tree.Unary | tree.Binary | tree.Compare | tree.Conditional


def _is_whole(node: Expression) -> bool:
    is_unusual = isinstance(node, tree.Convert) and (node.saturate or node.rounding)
    return isinstance(node.type, Scalar) and node.type.dtype.kind in "iu" and not is_unusual


class Data:
    """A pointer at one of the `relocations` holds an offset into the `content`."""

    def __init__(self, constants: tuple[tree.Declare, ...]) -> None:
        self.content = bytearray()
        self.alignment = WIDEST_ACCESS
        self.relocations: set[int] = set()
        self._offsets: dict[tree.Variable | bytes, int] = {}
        for declared in constants:
            self._reserve(declared.variable, declared.variable.type, declared.variable.alignment)
        with np.errstate(all="ignore"):
            for declared in constants:
                self._put(self._offsets[declared.variable], cast(Expression, declared.value))

    def offset(self, place: Expression) -> int:
        match place:
            case tree.Name(variable=variable):
                return self._offsets[variable]
            case tree.String(value=text):
                if text not in self._offsets:
                    self._write(self._reserve(text, place.type, 1), text)
                return self._offsets[text]
            case tree.CompoundLiteral(variable=variable, value=value):
                if variable not in self._offsets:
                    self._put(self._reserve(variable, variable.type, variable.alignment), value)
                return self._offsets[variable]
            case tree.Member(record=whole, field=field):
                return self.offset(whole) + field.offset
            case tree.Dereference(pointer=pointer):
                return self._pointer(pointer)[0]
            case tree.Index(pointer=pointer, index=index):
                return self._pointer(pointer)[0] + int(self._numbers(index)[0]) * place.type.size
        raise unsupported(
            "this is too intricate for a program-scope initializer", "initializer", place.position
        )

    def integer(self, value: Expression) -> int | None:
        """None unless it is plain arithmetic on integer constants."""
        for part in (value, *tree.descendants(value)):
            if not isinstance(part, ARITHMETIC) or not _is_whole(part):
                return None
        with np.errstate(all="ignore"):
            return int(self._numbers(value)[0])

    def _reserve(self, key: tree.Variable | bytes, type: Type, alignment: int) -> int:
        self.alignment = max(self.alignment, alignment)
        self._offsets[key] = offset = rounded_up(len(self.content), max(alignment, WIDEST_ACCESS))
        self.content += bytes(offset + max(type.size, 1) - len(self.content))
        return offset

    def _write(self, offset: int, data: bytes | bytearray) -> None:
        self.content[offset : offset + len(data)] = data

    def _read(self, offset: int, size: int) -> bytearray:
        return self.content[offset : offset + size]

    def _put(self, offset: int, value: Expression) -> None:
        type = value.type
        if isinstance(value, tree.Aggregate):
            for index, item in value.items:
                inner = type.fields[index].offset if isinstance(type, Record) else index * item.type.size
                self._put(offset + inner, item)
        elif isinstance(type, Pointer):
            address, moves = self._pointer(value)
            self._write(offset, (address % (1 << 64)).to_bytes(type.size, "little"))
            self.relocations |= {offset} if moves else set()
        elif isinstance(type, Array | Record):
            source = self.offset(value)
            self._write(offset, self._read(source, type.size))
            self.relocations |= {
                at - source + offset for at in self.relocations if 0 <= at - source < type.size
            }
        else:
            self._write(offset, self._numbers(value).tobytes())

    def _pointer(self, value: Expression) -> tuple[int, bool]:
        """Its value, and whether that is an offset."""
        match value:
            case tree.Constant():
                return 0, False
            case tree.AddressOf(place=place) | tree.Decay(array=place):
                return self.offset(place), True
            case tree.Convert(operand=inner):
                return (
                    self._pointer(inner)
                    if isinstance(inner.type, Pointer)
                    else (int(self._numbers(inner)[0]), False)
                )
            case tree.PointerOffset(operator=operator, pointer=pointer, count=count):
                address, moves = self._pointer(pointer)
                distance = int(self._numbers(count)[0]) * cast(Pointer, value.type).target.size
                return tree.OPERATORS[operator](address, distance), moves
            case tree.Conditional(condition=condition, then=then, otherwise=otherwise):
                return self._pointer(then if self._numbers(condition)[0] else otherwise)
        offset = self.offset(value)
        return int.from_bytes(self._read(offset, Pointer.size), "little"), offset in self.relocations

    def _numbers(self, value: Expression) -> NDArray[Any]:
        """The components of a scalar or vector."""
        if isinstance(value.type, Pointer):
            raise unsupported(
                "an address is no number in a program-scope initializer", "initializer", value.position
            )
        return np.resize(self._computed(value), component_count(value.type)).astype(
            scalar_of(value.type).dtype
        )

    def _computed(self, value: Expression) -> Any:
        dtype, true = scalar_of(value.type).dtype, -1 if isinstance(value.type, Vector) else 1
        match value:
            case tree.Constant(value=number):
                return np.array(number, dtype)
            case tree.Splat(operand=inner) | tree.Convert(operand=inner, rounding=None, saturate=False):
                return self._numbers(inner)
            case tree.Reinterpret(operand=inner):
                return np.frombuffer(self._numbers(inner).tobytes().ljust(value.type.size, b"\0"), dtype)
            case tree.VectorLiteral(parts=parts):
                return np.concatenate([self._numbers(part) for part in parts])
            case tree.Swizzle(vector=vector, lanes=numbers):
                return self._numbers(vector).take(numbers, mode="wrap")
            case tree.Unary(operator=sign, operand=inner):
                return (
                    (self._numbers(inner) == 0) * true if sign == "!" else _UNARY[sign](self._numbers(inner))
                )
            case tree.Compare(operator=comparison, left=left, right=right):
                return tree.OPERATORS[comparison](self._numbers(left), self._numbers(right)) * true
            case tree.Logical(operator=logical, left=left, right=right):
                return tree.OPERATORS[logical[0]](self._numbers(left) != 0, self._numbers(right) != 0) * true
            case tree.Conditional(condition=condition, then=then, otherwise=otherwise):
                test = self._numbers(condition)
                holds = test.view(f"i{test.itemsize}") < 0 if len(test) > 1 else test != 0
                return np.where(holds, self._numbers(then), self._numbers(otherwise))
            case tree.Binary(operator=operator, left=left, right=right):
                a, b = self._numbers(left), self._numbers(right).astype(dtype)
                if operator == "/":
                    return a / b if is_float(value.type) else (a - np.fmod(a, b)) // b
                count = b % (8 * a.itemsize) if operator in ("<<", ">>") else b
                return np.fmod(a, b) if operator == "%" else tree.OPERATORS[operator](a, count)
        return np.frombuffer(self._read(self.offset(value), value.type.size), dtype)
