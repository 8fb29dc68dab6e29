import os

import pytest

import gpurt


@pytest.fixture(scope="package")
def reference():
    with gpurt.open("reference") as runtime:
        yield runtime


@pytest.fixture(scope="package")
def driver():
    """The OpenCL device with the most features, unless $GPURT_TEST_DRIVER names one."""
    devices = [device for device in gpurt.devices() if device.spec.startswith("opencl")]
    if not devices:
        pytest.skip("there is no OpenCL driver to compare with")
    richest = max(devices, key=lambda device: len(device.features))
    with gpurt.open(os.environ.get("GPURT_TEST_DRIVER", richest.spec)) as runtime:
        yield runtime
