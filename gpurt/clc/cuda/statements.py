"""Statements as lines of C++."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from gpurt.clc import tree
from gpurt.clc.cuda import assembly, spelling
from gpurt.clc.cuda.context import Context
from gpurt.clc.cuda.expressions import Expressions
from gpurt.clc.cuda.listing import Line, indented, inline
from gpurt.clc.cuda.spelling import Code
from gpurt.clc.tokens import unsupported
from gpurt.clc.tree import Statement
from gpurt.clc.types import INT, VOID, Pointer, Scalar

_SIMPLE = (tree.Evaluate, tree.Return, tree.Break, tree.Continue, tree.Goto, tree.Assembly)
_MARKS = (tree.Case, tree.Label)


class Statements:
    """Prints those of one function or, with None, of the program's scope."""

    def __init__(self, context: Context, function: tree.Function | None) -> None:
        self.expressions = Expressions(context, function, self._lambda)
        self._names = context.names
        self._types = context.types
        self._switched = [INT]

    def sequence(self, statements: Sequence[Statement]) -> list[Line]:
        """The inside of a block, indented but for its labels."""
        lines: list[Line] = []
        for statement in statements:
            own = self._lines(statement)
            lines += own if isinstance(statement, _MARKS) else indented(own)
        if statements and isinstance(statements[-1], _MARKS):
            lines[-1] = Line(f"{lines[-1].text};")
        return lines

    def declaration(self, variable: tree.Variable, value: tree.Expression | None, *, const: bool) -> str:
        """Of a variable that has its name."""
        type, name = variable.type, self._names[variable]
        if isinstance(type, Pointer) and type.restrict:
            name = f"__restrict__ {name}"
        text = self._types.of(type, name, const=const, volatile=variable.volatile)
        return text if value is None else f"{text} = {self.expressions.value(value, loose=True).argument}"

    def _lines(self, node: Statement) -> list[Line]:
        at = node.position
        match node:
            case tree.Evaluate(expression=tree.BlockExpression(block=block, value=value)):
                last = () if value is None else (tree.Evaluate(at, value),)
                return self._lines(tree.Block(at, (*block.statements, *last)))
            case tree.Evaluate(expression=expression):
                return [Line(f"{self._discarded(expression)};", at)]
            case tree.Declare(variable=variable):
                return [] if variable.space == "local" else [Line(f"{self._declared(node)};", at)]
            case tree.Block(statements=statements):
                with self._names.scope():
                    return [Line("{"), *self.sequence(statements), Line("}")]
            case tree.If():
                return self._branches(node)
            case tree.Loop():
                with self._names.scope():
                    return self._loop(node)
            case tree.Switch():
                self._switched.append(cast(Scalar, node.value.type))
                lines = self._under(
                    Line(f"switch ({self.expressions.value(node.value).text})", at), node.body
                )
                self._switched.pop()
                return lines
            case tree.Case(value=value):
                return [
                    Line(
                        "default:"
                        if value is None
                        else f"case {spelling.number(self._switched[-1], value).text}:"
                    )
                ]
            case tree.Label(name=name):
                return [Line(f"{self._names.label(name)}:")]
            case tree.Goto(label=name):
                return [Line(f"goto {self._names.label(name)};", at)]
            case tree.Return(value=value):
                return [Line("return;" if value is None else f"return {self._text(value)};", at)]
            case tree.Assembly():
                return [Line(assembly.statement(node, self.expressions), at)]
            case _:
                return [Line("break;" if isinstance(node, tree.Break) else "continue;", at)]

    def _text(self, node: tree.Expression) -> str:
        return self.expressions.value(node, loose=True).text

    def _discarded(self, node: tree.Expression) -> str:
        match node:
            case tree.Update():
                return self.expressions.update(node, used=False).text
            case tree.Convert(operand=tree.Assign() as assignment) if node.type == VOID:
                return self._text(assignment)
        return self._text(node)

    def _declared(self, node: tree.Declare) -> str:
        variable = node.variable
        self._names.inner(variable, variable.name)
        alignment = f"alignas({variable.alignment}) " * (variable.alignment > variable.type.alignment)
        return alignment + self.declaration(
            variable, node.value, const=variable.const and node.value is not None
        )

    def _under(self, heading: Line, body: Statement, *, braced: bool = False) -> list[Line]:
        """A statement under `if`, `else`, a loop or `switch`. It has braces if it had them, or needs them."""
        with self._names.scope():
            if isinstance(body, tree.Block):
                lines = self.sequence(body.statements)
            else:
                lines = indented(self._lines(body))
                if not braced and (len(lines) == 1 or not isinstance(body, _SIMPLE)) and _is_one(body):
                    return _joined(heading, lines)
        return [heading._replace(text=f"{heading.text} {{"), *lines, Line("}")]

    def _branches(self, node: tree.If) -> list[Line]:
        lines: list[Line] = []
        arm: Statement | None = node
        while arm is not None:
            opening = "" if not lines else f"{lines.pop().text} else " if lines[-1] == Line("}") else "else "
            if not isinstance(arm, tree.If):
                return lines + self._under(Line(opening.rstrip()), arm)
            heading = Line(f"{opening}if ({self._text(arm.condition)})", arm.position)
            lines += self._under(heading, arm.then, braced=not isinstance(arm.then, _SIMPLE))
            arm = arm.otherwise
        return lines

    def _loop(self, node: tree.Loop) -> list[Line]:
        at, start = node.position, node.start
        if isinstance(start, tree.Block):  # Several declarations, which C++ could join only if of one type.
            return self._lines(tree.Block(at, (*start.statements, replace(node, start=None))))
        first = ""
        if start is not None:
            first = (
                self._declared(start)
                if isinstance(start, tree.Declare)
                else self._discarded(cast(tree.Evaluate, start).expression)
            )
        condition = "" if node.condition is None else self._text(node.condition)
        hint = [] if node.unroll is None else [Line(f"#pragma unroll {node.unroll or ''}".rstrip())]
        if node.form == "do":
            lines = self._under(Line("do"), node.body, braced=True)
            return [
                *hint,
                *lines[:-1],
                Line(f"}} while ({condition});", node.condition and node.condition.position),
            ]
        step = "" if node.step is None else self._discarded(node.step)
        heading = f"while ({condition})" if node.form == "while" else f"for ({first}; {condition}; {step})"
        return [*hint, *self._under(Line(heading, at), node.body)]

    def _lambda(self, node: tree.BlockExpression) -> Code:
        """NVRTC has no statements in expressions."""
        _check_jumps(node)
        last = () if node.value is None else (tree.Return(node.position, node.value),)
        with self._names.scope():
            body = inline(self.sequence((*node.block.statements, *last)))
        return Code(f"[&]() -> {self._types.of(node.type)} {{ {body} }}()")


def _is_one(statement: Statement) -> bool:
    """Whether C++ takes what is printed for it as one statement, with no `else` left to dangle."""
    return isinstance(statement, (*_SIMPLE, tree.Loop, tree.If))


def _joined(heading: Line, lines: list[Line]) -> list[Line]:
    """A statement stays on its heading's line if that is where it was."""
    first, second = heading.position, lines[0].position
    if len(lines) == 1 and first and second and (first.file, first.line) == (second.file, second.line):
        return [heading._replace(text=f"{heading.text} {lines[0].text}")]
    return [heading, *lines]


def _check_jumps(root: tree.BlockExpression) -> None:
    labels, gotos = set(), []
    pending: list[tuple[tree.Expression | Statement, tuple[type, ...]]] = [
        (root, (tree.Return, tree.Break, tree.Continue))
    ]
    escapes = []
    for node, leaving in pending:
        if isinstance(node, leaving):
            escapes.append(node)
        elif isinstance(node, tree.Label):
            labels.add(node.name)
        elif isinstance(node, tree.Goto):
            gotos.append(node)
        caught = {tree.Loop: (tree.Break, tree.Continue), tree.Switch: (tree.Break,)}.get(type(node), ())
        inner = tuple(jump for jump in leaving if jump not in caught)
        pending += [(child, inner) for child in tree.children(node)]
    for jump in (*escapes, *(goto for goto in gotos if goto.label not in labels)):
        problem = "on CUDA, gpurt does not support a jump out of a statement expression whose value is used"
        raise unsupported(problem, "statement expression", jump.position)
