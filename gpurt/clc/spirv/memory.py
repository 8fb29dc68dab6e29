"""The memories that a pointer may lead into, each read and written as runs of unsigned integers.

Every pointer is 64 bits. A global one is a device address, and `regions` has the others.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from gpurt.clc.spirv.code import Code, Value, Values
from gpurt.clc.spirv.codes import MemoryAccess, Op, Scope, Storage
from gpurt.clc.spirv.module import WIDEST_VECTOR, Module
from gpurt.clc.types import Scalar, Type, Vector

WIDEST_ACCESS = 16
SCOPES = {Storage.Workgroup: Scope.Workgroup, Storage.PhysicalStorageBuffer: Scope.QueueFamily}
"""Of the memories that work-items share."""


def operands(
    module: Module, storage: Storage, op: Literal[Op.Load, Op.Store], volatile: bool, alignment: int = 0
) -> tuple[int, ...]:
    """The memory operands by which barriers order an access, and others see a volatile one."""
    if storage not in SCOPES:
        return ()
    mask, extra = MemoryAccess.NonPrivatePointer, []
    if storage is Storage.PhysicalStorageBuffer:
        if not (volatile or module.fences_global):  # A driver may merge and move only private accesses.
            return MemoryAccess.Aligned, alignment
        mask, extra = mask | MemoryAccess.Aligned, [alignment]
    if volatile:
        shown = MemoryAccess.MakePointerVisible if op is Op.Load else MemoryAccess.MakePointerAvailable
        mask, extra = mask | MemoryAccess.Volatile | shown, [*extra, module.uint(SCOPES[storage])]
    return (mask, *extra)


@dataclass(frozen=True)
class Run:
    """`count` words in a row. The `alignment` is at least a word's."""

    word: Scalar
    count: int
    alignment: int
    volatile: bool


class Memory(ABC):
    storage: Storage

    @abstractmethod
    def pointer(self, address: Value, type: Type) -> int:
        """SPIR-V's own pointer to an aligned word, or to a vector of them."""

    def _pieces(self, address: Value, run: Run) -> Iterator[tuple[Type, int, int]]:
        """The widest accesses that the alignment allows: each one's type, pointer and first word."""
        size, first = run.word.size, 0
        while first < run.count:
            most = min(run.count - first, WIDEST_VECTOR, min(run.alignment, WIDEST_ACCESS) // size)
            count = 1 << most.bit_length() - 1
            type = Vector(run.word, count) if count > 1 else run.word
            yield type, self.pointer(address + first * size, type), first
            first += count

    def load(self, address: Value, run: Run) -> Values:
        code, words = address.code, []
        for type, pointer, _ in self._pieces(address, run):
            how = operands(code.module, self.storage, Op.Load, run.volatile, type.size)
            words += code.unpacked(type, code.value(Op.Load, type, pointer, *how).id)
        return words

    def store(self, address: Value, run: Run, words: Values) -> None:
        code = address.code
        for type, pointer, first in self._pieces(address, run):
            value = code.packed(type, words[first : first + type.size // run.word.size])
            how = operands(code.module, self.storage, Op.Store, run.volatile, type.size)
            code.do(Op.Store, pointer, value, *how)


class GlobalMemory(Memory):
    storage = Storage.PhysicalStorageBuffer

    def pointer(self, address: Value, type: Type) -> int:
        module = address.code.module
        return address.code.result(
            Op.ConvertUToPtr, module.pointer(self.storage, module.type(type)), address.id
        )


class GlobalMemoryByLane(GlobalMemory):
    """For a driver that `loads_without_lanes`: it can't tell that a zero made from the lane's id is one."""

    def __init__(self, lane: Callable[[Code], Value]) -> None:
        self._lane = lane

    def load(self, address: Value, run: Run) -> Values:
        lane = self._lane(address.code)
        return super().load(address + (lane * (lane + 1) & 1).resized(address.scalar), run)
