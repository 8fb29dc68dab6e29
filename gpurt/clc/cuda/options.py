"""NVRTC's flags for a translation."""

import re
from collections.abc import Sequence

RELAXED = "-cl-fast-relaxed-math"

# The front end has already warned of what the user can mend. C++20 has designated initializers.
_ALWAYS = ("-std=c++20", "-w")
# OpenCL allows these 2.5 and 3 ulps, and NVIDIA's driver takes the same short cut.
_APPROXIMATE = ("--prec-div=false", "--prec-sqrt=false")
_REGISTER_LIMIT = r"-cl-nv-maxrregcount=(\d+)"
_MEANINGS = {
    r"-cl-denorms-are-zero": "--ftz=true",
    _REGISTER_LIMIT: r"--maxrregcount=\1",
    r"-cl-nv-opt-level=([0-3])": r"--ptxas-options=-O\1",
    r"-cl-nv-verbose": "--ptxas-options=-v",
}


def for_nvrtc(flags: Sequence[str], *, may_contract: bool) -> tuple[str, ...]:
    """A flag that only permits something may mean nothing. Of two with one meaning, the last holds."""
    meant = {
        pattern: match.expand(meaning)
        for flag in flags
        for pattern, meaning in _MEANINGS.items()
        if (match := re.fullmatch(pattern, flag))
    }
    division = () if "-cl-fp32-correctly-rounded-divide-sqrt" in flags else _APPROXIMATE
    return (*_ALWAYS, *division, *(() if may_contract else ("--fmad=false",)), *meant.values())


def register_limit(flags: Sequence[str]) -> int | None:
    """The most registers that the flags allow a work-item."""
    limits = [int(match[1]) for flag in flags if (match := re.fullmatch(_REGISTER_LIMIT, flag))]
    return limits[-1] if limits else None
