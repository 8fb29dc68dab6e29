"""The OpenCL C that a device and the build options select: its macros, declarations and clang's flags."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Self

from gpurt.backend.device import FEATURES
from gpurt.backend.image import CHANNEL_TYPES, ORDERS
from gpurt.backend.signature import SCALARS
from gpurt.backend.source import Source
from gpurt.clc.front.macros import Macro
from gpurt.clc.front.preprocessor import preprocess
from gpurt.clc.target import Target
from gpurt.clc.types import WIDTHS
from gpurt.errors import UnsupportedError

LIBRARY = Path(__file__).with_name("library")

_VERSIONS = {"CL1.0": 100, "CL1.1": 110, "CL1.2": 120, "CL2.0": 200, "CL3.0": 300}
_PLAIN = Target()
_FEATURE_OF_TYPE = {"half": "fp16", "double": "fp64"}

_EXTENSIONS = {
    None: """cl_khr_byte_addressable_store cl_khr_global_int32_base_atomics
        cl_khr_global_int32_extended_atomics cl_khr_local_int32_base_atomics
        cl_khr_local_int32_extended_atomics cl_khr_integer_dot_product
        __opencl_c_integer_dot_product_input_4x8bit __opencl_c_integer_dot_product_input_4x8bit_packed""",
    "3d_image_writes": "cl_khr_3d_image_writes",
    "fp16": "cl_khr_fp16",
    "fp64": "cl_khr_fp64",
    "int64_atomics": "cl_khr_int64_base_atomics cl_khr_int64_extended_atomics",
    "sub_groups": """cl_khr_subgroups cl_khr_subgroup_extended_types cl_khr_subgroup_non_uniform_vote
        cl_khr_subgroup_ballot cl_khr_subgroup_non_uniform_arithmetic""",
    "sub_group_shuffle": """cl_khr_subgroup_shuffle cl_khr_subgroup_shuffle_relative
        cl_khr_subgroup_clustered_reduce cl_khr_subgroup_rotate""",
}
_OPTIONAL_IN_3 = {
    None: """__opencl_c_int64 __opencl_c_generic_address_space __opencl_c_program_scope_global_variables
        __opencl_c_work_group_collective_functions""",
    "3d_image_writes": "__opencl_c_3d_image_writes",
    "fp64": "__opencl_c_fp64",
    "images": "__opencl_c_images",
    "read_write_images": "__opencl_c_read_write_images",
    "sub_groups": "__opencl_c_subgroups",
}
_ORDERED_ATOMICS_IN_3 = """__opencl_c_atomic_order_acq_rel __opencl_c_atomic_order_seq_cst
    __opencl_c_atomic_scope_device __opencl_c_atomic_scope_all_devices"""

# Clang declares these built-ins on every device, so that a call is refused by its name and feature.
_ALWAYS_DECLARED = """cl_khr_subgroups cl_khr_subgroup_extended_types cl_khr_subgroup_shuffle
    cl_khr_subgroup_shuffle_relative cl_khr_subgroup_ballot cl_khr_subgroup_non_uniform_vote
    cl_khr_subgroup_clustered_reduce cl_khr_subgroup_non_uniform_arithmetic cl_khr_subgroup_rotate
    cl_khr_int64_base_atomics cl_khr_int64_extended_atomics __opencl_subgroup_builtins
    __opencl_c_work_group_collective_functions __opencl_c_images cl_khr_3d_image_writes
    __opencl_c_3d_image_writes __opencl_c_read_write_images __opencl_c_atomic_order_seq_cst
    __opencl_c_atomic_order_acq_rel __opencl_c_atomic_scope_device cl_ext_float_atomics""" + "".join(
    f" __opencl_c_ext_fp{bits}_{space}_atomic_{kind}"
    for bits, space, kind in product((16, 32, 64), ("global", "local"), ("load_store", "add", "min_max"))
)

_FLAGS = """-x cl -target spir64 -cl-no-stdinc -nostdinc -Xclang -fdeclare-opencl-builtins -undef -fno-builtin
    -fno-trigraphs -ferror-limit=20 -Wno-error=int-conversion -Wno-error=implicit-int"""


@dataclass(frozen=True)
class Dialect:
    version: int
    features: frozenset[str]
    options: frozenset[str] = frozenset()
    target: Target = _PLAIN

    @classmethod
    def of(cls, source: Source, target: Target = _PLAIN) -> Self:
        standards = [flag.removeprefix("-cl-std=") for flag in source.options if flag.startswith("-cl-std=")]
        standard = standards[-1].upper() if standards else "CL1.2"
        if standard not in _VERSIONS:
            raise UnsupportedError(
                f"-cl-std={standards[-1]} is not supported; use one of {', '.join(_VERSIONS)}",
                feature=standard,
            )
        defined = {name for name, _ in source.defines}
        features = frozenset(name for name in FEATURES if f"GPURT_HAS_{name.upper()}" in defined)
        return cls(_VERSIONS[standard], features, frozenset(source.options), target)

    @property
    def extensions(self) -> list[str]:
        tables = (_EXTENSIONS, _OPTIONAL_IN_3) if self.version >= 300 else (_EXTENSIONS,)
        present = {None, *self.features}
        return [name for table in tables for key in table if key in present for name in table[key].split()]

    @property
    def flags(self) -> list[str]:
        strict = "-Werror" in self.options and "-w" not in self.options
        enabled = ",+".join(["-cl-ext=-all", *self.extensions, *_ALWAYS_DECLARED.split()])
        return [
            *_FLAGS.split(),
            f"-cl-std=CL{self.version / 100:.1f}",
            *("-Xclang", enabled),
            "-Werror" if strict else "-w",
            *self.options & {"-cl-single-precision-constant"},
        ]


def library_text(name: str | Path) -> str:
    """One of our own files, whose encoding need not be guessed."""
    return (LIBRARY / name).read_text(encoding="utf-8")


@cache
def macros_of(dialect: Dialect) -> dict[str, Macro]:
    defines = dict.fromkeys([*dialect.extensions, *dialect.target.extensions], "1")
    if dialect.target.ordered_atomics and dialect.version >= 300:
        defines |= dict.fromkeys(_ORDERED_ATOMICS_IN_3.split(), "1")
    defines["__OPENCL_C_VERSION__"] = str(dialect.version)
    defines["__OPENCL_VERSION__"] = str(max(dialect.version, 120))
    if "images" in dialect.features:
        defines["__IMAGE_SUPPORT__"] = "1"
    for table in (ORDERS, CHANNEL_TYPES):
        defines |= {f"CLK_{name}": hex(code) for name, code, *_ in table.values()}
    if "-cl-fast-relaxed-math" in dialect.options:
        defines["__FAST_RELAXED_MATH__"] = "1"
    vectors = [f"{scalar}{components}" for scalar in SCALARS for components in WIDTHS]
    for name in (*SCALARS, *vectors, "size_t", "ptrdiff_t", "intptr_t", "uintptr_t"):
        defines[f"as_{name}(x)"] = f"__builtin_astype((x), {name})"
    return preprocess(Source(library_text("predefined.h"), defines=tuple(defines.items())), {}).macros


@cache
def prelude_of(dialect: Dialect) -> str:
    """What clang reads before the program."""
    switches = [*dialect.extensions, *_ALWAYS_DECLARED.split()]
    if dialect.version < 200:
        switches.append("__opencl_c_named_address_space_builtins")
    else:
        switches.append("__opencl_c_generic_address_space")
    lines = [f"#ifndef {name}\n#define {name} 1\n#endif" for name in switches]
    for name in sorted(dialect.target.extensions | dialect.target.unlisted):  # Else its pragma is a warning.
        lines += [f"#pragma OPENCL EXTENSION {name} : {word}" for word in ("begin", "end")]
    lines.append(library_text("prelude.h"))
    for scalar in SCALARS:
        if _FEATURE_OF_TYPE.get(scalar) in {None, *dialect.features}:
            lines += [f"typedef {scalar} {scalar}{n} __attribute__((ext_vector_type({n})));" for n in WIDTHS]
    return "\n".join(lines)
