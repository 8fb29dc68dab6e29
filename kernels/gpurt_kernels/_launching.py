"""How the library's kernels are built and launched."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast
from weakref import WeakValueDictionary

import numpy as np

from gpurt import Buffer, DeviceInfo, Grid, Kernel, Program, Runtime, element_type

LONGEST_AXIS = 2**31 - 2**10
"""Kernels count rows and columns in `int`, up to the end of the last tile."""

_INCLUDE = Path(__file__).with_name("_include")

_MOST_CPU_ITEMS = 32_768
"""PoCL compiles a kernel again for its first grid of 65,536; under this cap, a new shape never does."""

_MOST_GROUPS = 1 << 22
_GPU_GROUP = 128

_CPU_SHARE = 2048
"""Vectors of eight that are worth waking another thread for."""

_programs: WeakValueDictionary[tuple[object, ...], Program] = WeakValueDictionary()
"""Spares each plan the runtime's look at the files. A program keeps its runtime, and so that id, alive."""


def build(
    runtime: Runtime,
    source: Path,
    defines: Mapping[str, int | str] | None = None,
    options: tuple[str, ...] = (),
    /,
    **types: np.dtype[Any],
) -> Program:
    """A source that may include "library.h". `x=float16` defines X_TYPE as `half` and X_CODE as FLOAT16."""
    key = (id(runtime), source, options, *(defines or {}).items(), *types.items())
    program = _programs.get(key)
    if program is None:
        macros = dict(defines or {})
        for name, dtype in types.items():
            macros[f"{name.upper()}_TYPE"] = str(element_type(dtype).c_name)
            macros[f"{name.upper()}_CODE"] = type_code(dtype)
        program = _programs[key] = runtime.build(
            source, defines=macros, include_dirs=[_INCLUDE], options=options
        )
    return program


def type_code(dtype: np.dtype[Any]) -> int:
    """How a kernel is told a type: FLOAT32 and its kin in "library.h"."""
    return cast(int, element_type(dtype).code)


def strided_grid(runtime: Runtime, groups: int, local_size: int) -> Grid:
    """Up to `groups` groups in x, for a kernel that strides over its work.

    There is always one: PoCL finishes compiling a kernel only when it first runs.
    """
    most = _MOST_CPU_ITEMS // local_size if runtime.device.kind == "cpu" else _MOST_GROUPS
    return Grid(num_groups=min(max(groups, 1), most), local_size=local_size)


def is_serial(device: DeviceInfo) -> bool:
    """Whether groups of one work-item suit the device. A model runs in lock step, as a GPU does."""
    return device.kind == "cpu" and not device.simulated


def launch_tasks(kernel: Kernel, tasks: int, *arguments: object, vectors: int = 1, rounds: int = 1) -> None:
    """For a kernel that shares out independent tasks with FOR_EACH_TASK of "vectors.h".

    It passes `tasks` and each group's share of them before the arguments. A task moves about `vectors`, and a
    GPU's work-item takes up to `rounds` tasks.
    """
    device = kernel.runtime.device
    if is_serial(device):
        group, share = 1, ceil_div(_CPU_SHARE, max(vectors, 1))
    else:
        group = min(_GPU_GROUP, kernel.max_work_group_size, device.max_work_item_sizes[0])
        share = group * rounds
    grid = strided_grid(kernel.runtime, ceil_div(tasks, share), group)
    share = ceil_div(tasks, grid.global_size[0]) * group
    kernel.launch(grid, tasks, share, *arguments)


def launch_groups(kernel: Kernel, groups: int, local_size: int, *arguments: object) -> None:
    """For a kernel with no loop over its work, whose first parameter is the number of a launch's first group.

    A GPU's compiler would keep such a loop's invariants in registers, and far fewer groups would run at once.
    """
    first = 0
    while first < max(groups, 1):
        grid = strided_grid(kernel.runtime, groups - first, local_size)
        kernel.launch(grid, first, *arguments)
        first += grid.global_size[0] // local_size


def group_size(device: DeviceInfo, most: int) -> int:
    """The largest power of two up to `most` that the device allows."""
    return 1 << min(most, device.max_work_group_size, device.max_work_item_sizes[0]).bit_length() - 1


def power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def are_aligned(*buffers: Buffer, steps: tuple[int, ...] = ()) -> bool:
    """Whether the buffers start on 16-byte boundaries, and each of `steps`, in elements, keeps to them."""
    components = 16 // min(buffer.dtype.itemsize for buffer in buffers)
    return all(buffer.alignment >= 16 for buffer in buffers) and not any(step % components for step in steps)


def has_aligned_rows(buffer: Buffer, components: int | None = None) -> bool:
    """Whether every row is a whole number of aligned vectors: of that many components, or of 16 bytes."""
    nbytes = components * buffer.dtype.itemsize if components else 16
    return buffer.alignment >= nbytes and buffer.shape[-1] * buffer.dtype.itemsize % nbytes == 0


def ceil_div(total: int, each: int) -> int:
    return -(-total // each)
