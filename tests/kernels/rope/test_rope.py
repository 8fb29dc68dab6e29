import numpy as np
import pytest

import gpurt
import gpurt_kernels as ops
from gpurt import Case, Random
from gpurt_kernels import _launching, _rope
from tests.kernels.layers import cases_of, fault, fault_in_place, mutated


@pytest.mark.parametrize("theta", [10_000, 500_000])
def test_the_angle_is_good_to_a_millionth_at_position_131072(driver, theta):
    x = np.concatenate([np.ones((1, 1, 64), np.float32), np.zeros((1, 1, 64), np.float32)], axis=2)
    cosine, sine = ops.rope(driver.upload(x), 131_072, theta=theta).read().reshape(2, 64)
    angles = 131_072 * float(theta) ** (-np.arange(64) / 64)
    assert abs(np.angle((cosine + 1j * sine) * np.exp(-1j * angles))).max() < 1e-6


def test_it_needs_no_double():
    with gpurt.open("reference:minimal") as runtime:
        assert "fp64" not in runtime.device.features
        assert not fault(runtime, ops.rope, Case(x=Random((2, 1, 128)), position=131_072))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_cases_reject_a_float32_product(rt, monkeypatch, tmp_path, dtype):
    header = _launching._INCLUDE / "rope.h"
    product = "(long)((float)frequency * 0x1p-32f * position)"
    source = mutated(_rope._SOURCE, tmp_path, '#include "rope.h"', header.read_text())
    monkeypatch.setattr(_rope, "_SOURCE", source)
    source.write_text(source.read_text().replace("frequency * (ulong)position >> 32", product))
    assert any(fault(rt, ops.rope, case) for case in cases_of(ops.rope, dtype))


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("dim", [2, 18, 32, 44])
def test_out_may_be_x(rt, dim, interleaved):
    assert not fault_in_place(
        rt, ops.rope, Case(x=Random((3, 5, dim)), position=9, interleaved=interleaved), "x"
    )


@pytest.mark.parametrize(
    ("shape", "options", "complaint"),
    [
        ((2, 4), {}, r"must be \[tokens, heads, dim\]"),
        ((2, 2, 3), {}, "even dim"),
        ((2, 2, 4), {"theta": 0.5}, "at least 1"),
        ((2, 2, 4), {"theta": float("inf")}, "must be finite"),
        ((2, 2, 4), {"position": 2**31}, "must fit an int32"),
    ],
)
def test_bad_arguments_are_refused(rt, shape, options, complaint):
    with pytest.raises(gpurt.ArgumentError, match=complaint):
        ops.rope(rt.zeros(shape), **options)


@pytest.mark.parametrize(
    ("size", "dtype", "complaint"),
    [(4, np.float32, r"must be \(2,\)"), (2, np.float16, "convert it to float32")],
)
def test_bad_divisors_are_refused(rt, size, dtype, complaint):
    with pytest.raises(gpurt.ArgumentError, match=complaint):
        ops.rope(rt.zeros((2, 2, 4)), divisors=rt.zeros(size, dtype))
