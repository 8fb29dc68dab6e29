"""Local and private variables whose address is taken.

Vulkan gives them no address. So a pointer to one has the number of a region in its high half, and an offset
in bytes in its low half.
"""

from collections.abc import Iterable

from gpurt.clc import tree
from gpurt.clc.spirv.code import Code, Value, Values
from gpurt.clc.spirv.codes import Capability, Decoration, Op, Scope, Storage
from gpurt.clc.spirv.interface import DYNAMIC_LOCAL_ID
from gpurt.clc.spirv.memory import WIDEST_ACCESS, Memory, Run, operands
from gpurt.clc.spirv.module import UNSIGNED, Module
from gpurt.clc.spirv.numbers import regrouped
from gpurt.clc.types import UINT, VOID, Scalar, Type, Vector, rounded_up

TAGS = {"local": 0x41, "private": 0x42}
"""The top byte of a pointer. That of a device address is all zeros or all ones."""

_NARROW_ACCESS = {
    1: Capability.WorkgroupMemoryExplicitLayout8BitAccessKHR,
    2: Capability.WorkgroupMemoryExplicitLayout16BitAccessKHR,
}


class Region(Memory):
    """Variables that lie side by side. If `local` arguments follow, `dynamic` is their alignment."""

    def __init__(self, module: Module, space: str, variables: Iterable[tree.Variable], dynamic: int) -> None:
        self.storage = Storage.Workgroup if space == "local" else Storage.Private
        self._module, self._dynamic = module, dynamic
        self._id = module.new_id()
        self.start = TAGS[space] << 56 | self._id << 32
        self.offsets: dict[tree.Variable, int] = {}
        self.size = 0
        for variable in variables:
            # Programs cast arrays to vectors without asking for the alignment.
            roomy = min(WIDEST_ACCESS, 1 << max(variable.type.size.bit_length() - 1, 0))
            self.offsets[variable] = rounded_up(self.size, max(variable.alignment, roomy))
            self.size = self.offsets[variable] + variable.type.size
        self.size = rounded_up(self.size, dynamic or 1)

    def strided(self, address: Value, chunks: Value) -> tuple[int, int]:
        """A pointer to an element of an array, and so many chunks of 16 bytes as a number of elements."""
        return self.pointer(address, Vector(UINT, 4)), chunks.id

    def finish(self) -> None:
        """Declares what had to wait until every access was known."""

    def _index(self, address: Value, type: Type) -> Value:
        return address.resized(UINT) >> type.size.bit_length() - 1

    def _length(self, element: Type) -> int:
        """The id of the number of elements that cover it."""
        module, size = self._module, element.size
        if not self._dynamic:
            return module.uint(rounded_up(max(self.size, 1), size) // size)
        uint, given = module.type(UINT), module.specialized(DYNAMIC_LOCAL_ID, WIDEST_ACCESS)
        total = module.shared(Op.SpecConstantOp, uint, Op.IAdd, given, module.uint(self.size + size - 1))
        return module.shared(Op.SpecConstantOp, uint, Op.UDiv, total, module.uint(size))


class AliasedBlocks(Region):
    """All of local memory under an explicit layout: an array of each type, and all at the same place."""

    def pointer(self, address: Value, type: Type) -> int:
        block = self._module.once((self, type), lambda: self._block(type))
        return address.code.chain(
            self.storage, type, block, self._module.uint(0), self._index(address, type).id
        )

    def _block(self, type: Type) -> int:
        module, layout = self._module, Capability.WorkgroupMemoryExplicitLayoutKHR
        word = type.element if isinstance(type, Vector) else type
        module.capabilities |= {layout, _NARROW_ACCESS.get(word.size, layout)}
        variable = module.variable(self.storage, module.block(type, self._length(type)))
        module.decorate(variable, Decoration.Aliased)
        return variable


class WordArray(Region):
    """One array, of the narrowest word that is stored, so that work-items never write parts of one element.

    That is known only at the end, so each access calls a small function, which is written then. Atomics fix
    the element's type, and narrower stores beside them become atomic too.
    """

    def __init__(self, module: Module, space: str, variables: Iterable[tree.Variable], dynamic: int) -> None:
        super().__init__(module, space, variables, dynamic)
        self.atomic_words: set[Type] = set()
        self._accessors: dict[tuple[Op, Scalar, bool], int] = {}
        self._element_pointer, self._element_shift = module.new_id(), module.new_id()
        self._is_strided = False

    def pointer(self, address: Value, type: Type) -> int:
        self.atomic_words.add(type)
        return address.code.chain(self.storage, type, self._id, self._index(address, type).id)

    def strided(self, address: Value, chunks: Value) -> tuple[int, int]:
        code, self._is_strided = address.code, True
        shift = Value(code, self._element_shift, UINT)
        index = address.resized(UINT) >> shift
        pointer = code.result(Op.AccessChain, self._element_pointer, self._id, index.id)
        return pointer, (chunks * WIDEST_ACCESS >> shift).id

    def _call(self, op: Op, address: Value, run: Run, number: int, *stored: int) -> Values:
        if (key := (op, run.word, run.volatile)) not in self._accessors:
            self._accessors[key] = self._module.new_id()
        offset = address + number * run.word.size
        return address.code.call(self._accessors[key], VOID if stored else run.word, offset.id, *stored)

    def load(self, address: Value, run: Run) -> Values:
        offset = address.resized(UINT)
        return [self._call(Op.Load, offset, run, number)[0] for number in range(run.count)]

    def store(self, address: Value, run: Run, words: Values) -> None:
        offset = address.resized(UINT)
        for number, word in enumerate(words):
            self._call(Op.Store, offset, run, number, word.id)

    def finish(self) -> None:
        module = self._module
        stored = [word.size for op, word, _ in self._accessors if op is Op.Store]
        element = UNSIGNED[min([word.size for word in self.atomic_words] or stored, default=UINT.size)]
        array = module.declare(Op.TypeArray, None, module.type(element), self._length(element))
        module.variable(self.storage, array, self._id)
        if self._is_strided:
            module.declare(Op.TypePointer, None, self.storage, module.type(element), id=self._element_pointer)
            module.declare(
                Op.Constant, module.type(UINT), element.size.bit_length() - 1, id=self._element_shift
            )
        for (op, word, volatile), id in self._accessors.items():
            code = Code(module, id, word, [UINT]) if op is Op.Load else Code(module, id, VOID, [UINT, word])
            self._write_accessor(code, word, element, volatile)
            code.finish()

    def _write_accessor(self, code: Code, word: Scalar, element: Scalar, volatile: bool) -> None:
        """It takes an offset, and then the word if it stores one."""
        offset, *stored = (Value(code, *each) for each in zip(code.parameters, (UINT, word), strict=False))
        first, count = self._index(offset, element), max(word.size // element.size, 1)
        pointers = [code.chain(self.storage, element, self._id, (first + n).id) for n in range(count)]
        shift = ((offset & element.size - 1) * 8).resized(element) if word.size < element.size else None
        how = operands(self._module, self.storage, Op.Store if stored else Op.Load, volatile)
        if not stored:
            parts = [code.value(Op.Load, element, pointer, *how) for pointer in pointers]
            code.give([(parts[0] >> shift).resized(word)] if shift else regrouped(parts, word))
        elif shift:
            self._store_part(pointers[0], stored[0], shift)
        else:
            for pointer, part in zip(pointers, regrouped(stored, element), strict=True):
                code.do(Op.Store, pointer, part.id, *how)

    def _store_part(self, pointer: int, part: Value, shift: Value) -> None:
        relaxed = (self._module.uint(Scope.Workgroup), self._module.uint(0))
        others = ~(shift.like((1 << 8 * part.type.size) - 1) << shift)
        part.code.value(Op.AtomicAnd, shift.type, pointer, *relaxed, others.id)
        part.code.value(Op.AtomicOr, shift.type, pointer, *relaxed, (part.resized(shift.scalar) << shift).id)
