"""Puts the functions of `library/` in the place of the math that Vulkan lacks, or does too roughly.

What is left for the device: `rsqrt fma fabs floor ceil trunc rint fmin fmax copysign`, division, and the
`native` functions of `float` but for `log10`.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import cast

from gpurt.clc import tree
from gpurt.clc.conversions import constant, element_of, is_float, preceded
from gpurt.clc.front.linking import callees_first
from gpurt.clc.front.program import library_functions
from gpurt.clc.passes.rewrites import Steps, as_assignment, rewritten
from gpurt.clc.spirv.interface import Features
from gpurt.clc.tree import Expression
from gpurt.clc.types import DOUBLE, FLOAT, INT, Scalar, Vector

LIBRARY = Path(__file__).with_name("library")

_FUNCTIONS = {
    "exact.cl": "ldexp nextafter fmod exact_divide exact_sqrt exact_fma",
    "roots.cl": "divide sqrt rsqrt hypot",
    "exponential.cl": "exp exp2 expm1 sinh cosh tanh",
    "logarithm.cl": "log log2 log10 log1p pow cbrt asinh acosh atanh",
    "trigonometric.cl": "sin cos tan asin acos atan atan2",
    "special.cl": "erf erfc tgamma lgamma",
}
_FILES = {name: LIBRARY / file for file, names in _FUNCTIONS.items() for name in names.split()}
_SHORT = ("divide", "sqrt", "exp", "exp2", "log", "log2", "log10")
"""On `float`, these are cheap to repeat for each component."""

_CORRECTLY_ROUNDED = "-cl-fp32-correctly-rounded-divide-sqrt"
_UNSAFE = frozenset(("-cl-unsafe-math-optimizations", "-cl-fast-relaxed-math"))


def lowered(unit: tree.Unit, features: Features, options: tuple[str, ...]) -> tree.Unit:
    """The unit with calls of the library, and with just those of its functions that they reach.

    It must have been through `halves_as_floats`. A call on vectors stands for one on each component.
    """
    linked: dict[str, tree.Function] = {}

    def called(node: Expression) -> Expression:
        name = _replacement(node, features, options)
        if name is None:
            return node
        type = cast(Scalar, element_of(node.type))
        linked.update(_functions(name, type))
        operands = cast(list[Expression], tree.children(node))
        call = tree.Call(node.type, node.position, _symbol(name, type), tuple(operands))
        return call if node.type == type or (type == FLOAT and name in _SHORT) else _as_loop(call)

    # The host computes the initializers of program-scope variables.
    code = rewritten(rewritten(replace(unit, constants=()), _spelled_out), called)
    return replace(unit, functions={**linked, **code.functions})


def _spelled_out(node: Expression) -> Expression:
    divides = isinstance(node, tree.Update) and node.operator == "/" and is_float(node.computed)
    return as_assignment(cast(tree.Update, node), used=True) if divides else node


def _replacement(node: Expression, features: Features, options: tuple[str, ...]) -> str | None:
    """The library's function for a node, or None where the device's instruction will do."""
    type, correctly_rounded = element_of(node.type), _CORRECTLY_ROUNDED in options
    match node:
        case tree.Binary(operator="/") if is_float(type):
            if type != FLOAT or correctly_rounded:
                return "exact_divide"
            return None if _is_moderate(node.right) else "divide"
        case tree.Primitive(name="fma"):
            is_fused = features.always_fuses or 8 * type.size in features.fused
            return None if is_fused or _UNSAFE.intersection(options) else "exact_fma"
        case tree.Primitive(name="rsqrt"):
            return "rsqrt" if type == DOUBLE else None
        case tree.Primitive(name=name, native=True) if type == FLOAT and name != "log10":
            return None
        case tree.Primitive(name="sqrt") if correctly_rounded:
            return "exact_sqrt"
        case tree.Primitive(name=name) if name in _FILES:
            return name
    return None


def _is_moderate(divisor: Expression) -> bool:
    """Whether it is a constant in the range where Vulkan's division keeps its bound."""
    value = divisor.operand if isinstance(divisor, tree.Splat) else divisor
    return isinstance(value, tree.Constant) and 2.0**-126 <= abs(value.value) <= 2.0**126


def _as_loop(call: tree.Call) -> Expression:
    """A call on vectors as a loop, since drivers inline every call and take long over many large ones.

    Each turn moves the components down by one place, so none needs an index. The results enter at the top.
    """
    at, steps, type = call.position, Steps(call.position), cast(Vector, call.type)

    def components(vector: Expression) -> list[Expression]:
        return [tree.Swizzle(element_of(vector.type), at, vector, (index,)) for index in range(type.lanes)]

    def moved(vector: Expression, last: Expression) -> tree.Statement:
        value = tree.VectorLiteral(vector.type, at, (*components(vector)[1:], last))
        return tree.Evaluate(at, tree.Assign(vector.type, at, vector, value))

    vectors = [steps.keep("operand", each) for each in call.arguments]
    firsts = tuple(components(each)[0] for each in vectors)
    lasts = (tree.Call(type.element, at, call.function, firsts), *firsts[1:])
    left = steps.keep("left", constant(INT, type.lanes, at))
    goes_on = tree.Update(INT, at, "-", left, constant(INT, 1, at), INT)
    loop = tree.Loop(at, "do", None, goes_on, None, tree.Block(at, tuple(map(moved, vectors, lasts))))
    return steps.giving(preceded([loop], vectors[0]))


def _symbol(name: str, type: Scalar) -> str:
    return f"__math_{type}_{name}"


@cache
def _functions(entry: str, type: Scalar) -> dict[str, tree.Function]:
    """A function of the library and those that it calls, under names that C reserves."""

    def renamed(node: Expression) -> Expression:
        return replace(node, function=_symbol(node.function, type)) if isinstance(node, tree.Call) else node

    unit = rewritten(tree.Unit((), library_functions(_FILES[entry], entry, type), {}), renamed)
    functions = (replace(each, name=_symbol(each.name, type)) for each in unit.functions.values())
    return callees_first({each.name: each for each in functions})
