"""A call of qmatmul, checked and put in the terms that every variant uses."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from gpurt import After, ArgumentError, Buffer, Queue
from gpurt_kernels._launching import build, has_aligned_rows, parts, strided_grid
from gpurt_kernels._operands import FLOATS, as_float32, check_buffers, result_buffer
from gpurt_kernels._weights.device import DeviceWeights, check_weights, kernel_arguments
from gpurt_kernels._weights.formats import BLOCK, LONGEST_AXIS

_ACTIVATIONS = ("float", "int8")
_ACTIVATIONS_SOURCE = Path(__file__).with_name("activations.cl")
_GROUP = 32
_X_IS_HALF, _X_IS_ALIGNED, _OUT_IS_HALF = 1, 2, 4


class Problem(NamedTuple):
    m: int
    x: Buffer
    weights: DeviceWeights
    int8: bool
    alpha: float
    beta: float
    out: Buffer
    steps: Buffer | None = None

    @classmethod
    def checked(
        cls,
        x: Buffer,
        weights: DeviceWeights,
        activations: str,
        alpha: float,
        beta: float,
        out: Buffer | None,
    ) -> Self:
        check_buffers("qmatmul", FLOATS, x=x, **({} if out is None else {"out": out}))
        check_weights("qmatmul", "weights", weights, x.runtime)
        if not isinstance(activations, str) or activations not in _ACTIVATIONS:
            raise ArgumentError(f'qmatmul: activations is {activations!r}; it must be "float" or "int8"')
        alpha, beta = as_float32("qmatmul", "alpha", alpha), as_float32("qmatmul", "beta", beta)
        (n, k), shape = weights.shape, x.shape
        if shape[-1:] != (k,) or len(shape) > 2:
            raise ArgumentError(
                f"qmatmul: x has shape {shape} and the weights {weights.shape}; x must be [M, {k}] or [{k}]"
            )
        m = shape[0] if len(shape) == 2 else 1
        if m > LONGEST_AXIS:
            raise ArgumentError(f"qmatmul: x has {m} rows; it may have at most {LONGEST_AXIS}")
        if out is None and beta != 0:
            raise ArgumentError(f"qmatmul: beta is {beta:g}, which scales the old contents of out; pass out=")
        out = result_buffer("qmatmul", out, (*shape[:-1], n), x=x)
        return cls(m, x, weights, activations == "int8", alpha if k else 0.0, beta, out)

    def quantized(self, dtype: type[np.generic], queue: Queue | None, after: After) -> Self:
        """Queues the quantization of x, to integers held in `dtype`: float16 or int16."""
        runtime, k = self.x.runtime, self.weights.shape[1]
        steps = runtime.empty((self.m, parts(k, BLOCK)), np.float32)
        integers = runtime.empty((self.m, parts(k, BLOCK) * BLOCK), dtype)
        build(runtime, _ACTIVATIONS_SOURCE, {"GROUP": _GROUP}).kernel("quantize_activations").launch(
            strided_grid(runtime, parts(steps.size, _GROUP), _GROUP),
            *(self.m, k, self.weights.group_size, self.x, _is_half(self.x), _is_half(integers)),
            *(integers.view(np.uint32), steps),
            queue=queue,
            after=after,
        )
        return self._replace(x=integers, steps=steps)

    def arguments(self) -> tuple[object, ...]:
        """What `PRODUCT_PARAMETERS` of `product.h` takes."""
        m, x, weights, _, alpha, beta, out, steps = self
        aligned = x.alignment >= 16 if m == 1 else has_aligned_rows(x)
        flags = _X_IS_HALF * _is_half(x) | _X_IS_ALIGNED * aligned | _OUT_IS_HALF * _is_half(out)
        return (*kernel_arguments(weights), m, x, steps, alpha, beta, out, flags)


def _is_half(buffer: Buffer) -> bool:
    return buffer.dtype.type is np.float16
