"""CUDA C++ from the typed tree. Provisional. docs/cuda.md says what becomes of each construct.

    passes -> program -> statements -> expressions -> calls -> spelling; and the `prelude` that they use

A kernel takes the user's parameters in order. One that points to `local` memory is a `uint32`: a byte offset
into dynamic shared memory. An `int8` descriptor for each image follows, and last the prelude's `Launch`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from gpurt.backend.image import PLAIN_FEATURES
from gpurt.backend.signature import Signature
from gpurt.backend.source import Source
from gpurt.clc import parse
from gpurt.errors import BuildError

__all__ = ["FEATURES", "Entry", "Translation", "features_of", "translate"]

FEATURES = frozenset(
    {
        "fp16",
        "fp64",
        "int64_atomics",
        "mma",
        "offset_views",
        "ptx",
        "shuffle",
        "sub_group_shuffle",
        "sub_groups",
        *PLAIN_FEATURES,
    }
)
"""What a translation can use on sm_80 and later."""

_FIRST_WITH_MMA = 80
_ONLY_WITH_WARPGROUP_MMA = 90


def features_of(architecture: int) -> frozenset[str]:
    """Those of a card with this compute capability, as 90 for 9.0."""
    if architecture < _FIRST_WITH_MMA:
        return FEATURES - {"mma"}
    return FEATURES | {"panel_mma"} if architecture == _ONLY_WITH_WARPGROUP_MMA else FEATURES


@dataclass(frozen=True)
class Entry:
    """A kernel's `extern "C"` name, and the bytes of `local` variables that it declares.

    Where those are too many for static shared memory, they take the first `dynamic_local` bytes of dynamic.
    """

    symbol: str
    local_memory: int
    dynamic_local: int
    starts_early: bool = False
    """Whether it waits for the launch before it by itself, and so may begin while that one ends."""


@dataclass(frozen=True)
class Translation:
    """`options` are the flags that NVRTC needs for `text`. `log` has the front end's warnings."""

    text: str
    options: tuple[str, ...]
    signatures: Mapping[str, Signature]
    entries: Mapping[str, Entry]
    log: str


def translate(source: Source, *, architecture: int = 90) -> Translation:
    """A program for a card of this compute capability, whose features are among the source's defines.

    Raises what `gpurt.clc.parse` does.
    """
    from gpurt.clc.cuda import options
    from gpurt.clc.cuda.program import Program
    from gpurt.clc.passes import rewrites
    from gpurt.clc.target import Target

    defines = (("__GPURT_ARCHITECTURE__", str(architecture)), *source.defines)
    unit = parse(replace(source, defines=defines), Target(ordered_atomics=True))
    flags = options.for_nvrtc(source.options, may_contract=unit.may_contract)
    program = Program(rewrites.rewritten(unit, rewrites.flattened, rewrites.halves_as_floats), source.options)
    try:
        text = f"// Translated from OpenCL C by gpurt. Compile with: {' '.join(flags)}\n\n{program.text()}"
    except RecursionError:
        raise BuildError(f"{source.name}: the code nests too deeply for the stack that is left") from None
    return Translation(text, flags, unit.signatures, program.entries, unit.log)
