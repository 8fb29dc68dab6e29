"""The bias and the activation: their order, their ends, and every way out of a kernel."""

from dataclasses import replace

import numpy as np
import pytest

from gpurt.ops.case import on_device
from gpurt_kernels import gemm
from gpurt_kernels._gemm import panels
from gpurt_reference import ReferenceRuntime
from gpurt_reference.profiles import PROFILES
from tests.kernels.gemm.test_gemm import drawn


@pytest.fixture(scope="module")
def rt():
    with ReferenceRuntime(replace(PROFILES[0], kind="gpu", compute_units=2), check="all") as runtime:
        yield runtime


def judged(rt, values, variant):
    arguments = {name: on_device(each, rt) for name, each in values.items()}
    return gemm.judge(gemm(**arguments, variant=variant).read(), values)


def test_the_activation_comes_after_alpha_beta_and_the_bias(rt):
    a, b, out, bias = (rt.upload(np.float32(x)) for x in ([[1]], [[1, -3]], [[-1, 1]], [5, 2]))
    result = gemm(a, b, alpha=2, beta=3, out=out, bias=bias, activation="relu", variant="portable")
    assert result.read().tolist() == [[4, 0]]


@pytest.mark.parametrize("activation", ["relu", "gelu", "silu"])
def test_an_activation_keeps_its_bound_everywhere(rt, activation):
    x = np.float32([-np.inf, np.inf, np.nan, -3e38, 3e38, 0, *np.linspace(-30, 30, 999)])
    values = {"a": np.ones((1, 0), np.float32), "b": np.ones((0, x.size), np.float32), "bias": x}
    assert judged(rt, values | {"activation": activation}, "portable") is None


def test_the_bound_rejects_the_tanh_form_of_gelu():
    x = np.linspace(-3, 3, 50, dtype=np.float32)[None]
    near = x / (1 + np.exp(-1.5957691 * (x + 0.044715 * x**3)))
    assert gemm.judge(near, {"a": np.ones((1, 1), np.float32), "b": x, "activation": "gelu"})


def test_a_float32_bias_does_not_widen_the_result(rt):
    a = rt.zeros((1, 1), np.float16)
    assert gemm(a, a, bias=rt.zeros(1, np.float32), variant="portable").dtype == np.float16


@pytest.mark.parametrize("splits", [1, 2])
def test_swapped_panels_add_the_bias_once_and_along_rows(rt, monkeypatch, splits):
    monkeypatch.setattr(panels, "division", lambda *_: panels.Division(True, (2, splits), 4, 128 // splits))
    values = {"a": drawn((2, 11, 72), np.float16), "b": drawn((2, 72, 70), np.float16, seed=1)}
    values |= {"beta": 2, "out": drawn((2, 11, 70), np.float16), "bias": drawn(70, np.float32)}
    assert judged(rt, values | {"activation": "silu"}, "panels") is None


def test_whole_tiles_get_the_bias(rt):
    values = {"a": drawn((64, 8), np.float32), "b": drawn((8, 64), np.float32), "bias": drawn(64, np.float16)}
    assert judged(rt, values | {"activation": "relu"}, "tiled:TILE_M=64,TILE_N=64,TILE_K=16,TEAMS=1") is None
