"""One function's instructions, and its scalar values with C's operators on them.

GPUs compute on scalars, so a vector is a list of values. It is packed only for a variable, a call or a load.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partialmethod
from typing import TypeAlias, cast

from gpurt.clc import tree
from gpurt.clc.conversions import wrapped
from gpurt.clc.spirv.codes import Decoration, Glsl, LoopControl, Op, Storage
from gpurt.clc.spirv.module import TRUTH, UNSIGNED, Module, instruction
from gpurt.clc.types import INT, LONG, UINT, ULONG, VOID, Pointer, Scalar, Type, Vector

ByKind: TypeAlias = tuple[Op, ...]
"""An instruction for unsigned integers, one for signed ones, and one for floats if there is any."""

_ARITHMETIC: dict[str, ByKind] = {
    "+": (Op.IAdd, Op.IAdd, Op.FAdd),
    "-": (Op.ISub, Op.ISub, Op.FSub),
    "*": (Op.IMul, Op.IMul, Op.FMul),
    "/": (Op.UDiv, Op.SDiv, Op.FDiv),
    "%": (Op.UMod,),
    "<<": (Op.ShiftLeftLogical, Op.ShiftLeftLogical),
    ">>": (Op.ShiftRightLogical, Op.ShiftRightArithmetic),
    "&": (Op.BitwiseAnd, Op.BitwiseAnd),
    "|": (Op.BitwiseOr, Op.BitwiseOr),
    "^": (Op.BitwiseXor, Op.BitwiseXor),
}
_COMPARISONS: dict[str, ByKind] = {
    "==": (Op.IEqual, Op.IEqual, Op.FOrdEqual),
    "!=": (Op.INotEqual, Op.INotEqual, Op.FUnordNotEqual),
    "<": (Op.ULessThan, Op.SLessThan, Op.FOrdLessThan),
    "<=": (Op.ULessThanEqual, Op.SLessThanEqual, Op.FOrdLessThanEqual),
    ">": (Op.UGreaterThan, Op.SGreaterThan, Op.FOrdGreaterThan),
    ">=": (Op.UGreaterThanEqual, Op.SGreaterThanEqual, Op.FOrdGreaterThanEqual),
}
_EXTREMES = {"min": (Glsl.UMin, Glsl.SMin, Glsl.NMin), "max": (Glsl.UMax, Glsl.SMax, Glsl.NMax)}
_LOGICAL = {"&": Op.LogicalAnd, "|": Op.LogicalOr}
_NEUTRAL = {"+": 0, "-": 0, "*": 1, "<<": 0, ">>": 0, "|": 0}
_AS_WRITTEN = frozenset(
    (
        *(Op.FAdd, Op.FSub, Op.FMul, Op.FDiv, Op.FNegate, Op.FmaKHR, Op.ExtInst),
        *(Op.FConvert, Op.ConvertFToU, Op.ConvertFToS, Op.ConvertSToF, Op.ConvertUToF),
    )
)
"""Unless these are marked, a driver may reassociate them, and Mesa drops a conversion there and back."""
UNSIGNED_KIND, SIGNED_KIND, FLOAT_KIND = range(3)


@cache
def kind_of(type: Scalar) -> int:
    """The index into a `ByKind`."""
    return {"i": SIGNED_KIND, "f": FLOAT_KIND}.get(type.dtype.kind, UNSIGNED_KIND)


def scalar_of(type: Type) -> Scalar:
    """The type of a scalar's, vector's or pointer's values."""
    return (
        ULONG
        if isinstance(type, Pointer)
        else cast(Scalar, type.element if isinstance(type, Vector) else type)
    )


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    """A scalar, or else a whole array or record. `known` is an integer constant's value."""

    code: "Code"
    id: int
    type: Type
    known: int | None = None

    @property
    def scalar(self) -> Scalar:
        return cast(Scalar, self.type)

    @property
    def kind(self) -> int:
        return kind_of(self.scalar)

    def like(self, other: "Value | float") -> "Value":
        return other if isinstance(other, Value) else self.code.number(self.scalar, other)

    def combined(self, operator: str, other: "Value | float") -> "Value":
        code, right = self.code, self.like(other)
        if self.type == TRUTH:
            return code.value(_LOGICAL[operator], TRUTH, self.id, right.id)
        if right.known is not None:
            if right.known == _NEUTRAL.get(operator):
                return self
            if self.known is not None and operator in tree.OPERATORS:
                return self.like(tree.OPERATORS[operator](self.known, right.known))
        if operator in ("/", "%") and self.type in (LONG, ULONG):
            return self._long_division(operator, right)
        return self._computed(operator, right)

    def _long_division(self, operator: str, right: "Value") -> "Value":
        """A GPU takes about a hundred instructions for one, and NVIDIA's driver looks for no shorter way."""
        if (divisor := right.known or 0) > 0 and divisor.bit_count() == 1:
            towards_zero = self + (self >> 63 & divisor - 1) if self.kind == SIGNED_KIND else self
            quotient = towards_zero >> divisor.bit_length() - 1
            return quotient if operator == "/" else self - quotient * right
        return self.code.either(
            ((self.bits | right) >> 32).equals(0),
            lambda: [self.resized(UINT).combined(operator, right.resized(UINT)).resized(self.scalar)],
            lambda: [self._computed(operator, right)],
        )[0]

    def _computed(self, operator: str, right: "Value") -> "Value":
        if operator == "%" and self.kind == SIGNED_KIND:  # Vulkan leaves OpSRem of a negative undefined.
            return self - self._computed("/", right) * right
        return self.code.value(_ARITHMETIC[operator][self.kind], self.type, self.id, right.id)

    def compared(self, operator: str, other: "Value | float") -> "Value":
        return self.code.value(_COMPARISONS[operator][self.kind], TRUTH, self.id, self.like(other).id)

    __add__ = partialmethod(combined, "+")
    __sub__ = partialmethod(combined, "-")
    __mul__ = partialmethod(combined, "*")
    __lshift__ = partialmethod(combined, "<<")
    __rshift__ = partialmethod(combined, ">>")
    __and__ = partialmethod(combined, "&")
    __or__ = partialmethod(combined, "|")
    __lt__ = partialmethod(compared, "<")
    __gt__ = partialmethod(compared, ">")
    __ge__ = partialmethod(compared, ">=")
    equals = partialmethod(compared, "==")
    differs = partialmethod(compared, "!=")

    def __neg__(self) -> "Value":
        return self.code.value(Op.FNegate if self.kind == FLOAT_KIND else Op.SNegate, self.type, self.id)

    def __invert__(self) -> "Value":
        return self.code.value(Op.LogicalNot if self.type == TRUTH else Op.Not, self.type, self.id)

    def choose(self, then: "Value", otherwise: "Value | float") -> "Value":
        return self.code.value(Op.Select, then.type, self.id, then.id, then.like(otherwise).id)

    def resized(self, type: Scalar) -> "Value":
        """An integer, converted to another integer type."""
        if self.known is not None:
            return self.code.number(type, self.known)
        if type.size == self.type.size:
            return Value(self.code, self.id, type)
        return self.code.value(Op.SConvert if self.kind == SIGNED_KIND else Op.UConvert, type, self.id)

    def viewed(self, type: Scalar) -> "Value":
        """The same bits as another type."""
        if self.code.module.type(type) == self.code.module.type(self.type):
            return Value(self.code, self.id, type)
        return self.code.value(Op.Bitcast, type, self.id)

    @property
    def bits(self) -> "Value":
        return self.viewed(UNSIGNED[self.type.size])

    @property
    def disguised(self) -> "Value":
        """The same, though no driver can tell what it was made from."""
        zero = Value(self.code, self.code.module.unknown_zero(self.code), ULONG)
        return (self.bits | zero.resized(UNSIGNED[self.type.size])).viewed(self.scalar)

    def extreme(self, name: str, other: "Value | float") -> "Value":
        """`min` or `max`. NVIDIA's driver may turn round a comparison that it merges with one of 16 bits."""
        right = self.like(other)
        if self.kind != FLOAT_KIND and self.type.size < INT.size:
            return self.resized(INT).disguised.extreme(name, right.resized(INT)).resized(self.scalar)
        return self.through(_EXTREMES[name][self.kind], right)

    def through(self, function: Glsl, *others: "Value") -> "Value":
        operands = (each.id for each in (self, *others))
        return self.code.value(Op.ExtInst, self.type, self.code.module.glsl, function, *operands)


Values: TypeAlias = list[Value]
"""An expression's result: a value for each component, and none for `void`."""


class Code:
    """`block` is the label of the block being written, or None after a jump."""

    def __init__(self, module: Module, id: int, result: Type = VOID, parameters: Sequence[Type] = ()) -> None:
        self.module, self._result = module, result
        types = [module.type(each) for each in (result, *parameters)]
        self._opening = instruction(
            Op.Function, types[0], id, 0, module.shared(Op.TypeFunction, None, *types)
        )
        self.parameters = [module.new_id() for _ in parameters]
        for type, parameter in zip(types[1:], self.parameters, strict=True):
            self._opening += instruction(Op.FunctionParameter, type, parameter)
        self.block: int | None = module.new_id()
        self._opening += instruction(Op.Label, self.block)
        self._words: list[int] = []

    def finish(self) -> None:
        if self.block is not None:
            self.give(None)
        self.module.functions += (*self._opening, *self._words, *instruction(Op.FunctionEnd))

    def do(self, op: Op, *operands: int) -> None:
        self._words += instruction(op, *operands)

    def result(self, op: Op, type: int, *operands: int) -> int:
        id = self.module.new_id()
        self._words += instruction(op, type, id, *operands)
        if op in _AS_WRITTEN:
            self.module.decorate(id, Decoration.NoContraction)
        return id

    def value(self, op: Op, type: Type, *operands: int) -> Value:
        return Value(self, self.result(op, self.module.type(type), *operands), type)

    def number(self, type: Scalar, value: float) -> Value:
        known = None if kind_of(type) == FLOAT_KIND else wrapped(type, int(value))
        return Value(self, self.module.constant(type, value), type, known)

    def variable(self, type: Type) -> int:
        id, pointer = self.module.new_id(), self.module.pointer(Storage.Function, self.module.type(type))
        self._opening += instruction(Op.Variable, pointer, id, Storage.Function)
        return id

    def chain(self, storage: Storage, type: Type, base: int, *indices: int) -> int:
        return self.result(
            Op.AccessChain, self.module.pointer(storage, self.module.type(type)), base, *indices
        )

    def packed(self, type: Type, values: Values) -> int:
        if isinstance(type, Vector):
            return self.value(Op.CompositeConstruct, type, *(each.id for each in values)).id
        return values[0].id

    def unpacked(self, type: Type, id: int) -> Values:
        if isinstance(type, Vector):
            return [self.value(Op.CompositeExtract, type.element, id, n) for n in range(type.lanes)]
        return [] if type == VOID else [Value(self, id, scalar_of(type))]

    def call(self, function: int, result: Type, *arguments: int) -> Values:
        return self.unpacked(result, self.value(Op.FunctionCall, result, function, *arguments).id)

    def give(self, values: Values | None) -> None:
        """Returns. In C a function may end without its result, so long as nobody uses it."""
        if self._result == VOID:
            self.do(Op.Return)
        else:
            self.do(
                Op.ReturnValue,
                self.packed(self._result, values) if values else self.module.null(self._result),
            )
        self.block = None

    def labels(self, count: int) -> list[int]:
        return [self.module.new_id() for _ in range(count)]

    def jump(self, label: int) -> None:
        if self.block is not None:
            self.do(Op.Branch, label)
        self.block = None

    def branch(self, condition: Value, then: int, otherwise: int) -> None:
        self.do(Op.BranchConditional, condition.id, then, otherwise)
        self.block = None

    def start(self, label: int) -> None:
        """Begins a block, into which an unfinished one falls."""
        self.jump(label)
        self.do(Op.Label, label)
        self.block = label

    def either(self, condition: Value, *arms: Callable[[], Values | None]) -> Values:
        """Runs the first of two arms or the second, and gives its values."""
        *starts, end = self.labels(3)
        self.do(Op.SelectionMerge, end, 0)
        self.branch(condition, *starts)
        results, origins = [], []
        for label, arm in zip(starts, arms, strict=True):
            self.start(label)
            results.append(arm() or [])
            origins.append(self.block or label)
            self.jump(end)
        self.start(end)
        pairs = zip(*results, strict=True)
        return [self.value(Op.Phi, a.type, a.id, origins[0], b.id, origins[1]) for a, b in pairs]

    def loop(self, control: LoopControl = LoopControl.Default) -> tuple[int, int, int]:
        """Opens a loop. Gives the labels of its head, of its latch, and of what follows it."""
        head, first, latch, end = self.labels(4)
        self.start(head)
        self.do(Op.LoopMerge, end, latch, control)
        self.start(first)
        return head, latch, end

    def leave_unless(self, condition: Value, end: int) -> None:
        onward = self.module.new_id()
        self.branch(condition, onward, end)
        self.start(onward)

    @contextmanager
    def counting(self, start: Value, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
        """A loop over a range."""
        counter = self.variable(start.type)
        self.do(Op.Store, counter, start.id)
        head, latch, end = self.loop()
        index = self.value(Op.Load, start.type, counter)
        self.leave_unless(index < stop, end)
        yield index
        self.start(latch)
        self.do(Op.Store, counter, (index + step).id)
        self.jump(head)
        self.start(end)

    def uint(self, value: int) -> Value:
        return self.number(UINT, value)
