"""Copies of the operands that a kernel can't read where they lie."""

from dataclasses import replace

import numpy as np

from gpurt import Buffer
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
    return operand if is_readable(operand) else replace(operand, buffer=_padded(operand.buffer))


def turned(operand: Operand) -> Operand:
    """A copy whose other axis is the contiguous one."""
    transposed = operand.buffer.permute((*range(operand.buffer.ndim - 2), -1, -2))
    return replace(operand, buffer=transposed.contiguous(), along_k=not operand.along_k)


def _padded(matrices: Buffer) -> Buffer:
    runtime, device, (*outer, length) = matrices.runtime, matrices.runtime.device, matrices.shape
    padded = runtime.empty((*outer, 8 * ceil_div(length, 8)), matrices.dtype)
    group = min(_GROUP, device.max_work_group_size, device.max_work_item_sizes[0])
    build(runtime, FOLDER / "pad.cl").kernel("gemm_pad_rows").launch(
        strided_grid(runtime, ceil_div(padded.size // 8, group), group),
        *(matrices.size // length, length, matrices.view(np.uint16), padded.view(np.uint32)),
    )
    return padded
