from importlib.util import find_spec

import pytest

import gpurt


@pytest.fixture(scope="session")
def sycl_spec():
    """With dpctl installed, a runtime that does not open is a failure."""
    if find_spec("dpctl") is None:
        pytest.skip('dpctl is not installed: pip install ".[sycl]"')
    return "sycl:cpu"


@pytest.fixture(scope="module")
def rt(sycl_spec):
    with gpurt.open(sycl_spec, profile=True) as runtime:
        yield runtime
