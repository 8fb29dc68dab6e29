"""A kernel's module: the functions that it reaches, and an entry point that fetches its arguments."""

from collections.abc import Sequence
from dataclasses import replace

from gpurt.clc import tree
from gpurt.clc.errors import unsupported
from gpurt.clc.passes import rewrites
from gpurt.clc.passes.functions import FunctionInfo, analyze
from gpurt.clc.spirv import mathematics
from gpurt.clc.spirv.code import Code
from gpurt.clc.spirv.codes import BuiltIn, Decoration, Op, Storage
from gpurt.clc.spirv.context import Context, UniformBlock
from gpurt.clc.spirv.data import Data
from gpurt.clc.spirv.expressions import in_variables
from gpurt.clc.spirv.interface import MOST_ARGUMENT_BYTES, Entry, Features, Format, Translation
from gpurt.clc.spirv.memory import WIDEST_ACCESS
from gpurt.clc.spirv.statements import Function
from gpurt.clc.types import UINT, ULONG, VOID, Type, Vector, rounded_up


def translation(unit: tree.Unit, features: Features, options: tuple[str, ...]) -> Translation:
    unit = rewrites.rewritten(unit, rewrites.flattened, rewrites.halves_as_floats)
    unit = rewrites.rewritten(mathematics.lowered(unit, features, options), in_variables)
    if unit.flushes_denormals:
        features = replace(features, preserves_denormals=features.preserves_denormals - {32})
    infos, data, formats = analyze(unit), Data(unit.constants), list[Format]()
    entries = {}
    for name in unit.signatures:
        reached = infos[name].reached()
        functions = [info.function for info in infos.values() if info in reached]
        context = Context(infos[name], functions, features, data, formats)
        for function in functions:
            Function(context, function, may_contract=unit.may_contract).write()
        entries[name] = _entry(context, infos[name])
    return Translation(
        signatures=unit.signatures,
        entries=entries,
        data=bytes(data.content),
        data_alignment=data.alignment,
        relocations=tuple(sorted(data.relocations)),
        formats=tuple(formats),
        log=unit.log,
    )


def _entry(context: Context, info: FunctionInfo) -> Entry:
    kernel, module = info.function, context.module
    width = module.features.sub_group_size
    if kernel.required_sub_group_size not in (None, width):
        problem = f"'{kernel.name}' asks for sub-groups of {kernel.required_sub_group_size}"
        raise unsupported(f"{problem}, but on this device they have {width}", "sub_groups", kernel.position)
    main = module.new_id()
    offsets, argument_bytes = _call(context, Code(module, main), kernel)

    size = module.declare(Op.SpecConstantComposite, module.type(Vector(UINT, 3)), *context.local_size)
    module.decorate(size, Decoration.BuiltIn, BuiltIn.WorkgroupSize)
    if context.push_bytes:
        words = module.block(UINT, module.uint(context.push_bytes // UINT.size))
        module.variable(Storage.PushConstant, words, context.push_constants.id)
    for region in context.regions.values():
        region.finish()
    shared = sum(region.size for region in context.regions.values() if region.storage is Storage.Workgroup)
    variables = (variable for each in info.reached() for variable in each.variables)
    return Entry(
        code=module.assembled(main),
        push_bytes=context.push_bytes,
        hidden=context.hidden_offsets,
        offsets=offsets,
        argument_bytes=argument_bytes,
        local_memory=shared + context.held_local_bytes,
        private_memory=sum(each.type.size for each in variables if each.space == "private"),
    )


def _call(context: Context, code: Code, kernel: tree.Function) -> tuple[tuple[int, ...], int]:
    """Writes the entry point. Gives the arguments' offsets, and their size if they are not pushed."""
    types = [each.type for each in kernel.parameters]
    passed = [UINT if type in context.local_arguments else type for type in types]
    offsets, end = _laid_out(passed, context.push_bytes)
    block = context.pushed(code, VOID, 0, WIDEST_ACCESS)
    if end <= context.module.features.push_constant_bytes:
        context.push_bytes, end = end, 0
    else:
        offsets, end = _laid_out(passed, 0)
        if end > MOST_ARGUMENT_BYTES:
            problem = f"Vulkan takes {MOST_ARGUMENT_BYTES:,} bytes of arguments, not {end:,}; pass a buffer"
            raise unsupported(problem, "parameters", kernel.position)
        block = replace(block, memories=[UniformBlock(context.module, end)])
    arguments = []
    for type, stored, offset in zip(types, passed, offsets, strict=True):
        place = replace(block, type=stored, address=block.address + offset, alignment=_alignment(stored))
        values = place.load()
        if type in context.local_arguments:
            region = context.region(context.aliases.given, "local")
            values = [values[0].resized(ULONG) + (region.start + region.size)]
        arguments.append(code.packed(type, values))
    code.call(context.function_ids[kernel.name], VOID, *arguments)
    code.finish()
    return offsets, end


def _alignment(type: Type) -> int:
    return min(type.alignment, WIDEST_ACCESS)


def _laid_out(types: Sequence[Type], end: int) -> tuple[tuple[int, ...], int]:
    offsets = []
    for type in types:
        offsets.append(rounded_up(end, _alignment(type)))
        end = offsets[-1] + type.size
    return tuple(offsets), rounded_up(end, UINT.size)
