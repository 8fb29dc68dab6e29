"""Each primitive as a call of the prelude: which function, and on what."""

import re
from dataclasses import replace

from gpurt.clc import tree
from gpurt.clc.conversions import converted, element_of, is_float, with_element
from gpurt.clc.cuda import printf
from gpurt.clc.primitives import PRIMITIVES, Family
from gpurt.clc.tree import Expression
from gpurt.clc.types import FLOAT, HALF

OF_THE_LAUNCH = frozenset(
    (
        "get_work_dim",
        "get_global_size",
        "get_global_id",
        "get_num_groups",
        "get_group_id",
        "get_global_offset",
    )
)
"""The primitives that read a kernel's hidden parameter."""

_RELAXED = frozenset(("exp", "log", "log2", "log10", "sin", "cos", "tan"))
_NATIVE = _RELAXED | {"pow"}
_ON_HALVES = {"fma": "fma_half", "nextafter": "nextafter_half"}
_OPERATIONS = {"add": "Sum", "min": "Least", "max": "Greatest"}


def rewritten(node: tree.Primitive) -> Expression | None:
    """The same in terms of other primitives, where the prelude has no function for this one."""
    if node.name == "printf":
        return printf.as_plain_calls(node)
    on_halves = PRIMITIVES.get(node.name) is Family.FLOAT and element_of(node.type) == HALF
    if on_halves and node.name not in _ON_HALVES:
        wide = with_element(node.type, FLOAT)
        arguments = tuple(converted(each, wide) if is_float(each.type) else each for each in node.arguments)
        return converted(replace(node, type=wide, arguments=arguments), node.type)
    return None


def function(node: tree.Primitive, *, relaxed: bool) -> str:
    """`relaxed` is for `-cl-fast-relaxed-math`."""
    name, element = node.name, element_of(node.type)
    if name in OF_THE_LAUNCH:
        return f"launch.{name}"
    if name == "vload":
        return f"vload<{node.type}>"
    if element == HALF and name in _ON_HALVES:
        return _ON_HALVES[name]
    if element == FLOAT and name in (_NATIVE if node.native else _RELAXED if relaxed else ()):
        return f"native_{name}"
    if match := re.fullmatch(r"(\w+_group_\w+)_(add|min|max)", name):
        return f"{match[1]}<{_OPERATIONS[match[2]]}>"
    return name
