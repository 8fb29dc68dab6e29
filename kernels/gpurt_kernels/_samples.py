"""Arrays for the operations' cases."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt import Random, element_type


@dataclass(frozen=True)
class Bfloats:
    """A `Random` of bfloat16, which loads ml_dtypes only when it is used."""

    shape: int | tuple[int, ...]
    low: float = -1
    high: float = 1

    @property
    def dtype(self) -> np.dtype[Any]:
        return element_type("bfloat16").dtype

    def generate(self, generator: "np.random.Generator") -> NDArray[Any]:
        return Random(self.shape, self.dtype, self.low, self.high).generate(generator)

    def __str__(self) -> str:
        return str(Random(self.shape, self.dtype))
