"""What the functions of one kernel's module share: its memories, and the values that a launch passes."""

from collections.abc import Sequence
from typing import cast

from gpurt.clc import tree
from gpurt.clc.passes.aliases import Aliases, AliasSet
from gpurt.clc.passes.functions import FunctionInfo
from gpurt.clc.spirv.code import Code, Value, Values
from gpurt.clc.spirv.codes import BuiltIn, Capability, Decoration, Op, Storage
from gpurt.clc.spirv.data import Data
from gpurt.clc.spirv.interface import LOCAL_SIZE_IDS, MOST_ITEMS, Features, Format, Hidden
from gpurt.clc.spirv.memory import WIDEST_ACCESS, GlobalMemory, GlobalMemoryByLane, Memory, Run
from gpurt.clc.spirv.module import Module
from gpurt.clc.spirv.numbers import regrouped
from gpurt.clc.spirv.places import Addressed, Held, Place
from gpurt.clc.spirv.regions import AliasedBlocks, Region, WordArray
from gpurt.clc.types import UINT, ULONG, Array, Pointer, Type, Vector

_ON_THREE_AXES = ("global_offset", "num_groups", "first_group")


class PushConstants(Memory):
    """An array of `uint`, since narrower ones need a feature of their own."""

    storage = Storage.PushConstant

    def __init__(self, module: Module) -> None:
        self.id = module.new_id()

    def pointer(self, address: Value, type: Type) -> int:
        code = address.code
        return code.chain(self.storage, type, self.id, code.module.uint(0), (address >> 2).id)

    def load(self, address: Value, run: Run) -> Values:
        start, size = address.resized(UINT), run.word.size
        if size >= UINT.size:
            return regrouped(super().load(start, Run(UINT, run.count * size // 4, 4, False)), run.word)
        offsets = [start + number * size for number in range(run.count)]
        words = [start.code.value(Op.Load, UINT, self.pointer(offset, UINT)) for offset in offsets]
        return [(word >> (at & 3) * 8).resized(run.word) for word, at in zip(words, offsets, strict=True)]


class UniformBlock(PushConstants):
    """An array of `uint4`, the only kind whose elements may lie side by side there."""

    storage = Storage.Uniform

    def __init__(self, module: Module, nbytes: int) -> None:
        super().__init__(module)
        quads = module.block(Vector(UINT, 4), module.uint(-(-nbytes // WIDEST_ACCESS)))
        module.variable(self.storage, quads, self.id)
        module.decorate(self.id, Decoration.DescriptorSet, 0)
        module.decorate(self.id, Decoration.Binding, 0)

    def pointer(self, address: Value, type: Type) -> int:
        code, indices = address.code, (address >> 4, address >> 2 & 3)
        return code.chain(self.storage, type, self.id, code.module.uint(0), *(each.id for each in indices))


class Context:
    """`data` and `formats` belong to the whole program. `functions` are those that the kernel reaches."""

    def __init__(
        self,
        kernel: FunctionInfo,
        functions: Sequence[tree.Function],
        features: Features,
        data: Data,
        formats: list[Format],
    ) -> None:
        fences_global = kernel.fences_global or bool(kernel.function.images)
        self.module = module = Module(features, fences_global=fences_global, unknown_zero=self._zero)
        self.data, self.formats = data, formats
        self.function_ids = {function.name: module.new_id() for function in functions}
        self.results = {function.name: function.result for function in functions}
        self.push_constants = PushConstants(module)
        self._global = GlobalMemoryByLane(self._lane) if features.loads_without_lanes else GlobalMemory()
        self.push_bytes = 0
        self.hidden_offsets: dict[Hidden, int] = {}
        self.regions: dict[tuple[AliasSet, str], Region] = {}
        self.held_local_bytes = 0
        sizes = kernel.function.required_local_size or (1, 1, 1)
        self.local_size = [module.specialized(*pair) for pair in zip(LOCAL_SIZE_IDS, sizes, strict=True)]

        totals = Array(ULONG, MOST_ITEMS // features.sub_group_size)
        self.scratch = tree.Variable(
            "sub_group_totals", totals, "local", kernel.function.position, ULONG.size
        )
        collects = any(name.startswith("work_group") for name in kernel.primitives)
        shared = [*kernel.locals, *[self.scratch] * collects]
        self.aliases = Aliases(kernel.function, functions, shared if features.explicit_layout else ())
        types = [each.type for each in kernel.function.parameters]
        self.local_arguments = [each for each in types if isinstance(each, Pointer) and each.space == "local"]

    def region(self, targets: AliasSet, space: str) -> Region:
        aliased = space == "local" and self.module.features.explicit_layout
        targets = self.aliases.given if aliased else targets
        if (targets, space) not in self.regions:
            variables = [each for each in targets.variables if each.space == space]
            following = self.local_arguments if space == "local" and targets is self.aliases.given else []
            dynamic = max((max(each.target.alignment, WIDEST_ACCESS) for each in following), default=0)
            kind = AliasedBlocks if aliased else WordArray
            self.regions[targets, space] = kind(self.module, space, variables, dynamic)
        return self.regions[targets, space]

    def memories(self, pointer: tree.Expression) -> list[Memory]:
        """Those that a pointer may lead into."""
        space, targets = cast(Pointer, pointer.type).space, self.aliases.targets(pointer)
        if space in ("local", "private"):
            return [self.region(targets, space)]
        spaces = {variable.space for variable in targets.variables}
        if targets is self.aliases.given and self.local_arguments:
            spaces.add("local")
        regions: list[Memory] = [self.region(targets, each) for each in sorted(spaces)]
        return [*regions, self._global] if targets.outside or not regions else regions

    def at(self, address: Value, type: Type, alignment: int) -> Addressed:
        """A place in global memory."""
        return Addressed(address.code, type, False, [self._global], address, alignment)

    def pushed(self, code: Code, type: Type, offset: int, alignment: int) -> Addressed:
        return Addressed(code, type, False, [self.push_constants], code.number(ULONG, offset), alignment)

    def variable(self, code: Code, variable: tree.Variable) -> Place:
        """The place of a private or local variable. One that a function holds is new at each call of this."""
        module, type = self.module, variable.type
        if variable in self.aliases.addressed:
            region = self.region(self.aliases.holding(variable), variable.space)
            address = code.number(ULONG, region.start + region.offsets[variable])
            return Addressed(code, type, variable.volatile, [region], address, variable.alignment)
        if variable.space == "local":
            id = module.once(variable, lambda: self._local(variable))
            return Held(code, type, variable.volatile, Storage.Workgroup, id)
        place = Held.new(code, type)
        module.name(place.pointer, variable.name)
        return place

    def _local(self, variable: tree.Variable) -> int:
        self.held_local_bytes += variable.type.size
        id = self.module.variable(Storage.Workgroup, self.module.type(variable.type))
        self.module.name(id, variable.name)
        return id

    def hidden(self, code: Code, name: Hidden, axis: int = 0) -> Value:
        if name not in self.hidden_offsets:
            self.hidden_offsets[name] = self.push_bytes
            self.push_bytes += ULONG.size * (3 if name in _ON_THREE_AXES else 1)
        return self.pushed(code, ULONG, self.hidden_offsets[name] + axis * ULONG.size, ULONG.size).load()[0]

    def built_in(self, code: Code, which: BuiltIn, axis: int | None = None) -> Value:
        type = UINT if axis is None else Vector(UINT, 3)

        def declare() -> int:
            id = self.module.variable(Storage.Input, self.module.type(type))
            self.module.decorate(id, Decoration.BuiltIn, which)
            return id

        place = Held(code, type, False, Storage.Input, self.module.once((BuiltIn, which), declare))
        return (place if axis is None else place.element(code.uint(axis))).load()[0]

    def _zero(self, code: Code) -> int:
        return (self.hidden(code, "work_dim") >> 32).id

    def _lane(self, code: Code) -> Value:
        self.module.capabilities.add(Capability.GroupNonUniform)
        return self.built_in(code, BuiltIn.SubgroupLocalInvocationId)

    def size_along(self, code: Code, axis: int) -> Value:
        return Value(code, self.local_size[axis], UINT)

    def group_size(self, code: Code) -> Value:
        return self.size_along(code, 0) * self.size_along(code, 1) * self.size_along(code, 2)
