"""What rope means, in numpy."""

import numpy as np

from gpurt_kernels._accuracy import EPSILON, Array, result_bytes


def rope(
    x: Array,
    position: int | Array = 0,
    theta: float = 10000,
    interleaved: bool = False,
    divisors: Array | None = None,
    **_: object,
) -> Array:
    first, second = _pairs(x, interleaved)
    dim = x.shape[-1]
    angles = _positions(x, position) * float(theta) ** (-2 * np.arange(dim // 2) / dim)
    if divisors is not None:
        angles = angles / np.fmax(divisors, 1)
    result = np.empty_like(x)
    result[first] = x[first] * np.cos(angles) - x[second] * np.sin(angles)
    result[second] = x[first] * np.sin(angles) + x[second] * np.cos(angles)
    return result


def bound(x: Array, position: int | Array = 0, interleaved: bool = False, **_: object) -> Array:
    """The angle may be off by 2 float32 epsilons, and by 4 of float64 for each position.

    OpenCL allows the sine and cosine 4 epsilons; the products and their sum add one.
    """
    first, second = _pairs(x, interleaved)
    relative = 7 * EPSILON + 4 * np.finfo(np.float64).eps * abs(_positions(x, position))
    result = np.empty_like(x)
    result[first] = result[second] = relative * (abs(x[first]) + abs(x[second]))
    return result


def traffic(x: Array, out: Array | None = None, **_: object) -> int:
    return x.nbytes + result_bytes(x.size, out, x)


def _positions(x: Array, position: int | Array) -> Array:
    return np.asarray(np.asarray(position).item() + np.arange(len(x))).reshape(-1, 1, 1)


def _pairs(x: Array, interleaved: bool) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    half = x.shape[-1] // 2
    if interleaved:
        return np.s_[:, :, 0::2], np.s_[:, :, 1::2]
    return np.s_[:, :, :half], np.s_[:, :, half:]
