"""Inputs for an operation, described so that they can be made again anywhere."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpurt.errors import ArgumentError
from gpurt.host import ShapeLike, dtype_of, number_as, shape_of


@dataclass(frozen=True, init=False)
class Random:
    """An array of uniform values from `low` up to `high`: by default -1 to 1, or 0 to 100 for integers."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    low: float
    high: float

    def __init__(
        self,
        shape: ShapeLike,
        dtype: DTypeLike = np.float32,
        low: float | None = None,
        high: float | None = None,
    ) -> None:
        element = dtype_of(dtype)
        if element.kind not in "iuf":
            raise ArgumentError(f"random values are integers or floats, not {element}")
        whole = element.kind != "f"
        low = (0 if whole else -1) if low is None else low
        high = (100 if whole else 1) if high is None else high
        try:
            ends = number_as(low, element), number_as(high - 1 if whole else high, element)
        except (TypeError, ValueError) as error:
            raise ArgumentError(
                f"random {element} values can't range from {low} to {high}: {error}"
            ) from None
        if not low < high or not np.isfinite(ends).all():
            raise ArgumentError(f"random values need a finite range with low < high, not {low} to {high}")
        for name, value in (("shape", shape_of(shape)), ("dtype", element), ("low", low), ("high", high)):
            object.__setattr__(self, name, value)

    def array(self, generator: np.random.Generator) -> NDArray[Any]:
        if self.dtype.kind != "f":
            return np.asarray(generator.integers(int(self.low), int(self.high), self.shape, self.dtype))
        return np.asarray(generator.uniform(self.low, self.high, self.shape), self.dtype)

    def __str__(self) -> str:
        return _described(self.shape, self.dtype)


class Case:
    """One call of an operation. Each `Random` or numpy array among the arguments becomes a buffer."""

    def __init__(self, /, **arguments: object) -> None:
        self.arguments: Mapping[str, object] = MappingProxyType(arguments)

    def values(self, seed: int = 0) -> dict[str, Any]:
        """The arguments, with an array in place of each `Random`."""
        generator = np.random.default_rng(seed)
        return {
            name: value.array(generator) if isinstance(value, Random) else value
            for name, value in self.arguments.items()
        }

    def __repr__(self) -> str:
        shown = (
            f"{name}={_described(value.shape, value.dtype) if isinstance(value, np.ndarray) else value}"
            for name, value in self.arguments.items()
        )
        return f"Case({', '.join(shown)})"


def _described(shape: tuple[int, ...], dtype: np.dtype[Any]) -> str:
    return f"{dtype}:{'x'.join(map(str, shape))}"
