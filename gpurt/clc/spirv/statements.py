"""A function's statements as SPIR-V's structured control flow."""

from typing import cast

from gpurt.clc import tree
from gpurt.clc.errors import unsupported
from gpurt.clc.passes.rewrites import as_block
from gpurt.clc.passes.structure import structured
from gpurt.clc.spirv.code import Code
from gpurt.clc.spirv.codes import LoopControl, Op
from gpurt.clc.spirv.context import Context
from gpurt.clc.spirv.expressions import Expressions
from gpurt.clc.spirv.module import literal
from gpurt.clc.spirv.trips import Counted, counted

_UNROLLING = {None: LoopControl.Default, 1: LoopControl.DontUnroll}
_MOST_PARAMETERS, _MOST_CASES = 255, 16_383
_MOST_UNROLLED = 32


class Function:
    def __init__(self, context: Context, function: tree.Function, *, may_contract: bool) -> None:
        self._function, self._module, self._context = function, context.module, context
        id, types = context.function_ids[function.name], [each.type for each in function.parameters]
        if len(types) > _MOST_PARAMETERS:
            problem = f"SPIR-V allows {_MOST_PARAMETERS} parameters, and an image takes two; use a struct"
            raise unsupported(problem, "parameters", function.position)
        context.module.name(id, function.name)
        self._code = Code(context.module, id, function.result, types)
        contracts = may_contract and not function.built_in
        self._expressions = Expressions(context, self._code, self._body, contracts=contracts)
        self._targets: dict[type, int] = {}
        """Where `break` and `continue` lead from here."""
        self._cases: dict[tree.Statement, int] = {}

    def write(self) -> None:
        for parameter, id in zip(self._function.parameters, self._code.parameters, strict=True):
            self._expressions.variable(parameter).store(self._code.unpacked(parameter.type, id))
        self._body(self._function)
        self._code.finish()

    def _body(self, owner: tree.Function | tree.BlockExpression) -> None:
        self._statement(structured(owner))

    def _mark(self, at: tree.Position) -> None:
        if not self._function.built_in:
            self._code.do(Op.Line, self._module.string(at.file), at.line, at.column)

    def _statement(self, node: tree.Statement | None) -> None:
        code, expressions = self._code, self._expressions
        if node in self._cases:
            code.start(self._cases[node])
        if node is None or code.block is None:
            return
        if not isinstance(node, tree.Block):
            self._mark(node.position)
        match node := as_block(node):
            case tree.Block(statements=statements):
                for statement in statements:
                    self._statement(statement)
            case tree.Declare(variable=variable, value=tree.Expression() as value):
                expressions.initialize(expressions.variable(variable), value)
            case tree.Evaluate(expression=expression):
                expressions.values(expression)
            case tree.If():
                self._if(node)
            case tree.Loop():
                self._loop(node)
            case tree.Switch():
                self._switch(node)
            case tree.Break() | tree.Continue():
                code.jump(self._targets[type(node)])
            case tree.Return(value=result):
                code.give(None if result is None else expressions.values(result))
            case tree.Assembly():
                raise unsupported("Vulkan has no inline assembly", "ptx", node.position)

    def _if(self, node: tree.If) -> None:
        arms = (lambda: self._statement(node.then), lambda: self._statement(node.otherwise))
        self._code.either(self._expressions.condition(node.condition), *arms)

    def _inside(self, body: tree.Statement, targets: dict[type, int]) -> None:
        outer, self._targets = self._targets, self._targets | targets
        for statement in body.statements if isinstance(body, tree.Block) else (body,):
            self._statement(statement)
        self._targets = outer

    def _loop(self, node: tree.Loop) -> None:
        code, expressions = self._code, self._expressions
        self._statement(node.start)
        # NVIDIA's driver ignores a count, and the whole hint if the body is long.
        data, wanted = self._context.data, node.unroll
        if wanted not in (None, 1) and (loop := counted(node, data, self._context.aliases.addressed)):
            count = loop.turns(min(wanted or _MOST_UNROLLED, _MOST_UNROLLED), data)
            if count is not None:
                self._repeat(node, count)
                return
            if wanted and self._in_strides(node, loop, min(wanted, _MOST_UNROLLED)):
                wanted = 1
        head, latch, end = code.loop(_UNROLLING.get(wanted, LoopControl.Unroll))
        if node.condition is not None and node.form != "do":
            self._mark(node.condition.position)
            code.leave_unless(expressions.condition(node.condition), end)
        self._inside(node.body, {tree.Break: end, tree.Continue: latch})
        code.start(latch)
        if node.step is not None:
            self._statement(tree.Evaluate(node.step.position, node.step))
        if node.condition is not None and node.form == "do":
            self._mark(node.condition.position)
            code.branch(expressions.condition(node.condition), head, end)
        code.jump(head)
        code.start(end)

    def _repeat(self, node: tree.Loop, count: int) -> None:
        step = cast(tree.Expression, node.step)
        for statement in (node.body, tree.Evaluate(step.position, step)) * count:
            self._statement(statement)

    def _in_strides(self, node: tree.Loop, loop: Counted, count: int) -> bool:
        """Runs `count` turns at a time while so many are left, if it can tell. Their loads then overlap."""
        code, reach = self._code, (count - 1) * loop.step
        if loop.comparison != "<" or not 0 < reach < 2**31:
            return False
        head, latch, end = code.loop(LoopControl.DontUnroll)
        counter, limit = map(self._expressions.scalar, (loop.counter, loop.limit))
        code.leave_unless((counter < limit) & ((limit - counter).bits > reach), end)
        self._repeat(node, count)
        code.start(latch)
        code.jump(head)
        code.start(end)
        return True

    def _switch(self, node: tree.Switch) -> None:
        value = self._expressions.scalar(node.value)
        default = end = self._module.new_id()
        targets: list[int] = []
        cases = [each for each in node.body.statements if isinstance(each, tree.Case)]
        if len(cases) > _MOST_CASES:
            raise unsupported(f"SPIR-V allows {_MOST_CASES:,} cases in a switch", "switch", node.position)
        for case in cases:
            self._cases[case] = label = self._module.new_id()
            if case.value is None:
                default = label
            else:
                targets += (*literal(case.value, value.type.size), label)
        self._code.do(Op.SelectionMerge, end, 0)
        self._code.do(Op.Switch, value.id, default, *targets)
        self._code.block = None
        self._inside(node.body, {tree.Break: end})
        self._code.start(end)
