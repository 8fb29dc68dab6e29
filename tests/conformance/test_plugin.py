"""The `runtime` fixture and the `--runtime` option, in a user's own suite."""

import re
import subprocess
import sys

import pytest

import gpurt

TESTS = """
import pytest

def test_upload(runtime):
    assert runtime.upload([1, 2]).read().tolist() == [1, 2]

@pytest.mark.parametrize("runtime", ["reference:mali"], indirect=True)
def test_named(runtime):
    assert runtime.device.spec == "reference:mali"
"""


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "conftest.py").write_text('pytest_plugins = ["gpurt_conformance.plugin"]')
    (tmp_path / "test_mine.py").write_text(TESTS)

    def run(*arguments):
        command = [sys.executable, "-m", "pytest", "-rA", *arguments]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        outcomes = re.findall(r"^([A-Z]+) test_mine.py::test_upload\[(.*?)\]", process.stdout, re.M)
        return process, {spec: outcome for outcome, spec in outcomes}

    return run


def test_by_default_a_test_runs_on_every_device_and_the_reference(suite):
    process, outcomes = suite()
    specs = [device.spec for device in gpurt.devices() if not device.simulated]
    assert (process.returncode, outcomes) == (0, dict.fromkeys([*specs, "reference:default"], "PASSED"))


def test_a_missing_runtime_is_an_error_and_the_others_still_run(suite):
    process, outcomes = suite("--runtime", "reference:amd", "--runtime", "nonesuch")
    assert outcomes == {"reference:amd": "PASSED", "nonesuch": "ERROR"}
    assert "no runtime called 'nonesuch'" in process.stdout


def test_a_suite_that_does_not_opt_in_keeps_the_option_for_itself(suite, tmp_path):
    (tmp_path / "conftest.py").write_text("def pytest_addoption(parser):\n    parser.addoption('--runtime')")
    process, _ = suite("--runtime", "its own", "--collect-only")
    assert process.returncode == 0, process.stderr


def test_asking_for_the_fixture_too_late_says_what_to_do(suite, tmp_path):
    (tmp_path / "test_mine.py").write_text("def test_late(request):\n    request.getfixturevalue('runtime')")
    process, _ = suite()
    assert process.returncode == 1
    assert "name `runtime` as an argument" in process.stdout
