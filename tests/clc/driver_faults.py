"""Where a driver was seen to depart from the specification. There, test_library.py holds us to it."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Fault(NamedTuple):
    """`overloads` is a pattern. `where` picks the arguments; with None the overloads are wrong throughout."""

    overloads: str
    seen: str
    where: Callable | None = None

    def covers(self, overload):
        return re.search(self.overloads, str(overload)) is not None


def _any_nan(*arguments):
    return sum(np.isnan(argument) for argument in arguments) > 0


def _pole(x):
    return (x <= 0) & (x == np.floor(x))


def _has_no_length(p):
    return (np.isinf(p).any(axis=1) | (p == 0).all(axis=1))[:, None]


_FAULTS = {
    "Intel": [
        Fault(r" step\(", "0 for NaN", _any_nan),
        Fault(r" lgamma_r\(", "a sign at the poles", _pole),
        Fault(
            r"^half\d* fract\(", "wrong at zeros, infinities and NaN", lambda x: ~np.isfinite(x) | (x == 0)
        ),
        Fault(r"^half\d* (dot|length|distance|normalize)\(", "does not link"),
        Fault(r"^half\d+ (shuffle2?\(|ldexp\(half\d+, int\))", "does not link"),
        Fault(r" normalize\(", "NaN for infinities and zeros", _has_no_length),
        Fault(r"^u?(int|long)\d* mad_sat\(", "mad_sat(0, 0, -1) is INT_MAX"),
        Fault(r" convert_uint\d*_sat", "NaN gives 2**31", _any_nan),
    ],
    "PoCL": [],
}


def faults_of(device):
    return [fault for name, faults in _FAULTS.items() if name in device.platform for fault in faults]
