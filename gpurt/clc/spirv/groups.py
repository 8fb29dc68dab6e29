"""Work-items' ids, barriers, and what a sub-group or work-group does together."""

from functools import partial

from gpurt.clc import tree
from gpurt.clc.primitives import GLOBAL_FENCE, IMAGE_FENCE, LOCAL_FENCE
from gpurt.clc.spirv.code import Code, Value, Values
from gpurt.clc.spirv.codes import BuiltIn, Capability, Op, Scope, Semantics
from gpurt.clc.spirv.context import Context
from gpurt.clc.spirv.module import UNSIGNED
from gpurt.clc.spirv.places import Held, Place
from gpurt.clc.types import UINT, ULONG

_SUB_GROUP_IDS = {
    "get_num_sub_groups": BuiltIn.NumSubgroups,
    "get_sub_group_id": BuiltIn.SubgroupId,
    "get_sub_group_local_id": BuiltIn.SubgroupLocalInvocationId,
}
_SIZES = ("get_global_size", "get_local_size", "get_num_groups")
_FORMS = {"reduce": 0, "scan_inclusive": 1, "scan_exclusive": 2}
_OPERATIONS = {
    "add": (Op.GroupNonUniformIAdd, Op.GroupNonUniformIAdd, Op.GroupNonUniformFAdd),
    "min": (Op.GroupNonUniformUMin, Op.GroupNonUniformSMin, Op.GroupNonUniformFMin),
    "max": (Op.GroupNonUniformUMax, Op.GroupNonUniformSMax, Op.GroupNonUniformFMax),
}
_BARRIERS = {"barrier": Scope.Workgroup, "sub_group_barrier": Scope.Subgroup}


def _joined(operation: str, a: Value, b: Value) -> Value:
    return a + b if operation == "add" else a.extreme(operation, b)


class Groups:
    def __init__(self, context: Context, code: Code) -> None:
        self._context, self._code, self._module = context, code, context.module

    def query(self, name: str, axis: Value | None = None) -> Value:
        code, width = self._code, self._module.features.sub_group_size
        if axis is not None:
            result = code.number(ULONG, name in _SIZES)
            if axis.known is not None:
                return self._along(name, axis.known) if axis.known < 3 else result
            for number in range(3):
                result = axis.equals(number).choose(self._along(name, number), result)
            return result
        if name == "get_work_dim":
            return self._context.hidden(code, "work_dim").resized(UINT)
        if name == "get_max_sub_group_size":
            return code.uint(width)
        if name == "get_sub_group_size":
            items = self._context.group_size(code)
            left = (items - self.query("get_sub_group_id") * width).extreme("min", width)
            return (items & width - 1).equals(0).choose(code.uint(width), left)  # The driver can fold this.
        self._module.capabilities.add(Capability.GroupNonUniform)
        return self._context.built_in(code, _SUB_GROUP_IDS[name])

    def _along(self, name: str, axis: int) -> Value:
        context, code = self._context, self._code
        match name:
            case "get_local_id":
                return context.built_in(code, BuiltIn.LocalInvocationId, axis).resized(ULONG)
            case "get_local_size":
                return context.size_along(code, axis).resized(ULONG)
            case "get_num_groups":
                return context.hidden(code, "num_groups", axis)
            case "get_global_offset":
                return context.hidden(code, "global_offset", axis)
            case "get_group_id":
                here = context.built_in(code, BuiltIn.WorkgroupId, axis)
                return context.hidden(code, "first_group", axis) + here.resized(ULONG)
            case "get_global_size":
                return self._along("get_num_groups", axis) * self._along("get_local_size", axis)
        first = self._along("get_group_id", axis) * self._along("get_local_size", axis)
        return first + self._along("get_local_id", axis) + self._along("get_global_offset", axis)

    def fence(self, name: str, flags: int | None) -> None:
        """Flags that are not known stand for all memory."""
        semantics = Semantics(0)
        if flags is None or flags & LOCAL_FENCE:
            semantics |= Semantics.WorkgroupMemory
        if flags is None or flags & (GLOBAL_FENCE | IMAGE_FENCE):
            semantics |= Semantics.UniformMemory
        if semantics:
            semantics |= Semantics.AcquireRelease | Semantics.MakeAvailable | Semantics.MakeVisible
        uint = self._module.uint
        if name in _BARRIERS:
            self._code.do(Op.ControlBarrier, uint(_BARRIERS[name]), uint(_BARRIERS[name]), uint(semantics))
        elif semantics:
            scope = Scope.QueueFamily if Semantics.UniformMemory in semantics else Scope.Workgroup
            self._code.do(Op.MemoryBarrier, uint(scope), uint(semantics))

    def collective(self, node: tree.Primitive, values: Values, source: Value | None = None) -> Values:
        code, scope, value = self._code, self._module.uint(Scope.Subgroup), values[0]
        if node.name == "sub_group_ballot":
            self._module.capabilities.add(Capability.GroupNonUniformBallot)
            return code.unpacked(
                node.type, code.value(Op.GroupNonUniformBallot, node.type, scope, value.differs(0).id).id
            )
        if source is None:
            group, _, rest = node.name.partition("_group_")
            form, _, operation = rest.rpartition("_")
            return [(self._in_sub_group if group == "sub" else self._in_work_group)(form, operation, value)]
        if node.name == "work_group_broadcast":
            item = self._context.built_in(code, BuiltIn.LocalInvocationIndex)
            self._publish(item.equals(source.resized(UINT)), code.uint(0), value)
            result = self._published(code.uint(0), value)
            self.fence("barrier", LOCAL_FENCE)
            return [result]
        self._module.capabilities.add(Capability.GroupNonUniformShuffle)
        lane = source.resized(UINT) & self._module.features.sub_group_size - 1
        return [code.value(Op.GroupNonUniformShuffle, each.type, scope, each.id, lane.id) for each in values]

    def _in_sub_group(self, form: str, operation: str, value: Value) -> Value:
        if form == "reduce" and self._module.features.breaks_reductions:
            return self._by_shuffles(operation, value)
        self._module.capabilities.add(Capability.GroupNonUniformArithmetic)
        scope = self._module.uint(Scope.Subgroup)
        return self._code.value(_OPERATIONS[operation][value.kind], value.type, scope, _FORMS[form], value.id)

    def _by_shuffles(self, operation: str, value: Value) -> Value:
        """A butterfly. In a sub-group that lacks lanes, only the first ends with all of them."""
        code, width = self._code, self._module.features.sub_group_size
        self._module.capabilities.add(Capability.GroupNonUniformShuffle)
        scope, lane = self._module.uint(Scope.Subgroup), self.query("get_sub_group_local_id")
        size = self.query("get_sub_group_size")
        is_full = size.equals(width)
        for step in reversed(range(width.bit_length() - 1)):
            mask = code.uint(1 << step)
            other = code.value(Op.GroupNonUniformShuffleXor, value.type, scope, value.id, mask.id)
            exists = is_full | (lane.combined("^", mask) < size)
            value = exists.choose(_joined(operation, value, other), value)
        first = partial(code.value, Op.GroupNonUniformShuffle, value.type, scope, value.id, code.uint(0).id)
        return code.either(is_full, lambda: [value], lambda: [first()])[0]

    def _in_work_group(self, form: str, operation: str, value: Value) -> Value:
        """Each sub-group publishes its total. A reduction takes in all, a scan the earlier ones."""
        code, own = self._code, self.query("get_sub_group_id")
        total = self._in_sub_group("reduce", operation, value)
        self._publish(self.query("get_sub_group_local_id").equals(0), own, total)
        result = Held.new(code, value.type)
        if form == "reduce":
            first, stop = 1, self.query("get_num_sub_groups")
            result.store([self._published(code.uint(0), value)])
        else:
            first, stop = 0, own
            result.store([self._in_sub_group(form, operation, value)])
        with code.counting(code.uint(first), stop) as index:
            (so_far,), other = result.load(), self._published(index, value)
            result.store([_joined(operation, so_far, other)])
        self.fence("barrier", LOCAL_FENCE)
        return result.load()[0]

    def _slot(self, index: Value) -> Place:
        return self._context.variable(self._code, self._context.scratch).element(index)

    def _publish(self, chosen: Value, index: Value, value: Value) -> None:
        self._code.either(chosen, lambda: self._slot(index).store([value.bits.resized(ULONG)]), lambda: None)
        self.fence("barrier", LOCAL_FENCE)

    def _published(self, index: Value, like: Value) -> Value:
        return self._slot(index).load()[0].resized(UNSIGNED[like.type.size]).viewed(like.scalar)
