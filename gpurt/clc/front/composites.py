"""The built-ins that are written in OpenCL C, in `library/*.cl`, and their source for one overload.

`library/generic.h` says how a template is written.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import Self, cast

from gpurt.backend.source import Source
from gpurt.clc.conversions import component_count, element_of, is_float, with_element
from gpurt.clc.front.dialect import LIBRARY, library_text
from gpurt.clc.types import FLOAT, HALF, INT, Pointer, Scalar, Type, Vector

_DEFINITION = re.compile(r"^(\w+) (\w+)\(([^)]*)\) \{(?:.*\}$|\n(?:.*\n)*?\}$)", re.MULTILINE)
_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}
_HALVES_AS_FLOATS = ("math.cl", "geometric.cl")


@dataclass(frozen=True)
class Template:
    """`types` names the result's type and then each parameter's."""

    file: str
    line: int
    text: str
    types: tuple[str, ...]


@cache
def templates() -> dict[str, Template]:
    found = {}
    for path in sorted(LIBRARY.glob("*.cl")):
        text = library_text(path)
        for match in _DEFINITION.finditer(text):
            result, name, parameters = match.groups()
            types = (result, *re.findall(r"(\w+) \w+(?:,|$)", parameters))
            found[name] = Template(path.name, text.count("\n", 0, match.start()) + 1, match[0], types)
    return found


@dataclass(frozen=True)
class Overload:
    """A template with its types chosen."""

    name: str
    result: Type
    parameters: tuple[Type, ...]

    @classmethod
    def of(cls, name: str, result: Type, arguments: list[Type]) -> Self:
        """The overload that serves a call. Where `T` is both a vector and a scalar, it is the vector."""
        template = templates()[name]
        types = [_plain(type) for type in (result, *arguments)]
        if template.file in _HALVES_AS_FLOATS:
            types = [with_element(type, FLOAT) if element_of(type) == HALF else type for type in types]
        chosen: dict[str, Type] = {}
        for word, type in zip(template.types, types, strict=True):
            if word not in chosen or isinstance(type, Vector):
                chosen[word] = type
        result, *parameters = (chosen[word] for word in template.types)
        return cls(name, result, tuple(parameters))

    @property
    def function(self) -> str:
        """Its name in a unit: an identifier that C reserves."""
        return re.sub(r"\W+", "_", " ".join([f"__gpurt_{self.name}", *map(str, self.parameters)])).rstrip("_")

    @property
    def source(self) -> Source:
        template = templates()[self.name]
        types = dict(zip(template.types, (self.result, *self.parameters), strict=True))
        defines = {word: str(type) for word, type in types.items() if word.isupper()}
        if "T" in types:
            defines = relatives(types["T"]) | defines
        defines["RESULT_COMPONENTS"] = str(component_count(self.result))
        text = template.text.replace(f" {self.name}(", f" {self.function}(", 1)
        heading = f'_Pragma("OPENCL EXTENSION cl_khr_fp16 : enable")\n#line {template.line}\n'
        return Source(heading + text, LIBRARY / template.file, tuple(defines.items()))


def _plain(type: Type) -> Type:
    return Pointer(type.target, type.space) if isinstance(type, Pointer) else type


def relatives(type: Type) -> dict[str, str]:
    """The macros that describe `T`."""
    element = cast(Scalar, element_of(type))
    signed, bits, is_signed = _INTEGERS[element.size], 8 * element.size, element.dtype.kind != "u"
    lowest, highest = f"{1 << bits - 1 if is_signed else 0}UL", f"{(1 << bits - is_signed) - 1}UL"
    if is_float(element):
        lowest, highest = "-INFINITY", "INFINITY"
    return {
        "SCALAR": str(element),
        "SIGNED": str(with_element(type, Scalar(signed))),
        "UNSIGNED": str(with_element(type, Scalar(f"u{signed}"))),
        "LOWEST": f"((T){lowest})",
        "HIGHEST": f"((T){highest})",
        "INTS": str(with_element(type, INT)),
        "COMPONENTS": str(component_count(type)),
        "COMPONENT(v, i)": "v[i]" if isinstance(type, Vector) else "v",
        "BITS": str(bits),
        "IS_FLOAT": str(int(is_float(element))),
        "IS_SIGNED": str(int(is_signed)),
    }
