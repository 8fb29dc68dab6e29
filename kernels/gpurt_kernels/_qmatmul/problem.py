"""A call of qmatmul, in the terms that every variant uses."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpurt import Buffer
from gpurt_kernels._epilogue import Epilogue
from gpurt_kernels._weights.device import DeviceWeights, fit_halves


@dataclass(frozen=True)
class Problem:
    x: Buffer
    weights: DeviceWeights
    out: Buffer
    m: int
    int8: bool
    alpha: float
    beta: float
    epilogue: Epilogue = field(default_factory=Epilogue)
    fast_accumulate: bool = False

    @property
    def may_round(self) -> bool:
        """Whether scaled weights may be rounded to the type of x, and tensor cores may keep the sums."""
        narrow = self.x.dtype.itemsize == 2 and (self.out.dtype.itemsize == 2 or self.fast_accumulate)
        return narrow and not self.int8 and (self.x.dtype != np.float16 or fit_halves(self.weights))

    @property
    def kernel_dtype(self) -> np.dtype[Any]:
        """The type in which the product reads x. Halves hold the integers of int8 activations exactly."""
        return np.dtype(np.float16) if self.int8 else self.x.dtype
