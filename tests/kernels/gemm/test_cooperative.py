"""The variant on cooperative matrices: where it is chosen, and the shapes that only GPUs have."""

from dataclasses import replace

import numpy as np
import pytest

from gpurt.ops.case import on_device
from gpurt_kernels import gemm
from gpurt_kernels._gemm import variants
from gpurt_kernels._gemm.problem import Problem
from gpurt_reference import ReferenceRuntime
from gpurt_reference.profiles import PROFILES
from tests.kernels.gemm.test_gemm import drawn

AMD = next(device for device in PROFILES if device.spec == "reference:amd")


@pytest.mark.parametrize(
    ("changes", "dtype", "name"),
    [
        ({}, np.float16, "cooperative"),
        ({}, np.float32, "tiled"),
        ({"features": AMD.features | {"mma"}}, np.float16, "tensor"),
        ({"features": AMD.features - {"cooperative_matrix"}}, np.float16, "tiled"),
        ({"kind": "cpu", "simulated": False}, np.float16, "packed"),
    ],
)
@pytest.mark.parametrize("side", [8, 4096])
def test_it_is_chosen_for_halves_on_a_gpu_with_no_mma(changes, dtype, name, side):
    name = "blocks" if (name, side) == ("tiled", 8) else name
    with ReferenceRuntime(replace(AMD, **changes)) as rt:
        a = rt.empty((side, side), dtype)
        assert variants.choose(Problem.checked(a, a, False, False, 1, 0, None), None).name == name


@pytest.mark.parametrize(
    ("shape", "lanes", "trans_a", "out", "setting"),
    [
        ((16, 16, 16), 64, False, np.float32, "TILE_M=128"),
        ((8, 16, 16), 16, True, np.float16, "TILE_N=128"),
        ((16, 16, 16), 8, False, np.float16, "TILE_M=64"),
    ],
)
def test_each_shape_covers_a_ragged_batch(shape, lanes, trans_a, out, setting):
    device = replace(AMD, matrix_shape=shape, matrix_lanes=lanes, sub_group_sizes=(lanes,))
    a = drawn((2, 35, 131) if trans_a else (2, 131, 35), np.float16)
    b = drawn((35, 133) if trans_a else (133, 35), np.float16, seed=1)
    values = {"a": a, "b": b, "trans_a": trans_a, "trans_b": not trans_a}
    values |= {"alpha": -0.3, "beta": 2, "out": drawn((2, 131, 133), out)}
    with ReferenceRuntime(device, check="all") as rt:
        arguments = {name: on_device(each, rt) for name, each in values.items()}
        result = gemm(**arguments, variant=f"cooperative:{setting}").read()
    assert gemm.judge(result, values) is None
