"""A whole unit as C++: its records, constants, functions and kernels, after the prelude that they use."""

import math
from collections.abc import Sequence
from dataclasses import replace

from gpurt.backend import tile_map
from gpurt.clc import tree
from gpurt.clc.cuda import Entry, options, prelude
from gpurt.clc.cuda.context import Context
from gpurt.clc.cuda.listing import Line, indented, marked
from gpurt.clc.cuda.local_memory import LocalMemory
from gpurt.clc.cuda.statements import Statements
from gpurt.clc.errors import unsupported
from gpurt.clc.types import VOID, Pointer, rounded_up

_WARP = 32
_MOST_THREADS = 1024
_REGISTERS = 64 << 10
"""Those of a block, which are dealt out by eights to four warps at a time."""
_MOST_ARGUMENT_ALIGNMENT = 16
_INLINING = {"always_inline": "__forceinline__", "noinline": "__noinline__"}
_DYNAMIC = object()
_AWAIT_EARLIER_LAUNCH = 'asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");'


class Program:
    """`entries` has what a runtime needs to know of each kernel."""

    def __init__(self, unit: tree.Unit, flags: Sequence[str]) -> None:
        self._unit = unit
        self._register_limit = options.register_limit(flags)
        self._context = context = Context(unit, relaxed=options.RELAXED in flags)
        self._names, self._types = context.names, context.types
        self._constexpr = _read_by_others(unit)
        kernels = {name: info for name, info in context.functions.items() if info.function.kernel}
        self._called = {callee.function.name for kernel in kernels.values() for callee in kernel.kernels}
        self._memory = LocalMemory(list(kernels.values()), context.alignment_of)
        self.entries = {
            name: Entry(
                self._names.symbol(info, name),
                info.local_bytes,
                self._memory.dynamic_bytes(info),
                context.starts_early,
            )
            for name, info in kernels.items()
        }
        for name in unit.functions:
            if name not in kernels or name in self._called:
                self._names.outer(name, f"{name}_body" if name in kernels else name)
        for declared in unit.constants:
            self._names.outer(declared.variable, declared.variable.name)

    def text(self) -> str:
        lines = [
            Line(f"extern __device__ {self._static(variable, None)};") for variable in _used_early(self._unit)
        ]
        lines += [line for declared in self._unit.constants for line in self._constant(declared)]
        for function in self._unit.functions.values():
            if not function.kernel or function.name in self._called:
                lines += [Line(""), *self._function(function)]
            if function.kernel:
                lines += [Line(""), *self._kernel(function)]
        parts = self._types.records()
        if _DYNAMIC in self._names:
            alignment = self._memory.alignment
            parts.append(f"extern __shared__ __align__({alignment}) uchar {self._names[_DYNAMIC]}[];")
        used = prelude.needed_by("\n".join([*parts, *(line.text for line in lines)]))
        return "\n\n".join(["namespace opencl {", used, *parts, marked(lines).strip("\n"), "}\n"])

    def _constant(self, declared: tree.Declare) -> list[Line]:
        """In global memory, like the buffers that `constant` pointers lead to, and so of any size."""
        variable, literals = declared.variable, self._context.literals
        text = "constexpr " * (variable in self._constexpr) + self._static(variable, declared.value)
        inner = [tree.Declare(each.position, each.variable, each.value) for each in literals]
        literals.clear()
        before = [line for each in inner for line in self._constant(each)]
        return [*before, Line(f"{self._context.aligned(variable)}__device__ {text};", declared.position)]

    def _static(self, variable: tree.Variable, value: tree.Expression | None) -> str:
        const = (variable.const or variable.space == "constant") and variable not in self._constexpr
        return Statements(self._context, None).declaration(variable, value, const=const)

    def _function(self, function: tree.Function) -> list[Line]:
        statements = Statements(self._context, function)
        with self._names.scope():
            parameters = [self._parameter(statements, each) for each in function.parameters]
            parameters += ["const Launch &launch"] * self._context.needs_launch(function.name)
            heading = self._types.of(
                function.result, f"{self._names[function.name]}({', '.join(parameters)})"
            )
            attributes = ("always_inline",) if function.built_in else function.attributes
            inlining = _INLINING[attributes[-1]] if attributes else "inline"
            body = self._body(statements, function)
        return _defined(Line(f"static __device__ {inlining} {heading}", function.position), body, function)

    def _kernel(self, function: tree.Function) -> list[Line]:
        at, size = function.position, function.required_local_size
        if function.required_sub_group_size not in (None, _WARP):
            problem = f"'{function.name}' asks for sub-groups of {function.required_sub_group_size}"
            raise unsupported(f"{problem}, but on CUDA they have {_WARP}", "sub_groups", at)
        if function.name in self._called:
            arguments = tuple(tree.Name(each.type, at, each) for each in function.parameters)
            call = tree.Evaluate(at, tree.Call(VOID, at, function.name, arguments))
            function = replace(function, body=tree.Block(function.body.position, (call,)))
        statements = Statements(self._context, function)
        bounds, opening = "", []
        if size is not None and math.prod(size) <= _MOST_THREADS:
            bounds, opening = self._launch_bounds(math.prod(size)), [f"assume_local_size{size};"]
        with self._names.scope():
            received = [self._received(statements, each) for each in function.parameters]
            parameters = ", ".join([*(parameter for parameter, _ in received), "const Launch launch"])
            opening += [unpacking for _, unpacking in received if unpacking]
            if self._context.starts_early and function.name not in self._context.own_waits:
                opening.append(_AWAIT_EARLIER_LAUNCH)
            body = [*indented(map(Line, opening)), *self._body(statements, function)]
        heading = f'extern "C" __global__ void {bounds}{self.entries[function.name].symbol}({parameters})'
        return _defined(Line(heading, at), body, function)

    def _launch_bounds(self, threads: int) -> str:
        """They would void `--maxrregcount`, so they are left out where that limit is the tighter one."""
        limit = self._register_limit
        if limit and rounded_up(limit, 8) * rounded_up(threads, 4 * _WARP) <= _REGISTERS:
            return ""
        return f"__launch_bounds__({threads}) "

    def _parameter(self, statements: Statements, variable: tree.Variable) -> str:
        self._names.inner(variable, variable.name)
        return statements.declaration(variable, None, const=variable.const)

    def _received(self, statements: Statements, variable: tree.Variable) -> tuple[str, str | None]:
        """A kernel's parameter as the launch passes it, and any statement that makes the user's out of it."""
        declaration, type = self._parameter(statements, variable), variable.type
        if isinstance(type, Pointer) and type.space == "local":
            offset = self._names.inner((variable, "offset"), f"{variable.name}_offset")
            return f"uint {offset}", f"{declaration} = {self._dynamic(type, offset)};"
        if str(type).endswith(tile_map.TYPE_NAME):  # The copy engine reads it where the launch has put it.
            name = self._names[variable]
            fetch = f'asm volatile("prefetch.tensormap [%0];" :: "l"(&{name}));'
            return f"const __grid_constant__ {self._types.of(type, name)}", fetch
        if type.alignment > _MOST_ARGUMENT_ALIGNMENT:
            name = self._names.inner((variable, "bytes"), f"{variable.name}_bytes")
            spelled = self._types.of(type)
            return f"Argument<{spelled}> {name}", f"{declaration} = as<{spelled}>({name});"
        return declaration, None

    def _dynamic(self, type: Pointer, offset: int | str) -> str:
        return f"({self._types.of(type)})({self._names.outer(_DYNAMIC, 'dynamic_local')} + {offset})"

    def _body(self, statements: Statements, function: tree.Function) -> list[Line]:
        """What must outlive any jump or inner block is declared first."""
        declares = function is self._unit.functions[function.name]
        locals = self._context.functions[function.name].own_locals if declares else ()
        opening = [Line(self._local(statements, variable)) for variable in locals]
        lines = statements.sequence(function.body.statements)
        literals = dict.fromkeys(literal.variable for literal in self._context.literals)
        self._context.literals.clear()
        opening += [Line(f"{statements.declaration(variable, None, const=False)};") for variable in literals]
        if function.result != VOID and not isinstance((None, *function.body.statements)[-1], tree.Return):
            lines.append(Line("return {};", depth=1))  # In C++, to reach the end is undefined.
        return [*indented(opening), *lines]

    def _local(self, statements: Statements, variable: tree.Variable) -> str:
        name, offset = self._names.inner(variable, variable.name), self._memory.offsets.get(variable)
        if offset is None:
            declaration = statements.declaration(variable, None, const=False)
            return f"{self._context.aligned(variable)}__shared__ {declaration};"
        pointer = Pointer(variable.type, "local", volatile=variable.volatile)
        return f"auto &{name} = *{self._dynamic(pointer, offset)};"


def _read_by_others(unit: tree.Unit) -> set[tree.Variable]:
    """The constants whose values are in another's. C++ takes those only from a `constexpr` variable."""
    read = set()
    pending: list[tuple[tree.Expression | tree.Statement, bool]] = [(each, False) for each in unit.constants]
    for node, addressed in pending:
        match node:
            case tree.Name(variable=variable) if not addressed:
                read.add(variable)
            case tree.AddressOf(place=place) | tree.Decay(array=place):
                pending.append((place, True))
            case tree.Index(pointer=tree.Decay(array=whole)) | tree.Member(record=whole):
                pending.append((whole, addressed))
            case _:
                pending += [(child, False) for child in tree.children(node)]
    return read


def _used_early(unit: tree.Unit) -> list[tree.Variable]:
    """The program's variables whose address is in the value of an earlier one."""
    order = {declared.variable: index for index, declared in enumerate(unit.constants)}
    early = {
        node.variable: None
        for index, declared in enumerate(unit.constants)
        for node in tree.descendants(declared)
        if isinstance(node, tree.Name) and order.get(node.variable, index) > index
    }
    return list(early)


def _defined(heading: Line, body: list[Line], function: tree.Function) -> list[Line]:
    """The brace stands where the user's does, which saves a mark."""
    if function.body.position.line > function.position.line:
        return [heading, Line("{"), *body, Line("}")]
    return [heading._replace(text=f"{heading.text} {{"), *body, Line("}")]
