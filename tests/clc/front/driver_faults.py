"""Where a driver was seen to depart from the specification. There, test_library.py holds us to it."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Fault(NamedTuple):
    """`overloads` is a pattern. `where` picks the arguments; with None the overloads are wrong throughout.

    One that `flushes` may also give zero for a subnormal result.
    """

    overloads: str
    seen: str
    where: Callable | None = None
    flushes: bool = False

    def covers(self, overload):
        return re.search(self.overloads, str(overload)) is not None


def _any_nan(*arguments):
    return sum(np.isnan(argument) for argument in arguments) > 0


def subnormal(x):
    return (
        (x != 0) & (np.abs(x) < np.finfo(x.dtype).tiny) if x.dtype in (np.float32, np.float64) else np.False_
    )


def _any_subnormal(*arguments):
    return sum(map(subnormal, arguments)) > 0


def _sum_is_subnormal(a, b, c):
    exact = np.abs(a.astype(np.float64) * b + c)
    return (exact > 0) & (exact < np.finfo(np.float32).tiny)


def _pole(x):
    return (x <= 0) & (x == np.floor(x))


def _has_no_length(p):
    return (np.isinf(p).any(axis=1) | (p == 0).all(axis=1))[:, None]


def _beside_large(x):
    small = np.abs(x) < 125
    return small & ~small.all(axis=1, keepdims=True)


_FAULTS = {
    r"Intel.* cpu ": [
        Fault(r" step\(", "0 for NaN", _any_nan),
        Fault(r" lgamma_r\(", "a sign at the poles", _pole),
        Fault(
            r"^half\d* fract\(", "wrong at zeros, infinities and NaN", lambda x: ~np.isfinite(x) | (x == 0)
        ),
        Fault(r"^half\d* (dot|length|distance|normalize)\(", "does not link"),
        Fault(r"^half\d+ (shuffle2?\(|ldexp\(half\d+, int\))", "does not link"),
        Fault(r"(4|8|16) shuffle\((double|u?long)4,", "takes the wrong lanes"),
        Fault(r" normalize\(", "NaN for infinities and zeros", _has_no_length),
        Fault(r"^u?(int|long)\d* mad_sat\(", "mad_sat(0, 0, -1) is INT_MAX"),
        Fault(r" convert_uint\d*_sat", "NaN gives 2**31", _any_nan),
    ],
    r"PoCL.* cpu 3\.": [
        Fault(
            r" (atanpi|sinpi|cospi|tanpi)\(", "the other sign of zero or infinity", lambda x: 2 * x % 1 == 0
        ),
        Fault(r" convert_\w+_sat", "NaN does not give 0", _any_nan),
        Fault(r" fract\(", "+0 in place of -0", lambda x: np.isinf(x) | (x == 0)),
        Fault(r" lgamma_r\(", "a sign at the poles", _pole),
        Fault(r" normalize\((float|double)\)", "0 for NaN", _any_nan),
        Fault(r"^float\d+ (sin|cos|tan|sincos)\(", "wrong in small lanes beside a large one", _beside_large),
        Fault(r"^double(8|16) pow\(", "wrong beside zeros, infinities and NaN, with AVX-512"),
    ],
    # OpenCL allows this of float. tests/clc/spirv holds the math library to the subnormals of double.
    r"^Vulkan ": [
        Fault(
            r"(?<!shuffle)(?<!shuffle2)\((float|double)", "flushes subnormals", _any_subnormal, flushes=True
        ),
        Fault(r"^float\d* fma\(", "flushes what is subnormal before it is rounded", _sum_is_subnormal),
    ],
}


def faults_of(device):
    name = f"{device.platform} {device.kind} {device.driver}"
    return [fault for pattern, faults in _FAULTS.items() if re.search(pattern, name) for fault in faults]
