"""What the reductions mean, in numpy."""

import numpy as np

from gpurt_kernels._accuracy import Array, sum_error


def dot(x: Array, y: Array, **_: object) -> Array:
    return np.asarray(np.sum(x * y))


def total(x: Array, axis: int | None = None, **_: object) -> Array:
    return np.asarray(np.sum(x, axis))


def argmax(x: Array, **_: object) -> Array:
    return np.asarray(np.argmax(x, -1))


def dot_bound(x: Array, y: Array, **_: object) -> Array:
    return sum_error(x.size) * dot(abs(x), abs(y))


def total_bound(x: Array, axis: int | None = None, **_: object) -> Array:
    return sum_error(x.size if axis is None else x.shape[axis]) * total(abs(x), axis)


def traffic(x: Array, y: Array | None = None, **_: object) -> int:
    return x.nbytes + (0 if y is None else y.nbytes)
