"""Each primitive of `<gpurt/intrinsics.h>` against numpy: the checker sees their meaning, not their PTX."""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt import Buffer, Grid, Runtime
from gpurt_conformance.contract.expect import holds
from gpurt_conformance.contract.promise import kernel_of, promise, promise_given

_HALVES = np.arange(1 << 16).astype(np.uint16).view(np.float16)
_TWO_SUB_GROUPS = Grid(num_groups=1, local_size=64)


def _words(rt: Runtime, halves: NDArray[Any]) -> Buffer:
    return rt.upload(halves.astype(np.float16).reshape(-1).view(np.uint32))


def _launch(rt: Runtime, name: str, items: int, *buffers: Buffer) -> None:
    kernel_of(rt, "intrinsics", name).launch(Grid(global_size=items, local_size=32), *buffers)


def _is_exactly(actual: NDArray[Any], expected: NDArray[Any]) -> None:
    """Zeros keep their sign, and any NaN stands for another."""
    wanted = np.broadcast_to(expected, actual.shape)
    holds(actual, wanted)
    holds(np.signbit(actual) | np.isnan(actual), np.signbit(wanted) | np.isnan(wanted), "the signs")


@promise
def every_half_unpacks_exactly(rt: Runtime) -> None:
    out = rt.empty((3, _HALVES.size), np.float32)
    _launch(rt, "unpack", _HALVES.size // 8, _words(rt, _HALVES), out)
    _is_exactly(out.read(), _HALVES)


@promise
def packing_rounds_to_nearest_even(rt: Runtime) -> None:
    with np.errstate(all="ignore"):
        exact = _HALVES.astype(np.float32)
        ties = (exact + np.roll(exact, 1)) / 2
        ties[0x7C00] = 65520  # Between the largest half and infinity.
        floats = np.concatenate([exact, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        expected = floats.astype(np.float16)
    out = rt.empty((3, floats.size // 2), np.uint32)
    _launch(rt, "pack", floats.size // 8, rt.upload(floats), out)
    _is_exactly(out.read().view(np.float16), expected)


@promise
def pairs_of_halves_subtract_with_one_rounding(rt: Runtime) -> None:
    x, y = _HALVES, np.random.default_rng(0).permutation(_HALVES)
    out = rt.empty(x.size // 2, np.uint32)
    _launch(rt, "subtract", out.size, _words(rt, x), _words(rt, y), out)
    with np.errstate(all="ignore"):
        expected = (x.astype(np.float64) - y).astype(np.float16)
    _is_exactly(out.read().view(np.float16), expected)


@promise
def powers_of_two_are_within_three_ulps(rt: Runtime) -> None:
    exponents = np.append([-np.inf, -200, 0, 128, np.inf, np.nan], np.linspace(-125.9, 127.9, 4090))
    x = exponents.astype(np.float32)
    out = rt.upload(x)
    _launch(rt, "powers", out.size, out)
    powers, exact = out.read(), np.exp2(x[6:].astype(np.float64))
    holds(powers[:6], np.array([0, 0, 1, np.inf, np.inf, np.nan]))
    ulps = abs(powers[6:] - exact) / np.spacing(exact.astype(np.float32))
    holds(np.maximum(ulps, 3), np.full(ulps.shape, 3), "the errors in ulps")


@promise
def reciprocals_are_as_accurate_as_a_division(rt: Runtime) -> None:
    normal = np.exp2(np.linspace(-125.9, 125.9, 4090)) * np.resize([1, -1], 4090)
    x = np.append([0.0, -0.0, np.inf, -np.inf, np.nan, 1], normal).astype(np.float32)
    out = rt.upload(x)
    _launch(rt, "reciprocals", out.size, out)
    results, exact = out.read(), 1 / x[6:].astype(np.float64)
    holds(results[:6], np.array([np.inf, -np.inf, 0, 0, np.nan, 1]))
    ulps = abs(results[6:] - exact) / np.spacing(abs(exact).astype(np.float32))
    holds(np.maximum(ulps, 2.5), np.full(ulps.shape, 2.5), "the errors in ulps")


@promise
def a_load_made_once_gives_the_value(rt: Runtime) -> None:
    values = np.random.default_rng(0).integers(1, 2**32, (32, 4), np.uint32)
    out = rt.empty(values.shape, np.uint32)
    _launch(rt, "load_once", 32, rt.upload(values), out)
    holds(out, values)


@promise
def nibbles_become_their_value_minus_eight(rt: Runtime) -> None:
    words = np.random.default_rng(0).integers(0, 2**32, 256, np.uint32)
    floats, halves = rt.empty((256, 8), np.float32), rt.empty((2, 256, 4), np.uint32)
    _launch(rt, "nibbles", words.size, rt.upload(words), floats, halves)
    expected = (words[:, None] >> np.arange(0, 32, 4) & 15) - 8
    holds(floats, expected)
    holds(halves.view(np.float16), np.stack([expected, expected + 8])[..., [0, 4, 1, 5, 2, 6, 3, 7]])


@promise
def batches_of_copies_land_by_their_wait(rt: Runtime) -> None:
    values = np.random.default_rng(0).integers(1, 2**32, (2, 32, 4), np.uint32)
    out = rt.empty(values.shape, np.uint32)
    _launch(rt, "copies", 32, rt.upload(values), out)
    values[1, ::3] = 0
    holds(out, values[:, ::-1])


def _by_lane(matrices: NDArray[Any]) -> NDArray[Any]:
    """[sub-group, matrix, 8, 8] as lanes hold them: row lane / 4, and two columns from 2 (lane % 4)."""
    return matrices.reshape(2, -1, 32, 2).swapaxes(1, 2)


def _blocks(matrices: NDArray[Any]) -> NDArray[Any]:
    """[sub-group, rows, columns] cut into matrices of 8 x 8, down before across."""
    _, rows, columns = matrices.shape
    return matrices.reshape(2, rows // 8, 8, columns // 8, 8).transpose(0, 3, 1, 2, 4).reshape(2, -1, 8, 8)


@promise_given("mma")
def the_matrix_step_multiplies_and_sums_in_float32(rt: Runtime) -> None:
    # Whole numbers whose sums float32 holds exactly, in any order, and float16 does not.
    generator = np.random.default_rng(0)
    a, b, c = (generator.integers(-200, 200, (2, 16, columns)) for columns in (16, 8, 8))
    sums = rt.upload(_by_lane(_blocks(c)).astype(np.float32))
    operands = _words(rt, _by_lane(_blocks(a))), _words(rt, _by_lane(_blocks(b.mT)))
    kernel_of(rt, "intrinsics", "matrix_step").launch(_TWO_SUB_GROUPS, *operands, sums)
    holds(sums, _by_lane(_blocks(a @ b + c)))


@promise_given("mma")
def the_matrix_step_takes_bfloat16_beyond_the_range_of_float16(rt: Runtime) -> None:
    def words(matrices: NDArray[Any]) -> Buffer:
        upper_halves = _by_lane(_blocks(matrices)).astype(np.float32).view(np.uint32) >> 16
        return rt.upload(upper_halves.astype(np.uint16).reshape(-1).view(np.uint32))

    generator = np.random.default_rng(0)
    a, b, c = (generator.integers(-200, 200, (2, 16, columns)) for columns in (16, 8, 8))
    sums = rt.upload(_by_lane(_blocks(c)).astype(np.float32))
    operands = words(a * 2.0**40), words(b.mT / 2.0**40)
    kernel_of(rt, "intrinsics", "bfloat16_step").launch(_TWO_SUB_GROUPS, *operands, sums)
    holds(sums, _by_lane(_blocks(a @ b + c)))


@promise_given("mma")
def matrices_load_as_they_are_and_transposed(rt: Runtime) -> None:
    matrices = np.arange(2 * 4 * 8 * 8).reshape(2, 4, 8, 8)
    plain, transposed = (rt.empty((2, 32, 4, 1), np.uint32) for _ in range(2))
    kernel_of(rt, "intrinsics", "load_matrices").launch(
        _TWO_SUB_GROUPS, _words(rt, matrices), plain, transposed
    )
    holds(plain.view(np.float16), _by_lane(matrices), "as they are")
    holds(transposed.view(np.float16), _by_lane(matrices.mT), "transposed")


@promise_given("panel_mma")
def panels_multiply_in_each_layout(rt: Runtime) -> None:
    def by_lane(matrix: NDArray[Any]) -> NDArray[Any]:
        """[sub-group, row of a lane, lane of a row, step, upper or lower, left or right]."""
        return matrix.reshape(8, 2, 8, 16, 4, 2).transpose(0, 2, 4, 3, 1, 5).astype(np.float32, order="C")

    generator = np.random.default_rng(0)
    a, b = generator.integers(-200, 200, (2, 2, 64, 64))
    c = generator.integers(-200, 200, (128, 128))
    expected = by_lane(a.reshape(128, 64) @ b.reshape(128, 64).T + c)
    for a_along_k, b_along_k in product((True, False), repeat=2):
        panels = _words(rt, np.concatenate([a if a_along_k else a.mT, b if b_along_k else b.mT]))
        sums = rt.upload(by_lane(c))
        grid = Grid(num_groups=1, local_size=256)
        kernel_of(rt, "intrinsics", "panels").launch(grid, panels, a_along_k, b_along_k, sums)
        holds(sums, expected, f"with {a_along_k=} and {b_along_k=}")
