"""A module's sections, and the types, constants and variables that its functions share."""

import struct
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from gpurt.clc.conversions import is_float
from gpurt.clc.primitives import MATRIX_TYPES
from gpurt.clc.spirv.codes import Capability, Decoration, MatrixUse, Mode, Op, Scope, Storage
from gpurt.clc.spirv.interface import ENTRY_POINT, Features
from gpurt.clc.types import FLOAT, HALF, UINT, ULONG, Array, Pointer, Record, Scalar, Type, Vector
from gpurt.errors import UnsupportedError

TRUTH = Scalar("truth")
"""SPIR-V's Boolean, which has no size. C's `bool` is a byte."""
UNSIGNED = {1: Scalar("uchar"), 2: Scalar("ushort"), 4: UINT, 8: ULONG}
WIDEST_VECTOR = 4

_MAGIC, _VERSION = 0x07230203, 0x00010500
_MODELS = (5348, 3)
"""PhysicalStorageBuffer64 and Vulkan."""
_COMPUTE = 5
_LONGEST_TEXT = 4096
_MOST_MEMBERS = 16_383
_FLOATS = {2: Capability.Float16, 8: Capability.Float64}
_ALWAYS = (
    Capability.Shader,
    Capability.Int8,
    Capability.Int16,
    Capability.Int64,
    Capability.StorageBuffer8BitAccess,
    Capability.StorageBuffer16BitAccess,
    Capability.VulkanMemoryModel,
    Capability.PhysicalStorageBufferAddresses,
)
_EXTENSIONS = {
    Capability.WorkgroupMemoryExplicitLayoutKHR: "SPV_KHR_workgroup_memory_explicit_layout",
    Capability.CooperativeMatrixKHR: "SPV_KHR_cooperative_matrix",
    Capability.FMAKHR: "SPV_KHR_fma",
}


def instruction(op: Op, *operands: int) -> list[int]:
    return [len(operands) + 1 << 16 | op, *operands]


def literal(bits: int, size: int) -> tuple[int, ...]:
    """A number of `size` bytes as operands."""
    bits %= 1 << 8 * size
    return (bits & 0xFFFFFFFF, bits >> 32) if size == 8 else (bits,)


def as_words(union: Record) -> Array:
    """A union that is held whole, as a value or in a variable whose members are never named."""
    size = min(union.alignment, UINT.size)
    return Array(UNSIGNED[size], union.size // size)


def _text(text: str) -> tuple[int, ...]:
    data = text[:_LONGEST_TEXT].encode(errors="replace")
    count = len(data) // 4 + 1
    return struct.unpack(f"<{count}I", data.ljust(4 * count, b"\0"))


class Module:
    """All integer types are unsigned: it is the instructions that know of signs.

    `fences_global` says whether its kernel may order work-items' accesses to global memory. `unknown_zero`
    writes a `ulong` into a function's code that is zero, though no driver can tell, and gives its id.
    """

    def __init__(
        self, features: Features, *, fences_global: bool, unknown_zero: Callable[[Any], int]
    ) -> None:
        self.features, self.fences_global, self.unknown_zero = features, fences_global, unknown_zero
        self.capabilities = set(_ALWAYS)
        self.functions: list[int] = []
        self._bound = 1
        self._known: dict[Hashable, int] = {}
        self._strings: list[int] = []
        self._names: list[int] = []
        self._decorations: list[int] = []
        self._declarations: list[int] = []
        self._variables: list[int] = []
        self._float_bits: set[int] = set()
        self.glsl = self.new_id()

    def new_id(self) -> int:
        self._bound += 1
        return self._bound - 1

    def once(self, key: Hashable, make: Callable[[], int]) -> int:
        if key not in self._known:
            self._known[key] = make()
        return self._known[key]

    def name(self, id: int, name: str) -> None:
        self._names += instruction(Op.Name, id, *_text(name))

    def string(self, text: str) -> int:
        if (Op.String, text) not in self._known:
            self._known[Op.String, text] = id = self.new_id()
            self._strings += instruction(Op.String, id, *_text(text))
        return self._known[Op.String, text]

    def decorate(self, id: int, decoration: Decoration, *operands: int) -> None:
        self._decorations += instruction(Op.Decorate, id, decoration, *operands)

    def declare(self, op: Op, type: int | None, *operands: int, id: int | None = None) -> int:
        """A new type, or a new constant of a `type`. Functions may have used its `id` already."""
        id = id or self.new_id()
        self._declarations += instruction(op, *(() if type is None else (type,)), id, *operands)
        return id

    def shared(self, op: Op, type: int | None, *operands: int) -> int:
        return self.once((op, type, operands), lambda: self.declare(op, type, *operands))

    def type(self, type: Type) -> int:
        return self._known.get(type) or self.once(type, lambda: self._type(type))

    def _type(self, type: Type) -> int:
        match type:
            case Scalar() if type == TRUTH:
                return self.shared(Op.TypeBool, None)
            case Scalar() if is_float(type) and (type != HALF or self.features.float16):
                self._float_bits.add(8 * type.size)
                self.capabilities.add(_FLOATS.get(type.size, Capability.Shader))
                return self.shared(Op.TypeFloat, None, 8 * type.size)
            case Scalar() | Pointer():
                return self.shared(Op.TypeInt, None, 8 * type.size, 0)
            case Vector(element, count) if count <= WIDEST_VECTOR:
                return self.shared(Op.TypeVector, None, self.type(element), count)
            case Vector(element, count) | Array(element, count):
                return self.shared(Op.TypeArray, None, self.type(element), self.uint(max(count, 1)))
            case Record(name=name) if name in MATRIX_TYPES:
                return self._matrix(MATRIX_TYPES.index(name))
            case Record(union=True):
                return self.type(as_words(type))
            case Record(fields=fields) if len(fields) > _MOST_MEMBERS:
                raise UnsupportedError(f"{type}: SPIR-V allows {_MOST_MEMBERS:,} members", feature="struct")
            case Record(fields=fields):  # By shape: each parse of a library's file makes its records anew.
                return self.shared(Op.TypeStruct, None, *(self.type(field.type) for field in fields))
        return self.shared(Op.TypeVoid, None)

    def _matrix(self, role: int) -> int:
        m, n, k = self.features.matrix_shape
        if not m:
            raise UnsupportedError("this target has no cooperative matrices", feature="cooperative_matrix")
        element, *numbers = (
            (HALF, m, k, MatrixUse.MatrixAKHR),
            (HALF, k, n, MatrixUse.MatrixBKHR),
            (FLOAT, m, n, MatrixUse.MatrixAccumulatorKHR),
        )[role]
        self.capabilities.add(Capability.CooperativeMatrixKHR)
        constants = map(self.uint, (Scope.Subgroup, *numbers))
        return self.shared(Op.TypeCooperativeMatrixKHR, None, self.type(element), *constants)

    def pointer(self, storage: Storage, target: int) -> int:
        return self.shared(Op.TypePointer, None, storage, target)

    def block(self, element: Type, length: int) -> int:
        """A struct of one array with an explicit layout. The length is a constant's id."""
        array = self.declare(Op.TypeArray, None, self.type(element), length)
        self.decorate(array, Decoration.ArrayStride, element.size)
        block = self.declare(Op.TypeStruct, None, array)
        self.decorate(block, Decoration.Block)
        self._decorations += instruction(Op.MemberDecorate, block, 0, Decoration.Offset, 0)
        return block

    def constant(self, type: Scalar, value: int | float) -> int:
        if is_float(type):
            value = int.from_bytes(np.array(value, type.dtype).tobytes(), "little")
        return self.shared(Op.Constant, self.type(type), *literal(int(value), type.size))

    def uint(self, value: int) -> int:
        return self.shared(Op.Constant, self.type(UINT), value)

    def null(self, type: Type) -> int:
        return self.shared(Op.ConstantNull, self.type(type))

    def specialized(self, number: int, default: int) -> int:
        """A `uint` specialization constant."""
        if (Op.SpecConstant, number) not in self._known:
            self._known[Op.SpecConstant, number] = id = self.declare(
                Op.SpecConstant, self.type(UINT), default
            )
            self.decorate(id, Decoration.SpecId, number)
        return self._known[Op.SpecConstant, number]

    def variable(self, storage: Storage, type: int, id: int | None = None) -> int:
        """Functions may use an `id` before its type is known."""
        id, pointer = id or self.new_id(), self.pointer(storage, type)
        self._declarations += instruction(Op.Variable, pointer, id, storage)
        self._variables.append(id)
        return id

    def assembled(self, main: int) -> bytes:
        controls = {
            Mode.DenormPreserve: self.features.preserves_denormals,
            Mode.SignedZeroInfNanPreserve: self.features.preserves_specials,
            Mode.RoundingModeRTE: self.features.rounds_to_even,
        }
        modes = [(mode, bits) for mode, able in controls.items() for bits in sorted(able & self._float_bits)]
        capabilities = sorted(self.capabilities | {Capability[mode.name] for mode, _ in modes})
        sections = [
            [_MAGIC, _VERSION, 0, self._bound, 0],
            *(instruction(Op.Capability, each) for each in capabilities),
            *(
                instruction(Op.Extension, *_text(name))
                for each, name in _EXTENSIONS.items()
                if each in capabilities
            ),
            instruction(Op.ExtInstImport, self.glsl, *_text("GLSL.std.450")),
            instruction(Op.MemoryModel, *_MODELS),
            instruction(Op.EntryPoint, _COMPUTE, main, *_text(ENTRY_POINT), *self._variables),
            *(instruction(Op.ExecutionMode, main, *mode) for mode in modes),
            self._strings,
            self._names,
            self._decorations,
            self._declarations,
            self.functions,
        ]
        return b"".join(struct.pack(f"={len(words)}I", *words) for words in sections)
