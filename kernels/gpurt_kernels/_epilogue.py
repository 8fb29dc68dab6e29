"""The bias and activation that a product applies last: checks, macros for "epilogue.h", meaning and error."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpurt import ArgumentError, Buffer, element_type
from gpurt_kernels._accuracy import EPSILON, Array

_erfc = np.vectorize(math.erfc, otypes=[np.float64])

_GATES: dict[str, Callable[[Array], Array]] = {
    "relu": lambda x: x > 0,
    "gelu": lambda x: _erfc(-x / math.sqrt(2)) / 2,
    "silu": lambda x: 1 / (1 + np.exp(-x)),
}
"""Each activation is x times its gate."""

_STEEPEST = 1.13
"""gelu's slope at the root of 2. No activation magnifies an error by more."""
_OWN_EPSILONS = 18
"""Of the argument. It is what the operations gelu and swiglu are allowed of their smaller results."""


@dataclass(frozen=True)
class Epilogue:
    bias: Buffer | None = None
    activation: str | None = None

    @classmethod
    def checked(cls, bias: Buffer | None, activation: object, out: Buffer) -> Self:
        if not (activation is None or (isinstance(activation, str) and activation in _GATES)):
            given = repr(activation) if isinstance(activation, str) else f"a {type(activation).__name__}"
            raise ArgumentError(f"activation is {given}; it must be 'relu', 'gelu', 'silu' or None")
        if bias is not None and bias.shape != out.shape[-1:]:
            raise ArgumentError(
                f"bias has shape {bias.shape}; it must have one value for each column, {out.shape[-1:]}"
            )
        if bias is not None and out.overlaps(bias):
            raise ArgumentError("out overlaps bias, which is still being read; use another buffer")
        return cls(bias, activation)

    @property
    def defines(self) -> dict[str, int | str]:
        """The kernel takes `bias` itself as a `global const BIAS_TYPE *`."""
        return {
            "HAS_BIAS": self.bias is not None,
            "BIAS_TYPE": "float" if self.bias is None else str(element_type(self.bias.dtype).c_name),
            "ACTIVATION": f"{self.activation}_of" if self.activation else "unchanged",
        }


def finished(sums: Array, bias: Array | None, activation: str | None) -> Array:
    x = sums if bias is None else sums + bias
    return x if activation is None else np.where(x == -np.inf, 0, x * _GATES[activation](x))


def finished_bound(error: Array, sums: Array, bias: Array | None, activation: str | None) -> Array:
    """The error of `finished`, given that of the sums. Adding the bias rounds once."""
    size = abs(finished(sums, bias, None))
    error = error if bias is None else error + EPSILON * size
    return error if activation in (None, "relu") else _STEEPEST * error + _OWN_EPSILONS * EPSILON * size
