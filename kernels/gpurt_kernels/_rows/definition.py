"""What the norms and softmax mean, in numpy."""

import numpy as np

from gpurt_kernels._accuracy import EPSILON, Array, result_bytes, sum_error


def rmsnorm(x: Array, weight: Array, eps: float = 1e-6, **_: object) -> Array:
    return x / _spread(x, eps) * weight


def layernorm(x: Array, weight: Array, bias: Array, eps: float = 1e-5, **_: object) -> Array:
    return rmsnorm(x - _mean(x), weight, eps) + bias


def softmax(x: Array, **_: object) -> Array:
    powers = np.exp(_below_largest(x))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def rmsnorm_bound(x: Array, weight: Array, eps: float = 1e-6, **_: object) -> Array:
    """The root halves the sum's error. The division, the root itself and two products add 5 epsilons."""
    return (sum_error(x.shape[-1]) / 2 + 5 * EPSILON) * abs(rmsnorm(x, weight, eps))


def layernorm_bound(x: Array, weight: Array, bias: Array, eps: float = 1e-5, **_: object) -> Array:
    """The mean's error shifts every element, and its square adds to the variance."""
    centred = x - _mean(x)
    shift = (sum_error(x.shape[-1]) + 3 * EPSILON) * _mean(abs(x)) / _spread(centred, eps)
    scaled = abs(rmsnorm(centred, weight, eps))
    shifted = shift * abs(weight) + (shift**2 / 2 + 2 * EPSILON) * scaled
    return np.asarray(rmsnorm_bound(centred, weight, eps) + shifted + EPSILON * abs(bias))


def softmax_bound(x: Array, **_: object) -> Array:
    """Rounding x - max costs in proportion to it. Then come exp, above and below the line, and the sum."""
    shares = softmax(x)
    distance = np.where(shares > 0, -_below_largest(x), 0)
    typical = (shares * distance).sum(-1, keepdims=True)
    return np.asarray(shares * (((distance + typical) / 2 + 9) * EPSILON + sum_error(x.shape[-1])))


def traffic(x: Array, out: Array | None = None, **others: object) -> int:
    inputs = [x, *(value for value in others.values() if isinstance(value, np.ndarray))]
    return sum(array.nbytes for array in inputs) + result_bytes(x.size, out, *inputs)


def _mean(x: Array) -> Array:
    return np.asarray(x.sum(-1, keepdims=True) / x.shape[-1])


def _spread(x: Array, eps: float) -> Array:
    return np.asarray(np.sqrt(_mean(x * x) + eps))


def _below_largest(x: Array) -> Array:
    return np.asarray(x - x.max(-1, keepdims=True, initial=-np.inf))
