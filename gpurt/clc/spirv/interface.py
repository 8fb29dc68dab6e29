"""What the translation needs to know of a device, and what a runtime needs to know of the result.

Modules are SPIR-V 1.5, for Vulkan 1.2, and have at most one descriptor. A device must have these enabled:
`bufferDeviceAddress`, `shaderInt8`, `shaderInt16`, `shaderInt64`, `storageBuffer8BitAccess`,
`storageBuffer16BitAccess`, `shaderSubgroupExtendedTypes` and `vulkanMemoryModel`; and it must have the basic,
arithmetic, ballot and shuffle operations of sub-groups.
"""

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from gpurt.backend.image import PLAIN_FEATURES
from gpurt.backend.signature import Signature

ENTRY_POINT = "main"

MOST_ITEMS = 1024
"""In a work-group."""
MOST_ARGUMENT_BYTES = 16384
"""What every device lets a uniform buffer hold."""

LOCAL_SIZE_IDS = (0, 1, 2)
"""The specialization constants, each a `uint32`, for the local size."""
DYNAMIC_LOCAL_ID = 3
"""The one for the bytes of local memory that the arguments take, padding included."""
PRINTF_HEADER = struct.Struct("=II")
"""What the buffer for `printf` starts with; see `Translation`."""

Hidden: TypeAlias = Literal["work_dim", "global_offset", "num_groups", "first_group", "data", "printf"]
"""The values that a launch passes besides the user's. Each is a `uint64`, or three for x, y and z.

`num_groups` counts the whole grid, and `first_group` is where this dispatch of it starts. The last two are
addresses: of `Translation.data`, and of the buffer for `printf`.
"""


@dataclass(frozen=True, kw_only=True)
class Features:
    """The optional parts of Vulkan that are enabled. The defaults are those of a modest phone."""

    float16: bool = False
    float64: bool = False
    int64_atomics: bool = False
    """In buffers and in local memory."""
    explicit_layout: bool = False
    """`VK_KHR_workgroup_memory_explicit_layout`, with 8-bit and 16-bit access."""
    sub_group_size: int = 32
    """Every pipeline must run with this size."""
    push_constant_bytes: int = 128
    preserves_denormals: frozenset[int] = frozenset()
    """The widths in bits that may be given `DenormPreserve`, whatever the other widths have."""
    preserves_specials: frozenset[int] = frozenset()
    """The same for `SignedZeroInfNanPreserve`."""
    rounds_to_even: frozenset[int] = frozenset()
    """The same for `RoundingModeRTE`."""
    loads_without_lanes: bool = False
    """A fault of lavapipe's: it loads from an address that all lanes share, even when no lane is active."""
    breaks_reductions: bool = False
    """A fault of NVIDIA's: it may skip a sub-group's reduction of integers, on the wrong predicate."""
    undoes_rounding: bool = False
    """Another: it takes a `float` that goes to `half` and back for the one that it started from."""
    fused: frozenset[int] = frozenset()
    """The widths that have the fused multiply-add of `VK_KHR_shader_fma`."""
    always_fuses: bool = False
    """Whether the driver is known to fuse the plain `Fma` in every width, which Vulkan leaves open."""
    matrix_shape: tuple[int, int, int] = (0, 0, 0)
    """M, N and K of `VK_KHR_cooperative_matrix`, for float16 operands and float32 sums, or zeros.
    It needs `float16`, and pipelines that require full sub-groups."""

    @property
    def names(self) -> frozenset[str]:
        """Those of `DeviceInfo.features` that a translation can use."""
        optional = {"fp16": self.float16, "fp64": self.float64, "int64_atomics": self.int64_atomics}
        optional["cooperative_matrix"] = any(self.matrix_shape)
        always = ("offset_views", "shuffle", "sub_group_shuffle", "sub_groups", *PLAIN_FEATURES)
        return frozenset((*always, *filter(optional.get, optional)))


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One kernel, as a module of its own.

    `offsets` says where each argument lies: the declared ones, then an `int8` descriptor for each image. A
    `global` or `constant` pointer and an image are 64-bit addresses. A `local` pointer is a `uint32`: its
    offset among the bytes of `DYNAMIC_LOCAL_ID`. All else is the value's own bytes.

    The offsets are into the push constants, unless `argument_bytes` is more than zero. They are then into a
    uniform buffer of that size, rounded up to 16, at binding 0 of set 0.
    """

    code: bytes
    push_bytes: int
    """A multiple of four, and possibly zero."""
    hidden: Mapping[Hidden, int]
    """The offsets in the push constants of those that the kernel reads."""
    offsets: tuple[int, ...]
    argument_bytes: int
    local_memory: int
    """The bytes of local memory that it needs besides its arguments'."""
    private_memory: int
    """The bytes of all the private variables that it and its callees declare."""


@dataclass(frozen=True)
class Format:
    """One call of `printf`. An argument is a `struct` format such as "4f", or "s" and then a string."""

    text: str
    arguments: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Translation:
    """A program. `log` has the front end's warnings.

    `data` holds the program's variables and strings. A runtime copies it to the device once, at a multiple of
    `data_alignment`, having added that address to the `uint64` at each offset in `relocations`.

    The buffer for `printf` starts with two `uint32`: the bytes of records so far, which a runtime sets to
    zero, and the room for them. `gpurt.clc.spirv.printed` turns the buffer into text.
    """

    signatures: Mapping[str, Signature]
    entries: Mapping[str, Entry]
    data: bytes
    data_alignment: int
    relocations: tuple[int, ...]
    formats: tuple[Format, ...]
    log: str
