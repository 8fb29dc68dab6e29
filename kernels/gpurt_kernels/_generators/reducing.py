"""Launches a reduction: it cuts the terms into parts, and reduces those until one is left."""

import math
from dataclasses import dataclass
from pathlib import Path

from gpurt import Buffer, Program
from gpurt_kernels._generators.cuts import Cut, Problem, group_cut, serial_cut
from gpurt_kernels._generators.elements import DType, bits_of, component, dtype_of, encoding
from gpurt_kernels._generators.formula import (
    Formula,
    Operands,
    buffers_of,
    operand_arguments,
    operand_defines,
)
from gpurt_kernels._generators.layouts import Indexing, Layout, broadcast_shape
from gpurt_kernels._launching import build, ceil_div, group_size, is_serial, launch_groups, strided_grid
from gpurt_kernels._operands import as_axes, as_flag, checked_result

_SERIAL, _GROUPS = (Path(__file__).with_name(f"reduce_{name}.cl") for name in ("serial", "groups"))

_GROUP = 256
_BYTES_IN_FLIGHT = 64
"""Of each operand, for a GPU's work-item."""

_LEAST_RAGGED_ROW = 512
"""From this length on, loading the middle of a row in runs repays a turn for its ends."""

_BLOCK, _LEAST_BLOCK = 256, 8
"""The vectors of totals that a CPU keeps in its first cache. A GPU would reserve them for all its lanes."""

_CPU_SHARE = 32_768
"""Terms that are worth waking another thread for."""


@dataclass(frozen=True)
class Reducer:
    """`combine` takes two of its own result, and must not care about their order or grouping."""

    map: Formula
    combine: Formula
    identity: float
    is_mean: bool = False


def reduced(
    reducer: Reducer,
    operands: Operands,
    axis: object,
    keepdims: object,
    dtype: DType,
    out: Buffer | None,
    *,
    serial: bool | None = None,
) -> Buffer:
    """The reduction of the broadcast operands, in `out` or else a new buffer of `dtype`.

    `serial` chooses the kernel for CPUs or the one for GPUs, in place of the device's own.
    """
    buffers = buffers_of(operands)
    shape = broadcast_shape([each.shape for each in buffers.values()])
    axes, keeps = as_axes(axis, len(shape)), as_flag("keepdims", keepdims)
    remaining = [each for each in range(len(shape)) if keeps or each not in axes]
    out_shape = tuple(1 if each in axes else shape[each] for each in remaining)
    out = checked_result(out, out_shape, dtype, buffers)
    runtime = out.runtime

    lead = max(buffers.values(), key=lambda each: each.size)
    problem = Problem.of(lead, shape, axes, by_rows=reducer.map.takes_index)
    layouts = [Layout.of(each, shape, problem.order) for each in buffers.values()]
    last = Layout.of(out, out_shape, [remaining.index(each) for each in problem.kept])
    indexing = Indexing.covering(math.prod(shape), [*layouts, last])
    total = dtype_of(component(reducer.combine.result))
    defines = {
        **operand_defines(reducer.map, operands),
        **reducer.combine.defines("COMBINE"),
        **encoding(reducer.combine.result, out.dtype),
        **indexing.defines,
        "RESULT_BITS": bits_of(total),
        "IS_MEAN": reducer.is_mean,
    }
    launcher: _Serial | _Groups
    if is_serial(runtime.device) if serial is None else serial:
        block = _BLOCK if is_serial(runtime.device) else _LEAST_BLOCK
        launcher = _Serial(build(runtime, _SERIAL, {**defines, "BLOCK": block}), block)
    else:
        group = group_size(runtime.device, _GROUP)
        runs = 1 if is_serial(runtime.device) else min(_BYTES_IN_FLIGHT // (8 * lead.dtype.itemsize), 4)
        defines |= {"GROUP": group, "RUN": 8, "RUNS": runs}
        launcher = _Groups(build(runtime, _GROUPS, defines), group)
    count = problem.terms if reducer.is_mean else 1
    given = (*operand_arguments(operands, layouts, indexing), reducer.identity, count)

    source: tuple[object, ...] = (None, indexing.arguments(last)[1])
    while (cut := launcher.cut(problem, layouts)).partials > 1:
        partials = runtime.empty((problem.matrices, cut.partials, problem.columns), total)
        target = Layout.of(partials, partials.shape, (0, 1, 2))
        launcher.launch(problem, cut, layouts, target, *given, *source, False, *indexing.arguments(target))
        problem, layouts = Problem.of(partials, partials.shape, (1,)), []
        source = indexing.arguments(Layout.of(partials, partials.shape, problem.order))
    launcher.launch(problem, cut, layouts, last, *given, *source, True, *indexing.arguments(last))
    return out


@dataclass(frozen=True)
class _Serial:
    program: Program
    block: int

    def cut(self, problem: Problem, layouts: list[Layout]) -> Cut:
        return serial_cut(problem, self.block)

    def launch(
        self, problem: Problem, cut: Cut, layouts: list[Layout], target: Layout, *arguments: object
    ) -> None:
        tasks, places = problem.matrices * cut.parts * cut.across, problem.matrices * problem.size
        grid = strided_grid(self.program.runtime, min(ceil_div(max(places, tasks), _CPU_SHARE), tasks), 1)
        sharing = (ceil_div(tasks, grid.global_size[0]), places)
        self.program.kernel("reduce_serial").launch(grid, *_arguments(problem, cut), *sharing, *arguments)


@dataclass(frozen=True)
class _Groups:
    """`layouts` are the operands', or none for partials."""

    program: Program
    group: int

    def cut(self, problem: Problem, layouts: list[Layout]) -> Cut:
        units = self.program.runtime.device.compute_units
        return group_cut(problem, self.group, units, is_spaced=self._is_spaced(problem, layouts))

    def launch(
        self, problem: Problem, cut: Cut, layouts: list[Layout], target: Layout, *arguments: object
    ) -> None:
        is_spaced, tasks = self._is_spaced(problem, layouts), problem.matrices * cut.parts * cut.across
        in_runs = not is_spaced and all(each.has_aligned_runs(8) for each in layouts)
        stores_runs = not is_spaced and target.has_aligned_runs(8)
        launch_groups(
            self.program.kernel("reduce_groups"),
            *(ceil_div(tasks * cut.team, self.group), self.group),
            *(
                *_arguments(problem, cut),
                cut.team.bit_length() - 1,
                is_spaced,
                in_runs,
                stores_runs,
                *arguments,
            ),
        )

    def _is_spaced(self, problem: Problem, layouts: list[Layout]) -> bool:
        """This changes the order of the terms, so it must not depend on an address."""
        if problem.by_rows:  # A row's two ragged ends take two members.
            is_ragged = problem.terms % 8 > 0 and (problem.terms < _LEAST_RAGGED_ROW or self.group == 1)
        else:
            is_ragged = problem.columns * problem.fold % 8 > 0 or (
                problem.size % 8 > 0 and problem.matrices > 1
            )
        return is_ragged or not layouts or not all(each.has_runs(8) for each in layouts)


def _arguments(problem: Problem, cut: Cut) -> tuple[int, ...]:
    """For CUT."""
    tasks = problem.matrices * cut.parts * cut.across
    return tasks, problem.size, cut.width, cut.span, cut.parts, cut.across, problem.by_rows
