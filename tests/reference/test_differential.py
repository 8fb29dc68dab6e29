"""`GPURT_CAMPAIGN=500 pytest tests/reference/test_differential.py` tries that many kernels."""

import os

import numpy as np
import pytest

import gpurt
from tests.reference.generator import Generator

SEEDS = range(int(os.environ.get("GPURT_CAMPAIGN", "4")))


@pytest.fixture(scope="module")
def pocl():
    try:
        runtime = gpurt.open("opencl:portable")
    except gpurt.RuntimeUnavailable as error:
        pytest.skip(f"needs PoCL: {error}")
    with runtime:
        yield runtime


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_kernel_agrees_with_pocl_bit_for_bit(reference, pocl, seed):
    kernel = Generator(seed).kernel()
    np.testing.assert_array_equal(kernel.run(reference, seed), kernel.run(pocl, seed), err_msg=kernel.source)
