"""One expression of a user's, made safe to put into a generated kernel."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING

from gpurt import clc
from gpurt.backend.device import FEATURES, DeviceInfo
from gpurt.backend.signature import SCALARS
from gpurt.backend.source import Source
from gpurt.errors import ArgumentError, BuildError, UnsupportedError

if TYPE_CHECKING:
    from gpurt.clc import tree
    from gpurt.clc.front.tokens import Token

_LONGEST = 10_000

# `import gpurt` loads this file, so the patterns are left for `re` to compile at their first use.
# The last five pairs, and `??`, are other spellings of braces, brackets and `#`.
_FOREIGN = r"(?a)[^\w \t\r\n()+\-*/%<>=!&|^~?:,.]|/[*/]|\?\?|<:|:>|<%|%>|%:"
_ASSIGNMENT = r"([-+*/%&|^]|<<|>>)?=|\+\+|--"
_TYPE = rf"({'|'.join(SCALARS)})(2|3|4|8|16)?|bool|(un)?signed|size_t"
_OF_THE_COMPILER = r"_\w*|asm|sizeof|typeof|vec_step"
_PLACED = r"<source>:(\d+):\d+: (.*)"
_OPERAND = rf"(?!({_TYPE})$)\.?\w.*"
_FOR_AMBIGUITY = (
    "; give it arguments of one type, as 0.0f or (float)n beside a float, and use fabs for a float"
)


class Expression:
    """An OpenCL C expression that computes one number from others, and can do nothing else.

    `names` are its free names, in order: all but the functions that it calls, types, and constants such as
    `M_PI_F`. A mistake is a `BuildError` with a caret into `text`, which messages call `label`.
    """

    def __init__(self, text: str, label: str = "<expression>") -> None:
        self.text = text
        self._tokens = _tokens(text, label)
        self._free = dict(_free_names(self._tokens))
        self.names = tuple(dict.fromkeys(self._free.values()))

    def code(self, names: Mapping[str, str]) -> str:
        """One line in brackets, with each free name replaced by its entry in `names`."""
        return f"({' '.join(self._spelled(names))})"

    def type(self, device: DeviceInfo, types: Mapping[str, str]) -> str:
        """Its OpenCL C type, such as `float`, if its names have these types. It is checked in full here."""
        from gpurt.clc.types import Scalar

        root = self._parsed(device, types)
        if not isinstance(root.type, Scalar):
            raise self._tokens[0].error(f"this gives a {root.type}; it must give one number")
        return root.type.name

    def takes_vectors(self, device: DeviceInfo, types: Mapping[str, str]) -> bool:
        """Whether it computes the same in each component if every `float` name is a `float8` instead."""
        from gpurt.clc import tree
        from gpurt.clc.types import FLOAT, Vector

        if any(token.text == "." for token in self._tokens):  # It would pick one component for all.
            return False
        try:
            root = self._parsed(device, {n: "float8" if t == "float" else t for n, t in types.items()})
        except (BuildError, UnsupportedError):
            return False
        # A true comparison of vectors is -1 and not 1, which only a choice is blind to.
        nodes, floats = tree.descendants(root), Vector(FLOAT, 8)
        conditions = [node.condition for node in nodes if isinstance(node, tree.Conditional)]
        for node in conditions:
            conditions += [node.left, node.right] if isinstance(node, tree.Logical) else []
        tests = [node for node in conditions if isinstance(node, tree.Compare | tree.Logical)]
        return root.type == floats and all(
            node.type == floats or node in tests
            for node in nodes
            if isinstance(node, tree.Expression) and isinstance(node.type, Vector)
        )

    def error(self, name: str, problem: str) -> BuildError:
        """An error with its caret at the first use of a free name."""
        return next(self._tokens[at] for at, each in self._free.items() if each == name).error(problem)

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def _spelled(self, names: Mapping[str, str]) -> Iterator[str]:
        return (names[each.text] if at in self._free else each.text for at, each in enumerate(self._tokens))

    def _parsed(self, device: DeviceInfo, types: Mapping[str, str]) -> tree.Expression:
        """Each token gets a line of its own, from the second on, so that a line tells the token."""
        from gpurt.clc import tree
        from gpurt.clc.errors import unsupported

        names = {name: f"__{name}_" for name in self.names}
        variables = "".join(f"{types[name]} {names[name]} = 0; " for name in self.names)
        text = "\n".join([f"kernel void probe(void) {{ {variables}(", *self._spelled(names), "); }"])
        try:
            unit = clc.parse(Source(text, defines=tuple(device.macros.items())))
        except (BuildError, UnsupportedError) as error:
            if not (placed := re.match(_PLACED, str(error))):
                raise
            token, problem = self._token_on(int(placed[1])), re.sub(r"'__(\w+)_'", r"'\1'", placed[2])
            problem = problem.replace("__private ", "") + _FOR_AMBIGUITY * problem.endswith("is ambiguous")
            if isinstance(error, UnsupportedError):
                raise unsupported(problem.partition(";")[0], error.feature, token.position) from None
            raise token.error(problem) from None
        last = unit.functions["probe"].body.statements[-1]
        assert isinstance(last, tree.Evaluate)
        for node in tree.descendants(last.expression):
            if impurity := _impurity(node, unit):
                raise self._token_on(node.position.line).error(impurity)
        return last.expression

    def _token_on(self, line: int) -> Token:
        return self._tokens[min(max(line - 2, 0), len(self._tokens) - 1)]


def _tokens(text: str, label: str) -> list[Token]:
    from gpurt.clc.front.tokens import File

    if not isinstance(text, str):
        raise ArgumentError(f"an expression is a string of OpenCL C, not a {type(text).__name__}")
    if len(text) > _LONGEST:
        raise ArgumentError(f"an expression may have {_LONGEST:,} characters; this one has {len(text):,}")
    if found := re.search(_FOREIGN, text):
        *before, start = text[: found.start()].split("\n")
        problem = f"{found[0]!r} can't be part of an expression; use names, numbers, operators and calls"
        raise BuildError.at(problem, label, len(before) + 1, len(start) + 1, text.split("\n")[len(before)])
    tokens = [token for line in File(label, text).lines for token in line]
    if not tokens:
        raise BuildError.at("the expression is empty", label, 1, 1, text.partition("\n")[0])
    opened = []
    for token in tokens:
        if re.fullmatch(_ASSIGNMENT, token.text):
            raise token.error("an expression gives a value, and may assign to nothing")
        if token.text == "(":
            opened.append(token)
        elif token.text == ")" and not (opened and opened.pop()):
            raise token.error("this bracket closes none")
    if opened:
        raise opened[-1].error("this bracket is never closed")
    _refuse_python(tokens)
    return tokens


def _refuse_python(tokens: list[Token]) -> None:
    """Python's words would pass for operands, and the call would then ask for `else=` or `np=`."""
    for first, second in pairwise(tokens):
        if re.fullmatch(_OPERAND, first.text) and re.fullmatch(_OPERAND, second.text):
            raise second.error("an operator is missing here; this is OpenCL C, with c ? x : y, &&, || and !")
        if first.text == second.text == "*":
            raise first.error("OpenCL C has no **; write pow(x, y)")


def _free_names(tokens: list[Token]) -> Iterator[tuple[int, str]]:
    from gpurt.clc.front.dialect import Dialect, macros_of

    macros = macros_of(Dialect(120, frozenset(FEATURES)))
    texts = ["", *(token.text for token in tokens), ""]
    for at, (before, token, behind) in enumerate(zip(texts, tokens, texts[2:], strict=False)):
        name = token.text
        if not token.is_name or before == "." or name in ("true", "false"):
            continue
        if behind == "(":
            if re.fullmatch(_OF_THE_COMPILER, name):
                raise token.error(f"an expression may call only OpenCL C's functions on numbers, not {name}")
        elif re.fullmatch(_TYPE, name):
            if before != "(" and not re.fullmatch(_TYPE, before):
                raise token.error(f"'{name}' is a type; cast with ({name}), or give the operand another name")
        elif not (name in macros and name[0].isupper()):
            if behind == ".":
                raise token.error(f"'{name}' is a number, with no members; write exp(x), not np.exp(x)")
            yield at, name


def _impurity(node: tree.Expression | tree.Statement, unit: tree.Unit) -> str | None:
    """Why the node is more than arithmetic, if it is."""
    from gpurt.clc import tree
    from gpurt.clc.primitives import PRIMITIVES, Family
    from gpurt.clc.types import Pointer

    if isinstance(node, tree.Comma):
        return "a comma would drop the value before it; write one expression"
    if isinstance(node, tree.Expression) and isinstance(node.type, Pointer):
        return "an expression works on numbers, and may use no pointer"
    reached = [node]
    for each in reached:
        if isinstance(each, tree.Call):
            reached += tree.descendants(unit.functions[each.function].body)
        elif isinstance(each, tree.Primitive) and PRIMITIVES[each.name] not in (Family.FLOAT, Family.INTEGER):
            return "an expression may call only functions that depend on nothing but their arguments"
    return None
