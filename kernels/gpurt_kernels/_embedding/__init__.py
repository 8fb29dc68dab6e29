"""Rows of a table, by their ids."""

from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from gpurt import ArgumentError, Buffer, operation
from gpurt_kernels._accuracy import exact, flops_per_element
from gpurt_kernels._embedding import cases, definition
from gpurt_kernels._indices import narrowed
from gpurt_kernels._launching import LONGEST_AXIS, are_aligned, build, ceil_div, strided_grid
from gpurt_kernels._operands import INDICES, LAYER_FLOATS, as_dtype, result_buffer
from gpurt_kernels._weights.device import DeviceWeights, check_weights, decoder, kernel_arguments
from gpurt_kernels._weights.host import QuantizedWeights
from gpurt_kernels._weights.reading import read_tensor

_SOURCE = Path(__file__).with_name("embedding.cl")
_GROUP = 64


@operation(
    definition.rows,
    cases.CASES,
    bound=exact,
    flops=flops_per_element(0),
    traffic=definition.traffic,
    large_cases=cases.LARGE_CASES,
    dtypes={"table": LAYER_FLOATS, "ids": INDICES, "out": LAYER_FLOATS},
    readers={"table": read_tensor},
)
def embedding(
    table: Buffer | DeviceWeights, ids: Buffer, dtype: DTypeLike | None = None, *, out: Buffer | None = None
) -> Buffer:
    """The rows `ids` of a plain or quantized table; an id that is no row gives zeros.

    The result has the type of `out`, else `dtype`, else a plain table's, else float32.
    """
    runtime = ids.runtime
    arguments: tuple[object, ...]
    if isinstance(table, DeviceWeights | QuantizedWeights):
        check_weights("table", table)
        macro, arguments, inputs = decoder(table), kernel_arguments(table), {"ids": ids}
    else:
        _check_plain(table)
        macro, inputs = "WEIGHTS_PLAIN", {"ids": ids, "table": table}
        arguments = (table, *table.shape)
    shape = (*ids.shape, table.shape[1])
    wanted = None if dtype is None else as_dtype(dtype, LAYER_FLOATS)
    if out is not None and wanted is not None and out.dtype != wanted:
        raise ArgumentError(f"out holds {out.dtype}; convert it to {wanted}")
    own = table.dtype if isinstance(table, Buffer) else np.float32
    out = result_buffer(out, shape, wanted or own, in_place=False, **inputs)
    group = min(_GROUP, runtime.device.max_work_group_size)
    floats = {"out": out} | ({"table": table} if isinstance(table, Buffer) else {})
    types = {name: each.dtype for name, each in floats.items()}
    build(runtime, _SOURCE, {macro: 1, "GROUP": group}, (), **types).kernel("embedding").launch(
        strided_grid(runtime, ceil_div(ids.size * ceil_div(shape[-1], 8), group), group),
        *(*arguments, ids.size, narrowed(ids), are_aligned(*floats.values(), steps=shape[-1:]), out),
    )
    return out


def _check_plain(table: Buffer) -> None:
    if not isinstance(table, Buffer):
        raise ArgumentError(f"table is a {type(table).__name__}; pass rt.upload(array)")
    if table.dtype.name not in map(str, LAYER_FLOATS):
        raise ArgumentError(f"table holds {table.dtype}; convert it to float32, float16 or bfloat16")
    if table.ndim != 2 or max(table.shape) > LONGEST_AXIS:
        raise ArgumentError(f"table is {table.shape}; it must be a matrix, each axis up to {LONGEST_AXIS}")
