"""Conversions between scalars, by value with any rounding, or by bits."""

from functools import reduce

import numpy as np

from gpurt.clc.conversions import promoted
from gpurt.clc.spirv.code import FLOAT_KIND, SIGNED_KIND, Value, Values, kind_of
from gpurt.clc.spirv.codes import Glsl, Op
from gpurt.clc.spirv.module import UNSIGNED
from gpurt.clc.tree import Rounding
from gpurt.clc.types import BOOL, DOUBLE, FLOAT, HALF, INT, UINT, Scalar

_TO_WHOLE = {"rte": Glsl.RoundEven, "rtz": Glsl.Trunc, "rtp": Glsl.Ceil, "rtn": Glsl.Floor}
_REBIAS = 127 - 15 << 23
"""Between the exponent fields of a float and a half."""


def regrouped(values: Values, type: Scalar) -> Values:
    """The same bytes as values of another type."""
    size, word = values[0].type.size, UNSIGNED[type.size]
    if size >= type.size:
        shifts = range(0, 8 * size, 8 * type.size)
        return [
            (bits >> n).resized(word).viewed(type) for bits in [each.bits for each in values] for n in shifts
        ]
    count = type.size // size
    parts = [each.bits.resized(word) << 8 * size * (n % count) for n, each in enumerate(values)]
    return [
        reduce(lambda a, b: a | b, parts[n : n + count]).viewed(type) for n in range(0, len(parts), count)
    ]


def truth(value: Value) -> Value:
    return (_magnitude(value) if value.type == HALF else value).differs(0)


def whole(value: Value, rounding: Rounding) -> Value:
    """A float, rounded to an integer. Lavapipe's `Trunc` and `RoundEven` may skip doubles over 2^24."""
    if value.type != DOUBLE or rounding in ("rtp", "rtn"):
        return value.through(_TO_WHOLE[rounding])
    size = _magnitude(value).viewed(DOUBLE)
    if rounding == "rtz":
        size = size.through(Glsl.Floor)
    else:
        size = (size < 2.0**52).choose(size + 2.0**52 - 2.0**52, size)
    return (size.bits | value.bits & 1 << 63).viewed(DOUBLE)


def convert(value: Value, type: Scalar, rounding: Rounding | None = None, *, saturate: bool = False) -> Value:
    """As `tree.Convert` does."""
    if value.type == type:
        return value
    if type == BOOL:
        return truth(value).choose(value.code.number(BOOL, 1), 0)
    if value.type == HALF:
        return convert(_from_half(value), type, rounding, saturate=saturate)
    if kind_of(type) == FLOAT_KIND:
        return _to_float(value, type, rounding or "rte")
    if value.kind == FLOAT_KIND:
        rounded = whole(value, rounding) if rounding else value
        return _saturated(rounded, type) if saturate else _truncated(rounded, type)
    return (_clamped(value, type) if saturate else value).resized(type)


def _clamped(value: Value, type: Scalar) -> Value:
    have, want = np.iinfo(value.scalar.dtype), np.iinfo(type.dtype)
    if have.min < want.min:
        value = value.extreme("max", want.min)
    if have.max > want.max:
        value = value.extreme("min", want.max)
    return value


def _truncated(value: Value, type: Scalar) -> Value:
    wide = INT if type.size < INT.size else type
    op = Op.ConvertFToS if kind_of(wide) == SIGNED_KIND else Op.ConvertFToU
    return value.code.value(op, wide, value.id).resized(type)


def _saturated(value: Value, type: Scalar) -> Value:
    limits, result = np.iinfo(type.dtype), _truncated(value, type)
    result = (value >= float(limits.max + 1)).choose(result.like(limits.max), result)
    result = (value < float(limits.min)).choose(result.like(limits.min), result)
    return value.equals(value).choose(result, 0)


def _to_float(value: Value, type: Scalar, rounding: Rounding) -> Value:
    """Vulkan has no directed rounding, so the nearest is moved by one step if it lies on the wrong side."""
    if type == HALF and value.type != FLOAT:
        return _to_float(_rounded_to_odd(value), HALF, rounding)
    if value.kind != FLOAT_KIND and promoted(value.type) != value.type:
        value = value.resized(INT)
    op = (Op.ConvertUToF, Op.ConvertSToF, Op.FConvert)[value.kind]
    nearest = _to_half(value) if type == HALF else value.code.value(op, type, value.id)
    if rounding == "rte" or value.type.size < type.size:
        return nearest
    too_large, too_small = _sides(nearest, value)
    bits, sign = nearest.bits, 1 << 8 * type.size - 1
    moved = too_large.choose(bits - 1, bits)
    if rounding != "rtz":
        outwards = bits < sign if rounding == "rtp" else bits >= sign
        moved = outwards.choose(too_small.choose(bits + 1, bits), moved)
    if (value.type, type) == (DOUBLE, FLOAT) and 32 not in value.code.module.features.preserves_denormals:
        moved = (_magnitude(nearest) < 1 << 23).choose(bits & sign, moved)  # It may have been flushed.
    return moved.viewed(type)


def _magnitude(value: Value) -> Value:
    """Of a float, as an integer with the same order. A comparison of floats may take a subnormal for zero."""
    return value.bits & (1 << 8 * value.type.size - 1) - 1


def _sides(rounded: Value, exact: Value) -> tuple[Value, Value]:
    """Whether it is further from zero than the exact value, and whether it is nearer."""
    back = convert(rounded, exact.scalar)
    if exact.kind == FLOAT_KIND:
        number, got, wanted = exact.equals(exact), _magnitude(back), _magnitude(exact)
        return number & (got > wanted), number & (got < wanted)
    beyond = rounded >= float(np.iinfo(exact.scalar.dtype).max + 1)
    above, below, negative = beyond | (back > exact), ~beyond & (back < exact), exact < 0
    return negative.choose(below, above), negative.choose(above, below)


def _rounded_to_odd(value: Value) -> Value:
    """A float that rounds to the same half as the value. An integer in a half's range is exact."""
    if value.type != DOUBLE:
        return _to_float(value, FLOAT, "rte")
    short = _to_float(value, FLOAT, "rtz")
    return convert(short, DOUBLE).bits.equals(value.bits).choose(short, (short.bits | 1).viewed(FLOAT))


def _converts_halves(value: Value) -> bool:
    """Whether the device promises what `vload_half` and `vstore_half` need."""
    features = value.code.module.features
    return features.float16 and 16 in features.preserves_denormals & features.rounds_to_even


def _from_half(value: Value) -> Value:
    if _converts_halves(value):
        return value.code.value(Op.FConvert, FLOAT, value.id)
    bits = value.bits.resized(UINT)
    size = bits & 0x7FFF
    normal = (size << 13) + (size >= 0x7C00).choose(bits.like(2 * _REBIAS), _REBIAS)
    subnormal = convert(size, FLOAT) * 2.0**-24
    return ((size < 0x400).choose(subnormal.bits, normal) | (bits & 0x8000) << 16).viewed(FLOAT)


def _to_half(value: Value) -> Value:
    if _converts_halves(value):
        rounded = value.code.value(Op.FConvert, HALF, value.id)
        return rounded.disguised if value.code.module.features.undoes_rounding else rounded
    bits = value.bits
    size = bits & 0x7FFFFFFF
    normal = (size - (_REBIAS - 0xFFF) + (size >> 13 & 1) >> 13).extreme("min", 0x7C00)
    subnormal = convert(size.viewed(FLOAT) * 2.0**24, UINT, "rte")
    finite = (size < _REBIAS + (1 << 23)).choose(subnormal, normal)
    result = (size > 0x7F800000).choose(bits.like(0x7E00), finite) | bits >> 16 & 0x8000
    return result.resized(UNSIGNED[HALF.size]).viewed(HALF)
