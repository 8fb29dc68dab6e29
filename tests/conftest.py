import gc
import itertools
import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

import gpurt

os.environ.pop("GPURT_RUNTIME", None)
os.environ.pop("GPURT_TUNING", None)
_TUNING_FOLDER = tempfile.TemporaryDirectory(prefix="gpurt-tests-")
os.environ["GPURT_TUNING_FILE"] = str(Path(_TUNING_FOLDER.name, "tuning.json"))
_NUMBERS = itertools.count()

# Few of Vulkan's drivers are tested, so the tests see no driver but lavapipe unless they are told to.
WITH_VULKAN = os.environ.get("GPURT_TEST_DRIVER") == "vulkan" or "lvp_icd" in os.environ.get(
    "VK_DRIVER_FILES", ""
)
if not WITH_VULKAN:
    os.environ["VK_DRIVER_FILES"] = os.environ["VK_ICD_FILENAMES"] = str(
        Path(_TUNING_FOLDER.name, "none.json")
    )


def pytest_collection_finish():
    """Spares the collector all that PyTorch and the tests have imported, and the short-lived syntax trees."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_unconfigure():
    _TUNING_FOLDER.cleanup()


@pytest.fixture(autouse=True)
def tuning_file(monkeypatch):
    """No test sees the user's tuning results, or another test's."""
    path = Path(_TUNING_FOLDER.name, f"{next(_NUMBERS)}.json")
    monkeypatch.setenv("GPURT_TUNING_FILE", str(path))
    return path


def pytest_generate_tests(metafunc):
    if "driver_spec" in metafunc.fixturenames:
        specs = [device.spec for device in gpurt.devices() if device.spec.startswith("opencl:")]
        metafunc.parametrize("driver_spec", specs, scope="module")


@pytest.fixture(scope="module")
def driver(driver_spec):
    """An open runtime on each OpenCL device."""
    with gpurt.open(driver_spec) as runtime:
        yield runtime


@pytest.fixture
def python():
    """Runs code in a fresh interpreter, with more environment variables, and gives the finished process."""

    def run(code, *, status=0, **environment):
        process = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code)],
            env=os.environ | {name: str(value) for name, value in environment.items()},
            capture_output=True,
            text=True,
            timeout=240,
            check=False,
        )
        assert process.returncode == status, process.stderr
        return process

    return run
