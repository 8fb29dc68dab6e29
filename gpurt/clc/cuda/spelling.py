"""How C++ spells numbers and text, and how tightly its operators bind."""

import math
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from gpurt.clc.types import Scalar

# A plain `char` has no sign on some hosts, and a plain `long` has 32 bits on others.
_SCALAR_NAMES = {"char": "signed char", "long": "long long"}
_SUFFIXES = {"int": "", "uint": "u", "long": "LL", "ulong": "ULL", "float": "f", "double": ""}
_ESCAPES = {ord("\n"): r"\n", ord("\t"): r"\t", ord('"'): r"\"", ord("\\"): r"\\"}


class Binding(IntEnum):
    COMMA = auto()
    ASSIGNMENT = auto()
    LOGICAL_OR = auto()
    LOGICAL_AND = auto()
    OR = auto()
    XOR = auto()
    AND = auto()
    EQUALITY = auto()
    ORDER = auto()
    SHIFT = auto()
    SUM = auto()
    PRODUCT = auto()
    PREFIX = auto()
    POSTFIX = auto()


_OPERATORS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
BINDINGS = {
    operator: Binding(level)
    for level, operators in enumerate(_OPERATORS, Binding.LOGICAL_OR)
    for operator in operators.split()
}


class Code(NamedTuple):
    """An expression's text, and how tightly its outermost operator binds."""

    text: str
    binding: Binding = Binding.POSTFIX

    def at(self, binding: Binding) -> str:
        """The text for a position that needs this binding or a tighter one."""
        return self.text if self.binding >= binding else f"({self.text})"

    @property
    def argument(self) -> str:
        return self.at(Binding.ASSIGNMENT)


def prefixed(operator: str, operand: Code) -> Code:
    """A unary operator or a cast."""
    text = operand.at(Binding.PREFIX)
    merges = operator in ("-", "&") and text.startswith(operator)
    return Code(f"{operator}({text})" if merges else operator + text, Binding.PREFIX)


def infixed(left: Code, operator: str, right: Code) -> Code:
    binding = BINDINGS[operator]
    return Code(f"{left.at(binding)} {operator} {right.at(Binding(binding + 1))}", binding)


def assigned(place: Code, operator: str, value: Code) -> Code:
    return Code(f"{place.text} {operator} {value.argument}", Binding.ASSIGNMENT)


def indexed(array: Code, index: Code) -> Code:
    text = index.argument
    opens_attribute = text.startswith("[")
    return Code(f"{array.at(Binding.POSTFIX)}[{f'({text})' if opens_attribute else text}]")


def called(function: str, *arguments: Code) -> Code:
    return Code(f"{function}({', '.join(argument.argument for argument in arguments)})")


def scalar_name(name: str) -> str:
    return _SCALAR_NAMES.get(name, name)


def number(type: Scalar, value: int | float) -> Code:
    """A literal of this type, or of `int` for a narrower integer."""
    if type.name == "bool":
        return Code("true" if value else "false")
    if type.dtype.kind == "f":
        return _real(type, value)
    suffix = _SUFFIXES.get(type.name, "")
    if type.size >= 4 and value == -(1 << 8 * type.size - 1):
        return Code(f"{value + 1}{suffix} - 1", Binding.SUM)
    is_mask = value > 0xFFFF and type.dtype.kind == "u"
    return _signed(f"{value:#x}{suffix}" if is_mask else f"{value}{suffix}")


def _real(type: Scalar, value: float) -> Code:
    exact = type.dtype.type(value)
    bits = int(exact.view(f"u{type.size}"))
    if type.name == "half":
        return Code(f"half{{{bits:#06x}}}")
    if not math.isfinite(value):
        return Code(f"as<{type}>({bits:#x}{'u' if type.size == 4 else 'ULL'})")
    shortest = float(np.format_float_scientific(exact, unique=True))
    # A compiler may round the digits to a double first.
    return _signed(f"{shortest if type.dtype.type(shortest) == exact else value!r}{_SUFFIXES[type.name]}")


def _signed(text: str) -> Code:
    return Code(text, Binding.PREFIX if text.startswith("-") else Binding.POSTFIX)


def string(data: bytes) -> str:
    """A literal of these bytes. Three octal digits can't run into what follows."""
    text = "".join(_ESCAPES.get(byte, chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}") for byte in data)
    return '"' + text + '"'


def file_name(name: str) -> str:
    """A name for `#line`. The compiler copies it into PTX unescaped, so it may need no escape."""
    plain = "".join(letter if letter.isprintable() else "_" for letter in name.replace("\\", "/"))
    return string(plain.replace('"', "'").encode())
