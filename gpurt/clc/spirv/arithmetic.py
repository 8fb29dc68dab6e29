"""The primitives that work on each component: those of integers, and the floats' that hardware has."""

from collections.abc import Callable
from functools import partial

from gpurt.clc import tree
from gpurt.clc.errors import unsupported
from gpurt.clc.spirv.code import SIGNED_KIND, Value, Values
from gpurt.clc.spirv.codes import Capability, Glsl, Op
from gpurt.clc.spirv.numbers import regrouped, whole
from gpurt.clc.types import LONG, UINT, ULONG

_INSTRUCTIONS = {
    "sqrt": Glsl.Sqrt,
    "rsqrt": Glsl.InverseSqrt,
    "fabs": Glsl.FAbs,
    "fmin": Glsl.NMin,
    "fmax": Glsl.NMax,
}
_NATIVE = {name: Glsl[name.title()] for name in ("exp", "exp2", "log", "log2", "sin", "cos", "tan", "pow")}


def multiply_add(a: Value, b: Value, c: Value) -> Value:
    """Rounded once or twice, as the device likes, unless it promises to fuse."""
    module = a.code.module
    if 8 * a.type.size in module.features.fused:
        module.capabilities.add(Capability.FMAKHR)
        return a.code.value(Op.FmaKHR, a.type, a.id, b.id, c.id)
    return a.through(Glsl.Fma, b, c)


def _copysign(size: Value, sign: Value) -> Value:
    top = 1 << 8 * size.type.size - 1
    return (size.bits & top - 1 | sign.bits & top).viewed(size.scalar)


def _words(value: Value) -> Values:
    """Vulkan counts bits only in 32."""
    return regrouped([value], UINT) if value.type.size > UINT.size else [value.bits.resized(UINT)]


def _popcount(value: Value) -> Value:
    """NVIDIA's driver miscounts a number that it knows to have come from a `char` or `short`."""
    first, *rest = (value.code.value(Op.BitCount, UINT, word.disguised.id) for word in _words(value))
    return (first + rest[0] if rest else first).resized(value.scalar)


def _clz(value: Value) -> Value:
    low, *high = _words(value)
    top = low.through(Glsl.FindUMsb)  # Of zero, this is -1.
    for word in high:
        top = word.equals(0).choose(top, word.through(Glsl.FindUMsb) + 32)
    return (top.like(8 * value.type.size - 1) - top).resized(value.scalar)


def _mul_hi(a: Value, b: Value) -> Value:
    signed = a.kind == SIGNED_KIND
    if a.type.size < ULONG.size:
        wide = LONG if signed else ULONG
        return (a.resized(wide) * b.resized(wide) >> 8 * a.type.size).resized(a.scalar)
    (a0, a1), (b0, b1) = ([word.resized(ULONG) for word in _words(each)] for each in (a, b))
    middle = a1 * b0 + (a0 * b0 >> 32)
    high = (a1 * b1 + (middle >> 32) + (a0 * b1 + (middle & 0xFFFFFFFF) >> 32)).resized(a.scalar)
    return high - (a >> 63 & b) - (b >> 63 & a) if signed else high


_WRITTEN: dict[str, Callable[..., Value]] = {
    "floor": partial(whole, rounding="rtn"),
    "ceil": partial(whole, rounding="rtp"),
    "trunc": partial(whole, rounding="rtz"),
    "rint": partial(whole, rounding="rte"),
    "fma": multiply_add,
    "copysign": _copysign,
    "popcount": _popcount,
    "clz": _clz,
    "mul_hi": _mul_hi,
}


def component(node: tree.Primitive, first: Value, *others: Value) -> Value:
    name = node.name
    if name in _WRITTEN:
        return _WRITTEN[name](first, *others)
    if name in ("min", "max"):
        return first.extreme(name, *others)
    function = _INSTRUCTIONS.get(name) or (_NATIVE.get(name) if node.native else None)
    if function is None:
        raise unsupported(f"on Vulkan there is no `{name}` of {first.type}", name, node.position)
    return first.through(function, *others)
