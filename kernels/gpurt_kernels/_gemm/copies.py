"""Copies of the operands that a kernel can't read where they lie."""

from dataclasses import replace

import numpy as np

from gpurt_kernels._gemm.problem import Operand
from gpurt_kernels._gemm.programs import FOLDER
from gpurt_kernels._launching import build, ceil_div, strided_grid

_GROUP = 128


def readable(operand: Operand, *, in_chunks: bool) -> Operand:
    """With `in_chunks`, every row must be whole, aligned chunks of eight values."""

    def is_readable(each: Operand) -> bool:
        return each.has_pitch and (not in_chunks or each.is_in_vectors(8))

    if not is_readable(operand):
        operand = replace(operand, buffer=operand.buffer.contiguous())
    return operand if is_readable(operand) else padded(operand)


def turned(operand: Operand) -> Operand:
    """A copy whose other axis is the contiguous one."""
    transposed = operand.buffer.permute((*range(operand.buffer.ndim - 2), -1, -2))
    return replace(operand, buffer=transposed.contiguous(), along_k=not operand.along_k)


def padded(operand: Operand, *, turn: bool = False) -> Operand:
    """A copy of a contiguous 16-bit operand with rows of whole chunks, and with `turn` also turned."""
    source, runtime, device = operand.buffer, operand.buffer.runtime, operand.buffer.runtime.device
    rows, length = source.shape[:-3:-1] if turn else source.shape[-2:]
    copy = runtime.empty((*source.shape[:-2], rows, 8 * ceil_div(length, 8)), source.dtype)
    group = min(_GROUP, device.max_work_group_size, device.max_work_item_sizes[0])
    build(runtime, FOLDER / "pad.cl").kernel("gemm_pad_rows").launch(
        strided_grid(runtime, ceil_div(copy.size // 8, group), group),
        *(copy.size // 8, length, rows if turn else 1, source.view(np.uint16), copy.view(np.uint32)),
    )
    return replace(operand, buffer=copy, along_k=operand.along_k != turn)
