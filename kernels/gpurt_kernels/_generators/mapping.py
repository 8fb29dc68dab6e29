"""Launches a formula for each element."""

from pathlib import Path

from gpurt import Buffer, element_type
from gpurt_kernels._generators.elements import DType, encoding, scalar_of
from gpurt_kernels._generators.formula import (
    Formula,
    Operands,
    buffers_of,
    operand_arguments,
    operand_defines,
)
from gpurt_kernels._generators.layouts import Indexing, Layout, broadcast_shape, outermost_first, strides_in
from gpurt_kernels._launching import build, ceil_div, group_size, is_serial, launch_groups, strided_grid
from gpurt_kernels._operands import checked_result

_SERIAL, _GROUPS = (Path(__file__).with_name(f"map_{name}.cl") for name in ("serial", "groups"))

_GROUP = 256

_CPU_SHARE = 16_384
"""Places that are worth waking another thread for."""


def mapped(formula: Formula, operands: Operands, dtype: DType, out: Buffer | None) -> Buffer:
    """The formula of the broadcast operands, in `out` or else a new buffer of `dtype`."""
    buffers = buffers_of(operands)
    shapes = [each.shape for each in buffers.values() or [out] if each]
    out = checked_result(out, broadcast_shape(shapes), dtype, buffers, in_place=True)
    runtime, shape = out.runtime, out.shape
    order = outermost_first(range(out.ndim), strides_in(out, shape))
    *inputs, target = layouts = [Layout.of(each, shape, order) for each in (*buffers.values(), out)]
    indexing = Indexing.covering(out.size, layouts)
    defines = {
        **operand_defines(formula, operands),
        **encoding(formula.result, out.dtype),
        **indexing.defines,
    }
    size, arguments = out.size, (*operand_arguments(operands, inputs, indexing), *indexing.arguments(target))

    if is_serial(runtime.device):
        grid = strided_grid(runtime, ceil_div(size, _CPU_SHARE), 1)
        share = 8 * ceil_div(size, 8 * grid.global_size[0])
        if formula.in_vectors and scalar_of(out.dtype) == "float":
            defines["OUT_FLOAT"] = str(element_type(out.dtype).c_name)
        build(runtime, _SERIAL, defines).kernel("map_serial").launch(grid, size, share, *arguments)
        return out

    # The widest operand moves 16 bytes at a time.
    run = 8 if max(each.memory.dtype.itemsize for each in layouts) <= 2 else 4
    group = group_size(runtime.device, _GROUP)
    program = build(runtime, _GROUPS, {**defines, "GROUP": group, "RUN": run})
    if group >= run and all(each.has_aligned_runs(run) for each in layouts):
        whole = ceil_div(size // run, group)
        launch_groups(program.kernel("map_runs"), whole + (size % run > 0), group, whole, size, *arguments)
    else:
        launch_groups(program.kernel("map_spaced"), ceil_div(size, 8 * group), group, size, *arguments)
    return out
