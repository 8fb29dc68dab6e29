"""Compiles calls of the front end's primitive built-ins, a family at a time."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpurt.clc import tree
from gpurt.clc.passes import formats, printing
from gpurt.clc.primitives import PRIMITIVES, Family
from gpurt_reference.batch import Active, Site
from gpurt_reference.checks import uses
from gpurt_reference.checks.definedness import componentwise
from gpurt_reference.compile import ordered
from gpurt_reference.compile.places import pointer_type
from gpurt_reference.compile.scope import Scope
from gpurt_reference.execute import block_io, collectives, copies, matrices, products, tiles
from gpurt_reference.execute.atomics import Operation, atomic
from gpurt_reference.execute.mathematics import FUNCTIONS
from gpurt_reference.frame import Code, Frame
from gpurt_reference.memory import launches, pointers
from gpurt_reference.memory.regions import Access
from gpurt_reference.values import (
    Address,
    Undefined,
    Value,
    as_number,
    collapsed,
    each,
    form,
    plain,
    spoiled,
    zero,
)

_IDS = {"get_global_id": "global", "get_local_id": "local", "get_group_id": "group"}

_SIZES: dict[str, Callable[[Active, int], int]] = {
    "get_global_size": lambda a, axis: a.batch.ndrange.num_groups[axis] * a.batch.ndrange.local_size[axis],
    "get_local_size": lambda a, axis: a.batch.ndrange.local_size[axis],
    "get_num_groups": lambda a, axis: a.batch.ndrange.num_groups[axis],
    "get_global_offset": lambda a, axis: a.batch.ndrange.offset[axis],
}

_QUERIES: dict[str, Callable[[Active, int, int], Value]] = {
    "get_work_dim": lambda active, width, size: active.batch.ndrange.rank,
    "get_max_sub_group_size": lambda active, width, size: width,
    "get_num_sub_groups": lambda active, width, size: -(-size // width),
    "get_sub_group_id": lambda active, width, size: collapsed(active.local_ids // width),
    "get_sub_group_local_id": lambda active, width, size: collapsed(active.local_ids % width),
    "get_sub_group_size": lambda active, width, size: collapsed(
        np.minimum(size - active.local_ids // width * width, width)
    ),
}
"""Each is given the width of a sub-group and the size of a work-group."""

_PIPELINE: dict[str, Callable[..., None]] = {
    "tile_expect": tiles.expect,
    "tile_load": tiles.load,
    "tile_await": tiles.await_round,
    "tile_store": tiles.store,
    "tile_finish": tiles.finish_stores,
    "tile_publish": tiles.publish,
    "product_start": products.start,
    "product_start_held": products.start,
    "product_wait": products.wait,
    "product_take": products.take,
    "launch_await": launches.await_earlier,
}

_MATRIX: dict[str, Callable[..., Value]] = {
    "matrix_fill": matrices.Call.fill,
    "matrix_load_a": matrices.Call.load,
    "matrix_load_b": matrices.Call.load,
    "matrix_load_sums": matrices.Call.load,
    "matrix_multiply_add": matrices.Call.multiply_add,
    "matrix_add": matrices.Call.add,
    "matrix_store": matrices.Call.store,
}


def _along(active: Active, name: str, axis: int) -> Value:
    if not 0 <= axis < 3:
        return np.uint64(name in _SIZES and name != "get_global_offset")
    if name in _IDS:
        return active.share(active.batch.coordinates(_IDS[name], axis))
    return np.uint64(_SIZES[name](active, axis))


def _work_item(scope: Scope, node: tree.Primitive) -> Code:
    name, cast = node.name, form(node.type)[0].type
    if name in _QUERIES:
        query = _QUERIES[name]

        def ask(frame: Frame) -> Value:
            ndrange = frame.active.batch.ndrange
            return cast(query(frame.active, ndrange.sub_group_size, ndrange.group_size))

        return ask
    argument = scope.value(node.arguments[0])

    def along(active: Active, axis: Value) -> Value:
        if axis.ndim == 0:
            return _along(active, name, int(axis))
        choices = [_along(active, name, number) for number in range(4)]
        return np.choose(np.minimum(axis, 3).astype(np.int64), choices)

    return lambda frame: componentwise(lambda axis: along(frame.active, axis), argument(frame))


def _numeric(scope: Scope, node: tree.Primitive) -> Code:
    function, arguments = FUNCTIONS[node.name], [scope.value(argument) for argument in node.arguments]
    function = scope.flushing(function, node.type)
    return lambda frame: componentwise(function, *[argument(frame) for argument in arguments])


def _memory(scope: Scope, node: tree.Primitive) -> Code:
    loads = node.name == "vload"
    kind = node.type if loads else node.arguments[0].type
    dtype, rows = form(kind)
    site = scope.site(node)
    access = Access(kind, dtype.itemsize * (rows or 1), dtype.itemsize, site, "read" if loads else "write")
    pointer = scope.value(node.arguments[-1])
    if loads:
        return lambda frame: pointers.load(frame.active, pointer(frame), access)
    vector = scope.value(node.arguments[0])
    return lambda frame: pointers.store(frame.active, pointer(frame), access, vector(frame))


def _generic(scope: Scope, node: tree.Primitive) -> Code:
    pointer, space = scope.value(node.arguments[0]), pointer_type(node).space
    return lambda frame: componentwise(partial(pointers.within, frame.active.batch, space), pointer(frame))


def compile_atomic(scope: Scope, node: tree.Primitive, *, wanted: bool = True) -> Code:
    if scope.module.ordered:
        return ordered.compile_call(_defined, scope, node, wanted=wanted)
    pointer, *operands = [scope.value(argument) for argument in node.arguments]
    access = Access(node.type, node.type.size, node.type.size, scope.site(node), "atomic")
    update = partial(atomic, Operation(node.name, wanted, scope.swaps.retried.get(node)))
    return lambda frame: pointers.in_each_region(
        update, frame.active, pointer(frame), access, *[code(frame) for code in operands]
    )


def _team(node: tree.Primitive) -> collectives.Team:
    return "sub-group" if node.name.startswith("sub_group") else "work-group"


def _defined(active: Active, site: Site, value: Value, what: str) -> Value:
    return uses.settled(active, site, value, f"passes {{}} to this {what}")


def _fence(scope: Scope, node: tree.Primitive) -> Code:
    flags, site, team = scope.value(node.arguments[0]), scope.site(node), _team(node)
    if node.name == "mem_fence" or not scope.module.checked:
        return flags  # Lock step needs no fence, and one alone orders nothing between work-items.

    def barrier(frame: Frame) -> None:
        given = _defined(frame.active, site, flags(frame), "barrier")
        collectives.require_all(frame.active, team, site, "barrier")
        collectives.barrier(frame.active, team, given)

    return barrier


def _collective(scope: Scope, node: tree.Primitive) -> Code:
    value, *source = [scope.value(argument) for argument in node.arguments]
    site, team, checked = scope.site(node), _team(node), scope.module.checked
    style, _, operation = node.name.partition("_group_")[2].rpartition("_")

    def collect(frame: Frame) -> Value:
        active = frame.active
        if checked and collectives.require_all(active, team, site, "collective call"):
            return spoiled(plain(value(frame)), active.ids)
        if source:
            return collectives.shuffle(active, team, site, value(frame), source[0](frame), checked=checked)
        return collectives.fold(active, team, style, operation, value(frame))

    return collect


def _non_uniform(scope: Scope, node: tree.Primitive) -> Code:
    if node.name == "sub_group_ballot":
        holds = scope.truth(node.arguments[0])
        return lambda frame: collectives.ballot(frame.active, holds(frame))
    value, source = [scope.value(argument) for argument in node.arguments]
    site, checked = scope.site(node), scope.module.checked
    return lambda frame: collectives.shuffle(
        frame.active, "sub-group", site, value(frame), source(frame), checked=checked
    )


def _block(scope: Scope, node: tree.Primitive) -> Code:
    place, alignment = [scope.value(argument) for argument in node.arguments]
    site, checked = scope.site(node), scope.module.checked

    def start(frame: Frame) -> Value:
        given = _defined(frame.active, site, place(frame), "block read or write")
        return block_io.start(frame.active, site, given, int(alignment(frame)), checked=checked)

    return start


def _item_copies(scope: Scope, node: tree.Primitive) -> Code:
    if node.name == "item_copy_commit":
        return lambda frame: copies.commit(frame.active)
    first, site = scope.value(node.arguments[0]), scope.site(node)
    if node.name == "item_copy_wait":
        return lambda frame: copies.wait_own(frame.active, _defined(frame.active, site, first(frame), "wait"))
    source, kind = scope.value(node.arguments[1]), pointer_type(node.arguments[1]).target
    access = Access(kind, kind.size, kind.alignment, site, "read")
    return lambda frame: copies.start_own(frame.active, access, first(frame), source(frame))


def _asynchronous(scope: Scope, node: tree.Primitive) -> Code:
    if node.name.startswith("item_copy"):
        return _item_copies(scope, node)
    arguments, site = [scope.value(argument) for argument in node.arguments], scope.site(node)
    kind, checked = pointer_type(node.arguments[1]).target, scope.module.checked
    access = Access(kind, kind.size, kind.alignment, site, "read")

    def copy(frame: Frame) -> Value:
        values = [_defined(frame.active, site, argument(frame), "copy") for argument in arguments]
        if checked:
            collectives.require_all(frame.active, "work-group", site, "copy")
            for value in values:
                collectives.require_same(frame.active, site, as_number(value), "copy")
        return copies.start(frame.active, access, values)

    def wait(frame: Frame) -> None:
        active = frame.active
        count, events = [_defined(active, site, argument(frame), "wait") for argument in arguments]
        if checked:
            collectives.require_all(active, "work-group", site, "wait")
            copies.require_one_wait(active, site, count)
            for index in range(int(np.max(count))):
                place = pointers.advanced(events, np.maximum(np.minimum(count - 1, index), 0), access.size)
                if not copies.wait_for_event(active, site, pointers.load(active, place, access)):
                    break

    return copy if node.name == "async_copy" else wait


def _pipeline(scope: Scope, node: tree.Primitive) -> Code:
    """Each argument arrives as an int64 for each work-item, but for an operand that is held in registers."""
    function, site = _PIPELINE[node.name], scope.site(node)
    arguments = [scope.value(argument) for argument in node.arguments]
    operands = [arguments.pop()] if node.name == "product_start_held" else []

    def call(frame: Frame) -> None:
        active = frame.active
        values = [as_number(_defined(active, site, argument(frame), "call")) for argument in arguments]
        numbers = [each(np.int64(value), active.count) for value in values]
        function(active, site, *numbers, *(operand(frame) for operand in operands))

    return call


def _matrix(scope: Scope, node: tree.Primitive) -> Code:
    function, site, checked = _MATRIX[node.name], scope.site(node), scope.module.checked
    arguments = [scope.value(argument) for argument in node.arguments]
    types = tuple(part.type for part in (node, *node.arguments))

    def call(frame: Frame) -> Value:
        values = [argument(frame) for argument in arguments]
        if matrices.are_all_here(frame.active, site, checked=checked):
            return function(matrices.Call(frame.active, site, types, checked), *values)
        return spoiled(zero(node.type), frame.active.ids)

    return call


def _print(scope: Scope, node: tree.Primitive) -> Code:
    pieces, site = formats.parse(node, "utf-8"), scope.site(node)
    arguments = [
        formats.text_of(argument, "utf-8") if isinstance(argument, tree.String) else scope.value(argument)
        for argument in node.arguments[1:]
    ]

    def column(frame: Frame, argument: Code | str) -> list[Value]:
        if isinstance(argument, str):
            return [argument] * frame.active.count
        if type(value := argument(frame)) is Undefined:
            uses.lost(frame.active, site, value, None)
            value = value.value
        if type(value) is Address:
            value = pointers.identity(frame.active.batch, value)
        return list(each(value, frame.active.count).T.tolist())

    def printf(frame: Frame) -> Value:
        columns = [column(frame, argument) for argument in arguments]
        for item, *values in zip(frame.active.ids.tolist(), *columns, strict=True):
            frame.active.batch.printed.append((item, printing.render(pieces, values)))
        return np.int32(0)

    return printf


_COMPILERS: dict[Family, Callable[[Scope, tree.Primitive], Code]] = {
    Family.WORK_ITEM: _work_item,
    Family.FLOAT: _numeric,
    Family.INTEGER: _numeric,
    Family.MEMORY: _memory,
    Family.GENERIC: _generic,
    Family.ATOMIC: compile_atomic,
    Family.ORDERED: compile_atomic,
    Family.FENCE: _fence,
    Family.COLLECTIVE: _collective,
    Family.NON_UNIFORM: _non_uniform,
    Family.BLOCK: _block,
    Family.ASYNC: _asynchronous,
    Family.PIPELINE: _pipeline,
    Family.MATRIX: _matrix,
    Family.PRINT: _print,
}


def compile_primitive(scope: Scope, node: tree.Primitive) -> Code:
    return _COMPILERS[PRIMITIVES[node.name]](scope, node)
