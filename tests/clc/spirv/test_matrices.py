"""Cooperative matrices, in the shapes of GPUs and in each form of local memory."""

from dataclasses import replace
from pathlib import Path

import pytest

import gpurt
import gpurt_kernels
from gpurt.backend.source import Source, read_source
from gpurt.clc import spirv
from gpurt_conformance import contract
from gpurt_conformance.contract import cooperative
from gpurt_kernels._epilogue import Epilogue
from gpurt_reference.profiles import PROFILES
from tests.clc.spirv.test_modules import CARD, tool  # noqa: F401

LIBRARY = Path(gpurt_kernels.__file__).parent
FILES = (LIBRARY / "_gemm" / "cooperative.cl", Path(contract.__file__).with_name("cooperative.cl"))
GEMM = {"TILE_M": 64, "TILE_N": 64, "TILE_K": 32, "A_ALONG_K": 1, "B_ALONG_K": 0, "OUT_TYPE": "half"}
GEMM |= {"AXES": 1, **Epilogue().defines, "HAS_BIAS": 0}


@pytest.mark.parametrize(
    ("shape", "lanes", "explicit_layout"),
    [((16, 8, 16), 32, True), ((16, 16, 16), 32, False), ((16, 16, 16), 64, True), ((8, 16, 16), 16, True)],
    ids=["NVIDIA", "NVIDIA square", "AMD", "Intel"],
)
def test_modules_for_gpus_are_valid(shape, lanes, explicit_layout, tool):  # noqa: F811
    features = replace(CARD, matrix_shape=shape, sub_group_size=lanes, explicit_layout=explicit_layout)
    device = replace(PROFILES[0], features=features.names, matrix_shape=shape, matrix_lanes=lanes)
    macros = device.macros | GEMM | {"FAST": int(explicit_layout)}
    defines = tuple((name, str(value)) for name, value in macros.items())
    for path, name in zip(FILES, ("gemm_halves", "multiply"), strict=True):
        source = Source(read_source(path), path, defines, (LIBRARY / "_include",))
        entry = spirv.translate(source, features).entries[name]
        tool(entry, "spirv-val", "--target-env", "vulkan1.2")
        assert "OpCooperativeMatrixMulAddKHR" in tool(entry, "spirv-dis")


def test_the_promise_is_kept_without_an_explicit_layout(vulkan, without):
    if "cooperative_matrix" not in vulkan.device.features:
        pytest.skip("needs cooperative matrices")
    without("VK_KHR_workgroup_memory_explicit_layout")
    with gpurt.open("vulkan") as rt:
        cooperative.cooperative_matrices_multiply_in_each_layout_and_sum_in_float32.function(rt)
