"""Workers on loopback, each with a different driver, fill one table."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from importlib import metadata

import pytest

from tests.conformance.runs import SAXPY, Run

SERVER = """
import sys
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver

socketserver.execmodel = get_execmodel("thread")
socketserver.debug = False
socketserver.startserver(socketserver.execmodel.socket.socket(fileno=int(sys.argv[1])), loop=True)
"""


@contextmanager
def worker(folder, **environment):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = subprocess.Popen(
            [sys.executable, "-c", SERVER, str(listener.fileno())],
            pass_fds=[listener.fileno()],
            cwd=folder,
            env=os.environ | environment,
            stdout=subprocess.DEVNULL,
        )
        try:
            yield f"socket=127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.kill()
            server.wait()


@pytest.fixture
def machines(tmp_path_factory):
    try:
        files = metadata.files("intel-opencl-rt")
    except metadata.PackageNotFoundError:
        pytest.skip("needs a second driver: install the `intel` extra")
    [intel] = [file.locate() for file in files if file.name == "libintelocl.so"]
    no_drivers = tmp_path_factory.mktemp("vendors")  # PoCL's wheel is found all the same.
    with (
        worker(tmp_path_factory.mktemp("pocl"), OCL_ICD_VENDORS=str(no_drivers)) as first,
        worker(tmp_path_factory.mktemp("intel"), OCL_ICD_VENDORS=str(intel)) as second,
    ):
        yield f"--tx {first} --tx {second}"


def test_each_worker_runs_every_check_on_the_devices_that_it_has(machines):
    run = Run(f"{SAXPY} {machines}")
    assert run.status == 0, run.text
    assert run.statuses("PoCL") == run.statuses("Intel(R) OpenCL") == ["pass"] * 3
    assert [column["spec"] for column in run.report["columns"]][:2] == ["opencl:0", "opencl:0"]
    assert "opencl:0 #2" in run.text


def test_a_runtime_is_missing_only_if_no_worker_has_it(machines):
    check = "--check contract/views/indexing_follows_numpy"
    run = Run(f"{check} {machines} --runtime opencl:pocl --runtime opencl:intel --runtime opencl:nonesuch")
    assert (run.status, run.statuses()) == (3, ["pass", "pass"])
    assert {problem.split()[0] for problem in run.report["verdict"]["problems"]} == {"opencl:nonesuch"}


def test_a_check_that_no_machine_has_fails_the_run():
    run = Run(f"{SAXPY} --tx popen --runtime reference:default --check saxpy/default/float32/1 --check typo")
    assert (run.status, run.statuses()) == (1, ["pass"])
    assert run.problems == "no machine has a check called 'typo'"


def test_a_worker_that_cannot_be_started_fails_the_run(tmp_path):
    run = Run(f"{SAXPY} --tx popen//python={tmp_path}/absent")
    assert run.status == 1
    assert "check each --tx" in run.problems


def test_a_worker_that_dies_fails_the_run(tmp_path):
    dying = "import os\nif os.environ['PYTEST_XDIST_WORKER']:\n    os._exit(1)\n"
    (tmp_path / "ops.py").write_text(dying + SAXPY.read_text())
    run = Run(f"{tmp_path}/ops.py --tx popen", PYTEST_XDIST_WORKER="")
    assert run.status == 1
    assert "was lost" in run.problems
