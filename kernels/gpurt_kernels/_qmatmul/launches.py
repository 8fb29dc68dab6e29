"""The kernel and the grid of each variant of qmatmul."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from gpurt import Buffer, Grid, Kernel, Local
from gpurt_kernels._launching import build, ceil_div, has_aligned_rows, strided_grid, type_code
from gpurt_kernels._prefetching import prefetched
from gpurt_kernels._qmatmul.problem import Problem
from gpurt_kernels._qmatmul.prompts import in_slabs, in_tiles
from gpurt_kernels._qmatmul.variants import BAND, RUN_COLUMNS, WARP, Way, local_bytes
from gpurt_kernels._weights.device import STRIP, decoder, kernel_arguments
from gpurt_kernels._weights.formats import BLOCK, FORMATS

_INTEGERS = {"TOKENS": 8, "FEW": 4, "SLOTS": 256}
_TASKS_A_CORE = 4
"""A driver's threads wake at different times, and the first should find more to do."""

_MOST_BANDS = 8
_LEAST_SLICES = {"mma": 2, "lanes": 4}
"""With fewer, it is better that the groups run in waves, each of four warps or more."""
_WARPS_IN_WAVES = 4
_MOST_GROUPS, _MOST_CPU_GROUPS = 65_535, 1024
"""Along each axis; the kernel strides over the rest. PoCL compiles again for a grid of 65,536."""

_ACTIVATIONS_SOURCE = Path(__file__).with_name("activations.cl")
_QUANTIZED_BLOCK_BYTES = 2 * BLOCK + 4
_X_IS_ALIGNED, _X_IS_INT8, _OUT_CODE_SHIFT = 4, 8, 4
_CALL = np.dtype(
    [(name, "i4") for name in ("n", "k", "shift", "m", "flags", "group", "share", "ahead")]
    + [("alpha", "f4"), ("beta", "f4")]
)


def _launch(problem: Problem, kernel: Kernel, grid: Grid, *local: Local, share: int = 0) -> None:
    """Passes `PRODUCT_PARAMETERS` of product.h. A kernel with a `share` of rows quantizes x itself."""
    x, weights, out = problem.x, problem.weights, problem.out
    if problem.int8 and not share:
        x, flags = _quantized(problem), _X_IS_INT8 | _X_IS_ALIGNED | type_code(problem.kernel_dtype)
    else:
        aligned = x.alignment >= 16 if problem.m == 1 else has_aligned_rows(x)
        flags = _X_IS_ALIGNED * aligned | type_code(x.dtype)
    flags |= type_code(out.dtype) << _OUT_CODE_SHIFT
    codes, scales, *sizes = kernel_arguments(weights)
    ahead = prefetched(codes.nbytes, ceil_div(weights.shape[1], BLOCK))
    numbers = *sizes, problem.m, flags, weights.group_size, share, ahead, problem.alpha, problem.beta
    kernel.launch(grid, codes, scales, np.array(numbers, _CALL), x, problem.epilogue.bias, out, *local)


def _quantized(problem: Problem) -> Buffer:
    x, runtime, k = problem.x, problem.x.runtime, problem.weights.shape[1]
    blocks = problem.m * ceil_div(k, BLOCK)
    quantized = runtime.empty(blocks * _QUANTIZED_BLOCK_BYTES, np.uint8)
    build(runtime, _ACTIVATIONS_SOURCE, {"GROUP": WARP}).kernel("quantize_activations").launch(
        strided_grid(runtime, ceil_div(blocks, WARP), WARP),
        *(problem.m, k, problem.weights.group_size, type_code(x.dtype), x, quantized),
    )
    return quantized


def _kernel(
    problem: Problem, source: str, defines: Mapping[str, int], options: tuple[str, ...] = ()
) -> Kernel:
    path = Path(__file__).with_name(f"{source}.cl")
    macros = {decoder(problem.weights): 1, **defines, **problem.epilogue.defines}
    return build(problem.weights.runtime, path, macros, options).kernel(f"qmatmul_{source}")


def _portable(problem: Problem, way: Way) -> None:
    groups = ceil_div(problem.m * problem.weights.shape[0], way.work_group_size)
    grid = strided_grid(problem.weights.runtime, groups, way.work_group_size)
    _launch(problem, _kernel(problem, "portable", way.parameters), grid)


def _vectors(problem: Problem, way: Way) -> None:
    if problem.int8:
        _integers(problem)
        return
    tiles = ceil_div(problem.weights.shape[0], STRIP * way.parameters["STRIPS"])
    grid = strided_grid(problem.weights.runtime, tiles * ceil_div(problem.m, way.parameters["TOKENS"]), 1)
    _launch(problem, _kernel(problem, "vectors", way.parameters), grid)


def _integers(problem: Problem) -> None:
    runtime, strips = problem.weights.runtime, ceil_div(problem.weights.shape[0], STRIP)
    tokens = max(min(problem.m, _INTEGERS["TOKENS"]), 1)
    batches = ceil_div(problem.m, tokens)
    wanted = ceil_div(strips * batches, _TASKS_A_CORE * runtime.device.compute_units)
    share = max(min(wanted, _INTEGERS["SLOTS"] // tokens), 1)
    grid = strided_grid(runtime, ceil_div(strips, share) * batches, 1)
    _launch(problem, _kernel(problem, "integers", _INTEGERS), grid, share=share * STRIP)


def _slices(problem: Problem, way: Way) -> None:
    device, setting = problem.weights.runtime.device, way.parameters
    defines = {name: setting[name] for name in ("TOKENS", "AHEAD", "STAGED")}
    if device.kind != "cpu" or way.family == "mma":
        defines |= {"INT8": problem.int8, "X_CODE": type_code(problem.kernel_dtype)}
    # Left alone, NVIDIA's compiler takes so many registers that too few loads are under way.
    registers = setting["REGISTERS"] * (3 if FORMATS[problem.weights.format].bits == 4 else 4) // 24 * 8
    options = (f"-cl-nv-maxrregcount={registers}",) if "ptx" in device.features else ()
    kernel = _kernel(problem, way.family, defines, options)
    # PoCL compiles again for each size of group.
    bands, slices = (1, 2) if device.kind == "cpu" else _group_shape(problem, way, kernel)
    groups = ceil_div(problem.weights.shape[0], bands * BAND), ceil_div(problem.m, setting["TOKENS"])
    most = _MOST_CPU_GROUPS if device.kind == "cpu" else _MOST_GROUPS
    grid = Grid(num_groups=[min(max(count, 1), most) for count in groups], local_size=(bands * WARP, slices))
    _launch(problem, kernel, grid, Local(local_bytes(way.family, setting, bands, slices)))


def _group_shape(problem: Problem, way: Way, kernel: Kernel) -> tuple[int, int]:
    """Bands and slices that let all groups run at once, if any do."""
    device, (n, k), setting = problem.weights.runtime.device, problem.weights.shape, way.parameters
    # The kernel's largest group shows how many warps one compute unit can hold.
    warps = max(kernel.max_work_group_size // WARP, 1)

    def groups_a_unit(bands: int) -> int:
        groups = ceil_div(n, bands * BAND) * ceil_div(problem.m, setting["TOKENS"])
        return max(ceil_div(groups, device.compute_units), 1)

    def fits(bands: int, slices: int) -> bool:
        widest, tallest, _ = device.max_work_item_sizes
        room = device.local_memory - kernel.local_memory
        sized = bands * slices <= warps and bands * WARP <= widest and slices <= tallest
        busy = (bands - 1) * BAND < n and (slices - 1) * RUN_COLUMNS < k
        return sized and busy and local_bytes(way.family, setting, bands, slices) <= room

    bands = setting["BANDS"] or (min(groups_a_unit(1), _MOST_BANDS) if setting["STAGED"] else 1)
    while bands > 1 and not fits(bands, 1):
        bands -= 1
    at_once = warps // (bands * groups_a_unit(bands))
    slices = setting["SLICES"] or (
        at_once if at_once >= _LEAST_SLICES[way.family] else ceil_div(_WARPS_IN_WAVES, bands)
    )
    while slices > 1 and not fits(bands, slices):
        slices -= 1
    return bands, slices


LAUNCHERS: dict[str, Callable[[Problem, Way], None]] = {
    "panels": in_tiles,
    "tensor": in_tiles,
    "slabs": in_slabs,
    "mma": _slices,
    "lanes": _slices,
    "vectors": _vectors,
    "portable": _portable,
}
