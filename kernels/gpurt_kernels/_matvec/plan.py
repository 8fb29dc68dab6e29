"""The launches of a call, worked out once for each kind of call."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpurt import After, Buffer, Grid, Kernel, Queue
from gpurt_kernels._launching import scratch
from gpurt_kernels._operands import check_output


@dataclass(frozen=True)
class Step:
    """A kernel that takes these numbers, and then its buffers."""

    kernel: Kernel
    grid: Grid
    numbers: tuple[object, ...]


@dataclass(frozen=True)
class Plan:
    """`product` writes the result or, if there is an `addition`, a partial sum for each of `slabs`."""

    size: int
    dtype: np.dtype[Any]
    product: Step
    addition: Step | None = None
    slabs: int = 0

    def run(self, a: Buffer, x: Buffer, out: Buffer | None, queue: Queue | None, after: After) -> Buffer:
        if out is None:
            out = a.runtime.empty(self.size, self.dtype)
        elif out.overlaps(a) or out.overlaps(x):
            check_output("matvec", out, out.shape, a=a, x=x)
        product, addition = self.product, self.addition
        sums = scratch(a.runtime, (self.slabs, self.size), np.float32, queue) if addition else out
        product.kernel.launch(product.grid, *product.numbers, a, x, sums, queue=queue, after=after)
        if addition:
            addition.kernel.launch(addition.grid, *addition.numbers, sums, out, queue=queue)
        return out
